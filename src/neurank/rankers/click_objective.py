"""The gradients of the position-based click model, for boosted trees on a pooled log."""

from typing import Any

import numpy as np
from scipy.special import expit

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.rankers.clicks import clicks_and_exposures, keeps_only_clicked_lists

PAIR_WEIGHT = 0.1
"""Pairs stress the top few rows of a list. With more weight, they fit the noise in their clicks."""


class ClickObjective:
    """An objective for LightGBM or XGBoost: the Poisson loss of the clicks, and perhaps pairs.

    As in LightGBM's own position model, the log of a row's exposure (impressions times propensity)
    is added to its score. With `pairs`, every click also prefers its row to the others of its
    list, as in LambdaMART::

        sum over i of exp(z_i) - clicks[i] z_i,   with z = score + log(exposure)
        + PAIR_WEIGHT sum over i, j of clicks[i] |change in discount| log(1 + exp(z_j - z_i))

    If the log `keeps_only_clicked_lists`, each list's z are shifted to expect the clicks it has.
    """

    def __init__(self, train: RankingSet, pairs: bool) -> None:
        self.clicks, exposures = clicks_and_exposures(train)
        self.clicks_per_list = self.clicks.sum() / len(train)
        # A score of 0 is the mean attraction.
        self.offsets = np.log(exposures * self.clicks.sum() / exposures.sum())
        self.lists, self.starts = train.query_index, train.offsets[:-1].repeat(train.sizes)
        self.has_fixed_totals = keeps_only_clicked_lists(train)
        self.pairs = self._pairs(train) if pairs else None

    def __call__(self, scores: Floats, _: Any) -> tuple[Floats, Floats]:
        """Each row's gradient and second derivative."""
        expected = np.exp(scores + self.offsets)
        if self.has_fixed_totals:
            factors = np.bincount(self.lists, self.clicks) / np.bincount(self.lists, expected)
            expected *= factors[self.lists]
        # Doubled, as in LightGBM's Poisson loss, since the exponential makes Newton overshoot.
        derivatives = np.array([expected - self.clicks, 2 * expected])
        if self.pairs:
            derivatives += PAIR_WEIGHT * self._lambdas(scores, *self.pairs)
        gradients, curvatures = derivatives / self.clicks_per_list
        return gradients, curvatures

    def _pairs(self, train: RankingSet) -> tuple[np.ndarray, np.ndarray]:
        """Each clicked row, with every row of its list."""
        clicked = np.flatnonzero(self.clicks)
        rivals = train.sizes[self.lists[clicked]]
        winners = clicked.repeat(rivals)
        steps = np.arange(rivals.sum()) - (rivals.cumsum() - rivals).repeat(rivals)
        return winners, self.starts[winners] + steps

    def _lambdas(self, scores: Floats, winners: np.ndarray, losers: np.ndarray) -> Floats:
        """The two derivatives of the pairs' loss."""
        ranks = np.lexsort((-scores, self.lists)).argsort() - self.starts
        discounts = 1 / np.log2(ranks + 2)
        weights = self.clicks[winners] * abs(discounts[winners] - discounts[losers])
        logits = scores + self.offsets
        upsets = expit(logits[losers] - logits[winners])

        def totals(values: Floats) -> list[np.ndarray]:
            return [np.bincount(rows, values, len(scores)) for rows in (losers, winners)]

        gradients = np.subtract(*totals(weights * upsets))
        curvatures = np.add(*totals(weights * upsets * (1 - upsets)))
        return np.array([gradients, curvatures])
