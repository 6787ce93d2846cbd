"""The first stage for a whole catalogue: retrievers propose venues, and their ranks are fused.

Labels play no part in it.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_matrix

from neurank.data.collection import Collection, VenueData, microseconds
from neurank.data.lookup import positions
from neurank.data.missing_queries import NO_CANDIDATE
from neurank.data.ranking_set import Role
from neurank.data.retrieved import RetrievedData
from neurank.features._common.arrays import Floats
from neurank.features._common.derived import rating_work
from neurank.features._common.fusion import FUSION
from neurank.features.collaborative.base import Retriever
from neurank.features.collaborative.kernels import Table
from neurank.features.collaborative.matrix import RatingMatrix, shuffled
from neurank.features.collaborative.search import Search
from neurank.features.ratings import rating_count, rating_mean

PAIR = ["query", "document"]
FILLER = 1e-6
"""The weight of popularity, which only fills the lists that the retrievers leave short."""
MOST_PAIRS = 10_000_000

log = logging.getLogger(__name__)


def can_retrieve(data: VenueData) -> bool:
    """Whether anybody rated a venue of the catalogue. In a held-out city, nobody did."""
    assert data.catalogue is not None
    parts = zip(data.collections, data.catalogue.venues, strict=True)
    return any(venues.is_in(one.reviews["venue"].unique().implode()).any() for one, venues in parts)


def fits_whole(data: VenueData) -> bool:
    """Whether all pairs of a request and a venue are few enough to be candidates."""
    assert data.catalogue is not None
    parts = zip(data.collections, data.catalogue.venues, strict=True)
    return sum(len(one.requests) * len(venues) for one, venues in parts) <= MOST_PAIRS


def with_whole_catalogue(data: VenueData) -> VenueData:
    """The data with every venue that a request may get as its candidate."""
    collections = []
    for search in _searches(data):
        every = _by_score(replace(search, depth=len(search.venues)), "any", 0)
        collections.append(_with_candidates(search.collection, every))
    return replace(data, collections=collections, catalogue=None)


def with_given_candidates(data: VenueData, pairs: pl.DataFrame) -> VenueData:
    """The data with these pairs of `query` and `document` as its candidates."""
    collections = [
        _with_candidates(one, pairs.join(one.requests, "query", "semi")) for one in data.collections
    ]
    return replace(data, collections=collections, catalogue=None)


def retrieved_venues(
    data: VenueData, retrievers: Sequence[Retriever], rivals: Sequence[Retriever] | None = None
) -> RetrievedData:
    """The data with each request's best venues, by the fused ranks of the `retrievers`.

    With `rivals`, the baselines' tops are kept too: theirs, and those that need no model.
    """
    assert data.catalogue is not None
    every_venue = pl.Enum(pl.concat(data.catalogue.venues).unique().sort())
    collections, scores, tops = [], [], []
    for number, search in enumerate(_searches(data)):
        votes, own_tops = _first_stage(search, retrievers, rivals or (), every_venue)
        if rivals is not None:
            for name, best in _plain_baselines(search, seed=number):
                own_tops.append(_top(best, name, name, search, every_venue))
            tops.append(search.collection.requests.select("query").hstack(own_tops))
        best = _most_voted(votes, search)
        collections.append(_with_candidates(search.collection, best))
        scores.append(_aligned(best, collections[-1]))
    given = {field.name: getattr(data, field.name) for field in fields(VenueData)}
    given["collections"] = collections
    return RetrievedData(
        **given,
        fused=np.concatenate(scores),
        baseline_tops=pl.concat(tops, how="diagonal") if tops else None,
    )


def _first_stage(
    search: Search, retrievers: Sequence[Retriever], rivals: Sequence[Retriever], ids: pl.Enum
) -> tuple[csr_matrix, list[pl.Series]]:
    """The retrievers' votes, and the tops of popularity and of the models' baselines."""
    popular = _by_score(search, "popularity", rating_count(search.collection, search.venues))
    votes = FILLER * _votes(popular, search)
    tops = [_top(popular, "popularity", "popularity", search, ids)]
    for model in dict.fromkeys([*retrievers, *rivals]):
        proposed = model.propose(search)
        if model in retrievers:
            votes += _votes(proposed.filter(~pl.col("tied")), search)
        if model in rivals:
            tops += [_top(proposed, *named, search, ids) for named in model.baselines.items()]
    return votes, tops


def _searches(data: VenueData) -> Iterator[Search]:
    catalogue = data.catalogue
    assert catalogue is not None
    until = microseconds(catalogue.times["until"], np.inf)
    for collection, venues, since in zip(
        data.collections, catalogue.venues, catalogue.since, strict=True
    ):
        mixed = shuffled(venues)
        yield Search(
            collection,
            mixed,
            catalogue.depth,
            microseconds(since, -np.inf)[positions(mixed, venues)],
            until[positions(collection.requests["query"], catalogue.times["query"])],
        )


def _by_score(search: Search, name: str, scores: Floats | float) -> pl.DataFrame:
    """The best by a score that is the same for everybody. A venue without one comes last."""
    row = np.nan_to_num(np.asarray(scores, np.float32), nan=float(np.finfo(np.float32).min))

    def tables(histories: RatingMatrix) -> list[Table]:
        return [np.broadcast_to(row, (len(histories), len(search.venues)))]

    return search.best(tuple(search.venues), [name], tables)


def _plain_baselines(search: Search, seed: int) -> Iterator[tuple[str, pl.DataFrame]]:
    means = rating_mean(search.collection, search.venues)
    if len(np.unique(means[~np.isnan(means)])) > 1:
        yield "mean_rating", _by_score(search, "mean_rating", means)
    # Each request gets its own rotation of one shuffle, which is far quicker than its own shuffle.
    rng, size = np.random.default_rng(seed), len(search.venues)
    rotations = sliding_window_view(np.tile(rng.permutation(size).astype(np.float32), 2), size)

    def tables(histories: RatingMatrix) -> list[Table]:
        return [rotations[rng.integers(size + 1, size=len(histories))]]

    yield "random", search.best(tuple(search.venues), ["random"], tables)


def _votes(proposed: pl.DataFrame, search: Search) -> csr_matrix:
    """Requests by venues: the sum of 1 / (60 + rank) over the rankings."""
    rows, columns = (proposed[name].to_physical().to_numpy() for name in PAIR)
    weights = 1 / (FUSION + proposed["rank"].to_numpy().astype(np.float32))
    shape = len(search.collection.requests), len(search.venues)
    return csr_matrix((weights, (rows, columns)), shape)


def _most_voted(votes: csr_matrix, search: Search) -> pl.DataFrame:
    """The `query`, `document` and `score` of each request's most voted venues."""
    votes.sort_indices()  # So that a tie goes by the hash.
    chosen = [
        start + np.argsort(-votes.data[start:end], kind="stable")[: search.depth]
        for start, end in zip(votes.indptr[:-1], votes.indptr[1:], strict=True)
    ]
    entries = np.concatenate(chosen)
    requests = np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
    return pl.DataFrame(
        {
            "query": search.collection.requests["query"].gather(requests),
            "document": search.venues.gather(votes.indices[entries]),
            "score": votes.data[entries],
        }
    )


