"""What is popular at the time of a request."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from neurank.features._common.arrays import Floats, Ints
from neurank.features.collaborative.base import (
    UNDATED,
    Batch,
    CatalogueScorer,
    Learned,
    Retriever,
    Scorer,
)
from neurank.features.collaborative.kernels import Table
from neurank.features.collaborative.matrix import RatingMatrix, today
from neurank.features.collaborative.search import Search

STRETCHES = 200
WINDOWS = (1, 5, 25)
"""In per cent of all ratings, which suits data that spans days as well as decades."""


@dataclass(kw_only=True, eq=False)
class Trends(Retriever):
    """How often a candidate was rated just before the request. Nothing later counts.

        trend_N(v) = ln(1 + v's ratings among the last N% of all ratings before the request)

    Time is cut into 200 stretches with equally many ratings, and those that have ended count. A
    request without a time is made at the latest rating of its history. `time_known` is the share of
    the stretches that lie between the candidate's first rating and the request. `trend_5` proposes
    candidates.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Trends().fit(venues).transform(venues))
        ['trend_1', 'trend_5', 'trend_25', 'time_known']
    """

    names = (*(f"trend_{share}" for share in WINDOWS), "time_known")
    rankings = ("trend_5",)

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.dated else dict.fromkeys(self.names, UNDATED)

    def learn(self, ratings: RatingMatrix) -> Learned:
        is_dated = ~np.isnan(ratings.days)
        days = ratings.days[is_dated]
        last_ones = (np.arange(1, STRETCHES + 1) * len(days) - 1) // STRETCHES
        ends = np.sort(days)[last_ones] if len(days) else np.zeros(STRETCHES)
        cells = np.searchsorted(ends, days) + 1, ratings.columns[is_dated]
        shape = STRETCHES + 1, len(ratings.venues)
        counts = csr_matrix((np.ones(len(days), np.float32), cells), shape).toarray()
        return {"ends": ends, "totals": counts.cumsum(axis=0)}

    def catalogue_scorer(self, learned: Learned, now: float | None = None) -> CatalogueScorer:
        totals, ends = learned["totals"], learned["ends"]

        def score(histories: RatingMatrix) -> list[Table]:
            end = _ended(ends, histories, now).clip(min=0)
            return [totals[end] - totals[_start(end, 5)]]

        return score

    def propose(self, search: Search) -> pl.DataFrame:
        model = self._model_for(search.collection)
        tables = self.catalogue_scorer(model.learned, today(search.collection))
        return search.best(model.venues, self.rankings, tables)

    def scorer(self, learned: Learned) -> Scorer:
        totals, ends = learned["totals"], learned["ends"]
        unrated_for = (totals == 0).sum(axis=0)

        def score(batch: Batch) -> Iterator[Floats]:
            end, venue = _ended(ends, batch.histories, batch.now)[batch.rows], batch.columns
            counts = [totals[end, venue] - totals[_start(end, share), venue] for share in WINDOWS]
            known = (end + 1 - unrated_for[venue]).clip(min=0) / STRETCHES
            return (np.where(end < 0, np.nan, values) for values in (*np.log1p(counts), known))

        return score


def _ended(ends: Floats, histories: RatingMatrix, now: float | None) -> Ints:
    """How many stretches have ended by each request; -1 if it has no time."""
    days = np.full(len(histories), np.nan if now is None else now)
    if now is None:
        days[histories.sizes > 0] = histories.days[histories.ages == 0]
    return np.where(np.isnan(days), -1, np.searchsorted(ends, days, "right"))


def _start(end: Ints, share: int) -> Ints:
    return (end - STRETCHES * share // 100).clip(min=0)
