"""Each value's rank within its list, in one byte."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from neurank.threads import each

PART = 2**20
"""About how many values a thread takes at a time."""
RANK_UNIT = 127
"""The rank of the top of a list."""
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


@njit(cache=True, nogil=True)
def _by_pairs(
    matrix: NDArray[np.float32],
    bounds: NDArray[np.int64],
    columns: NDArray[np.int64],
    ranks: NDArray[np.int8],
) -> None:
    values, leads = np.empty(LONG, np.float32), np.empty(LONG, np.float32)
    for query in range(len(bounds)):
        start, size = bounds[query, 0], bounds[query, 1] - bounds[query, 0]
        for place in range(len(columns)):
            for row in range(size):
                values[row], leads[row] = matrix[start + row, columns[place]], 0
            present = 0
            for other in range(size):
                value = values[other]
                present += not np.isnan(value)
                for row in range(size):
                    leads[row] += np.float32(values[row] > value) - np.float32(values[row] < value)
            for row in range(size):
                ranks[start + row, place] = np.rint(RANK_UNIT * leads[row] / max(present, 1))
