"""AdaRank (Xu and Li, 2007): boosting over queries, with single columns as weak rankers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.progress import track
from neurank.rankers.linear.ranked_lists import RankedLists
from neurank.rankers.linear.weighted import Matrix, WeightedSum, combine
from neurank.settings import Amount, Count

SIGNS = (1.0, -1.0)
MOST_VALUE = 1 - 1e-9
"""Keeps the weight of a perfect column finite."""


@dataclass(kw_only=True, eq=False)
class AdaRank(WeightedSum):
    """Each round adds the column that best ranks the queries that the model ranks badly.

    The column may count rising or falling. A query's weight is exp(-the model's metric on it).
    Without validation queries, the round with the best training metric is kept.

    Args:
        rounds: The most rounds. The model of the best one is kept.
        tolerance: A round that lowers the training metric by this much is dropped, and ends its
            phase.
        queue: Whether a column that is picked twice running is set aside, to come back in a later
            phase.
        max_repeats: A column picked this often running with no effect is barred until the metric
            moves.

    Example:
        >>> ranker = AdaRank().fit([[0.1], [0.9], [0.4], [0.2]], [0, 1, 1, 0], group=[2, 2])
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    rounds: Count = 500
    tolerance: Amount = 0.002
    queue: bool = True
    max_repeats: Count = 5

    def solve(self, train: RankingSet, valid: RankingSet | None) -> tuple[Floats, float]:
        search = _Search(
            self,
            self.standardised(train),
            RankedLists(train, self.metric, self.threads),
            train.weights,
        )
        self.curves_: dict[str, list[float]] = {"training": []}
        if valid:
            held_out, judge = self.standardised(valid), self.judge(valid)
            self.curves_["validation"] = judge.curve
        best, best_value = search.weights, -np.inf
        for weights, value in track(islice(search.rounds(), self.rounds), "Rounds", self.rounds):
            self.curves_["training"].append(value)
            if valid:
                value = judge(combine(held_out, weights))
            if value > best_value:
                best, best_value = weights, value
        return best, 0.0

    def refit_settings(self) -> dict[str, Any] | None:
        curve = self.curves_.get("validation")
        return {"rounds": int(np.argmax(curve)) + 1} if curve else {}


class _Search:
    """The model as it grows, through RankLib's phases."""

    def __init__(
        self, settings: AdaRank, columns: Matrix, lists: RankedLists, weights: Floats | None
    ) -> None:
        self.settings, self.columns, self.lists = settings, columns, lists
        self.alone = np.zeros((len(columns), len(SIGNS), len(lists.values)))
        """Each query's metric when one column, rising or falling, ranks it."""
        for column, side in track(list(np.ndindex(len(columns), len(SIGNS))), "Columns"):
            lists.rank(SIGNS[side] * columns[column])
            self.alone[column, side] = lists.values
        self.free = settings.spreads_ > 0
        self.weights, self.value = np.zeros(len(columns)), -np.inf
        self.distribution = np.full(len(lists.values), 1 / len(lists.values))
        self.query_weights = np.ones(len(lists.values)) if weights is None else weights

    def rounds(self) -> Iterator[tuple[Floats, float]]:
        """The weights and their training metric after each round, a dropped one too."""
        queued: list[int] = []
        yield from self._queueing_phase(queued) if self.settings.queue else self._phase()
        for column in reversed(queued):
            self.free[column] = True
            yield from self._phase()

    def _queueing_phase(self, queued: list[int]) -> Iterator[tuple[Floats, float]]:
        last, before = -1, (self.weights, self.value, self.distribution)
        while self.free.any():
            column, alpha = self._pick(self.free)
            if column == last:
                queued.append(column)
                self.free[column] = False
                self.weights, self.value, self.distribution = before
                continue
            last, before = column, (self.weights, self.value, self.distribution)
            tried, accepted = self._add(column, alpha)
            yield tried
            if not accepted:
                return

    def _phase(self) -> Iterator[tuple[Floats, float]]:
        last, repeats, allowed = -1, 0, self.free.copy()
        while allowed.any():
            column, alpha = self._pick(allowed)
            before = self.value
            tried, accepted = self._add(column, alpha)
            yield tried
            if not accepted:
                return
            if self.value != before or column != last:
                repeats, allowed = 0, self.free.copy()
            elif (repeats := repeats + 1) == self.settings.max_repeats:
                repeats, allowed[column] = 0, False
            last = column

    def _pick(self, allowed: np.ndarray) -> tuple[int, float]:
        """The best column under the queries' weights, and its signed weight."""
        values = np.where(allowed[:, None], self.alone @ self.distribution, -np.inf)
        column, side = divmod(int(values.argmax()), len(SIGNS))
        return column, SIGNS[side] * float(np.arctanh(min(values[column, side], MOST_VALUE)))

    def _add(self, column: int, alpha: float) -> tuple[tuple[Floats, float], bool]:
        """The model with one more term and its metric, and whether the search goes on from it."""
        weights = self.weights.copy()
        weights[column] += alpha
        value = self.lists.rank(combine(self.columns, weights))
        if accepted := value > self.value - self.settings.tolerance:
            distribution = np.exp(-self.lists.values / self.query_weights)
            self.weights, self.value, self.distribution = (
                weights,
                value,
                distribution / (distribution * self.query_weights).sum(),
            )
        return (weights, value), accepted
