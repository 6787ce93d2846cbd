"""Which training queries each member of an ensemble learns from, and with what weight."""

import numpy as np
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.rankers.clicks import has_click_counts


def loss_weights(train: RankingSet, held_out: NDArray[np.bool_]) -> Floats:
    """Members by queries: weights that make each member's loss a mean over its own queries."""
    useful = with_preferences(train) | has_click_counts(train)  # That no one clicks tells too.
    studied = useful & ~held_out
    studied[~studied.any(1)] = useful  # Too few queries to spare any.
    weights: Floats = studied / studied.sum(1, keepdims=True).clip(min=1)
    return weights if train.weights is None else weights * train.weights


def with_preferences(data: RankingSet) -> NDArray[np.bool_]:
    """The queries whose labels differ. No order of the others is better than any other."""
    starts = data.offsets[:-1]
    return np.maximum.reduceat(data.labels, starts) > np.minimum.reduceat(data.labels, starts)
