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
    is added to its score. Under a strong bias a list's lower rows say little, so the Poisson loss
    of the clicks is added, which also compares rows of different lists::

        1/2 sum over i, j of clicks[i] |change in discount| log(1 + exp(z_j - z_i))
        + sum over i of exp(z_i) - clicks[i] z_i,   with z = score + log(exposure)
    """

    def __init__(self, train: RankingSet) -> None:
        self.clicks, exposures = clicks_and_exposures(train)
        self.clicks_per_list = self.clicks.sum() / len(train)
        # A score of 0 is the mean attraction.
        self.offsets = np.log(exposures * self.clicks.sum() / exposures.sum())
        self.lists, self.starts = train.query_index, train.offsets[:-1].repeat(train.sizes)
        clicked = np.flatnonzero(self.clicks)
        rivals = train.sizes[self.lists[clicked]]
        self.winners = clicked.repeat(rivals)
        steps = np.arange(rivals.sum()) - (rivals.cumsum() - rivals).repeat(rivals)
        self.losers = self.starts[self.winners] + steps

    def __call__(self, scores: Floats, _: Any) -> tuple[Floats, Floats]:
        """Each row's gradient and second derivative."""
        winners, losers, logits = self.winners, self.losers, scores + self.offsets
        ranks = np.lexsort((-scores, self.lists)).argsort() - self.starts
        discounts = 1 / np.log2(ranks + 2)
        weights = self.clicks[winners] * abs(discounts[winners] - discounts[losers])
        upsets = expit(logits[losers] - logits[winners])

        def totals(values: Floats) -> list[np.ndarray]:
            return [np.bincount(rows, values, len(scores)) for rows in (losers, winners)]

        expected = np.exp(logits)
        gradients = np.subtract(*totals(weights * upsets)) / 2 + expected - self.clicks
        # Doubled, as in LightGBM's Poisson loss, since the exponential makes Newton overshoot.
        curvatures = np.add(*totals(weights * upsets * (1 - upsets))) / 2 + 2 * expected
        return gradients / self.clicks_per_list, curvatures / self.clicks_per_list
