"""Batches of lists of similar length."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

MAX_PAIRS = 2**22
"""The most pairs of candidates in a batch of several lists, over all members of an ensemble."""
MAX_TRAINING_LENGTH = 2000
"""Of a longer list, each epoch trains on this many candidates."""
SCORING_LISTS = 64
SCORING_ROWS = 4096
ROUND = 64
"""Packed rows are filled up to a multiple of this, as oneDNN compiles a kernel for each shape."""


class Batch(NamedTuple):
    queries: Tensor
    rows: Tensor
    """Queries by candidates: indices into the data's rows. Padding repeats the list's rows."""
    mask: Tensor
    packed: Tensor
    """The rows without padding, in one line."""
    places: Tensor
    """Where in `packed` each cell of `rows` is."""
    cells: Tensor
    """Which cell of `rows` each place of `packed` has."""
    offsets: Tensor
    """Where in `packed` each list starts, and the last one ends. Their lengths do not fall."""


class Batches:
    """Lists grouped so that padding at most doubles one, and their pairs fit in memory.

    With `rng` these are for training: each pass draws new groups, in a new order. With
    `rotate`, or if lists must be sampled, each list also starts at a random row.
    """

    def __init__(
        self,
        offsets: NDArray[np.int64],
        queries: NDArray[np.int64] | None = None,
        *,
        most_lists: int = SCORING_LISTS,
        members: int = 1,
        rng: np.random.Generator | None = None,
        rotate: bool = False,
    ) -> None:
        self.starts, self.sizes, self.rng = offsets[:-1], np.diff(offsets), rng
        self.queries = np.arange(len(self.sizes)) if queries is None else queries
        self.lengths = self.sizes.clip(max=MAX_TRAINING_LENGTH) if rng else self.sizes
        lengths = np.sort(self.lengths[self.queries])
        self.groups = list(_cut(lengths, most_lists, members))
        self.rotate = rotate or bool((self.lengths < self.sizes).any())
        self.layouts = [_Layout(lengths[group]) for group in self.groups]

    def __len__(self) -> int:
        return len(self.groups)

    def __iter__(self) -> Iterator[Batch]:
        queries = self.rng.permutation(self.queries) if self.rng else self.queries
        queries = queries[np.argsort(self.lengths[queries], kind="stable")]
        for group in self.rng.permutation(len(self)) if self.rng else range(len(self)):
            yield self._batch(queries[self.groups[group]], self.layouts[group])

    def _batch(self, queries: NDArray[np.int64], layout: "_Layout") -> Batch:
        within = layout.within
        if self.rng and self.rotate:
            # Rows lie in a pseudo-random order, so a window that starts anywhere is a sample.
            sizes = self.sizes[queries, None]
            within = (self.rng.integers(sizes) + within) % sizes
        return layout.batch(queries, self.starts[queries, None] + within)


class RowBatches:
    """All rows in large batches that ignore the lists, for a scorer of single rows."""

    def __init__(self, offsets: NDArray[np.int64]) -> None:
        self.offsets = offsets

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._batches)

    @cached_property
    def _batches(self) -> list[Batch]:
        batches, total = [], self.offsets[-1]
        if not total:
            return []
        for rows in np.split(np.arange(total), range(SCORING_ROWS, total, SCORING_ROWS)):
            first, last = np.searchsorted(self.offsets, rows[[0, -1]], side="right") - 1
            layout = _Layout(np.array([len(rows)]))
            batches.append(layout.batch(np.arange(first, last + 1), rows[None]))
        return batches


def scoring_batches(offsets: NDArray[np.int64], members: int, packed: bool) -> Batches | RowBatches:
    return RowBatches(offsets) if packed else Batches(offsets, members=members)


class _Layout:
    """What is the same for all batches of lists of these lengths."""

    def __init__(self, lengths: NDArray[np.int64]) -> None:
        places = np.arange(lengths.max())
        mask = places < lengths[:, None]
        self.within = (places % lengths[:, None]).astype(np.int32)
        self.cells = np.resize(np.flatnonzero(mask), -(-lengths.sum() // ROUND) * ROUND)
        maps = mask.cumsum() - 1, self.cells, np.append(0, lengths.cumsum())
        self.mask, *self.maps = map(torch.from_numpy, (mask, *maps))

    def batch(self, queries: NDArray[np.int64], rows: NDArray[np.int64]) -> Batch:
        tensor, packed = torch.from_numpy, rows.take(self.cells)
        return Batch(tensor(queries), tensor(rows), self.mask, tensor(packed), *self.maps)


def _cut(lengths: NDArray[np.int64], most_lists: int, members: int) -> Iterator[slice]:
    """Cut ascending lengths into groups, from the longest down."""
    end = len(lengths)
    while end > 0:
        longest = int(lengths[end - 1])
        room = max(1, min(most_lists, MAX_PAIRS // (members * longest**2)))
        start = max(end - room, int(np.searchsorted(lengths, longest / 2)))
        yield slice(start, end)
        end = start
