"""Choosing a step of training on validation queries, with a figure that the choice has not seen.

The best point of a validation curve flatters the model, as it was picked for being high. So the
validation groups are cut into two halves, and each half also makes a choice of its own. Measuring
each half on the other half's choice gives a figure that is fair to compare between rankers.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import Measure
from neurank.rankers.curves import log_metrics
from neurank.rankers.reuse import reused


@reused
def halves(valid: RankingSet) -> NDArray[np.bool_]:
    """Two rows that mark the queries of each half. A group's queries stay together."""
    owners = valid.groups if valid.groups.n_unique() > 1 else valid.queries
    first = np.unique(shuffle_keys(owners, seed=2**41), return_inverse=True)[1] % 2 == 0
    return np.array([first, ~first])


class BestStep:
    """Tells whether each step in turn is the best so far.

    Args:
        patience: After this many steps without a better value it is `finished`, and no later step
            is the best.
        latest_of_equals: Whether a step takes the place of an earlier one with the same value.
    """

    def __init__(self, patience: int | None = None, latest_of_equals: bool = False) -> None:
        self.patience, self.latest_of_equals = patience, latest_of_equals
        self.value = -np.inf
        self.waited = 0
        self.finished = False

    def offer(self, value: float, may_finish: bool = True) -> bool:
        """Take the next step's value, and say whether that step is now the best."""
        if self.finished:
            return False
        better, equal = value > self.value, value == self.value
        self.value = max(self.value, value)
        self.waited = 0 if better else self.waited + 1
        self.finished = may_finish and self.patience is not None and self.waited >= self.patience
        return better or (equal and self.latest_of_equals)


class Judge:
    """Measures the validation scores of each step, and keeps those that each half would choose.

    A ranker gets one from `Ranker.judge` and calls it once per step. `patience` and
    `latest_of_equals` say how each half chooses, as for `BestStep`.

    Attributes:
        curve: The metric's mean over all validation queries, per step.
        choices: For each half, the scores of all validation rows at that half's best step.
    """

    def __init__(
        self,
        valid: RankingSet,
        metric: str,
        patience: int | None = None,
        latest_of_equals: bool = False,
    ) -> None:
        self.measure, self.halves = Measure.of(valid, metric), halves(valid)
        self.curve: list[float] = []
        self.choices: Floats = np.zeros((2, len(valid.labels)))
        self._best = [BestStep(patience, latest_of_equals) for _ in self.halves]

    def __call__(self, scores: ArrayLike) -> float:
        """Take one step's scores, log the metric's mean, and return it."""
        self.curve.append(self.offer(scores))
        log_metrics({"validation": self.curve[-1]}, len(self.curve))
        return self.curve[-1]

    def offer(
        self, scores: ArrayLike, counted: NDArray[np.bool_] | None = None, may_finish: bool = True
    ) -> float:
        """As calling the judge, for scores that are no point of the learning curve.

        `counted` marks the queries to measure, if those are not all.
        """
        values = self.measure(scores)
        counted = np.ones(len(values), bool) if counted is None else counted
        for half, best, choice in zip(self.halves, self._best, self.choices, strict=True):
            if best.offer(float(values[half & counted].sum()), may_finish):
                choice[:] = scores
        return float(values[counted].mean()) if counted.any() else 0.0
