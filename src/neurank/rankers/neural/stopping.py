"""Early stopping for an ensemble: the queries that each member watches, and its best epoch."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from neurank.data.ranking_set import RankingSet, shuffle_keys

PARTS = 5


class BestEpochs:
    """Keeps each member's arrays from its best epoch, the latest of equals."""

    def __init__(self, members: int, patience: int) -> None:
        self.patience = patience
        self.kept: dict[str, np.ndarray] = {}
        self.values = np.full(members, -np.inf)
        self.epochs, self.waited = np.zeros((2, members), np.int64)
        self.finished = np.zeros(members, bool)
        """A member whose patience has run out stays as it is, however long the others go on."""

    def update(
        self,
        epoch: int,
        values: NDArray[np.float64],
        tensors: Mapping[str, Tensor],
        may_finish: bool = True,
    ) -> None:
        """`tensors` have the members on their first axis, and are kept in single precision."""
        keep = (values >= self.values) & ~self.finished
        self.waited = np.where(keep & (values > self.values), 0, self.waited + 1)
        self.finished |= (self.waited >= self.patience) & may_finish
        self.values[keep], self.epochs[keep] = values[keep], epoch
        for name, tensor in tensors.items() if keep.any() else ():
            array = (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy()
            self.kept.setdefault(name, array.copy())[keep] = array[keep]


def held_out_parts(train: RankingSet, members: int, seed: int) -> NDArray[np.bool_]:
    """Members by queries: the people that each stops on. Every five members split them anew."""
    parts = min(PARTS, train.people.n_unique())
    held = []
    for member in range(members):
        split, part = divmod(member, parts)
        # The folds are cut by `seed` itself, and these parts should owe nothing to them.
        keys = shuffle_keys(train.people, seed=seed + (split + 1) * 2**32)
        held.append(np.unique(keys, return_inverse=True)[1] % parts == part)
    return np.array(held)
