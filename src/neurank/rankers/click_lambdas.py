"""LambdaMART's gradients under the position-based click model, for a pooled log."""

from typing import Any

import numpy as np
from scipy.special import expit

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.rankers.clicks import clicks_and_exposures


class ClickLambdas:
    """An objective for LightGBM or XGBoost: every click prefers its row to the others of its list.

    As in LightGBM's own position model, the log of a row's exposure (impressions times propensity)
    is added to its score. That works on the sums of sessions, whose number then costs nothing::

        sum over i, j of clicks[i] |change in discount| log(1 + exp(z_j - z_i))
        with z = score + log(exposure)
    """

    def __init__(self, train: RankingSet) -> None:
        clicks, exposures = clicks_and_exposures(train)
        self.lists, self.offsets = train.query_index, np.log(exposures)
        self.starts = train.offsets[:-1].repeat(train.sizes)
        clicked = np.flatnonzero(clicks)
        rivals = train.sizes[self.lists[clicked]]
        self.winners = clicked.repeat(rivals)
        steps = np.arange(rivals.sum()) - (rivals.cumsum() - rivals).repeat(rivals)
        self.losers = self.starts[self.winners] + steps
        self.weights = clicks[self.winners] * len(train) / clicks.sum()

    def __call__(self, scores: Floats, _: Any) -> tuple[Floats, Floats]:
        """Each row's gradient and second derivative."""
        ranks = np.lexsort((-scores, self.lists)).argsort() - self.starts
        discounts, logits = 1 / np.log2(ranks + 2), scores + self.offsets
        weights = self.weights * abs(discounts[self.winners] - discounts[self.losers])
        upsets = expit(logits[self.losers] - logits[self.winners])
        lambdas, curvatures = weights * upsets, weights * upsets * (1 - upsets)

        def totals(values: Floats) -> list[Floats]:
            return [np.bincount(rows, values, len(scores)) for rows in (self.losers, self.winners)]

        return np.subtract(*totals(lambdas)), np.add(*totals(curvatures))
