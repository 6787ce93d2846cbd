"""Rank the whole catalogue: train on a sample of it, and score all of it piece by piece.

Only the top of each ranking is kept. Every metric down to that depth is exact.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from neurank.data.collection import VenueData
from neurank.data.ranking_set import RankingSet, Role
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import TITLES, Metric, metric_names
from neurank.evaluation.runs import ranked
from neurank.progress import track
from neurank.rankers.ranker import Ranker
from neurank.results.query_metrics import check_depth
from neurank.results.summary import Summary
from neurank.study.cross_validation import CrossValidation, cross_validate, predict
from neurank.study.cross_validation.folds import Roles, Splitter, assign_roles

PIECE_ROWS = 1_000_000

Matrix = Callable[[VenueData], RankingSet]
"""Gives the columns of one piece."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class CatalogueValidation(CrossValidation):
    """`data` is the sample that trained, and the figures are those on the whole catalogue."""

    tops: pl.DataFrame
    depth: int

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The relevant rows and the top of each ranking. A score below its own top is null."""
        return self.tops

    def summarise(self, **about: Any) -> Summary:
        return super().summarise(**about, depth=self.depth)


def cross_validate_catalogue(
    ranker: Ranker,
    sample: RankingSet,
    whole: VenueData,
    matrix: Matrix,
    *,
    folds: int | str | Splitter | None,
    seed: int,
    metrics: Sequence[str],
    convention: str,
    **how: Any,
) -> CatalogueValidation:
    """As `cross_validate` of `sample`, but measured on all of `whole`'s catalogue.

    A fifth of each fold's training people choose its steps and trials, on the sample. So the
    validation figures are of the whole catalogue too, and have chosen nothing.
    """
    assert whole.catalogue is not None
    depth = whole.catalogue.depth
    names = metric_names([ranker.metric, *(_cut(name, depth) for name in metrics)], convention)
    check_depth(names, depth)
    roles = assign_roles(sample, folds, seed)
    inner = np.where(roles == Role.VALIDATION, Role.UNUSED, roles).astype(np.int8)
    # This baseline is made of other people's labels, of which a piece has only some.
    baselines = {name: s for name, s in sample.baselines.items() if name != "mean_label"}
    sample = replace(sample, roles=inner, sampled=False, pooled=True, baselines=baselines)
    log.info("Rankers train on a sample, and then rank the whole catalogue.")
    trained = cross_validate(ranker, sample, seed=seed, convention=convention, **how)

    measured = np.isin(roles, [Role.VALIDATION, Role.TEST]).any(axis=1)
    tops: list[pl.DataFrame] = []
    for piece in _pieces(whole, sample.queries.gather(np.flatnonzero(measured))):
        data = matrix(piece)
        data = replace(
            data, baselines={n: data.baselines[n] for n in data.baselines if n in baselines}
        )
        own = roles[sample.queries.search_sorted(data.queries).to_numpy()]
        tops += _fold_tops(data, own, trained.rankers, depth, convention)
    parts = {field.name: getattr(trained, field.name) for field in fields(trained)}
    parts |= {"roles": roles, "metrics": names}
    return CatalogueValidation(**parts, tops=pl.concat(tops, how="diagonal"), depth=depth)


def scored_run(
    loaded: object,
    data: RankingSet,
    matrix: Matrix,
    score: Callable[[RankingSet], Floats],
    convention: str,
) -> pl.DataFrame:
    """`query`, `document` and `score` of `data`, or of the top of the catalogue that it samples."""
    if not (isinstance(loaded, VenueData) and loaded.catalogue):
        return data.ids().with_columns(score=score(data))[np.argsort(data.positions)]
    runs = []
    for piece in map(matrix, _pieces(loaded, data.queries)):
        top = _top(piece, score(piece), loaded.catalogue.depth, convention)
        runs.append(_rows(piece, {"score": top}).select("query", "document", "score").drop_nulls())
    return pl.concat(runs)


def _cut(name: str, depth: int) -> str:
    """A metric of the whole list becomes that of the part that is kept."""
    metric = Metric.parse(name)
    cuttable = metric.depth is None and (metric.is_own or "{}" in TITLES[metric.name])
    return str(replace(metric, depth=depth)) if cuttable else name


def _pieces(whole: VenueData, queries: pl.Series) -> Iterator[VenueData]:
    """These requests, with the whole catalogue as their candidates, a few at a time."""
    assert whole.catalogue is not None
    plan = [
        (collection, some["query"], venues)
        for collection, venues in zip(whole.collections, whole.catalogue.venues, strict=True)
        for some in collection.requests.filter(
            pl.col("query").is_in(queries.implode())
        ).iter_slices(max(1, PIECE_ROWS // len(venues)))
    ]
    for collection, asked, venues in track(plan, "Pieces of the catalogue"):
        yield VenueData([collection.against(asked, venues)], whole.labels, whole.scale)


def _fold_tops(
    data: RankingSet, roles: Roles, rankers: Sequence[Ranker], depth: int, convention: str
) -> Iterator[pl.DataFrame]:
    """One piece's rows of `scores.parquet`."""
    # A query's rows are in the order of a hash, which is a random ranking.
    random = data.offsets[data.query_index] - np.arange(len(data.labels), dtype=np.float64)
    fixed = {"random": random, **data.baselines}
    fixed = {name: _top(data, scores, depth, convention) for name, scores in fixed.items()}
    data = replace(data, baselines=fixed)
    for number, (fold, ranker) in enumerate(zip(roles.T, rankers, strict=True), 1):
        for role in (role for role in (Role.VALIDATION, Role.TEST) if role in fold):
            part = data.take(fold == role)
            tops = {f"baseline/{name}": top for name, top in part.baselines.items()}
            tops["score"] = _top(part, predict(ranker, part), depth, convention)
            rows = pl.concat([_rows(part, tops), _unranked(part)], how="diagonal")
            yield rows.with_columns(fold=number, part=pl.lit(role.name.lower()))


