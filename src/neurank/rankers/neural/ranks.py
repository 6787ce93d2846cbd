"""Each value's rank within its list, in one byte."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurank.rankers.neural.compiled.arithmetic import kernel, span
from neurank.threads import each

PART = 2**20
"""About how many values a thread takes at a time."""
RANK_UNIT = 127
"""The rank of the top of a list."""
LANES = 16
"""A list is filled up to whole SIMD vectors of this length."""
LONG = 2000
"""Past this length, sorting a list is faster than comparing all of its pairs."""


def list_ranks(
    matrix: NDArray[np.float32], offsets: NDArray[np.int64], columns: Sequence[int]
) -> NDArray[np.int8]:
    """Each value's mid-rank in its list, between -RANK_UNIT and RANK_UNIT. A missing one gets 0.

    That is the share of the list's values that are lower, less the share that are higher.
    """
    ranks = np.zeros((len(matrix), len(columns)), np.int8)
    if not len(columns):
        return ranks
    bounds, long = np.c_[offsets[:-1], offsets[1:]], np.diff(offsets) > LONG
    parts = np.array_split(bounds[~long], ranks.size // PART + 1)
    each(lambda lists: _by_pairs(matrix, lists, np.array(columns), ranks), parts)
    for start, end in bounds[long]:
        for place, values in enumerate(matrix[start:end, columns].T):
            present = ~np.isnan(values)
            _, which, counts = np.unique(values[present], return_inverse=True, return_counts=True)
            lead = 2 * counts.cumsum() - counts - len(which)
            ranks[start:end, place][present] = np.rint(RANK_UNIT * lead[which] / len(which))
    return ranks


@kernel(fastmath=False)
def _by_pairs(
    matrix: NDArray[np.float32],
    bounds: NDArray[np.int64],
    columns: NDArray[np.int64],
    ranks: NDArray[np.int8],
) -> None:
    values = np.empty(LONG + LANES, np.float32)
    for start, end in bounds:
        size, room = end - start, -((start - end) // LANES) * LANES
        values[size:room] = np.nan
        for place, column in enumerate(columns):
            present = 0
            for row in span(0, size):
                values[row] = matrix[np.uint64(start) + row, np.uint64(column)]
                present += not np.isnan(values[row])
            for row in span(0, size):
                own, lead = values[row], np.int32(0)
                for other in span(0, room):
                    above, below = np.int32(own > values[other]), np.int32(own < values[other])
                    lead = np.int32(lead + above - below)
                ranks[np.uint64(start) + row, place] = np.rint(RANK_UNIT * lead / max(present, 1))
