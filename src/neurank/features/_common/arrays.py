"""Look-ups and grouped sums whose results repeat bit for bit, whatever the thread count."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from neurank.data.lookup import positions

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Grouping(NamedTuple):
    """The distinct `ids` of a sorted column, and the number of each row's id among them."""

    ids: pl.Series
    groups: Ints

    @staticmethod
    def of(ordered: pl.Series) -> "Grouping":
        groups = ordered.rle_id().to_numpy().astype(np.int64)
        return Grouping(ordered.gather(np.flatnonzero(np.diff(groups, prepend=-1))), groups)

    def read(self, values: ArrayLike, ids: pl.Series) -> Floats:
        """From `values`, one per group, those of `ids`; NaN for an id without a group."""
        return pick(values, positions(ids, self.ids))


def pick(values: ArrayLike, index: Ints) -> Floats:
    """`values[index]`, with NaN for -1."""
    return np.append(np.asarray(values, np.float64), np.nan)[index]


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """`top / bottom`, with NaN where `bottom` is 0."""
    return np.asarray(top, np.float64) / np.where(np.asarray(bottom) == 0, np.nan, bottom)


def mean_by(groups: Ints, values: ArrayLike, size: int = 0) -> Floats:
    """The mean of the values that are not NaN, for each group from 0: at least `size` of them."""
    numbers = np.asarray(values, np.float64)
    known = ~np.isnan(numbers)
    size = max(size, int(groups.max(initial=-1)) + 1)
    totals = np.bincount(groups[known], numbers[known], size)
    return ratio(totals, np.bincount(groups[known], minlength=size))


def runs(ids: pl.Series, ordered: pl.Series) -> tuple[Ints, Ints]:
    """Where the run of each of `ids` starts and ends in the sorted `ordered`; empty if absent."""
    found = ordered.rle().struct.unnest()
    sizes = np.append(found["len"].to_numpy().astype(np.int64), 0)
    ends, index = sizes.cumsum(), positions(ids, found["value"])
    return (ends - sizes)[index], ends[index]


def run_slices(ids: pl.Series, ordered: pl.Series) -> Iterator[slice]:
    """The `runs`, as slices."""
    return map(slice, *runs(ids, ordered))


def spans(starts: Ints, ends: Ints) -> Ints:
    """The ranges from each start to its end, joined."""
    sizes = ends - starts
    joined = np.repeat(ends - sizes.cumsum(), sizes)
    joined += np.arange(len(joined))
    return joined
