"""Which rows go into each batch: lists of similar length, padded to the longest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Ints

MAX_PAIRS = 2**22
"""The most pairs of candidates in a batch of several lists, over all members of an ensemble."""
MAX_TRAINING_LENGTH = 2000
"""Of a longer list, each epoch trains on this many candidates."""
SCORING_ROWS = 2048
"""The most rows in a batch of several lists that is only scored."""
NEARBY_ROWS = 2**16


class Lists(NamedTuple):
    """The lists of one batch."""

    queries: Ints
    rows: Ints
    """Queries by candidates: places among the data's rows. Padding repeats the list's rows."""
    mask: NDArray[np.bool_]

    def share(self, rank: int, count: int) -> tuple["Lists", int]:
        """The lists of one of `count` devices, and the factor on their weights.

        DDP averages the devices' gradients, which the factor turns into their sum. A device must
        take part even if no list is left for it, so it then gets the first one, with weight 0.
        """
        has_lists = rank < len(self.queries)
        part = slice(rank, None, count) if has_lists else slice(1)
        own = Lists(self.queries[part], self.rows[part].copy(), self.mask[part].copy())
        return own, count * has_lists


class ListBatches:
    """All lists, whole and in a fixed order. Padding at most doubles a list.

    Only lists that lie near each other share a batch, so a pass reads a file from front to back.
    """

    def __init__(self, offsets: Ints) -> None:
        self.starts, self.sizes = offsets[:-1], np.diff(offsets)
        self.batches: list[Ints] = []
        ends = np.flatnonzero(np.diff(self.starts // NEARBY_ROWS)) + 1
        for nearby in np.split(np.arange(len(self.sizes)), ends):
            by_length = nearby[np.argsort(self.sizes[nearby], kind="stable")]
            lengths = self.sizes[by_length]
            self.batches += [by_length[part] for part in _slices(lengths, SCORING_ROWS // lengths)]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Lists]:
        for queries in self.batches:
            sizes = self.sizes[queries, None]
            places = np.arange(sizes.max())
            yield Lists(queries, self.starts[queries, None] + places % sizes, places < sizes)


class ShuffledListBatches:
    """The lists of some queries, for training. Each pass draws new batches, in a new order."""

    def __init__(
        self,
        offsets: Ints,
        queries: Ints,
        batch_size: int,
        members: int,
        seed: int,
        longest: int = MAX_TRAINING_LENGTH,
    ) -> None:
        self.starts, self.sizes = offsets[:-1], np.diff(offsets)
        self.queries = queries
        self.lengths = self.sizes.clip(max=longest)
        self.rng = np.random.default_rng(seed)
        lengths = np.sort(self.lengths[queries])
        most_lists = (MAX_PAIRS // (members * lengths**2)).clip(max=batch_size)
        self.slices = _slices(lengths, most_lists)

    def __len__(self) -> int:
        return len(self.slices)

    def __iter__(self) -> Iterator[Lists]:
        shuffled = self.rng.permutation(self.queries)
        by_length = shuffled[np.argsort(self.lengths[shuffled], kind="stable")]
        order = self.rng.permutation(len(self.slices))
        return iter([self._lists(by_length[self.slices[number]]) for number in order])

    def _lists(self, queries: Ints) -> Lists:
        sizes, lengths = self.sizes[queries, None], self.lengths[queries, None]
        places = np.arange(lengths.max())
        # Rows lie in a pseudo-random order, so a window that starts anywhere is a sample.
        first = np.where(lengths < sizes, self.rng.integers(sizes), 0)
        rows = self.starts[queries, None] + (first + places) % sizes
        return Lists(queries, rows, places < lengths)


class SampledListBatches(ShuffledListBatches):
    """For a network whose every row is costly: short samples that keep the better candidates.

    Of a list that is longer than `longest`, half of the sample comes from the candidates above its
    lowest label and half from the others, as far as both have that many.
    """

    def __init__(
        self, data: RankingSet, queries: Ints, batch_size: int, longest: int, seed: int
    ) -> None:
        super().__init__(data.offsets, queries, batch_size, 1, seed, longest)
        self.labels = data.labels

    def _lists(self, queries: Ints) -> Lists:
        lengths = self.lengths[queries, None]
        places = np.arange(lengths.max())
        rows = np.array([np.resize(self._sample(query), len(places)) for query in queries])
        return Lists(queries, rows, places < lengths)

    def _sample(self, query: int) -> Ints:
        rows = self.starts[query] + self.rng.permutation(self.sizes[query])
        is_better = self.labels[rows] > self.labels[rows].min()
        turn = np.where(is_better, is_better.cumsum(), (~is_better).cumsum())
        return rows[np.argsort(turn, kind="stable")[: self.lengths[query]]]


def _slices(lengths: Ints, most_lists: Ints) -> list[slice]:
    """Cut ascending lengths into batches, from the longest down.

    `most_lists` says for each list how large a batch may be in which it is the longest.
    """
    slices, end = [], len(lengths)
    while end > 0:
        room = max(1, int(most_lists[end - 1]))
        half_as_long = int(np.searchsorted(lengths, lengths[end - 1] / 2))
        start = max(end - room, half_as_long)
        slices.append(slice(start, end))
        end = start
    return slices
