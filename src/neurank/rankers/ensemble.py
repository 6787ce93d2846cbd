"""What makes the members of an ensemble differ, and what is kept of their validation."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.evaluation.kernels import Floats

PARTS = 5


def held_out_parts(train: RankingSet, members: int, seed: int) -> NDArray[np.bool_]:
    """Members by queries: the groups that each leaves out. Every five members split them anew."""
    parts = min(PARTS, train.groups.n_unique())
    held = []
    for member in range(members):
        split, part = divmod(member, parts)
        # The folds are cut by `seed` itself, and these parts should owe nothing to them.
        keys = shuffle_keys(train.groups, seed=seed + (split + 1) * 2**32)
        held.append(np.unique(keys, return_inverse=True)[1] % parts == part)
    return np.array(held)


def member_samples(train: RankingSet, members: int, seed: int) -> Iterator[tuple[int, RankingSet]]:
    """Each member's seed and training queries.

    A seed alone would give a ranker that draws nothing the same model every time, so each member
    also leaves out its own fifth of the groups.
    """
    for number, held in enumerate(held_out_parts(train, members, seed)):
        yield (seed * members + number) % 2**31, train if held.all() else train.take(~held)


def mean_choices(choices: Sequence[Floats | None]) -> Floats | None:
    """The ensemble's scores if each half of the validation queries had stopped every member."""
    made = [one for one in choices if one is not None]
    return np.mean(made, axis=0) if len(made) == len(choices) else None