def _with_candidates(collection: Collection, found: pl.DataFrame) -> Collection:
    """A request for which nothing was found gets a stand-in, so that it counts 0."""
    found = found.select(pl.col("query").cast(pl.String), venue=pl.col("document").cast(pl.String))
    bare = collection.requests.filter(~pl.col("query").is_in(found["query"].unique().implode()))
    stand_ins = bare.select("query", venue=pl.lit(NO_CANDIDATE))
    asked = collection.with_tables(candidates=pl.concat([found, stand_ins]))
    asked.derived[rating_work] = rating_work(collection)
    return asked


def _aligned(best: pl.DataFrame, collection: Collection) -> Floats:
    scores = best.rename({"document": "venue"})
    rows = collection.candidates.join(scores, ["query", "venue"], "left", maintain_order="left")
    return rows["score"].fill_null(0).cast(pl.Float64).to_numpy()


def _top(best: pl.DataFrame, name: str, ranking: str, search: Search, ids: pl.Enum) -> pl.Series:
    """For each request, the list of one ranking's venues."""
    lists = best.filter(ranking=ranking).group_by("query").agg(pl.col("document").cast(ids))
    requests = search.collection.requests.select(pl.col("query").cast(search.schema["query"]))
    return requests.join(lists, "query", "left", maintain_order="left")["document"].alias(name)


def log_recall(data: RetrievedData) -> None:
    """Say how many of the tested answers are among the candidates."""
    tested = [one for one in data.collections if one.role in (None, Role.TEST)]
    if data.labels is None or data.catalogue is None or not tested:
        return
    queries = pl.concat(one.requests["query"] for one in tested)
    relevant = data.labels.filter(pl.col("query").is_in(queries.implode()), pl.col("label") > 0)
    candidates = pl.concat(one.candidates for one in tested).rename({"venue": "document"})
    found = len(candidates.join(relevant, PAIR, "semi"))
    log.info(
        "Retrieved %d candidates per request. Their recall is %.3f: they hold %s of the %s "
        "relevant items that are tested, and the others count as misses.",
        *(data.catalogue.depth, found / max(len(relevant), 1), f"{found:,}", f"{len(relevant):,}"),
    )
