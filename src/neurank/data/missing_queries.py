"""Judged queries without candidates. They count 0, as in `trec_eval -c`, unless they are skipped.

Such a query gets one stand-in row without features, so that folds, metrics and a job's files treat
it like any other.
"""

import logging
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import FileError, listing
from neurank.io.faults import shorten
from neurank.io.mapped import row_blocks, stacked

NO_CANDIDATE = "(none)"
"""The document of a stand-in row."""

log = logging.getLogger(__name__)


def counted(
    qrels: str | Path, judgements: pl.DataFrame, ranked: pl.Series, skip_missing: bool
) -> pl.DataFrame:
    """The judgements of the queries that count, given the `ranked` ones, which have candidates."""
    covered = judgements.filter(pl.col("query").is_in(ranked.implode()))
    total = judgements["query"].n_unique()
    if missing := total - covered["query"].n_unique():
        problem = f"{qrels}: {missing:,} of its {total:,} queries have no candidates"
        if skip_missing:
            log.info("%s, and are left out.", problem)
        else:
            remedy = "If the candidates are only a sample, give data.skip_missing=true."
            log.warning("%s, and count 0. %s", problem, remedy)
    return covered if skip_missing else judgements


def with_missing_queries(data: RankingSet, qrels: str | Path | None) -> RankingSet:
    """A feature file's `data`, with a stand-in for each query that only its `unranked` has."""
    judged = data.unranked["query"].unique().sort()
    missing = judged.filter(~judged.is_in(data.queries.implode()))
    all_are_tested = data.roles is None or (data.roles == Role.TEST).any(axis=1).all()
    if len(missing) and (data.times is not None or not all_are_tested):
        names = listing(map(shorten, missing), 5)
        raise FileError(
            str(qrels),
            f"It judges {len(missing):,} queries that have no candidates ({names}), and the data's "
            "split does not say whether they are tested. Give data.skip_missing=true to leave "
            "them out, or give each a row with an unjudged document, so that it counts 0.",
        )
    return with_stand_ins(data, missing)


def with_stand_ins(data: RankingSet, queries: pl.Series) -> RankingSet:
    """`data` with a stand-in row for each of these new queries, last in the input's order.

    Each is its own person and group. If the data has folds, they are shared out among them.
    """
    if not (count := len(queries)):
        return data

    def padded(values: Any, fill: float) -> Any:
        if values is None:
            return None
        return np.concatenate([values, np.full((count, *values.shape[1:]), fill, values.dtype)])

    roles, steps = data.roles, np.arange(1, count + 1)
    if roles is not None:
        kinds = np.unique(roles, axis=0)
        roles = np.concatenate([roles, kinds[steps % len(kinds)]])
    width = len(data.columns)
    blank = np.full((count, width), np.nan, np.float32)
    extended = replace(
        data,
        matrix=stacked(chain(row_blocks(data.matrix), [blank]), (len(data.matrix) + count, width)),
        offsets=np.append(data.offsets, data.offsets[-1] + steps),
        queries=pl.concat([data.queries, queries]),
        people=pl.concat([data.people, queries]),
        grouping=None if data.grouping is None else pl.concat([data.grouping, queries]),
        documents=data.documents.extend_constant(NO_CANDIDATE, count),
        labels=padded(data.labels, 0),
        raw_labels=padded(data.labels if data.raw_labels is None else data.raw_labels, np.nan),
        positions=np.append(data.positions, data.positions.max(initial=-1) + steps),
        role_columns={role: padded(values, 1) for role, values in data.role_columns.items()},
        weights=padded(data.weights, 1),
        roles=roles,
        collection=data.collection and data.collection.with_blanks(queries, NO_CANDIDATE),
    )
    return extended.take(extended.queries.arg_sort().to_numpy())


def has_candidates(data: RankingSet) -> NDArray[np.bool_]:
    """For each query, whether its rows are more than a stand-in."""
    first = data.documents.gather(data.offsets[:-1])
    return np.asarray((data.sizes > 1) | (first != NO_CANDIDATE).to_numpy())
