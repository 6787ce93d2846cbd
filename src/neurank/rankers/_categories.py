"""Category columns, with a vocabulary and an encoding fitted on the training queries alone."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.errors import UnsupportedError
from neurank.evaluation.kernels import Floats

LEAST_PEOPLE = 3
"""A value that fewer training people met is rare. Rare and unseen values share one code."""
MOST_VALUES = 50_000
"""Of a larger vocabulary, the commonest values are kept."""
OTHER = "<other>"
SMOOTHING = 10
"""A value's effect is shrunk as if this many more rows had shown none."""
PARTS = 5

Codes = NDArray[np.float32]


def vocabulary(train: RankingSet, column: str) -> list[str]:
    """The values that get a code of their own, sorted. The code after theirs is `OTHER`."""
    values = train.about(column).vocabulary or ()
    people = train.people.rank("dense").to_numpy().repeat(train.sizes)
    met = pl.DataFrame({"code": train.matrix[:, train.columns.index(column)], "person": people})
    counts = np.bincount(met.drop_nans().unique()["code"].cast(pl.Int64), minlength=len(values))
    common = sorted(np.flatnonzero(counts >= LEAST_PEOPLE), key=lambda i: (-counts[i], values[i]))
    return sorted(values[i] for i in common[:MOST_VALUES])


def recode(data: RankingSet, column: str, known: Sequence[str]) -> Codes:
    """Each row's place in `known`, `len(known)` for another value, and NaN for none."""
    cells, values = data.matrix[:, data.columns.index(column)], data.about(column).vocabulary
    present, codes = ~np.isnan(cells), np.full(len(cells), np.nan, np.float32)
    if values is not None:
        index = cells[present].astype(np.int64)
    else:
        numbers, index = np.unique(cells[present], return_inverse=True)
        values = tuple(str(number).removesuffix(".0") for number in numbers)
        if len(values) and not set(values) & set(known):
            raise UnsupportedError(
                f"'{column}' was a category in training, and holds unknown numbers here. Give its "
                f"values as in training, with data.categorical=[{column}]."
            )
    places = {value: place for place, value in enumerate(known)}
    codes[present] = np.array([places.get(value, len(known)) for value in values], float)[index]
    return codes


def effects(train: RankingSet, codes: Codes, count: int) -> tuple[Floats, Floats]:
    """A target encoding: how far a value's rows lie above the mean label of their queries.

    Returns:
        The effect of each of `count` codes and, last, of a missing value; and an effect for each
        training row, worked out without its person's labels so that it cannot give them away.
    """
    means = np.add.reduceat(train.labels, train.offsets[:-1]) / train.sizes
    lifts = train.labels - means.repeat(train.sizes)
    part = (shuffle_keys(train.people, seed=2**40) % PARTS).astype(np.int64).repeat(train.sizes)
    index = places(codes, count)
    sums, sizes = (
        np.bincount(part * (count + 1) + index, values, PARTS * (count + 1)).reshape(PARTS, -1)
        for values in (lifts, None)
    )
    whole = sums.sum(0) / (sizes.sum(0) + SMOOTHING)
    of_others = (sums.sum(0) - sums) / (sizes.sum(0) - sizes + SMOOTHING)
    # A category of whole queries has no effect, and rounding errors must not pass for one.
    return whole.round(9), of_others[part, index].round(9)


def places(codes: Codes, count: int) -> NDArray[np.int64]:
    """Codes as indices, with `count` for a missing value."""
    return np.nan_to_num(codes, nan=count).astype(np.int64)