def _top(data: RankingSet, scores: Floats, depth: int, convention: str) -> Floats:
    """The `depth` highest scores of each query, and NaN for its other rows."""
    lists = (scores[start:end] for start, end in pairwise(data.offsets))
    lowest = [np.partition(s, -min(depth, len(s)))[-min(depth, len(s))] for s in lists]
    rows = np.flatnonzero(scores >= np.repeat(lowest, data.sizes))
    rows = rows[np.argsort(data.positions[rows])]
    run = ranked(_ids(data, rows).with_columns(score=scores[rows], row=rows), convention)
    top_rows = run.filter(pl.int_range(pl.len()).over("query") < depth)["row"].to_numpy()
    top = np.full(len(scores), np.nan)
    top[top_rows] = scores[top_rows]
    return top


def _rows(data: RankingSet, tops: Mapping[str, Floats]) -> pl.DataFrame:
    """The rows that are relevant or in any of `tops`. Only the relevant ones count as judged."""
    rows = np.flatnonzero((data.labels > 0) | ~np.isnan(list(tops.values())).all(axis=0))
    rows = rows[np.argsort(data.positions[rows])]
    return _ids(data, rows).with_columns(
        pl.Series("label", data.labels[rows]),
        pl.Series("raw_label", data.labels[rows]).replace(0, None),
        *(pl.Series(name, top[rows], nan_to_null=True) for name, top in tops.items()),
    )


def _unranked(data: RankingSet) -> pl.DataFrame:
    """The relevant venues that the catalogue lacks."""
    asked = pl.col("query").is_in(data.queries.implode())
    return data.unranked.filter(asked, pl.col("label") > 0).with_columns(raw_label="label")


def _ids(data: RankingSet, rows: np.ndarray) -> pl.DataFrame:
    queries = data.queries.gather(np.searchsorted(data.offsets, rows, "right") - 1)
    return pl.DataFrame({"query": queries, "document": data.documents.gather(rows)})
