"""Choosing a step of training on validation queries, with a figure that the choice has not seen.

The best point of a validation curve flatters the model, as it was picked for being high. So the
validation people are cut into two halves, and each half also makes a choice of its own. Measuring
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
    """Two rows that mark the queries of each half. A person's queries stay together."""
    owners = valid.people if valid.people.n_unique() > 1 else valid.queries
    first = np.unique(shuffle_keys(owners, seed=2**41), return_inverse=True)[1] % 2 == 0
    return np.array([first, ~first])


class Judge:
    """Measures the validation scores of each step, and keeps those that each half would choose.

    A ranker gets one from `Ranker.judge` and calls it once per step.

    Attributes:
        curve: The metric's mean over all validation queries, per step.
        choices: For each half, the scores of all validation rows at that half's best step.
    """

    def __init__(self, valid: RankingSet, metric: str) -> None:
        self.measure, self.halves = Measure.of(valid, metric), halves(valid)
        self.curve: list[float] = []
        self.choices: Floats = np.zeros((2, len(valid.labels)))
        self._best = np.full(2, -np.inf)

    def __call__(self, scores: ArrayLike) -> float:
        """Take one step's scores, log the metric's mean, and return it."""
        self.curve.append(self.offer(scores))
        log_metrics({"validation": self.curve[-1]}, len(self.curve))
        return self.curve[-1]

    def offer(self, scores: ArrayLike) -> float:
        """As calling the judge, for scores that are no point of the learning curve."""
        values = self.measure(scores)
        totals = (self.halves * values).sum(axis=1)
        better = totals > self._best
        self._best[better], self.choices[better] = totals[better], np.asarray(scores)
        return float(values.mean())
