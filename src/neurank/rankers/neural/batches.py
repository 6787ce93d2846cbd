"""Padded batches of lists of similar length."""

from collections.abc import Iterator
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


class Batch(NamedTuple):
    queries: Tensor
    rows: Tensor
    """Queries by candidates: indices into the data's rows. Padding repeats the list's rows."""
    mask: Tensor


class Batches:
    """Lists grouped so that padding at most doubles one, and their pairs fit in memory.

    With `rng` these are for training: each pass draws new groups, in a new order.
    """

    def __init__(
        self,
        offsets: NDArray[np.int64],
        queries: NDArray[np.int64] | None = None,
        *,
        most_lists: int = SCORING_LISTS,
        members: int = 1,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.starts, self.sizes, self.rng = offsets[:-1], np.diff(offsets), rng
        self.queries = np.arange(len(self.sizes)) if queries is None else queries
        self.lengths = self.sizes.clip(max=MAX_TRAINING_LENGTH) if rng else self.sizes
        self.groups = list(_cut(np.sort(self.lengths[self.queries]), most_lists, members))

    def __len__(self) -> int:
        return len(self.groups)

    def __iter__(self) -> Iterator[Batch]:
        queries = self.rng.permutation(self.queries) if self.rng else self.queries
        queries = queries[np.argsort(self.lengths[queries], kind="stable")]
        for group in self.rng.permutation(len(self)) if self.rng else range(len(self)):
            yield self._pad(queries[self.groups[group]])

    def _pad(self, queries: NDArray[np.int64]) -> Batch:
        sizes, lengths = self.sizes[queries, None], self.lengths[queries, None]
        places = np.arange(lengths.max())
        # Rows lie in a pseudo-random order, so a window that starts anywhere is a sample.
        first = self.rng.integers(sizes) if self.rng else 0
        rows = self.starts[queries, None] + (first + places) % sizes
        return Batch(*map(torch.from_numpy, (queries, rows, places < lengths)))


def _cut(lengths: NDArray[np.int64], most_lists: int, members: int) -> Iterator[slice]:
    """Cut ascending lengths into groups, from the longest down."""
    end = len(lengths)
    while end > 0:
        longest = int(lengths[end - 1])
        room = max(1, min(most_lists, MAX_PAIRS // (members * longest**2)))
        start = max(end - room, int(np.searchsorted(lengths, longest / 2)))
        yield slice(start, end)
        end = start
