"""Threads over blocks of rows. The data alone fixes the blocks, and so every sum."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from neurank.evaluation.kernels import Ints
from neurank.threads import in_threads

ROWS_A_BLOCK = 30_000
"""Enough work to be worth handing to a thread."""

T = TypeVar("T")


def map_blocks(work: Callable[[int, int], T], offsets: Ints, threads: int) -> list[T]:
    """`work(first, last)` for each block of whole queries `first:last`, in their order."""
    if offsets[-1] <= ROWS_A_BLOCK:
        return [work(0, len(offsets) - 1)]
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], ROWS_A_BLOCK))
    blocks = list(pairwise(np.union1d(starts, len(offsets) - 1).tolist()))
    return list(in_threads(lambda block: work(*block), blocks, threads))
