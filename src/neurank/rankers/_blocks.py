"""Threads over blocks of whole queries. The data alone fixes the blocks, and so every sum."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from neurank.evaluation.kernels import Ints

ROWS_A_BLOCK = 30_000
"""Enough work to be worth handing to a thread."""

T = TypeVar("T")


def map_blocks(work: Callable[[int, int], T], offsets: Ints, threads: int) -> list[T]:
    """`work(first, last)` for each block of queries `first:last`, in their order."""
    if offsets[-1] <= ROWS_A_BLOCK:
        return [work(0, len(offsets) - 1)]
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], ROWS_A_BLOCK))
    blocks = list(pairwise(np.union1d(starts, len(offsets) - 1).tolist()))
    if threads <= 1:
        return [work(*block) for block in blocks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda block: work(*block), blocks))
