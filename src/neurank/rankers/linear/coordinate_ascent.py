"""Coordinate ascent (Metzler and Croft, 2007): line searches on the metric itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.progress import track
from neurank.rankers.linear.ranked_lists import RankedLists, doubling
from neurank.rankers.linear.weighted import Matrix, WeightedSum, combine
from neurank.settings import Amount, Count, Means

FIRST_STEP = 0.001
LEAST_GAIN = 1e-12
"""A smaller gain is rounding."""


@dataclass(kw_only=True, eq=False)
class CoordinateAscent(WeightedSum):
    """Moves one weight at a time to where the training metric is best.

    It tries upward, failing that downward, and failing that a weight of 0.

    Args:
        restarts: Climbs from equal weights, each through the columns in its own order. The best is
            kept.
        steps: Moves tried in each direction: 0.001 times 1, 3, 7, 15 and so on.
        tolerance: A climb ends when a pass over the columns gains less.
        penalty: What a unit of Euclidean distance from the equal weights costs, in the metric.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]], [0, 1, 1, 0]
        >>> ranker = CoordinateAscent().fit(X, y, group=[2, 2])
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    restarts: Count = 5
    steps: Annotated[Count, Field(le=60), Means("a whole number from 1 to 60")] = 25
    tolerance: Amount = 0.001
    penalty: Amount = 0.0

    def solve(self, train: RankingSet, valid: RankingSet | None) -> tuple[Floats, float]:
        columns, lists = self.standardised(train), RankedLists(train, self.metric, self.threads)
        start = _unit((self.spreads_ > 0).astype(np.float64))
        random = np.random.default_rng(self.seed)
        climbs = [
            list(self._climb(start, columns, lists, random))
            for _ in track(range(self.restarts), "Restarts")
        ]
        curves = [{"training": [value for _, value in climb]} for climb in climbs]
        if valid:
            judge, held_out = self.judge(valid), self.standardised(valid)
            for curve, climb in zip(curves, climbs, strict=True):
                passes = [combine(held_out, point) for point, _ in climb]
                curve["validation"] = [judge.measure.mean(scores) for scores in passes]
                judge.offer(passes[-1])
        best = np.argmax([curve["validation" if valid else "training"][-1] for curve in curves])
        self.curves_ = curves[best]
        return climbs[best][-1][0], 0.0

    def refit_settings(self) -> dict[str, Any] | None:
        """Validation only chose among the restarts, which the training metric then does."""
        return {}

    def _climb(
        self, start: Floats, columns: Matrix, lists: RankedLists, random: np.random.Generator
    ) -> Iterator[tuple[Floats, float]]:
        """The weights after each pass over the columns, and their penalised training metric."""
        weights, reached = start.copy(), lists.rank(combine(columns, start))
        while True:
            for column in track(random.permutation(np.flatnonzero(start)), "Columns"):
                if move := self._best_move(weights, start, column, columns[column], lists):
                    weights[column] += move
                    moved = lists.scores + np.float64(move) * columns[column]
                    lists.rank(moved / np.abs(weights).sum())
                    weights = _unit(weights)
            # Scoring afresh keeps rounding from building up.
            before, reached = reached, lists.rank(combine(columns, weights))
            reached -= self.penalty * float(np.linalg.norm(weights - start))
            yield weights.copy(), reached
            if reached - before < max(self.tolerance, LEAST_GAIN):
                return

    def _best_move(
        self, weights: Floats, start: Floats, column: int, values: Matrix, lists: RankedLists
    ) -> float:
        """The best move up; failing that, down; failing that, to zero. 0 if none gains."""
        weight = weights[column]
        first = 0.05 * abs(weight) if 0 < abs(weight) < 2 * FIRST_STEP else FIRST_STEP
        for step, count in [(first, self.steps), (-first, self.steps), (-weight, 1)]:
            if not step:
                continue
            moves, gains = doubling(step, count), lists.gains_along(values, step, count)
            if np.count_nonzero(weights) == 1:
                gains[moves == -weight] = -np.inf  # The only weight left must not vanish.
            if self.penalty:
                tried = np.tile(weights, (len(moves), 1))
                tried[:, column] += moves
                distances = np.linalg.norm(_unit(tried) - start, axis=1)
                gains -= self.penalty * (distances - np.linalg.norm(weights - start))
            if gains.max() > LEAST_GAIN:
                return float(moves[np.argmax(gains > gains.max() - LEAST_GAIN)])
        return 0.0


def _unit(weights: Floats) -> Floats:
    """Rescaled to an absolute sum of 1, unless all are 0."""
    total = np.abs(weights).sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)
