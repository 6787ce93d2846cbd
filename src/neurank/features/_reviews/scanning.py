"""Splitting texts into numbered words, as scikit-learn's vectorisers do, in compiled loops."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.compiled import compiled
from neurank.features._common.arrays import Ints

_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() or byte == ord("_") for byte in range(256)])
_SPACE, _HYPHEN = b" -"
_GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64

Codes = NDArray[np.uint32]
"""Unsigned, so that numba need not test each for counting from the end."""
Flags = NDArray[np.bool_]


class Scan(NamedTuple):
    """Text `i` is the tokens `offsets[i]:offsets[i + 1]`, in lower case."""

    codes: Codes
    joined: Flags
    """Whether only a space or a hyphen is between a token and the one before it."""
    offsets: Ints
    new_words: list[str]
    """The words that no earlier scan met, in the order of their codes."""


class Scanner:
    """Numbers words in the order in which it meets them. It knows them by a 64-bit hash."""

    def __init__(self) -> None:
        self.table, self.known = np.full((2**10, 2), -1), 0

    def scan(self, texts: pl.Series) -> Scan:
        # From here on every byte above 127 belongs to a letter, so the scan need not decode.
        texts = texts.str.to_lowercase()
        wide = (texts.str.len_bytes() > texts.str.len_chars()).arg_true()
        texts.scatter(wide, texts.gather(wide).str.replace_all(r"[^\w\x00-\x7f]", "."))
        data = texts.str.join("\n").cast(pl.Binary).item() + b"\n" * 8
        ends = (texts.str.len_bytes().to_numpy() + 1).cumsum(dtype=np.int64)
        eights = np.ndarray(len(data) - 7, "<i8", data, strides=(1,))
        self.table, bounds, codes, joined, offsets = _scan(
            np.frombuffer(data, np.uint8), eights, ends, self.table, self.known
        )
        self.known += len(bounds)
        new = [data[start:end].decode() for start, end in zip(*bounds.T.tolist(), strict=True)]
        return Scan(codes, joined, offsets, new)


@compiled()
def _scan(
    data: NDArray[np.uint8], eights: Ints, ends: Ints, table: Ints, known: int
) -> tuple[Ints, Ints, Codes, Flags, Ints]:
    """Split texts, each ending in a line break, into runs of word bytes.

    `eights` has the eight bytes from each place of `data` on, and `table` the hash and the number
    of `known` words. Returns it with the new words added, where each of those first occurs, and
    `codes`, `joined` and `offsets`.
    """
    most = len(data) // 2
    bounds, offsets = np.empty((most, 2), np.int64), np.zeros(len(ends) + 1, np.int64)
    codes, joined = np.empty(most, np.uint32), np.empty(most, np.bool_)
    edges = np.empty(0, np.int64)
    first, count, new = 0, 0, 0
    for text, stop in enumerate(ends):
        while len(table) < 2 * (known + new) + stop - first:
            table = _doubled(table)
        if len(edges) <= stop - first:
            edges = np.empty(2 * (stop - first), np.int64)
        end = -2
        for word in range(_find_edges(data, first, stop, edges) // 2):
            start = edges[2 * word]
            gap = data[np.uint64(max(end, 0))]
            joined[count] = (start == end + 1) & ((gap == _SPACE) | (gap == _HYPHEN))
            end = edges[2 * word + 1]
            key = _hash(eights, start, end)
            slot = _slot(table, key)
            if table[slot, 1] < 0:
                table[slot, 0], table[slot, 1] = key, known + new
                bounds[new, 0], bounds[new, 1] = start, end
                new += 1
            codes[count] = table[slot, 1]
            count += 1
        offsets[text + 1], first = count, stop
    return table, bounds[:new], codes[:count], joined[:count], offsets


@compiled(inline="always")
def _find_edges(data: NDArray[np.uint8], first: int, stop: int, edges: Ints) -> np.int64:
    """Note where words start and end, and count those places. It has no branch to mispredict."""
    found, before = np.uint64(0), False
    for at in range(np.uint64(first), np.uint64(stop)):
        edges[found], inside = at, _IN_WORD[data[at]]
        found, before = found + np.uint64(inside != before), inside
    return np.int64(found)


@compiled(inline="always")
def _hash(eights: Ints, start: int, end: int) -> int:
    """Each step can be undone, so no two words of up to eight bytes share a hash."""
    key = 0
    while start < end:
        key = key ^ eights[np.uint64(start)] << 8 * max(start + 8 - end, 0)
        key = (key ^ key >> 32 & 0xFFFFFFFF) * _GOLDEN_RATIO
        start += 8
    return key


@compiled(inline="always")
def _slot(table: Ints, key: int) -> int:
    """Where `key` is, or else belongs. It is faster than numba's own dictionary."""
    slot = key >> 32 & len(table) - 1
    while table[slot, 1] >= 0 and table[slot, 0] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@compiled()
def _doubled(table: Ints) -> Ints:
    larger = np.full((2 * len(table), 2), -1)
    for old in np.flatnonzero(table[:, 1] >= 0):
        slot = _slot(larger, table[old, 0])
        larger[slot, 0], larger[slot, 1] = table[old, 0], table[old, 1]
    return larger
