"""Which training queries each member of an ensemble learns from, and with what weight."""

import numpy as np
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.evaluation.kernels import Floats

PARTS = 5


def loss_weights(train: RankingSet, held_out: NDArray[np.bool_]) -> Floats:
    """Members by queries: weights that make each member's loss a mean over its own queries."""
    useful = with_preferences(train)
    studied = useful & ~held_out
    studied[~studied.any(1)] = useful  # Too few queries to spare any.
    weights: Floats = studied / studied.sum(1, keepdims=True).clip(min=1)
    return weights if train.weights is None else weights * train.weights


def with_preferences(data: RankingSet) -> NDArray[np.bool_]:
    """The queries whose labels differ. No order of the others is better than any other."""
    starts = data.offsets[:-1]
    return np.maximum.reduceat(data.labels, starts) > np.minimum.reduceat(data.labels, starts)


def held_out_parts(train: RankingSet, members: int, seed: int) -> NDArray[np.bool_]:
    """Members by queries: the groups that each stops on. Every five members split them anew."""
    parts = min(PARTS, train.groups.n_unique())
    held = []
    for member in range(members):
        split, part = divmod(member, parts)
        # The folds are cut by `seed` itself, and these parts should owe nothing to them.
        keys = shuffle_keys(train.groups, seed=seed + (split + 1) * 2**32)
        held.append(np.unique(keys, return_inverse=True)[1] % parts == part)
    return np.array(held)
