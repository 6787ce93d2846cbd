"""The words of a collection's reviews. A review is tokenised once, when first asked for."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Ints, positions
from neurank.features._common.derived import per_reviews

CHUNK_BYTES = 2**24
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() or byte == ord("_") for byte in range(256)])
FNV_BASIS, FNV_PRIME = 0xCBF29CE484222325 - 2**64, 0x100000001B3

Codes = NDArray[np.uint32]
"""Unsigned, so that numba need not test each for counting from the end."""
Places = NDArray[np.int32]
"""-1 is no place."""
Flags = NDArray[np.bool_]


class Tokens(NamedTuple):
    """Review `i` is the tokens `offsets[i]:offsets[i + 1]`: lower case, without stop words."""

    words: Sequence[str]
    codes: Codes
    """Each token's place in `words`."""
    joined: Flags
    """Whether only a space or a hyphen is between a token and the one before it."""
    offsets: Ints

    def vocabulary(self) -> list[str]:
        """The words that occur, sorted."""
        occurs = np.zeros(len(self.words), bool)
        occurs[self.codes] = True
        return pl.Series(self.words, dtype=pl.String).filter(occurs).sort().to_list()

    def within(self, vocabulary: Sequence[str]) -> "Tokens":
        """The same reviews coded by `vocabulary`, less the words that it lacks."""
        codes = _places(self.words, vocabulary)
        spans = self.offsets[:-1], self.offsets[1:]
        return Tokens(vocabulary, *_recoded(self.codes, self.joined, *spans, codes))

    def reviews_with(self, words: Sequence[str]) -> Ints:
        """How many reviews have each of `words`, which are among those here."""
        counts = _reviews_with(self.codes, self.offsets, len(self.words))
        return counts[_places(words, self.words)]

    def unit_vectors(self, weights: Floats) -> sparse.csr_array:
        """Reviews by words: each word's count times its weight, scaled to length 1."""
        values, codes, offsets = _unit_vectors(self.codes, self.offsets, weights)
        shape = len(offsets) - 1, len(self.words)
        # liblinear takes 32-bit indices only.
        return sparse.csr_array((values, codes.view(np.int32), offsets.astype(np.int32)), shape)


def _places(words: Sequence[str], among: Sequence[str]) -> Places:
    return positions(*(pl.Series(w, dtype=pl.String) for w in (words, among))).astype(np.int32)


def review_tokens(collection: Collection, rows: Ints) -> Tokens:
    """The tokens of these distinct rows of `collection.reviews`, each of which has text."""
    return _store(collection).take(rows)


class _Store:
    """The tokens made so far. Review `i` has those from `starts[i]` to `ends[i]`."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self.words: list[str] = []
        self.table, self.places = np.full((2**10, 2), -1), np.empty(0, np.int32)
        """The words that `_scan` has numbered, and their places in `words`: -1 for a stop word."""
        self.codes, self.joined = np.empty(0, np.uint32), np.empty(0, bool)
        self.starts, self.ends = np.full((2, len(texts)), -1)

    def take(self, rows: Ints) -> Tokens:
        if len(new := rows[self.starts[rows] < 0]):
            self._add(new)
        spans, same = (
            (self.starts[rows], self.ends[rows]),
            np.arange(len(self.words), dtype=np.int32),
        )
        return Tokens(self.words, *_recoded(self.codes, self.joined, *spans, same))

    def _add(self, rows: Ints) -> None:
        texts = self.texts.gather(rows)
        chunks = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64) // CHUNK_BYTES
        cuts = np.flatnonzero(np.diff(chunks)) + 1
        parts = [self._tokenise(texts[part]) for part in np.split(np.arange(len(rows)), cuts)]
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        self.ends[rows] = len(self.codes) + sizes.cumsum()
        self.starts[rows] = self.ends[rows] - sizes
        self.codes = np.concatenate([self.codes, *(part.codes for part in parts)])
        self.joined = np.concatenate([self.joined, *(part.joined for part in parts)])

    def _tokenise(self, texts: pl.Series) -> Tokens:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        # From here on every byte above 127 belongs to a letter, so the scan need not decode.
        texts = texts.str.to_lowercase()
        wide = (texts.str.len_bytes() > texts.str.len_chars()).arg_true()
        texts.scatter(wide, texts.gather(wide).str.replace_all(r"[^\w\x00-\x7f]", "."))
        data = texts.str.join("\n").cast(pl.Binary).item() + b"\n"
        ends = (texts.str.len_bytes().to_numpy() + 1).cumsum(dtype=np.int64)
        table, bounds, codes, joined, offsets = _scan(
            np.frombuffer(data, np.uint8), ends, self.table.copy(), len(self.places)
        )
        new = [data[start:end].decode() for start, end in zip(*bounds.T.tolist(), strict=True)]
        kept = np.array([len(word) > 1 and word not in ENGLISH_STOP_WORDS for word in new], bool)
        places = np.where(kept, len(self.words) + kept.cumsum() - 1, -1).astype(np.int32)
        # All at once, so that an interruption leaves them in step.
        words, places = [*self.words, *compress(new, kept)], np.append(self.places, places)
        self.table, self.words, self.places = table, words, places
        return Tokens((), *_recoded(codes, joined, offsets[:-1], offsets[1:], self.places))


@per_reviews
def _store(collection: Collection) -> _Store:
    return _Store(collection.reviews["text"])


@numba.njit(cache=True)
def _scan(
    data: NDArray[np.uint8], ends: Ints, table: Ints, known: int
) -> tuple[Ints, Ints, Codes, Flags, Ints]:
    """Split texts, each ending in a line break, into runs of word bytes, known by FNV-1a hash.

    `table` has the hash and the number of `known` words. Returns it with the new words added,
    where each of those first occurs, and `codes`, `joined` and `offsets`.
    """
    most = len(data) // 2
    bounds, offsets = np.empty((most, 2), np.int64), np.zeros(len(ends) + 1, np.int64)
    codes, joined = np.empty(most, np.uint32), np.empty(most, np.bool_)
    at, count, new, last_end = 0, 0, 0, -2
    for text, end in enumerate(ends):
        while len(table) < 2 * (known + new) + end - at:
            table = _doubled(table)
        while at < end:
            start, key = at, FNV_BASIS
            while _IN_WORD[data[np.uint64(at)]]:
                key = (key ^ data[np.uint64(at)]) * FNV_PRIME
                at += 1
            if at > start:
                slot = _slot(table, key)
                if table[slot, 1] < 0:
                    table[slot, 0], table[slot, 1] = key, known + new
                    bounds[new, 0], bounds[new, 1] = start, at
                    new += 1
                codes[count] = table[slot, 1]
                joined[count] = start == last_end + 1 and data[last_end] in (32, 45)
                count, last_end = count + 1, at
            at += 1
        offsets[text + 1] = count
    return table, bounds[:new], codes[:count], joined[:count], offsets


@numba.njit(cache=True, inline="always")
def _slot(table: Ints, key: int) -> int:
    """Where `key` is, or else belongs. It is faster than numba's own dictionary."""
    slot = (key ^ key >> 32) & len(table) - 1
    while table[slot, 1] >= 0 and table[slot, 0] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@numba.njit(cache=True)
def _doubled(table: Ints) -> Ints:
    larger = np.full((2 * len(table), 2), -1)
    for old in np.flatnonzero(table[:, 1] >= 0):
        slot = _slot(larger, table[old, 0])
        larger[slot, 0], larger[slot, 1] = table[old, 0], table[old, 1]
    return larger


@numba.njit(cache=True)
def _recoded(
    codes: Codes, joined: Flags, starts: Ints, ends: Ints, new_codes: Places
) -> tuple[Codes, Flags, Ints]:
    """The tokens from each start to its end, less those whose new code is -1."""
    room = (ends - starts).sum() + 1
    kept_codes, kept_joined = np.empty(room, np.uint32), np.empty(room, np.bool_)
    offsets, count = np.zeros(len(starts) + 1, np.int64), 0
    for review in range(len(starts)):
        follows = False
        for at in range(np.uint64(starts[review]), np.uint64(ends[review])):
            code = new_codes[codes[at]]
            kept_codes[count], kept_joined[count] = code, joined[at] & follows
            follows = code >= 0
            count += follows
        offsets[review + 1] = count
    return kept_codes[:count], kept_joined[:count], offsets


@numba.njit(cache=True)
def _reviews_with(codes: Codes, offsets: Ints, words: int) -> Ints:
    counts, latest = np.zeros(words, np.int64), np.full(words, -1)
    for review in range(len(offsets) - 1):
        for code in codes[offsets[review] : offsets[review + 1]]:
            counts[code] += latest[code] != review
            latest[code] = review
    return counts


@numba.njit(cache=True)
def _unit_vectors(codes: Codes, offsets: Ints, weights: Floats) -> tuple[Floats, Codes, Ints]:
    values, distinct = np.empty(len(codes)), np.empty_like(codes)
    counts, ends, end = np.zeros(len(weights), np.int32), np.zeros_like(offsets), 0
    for review in range(len(offsets) - 1):
        for code in codes[offsets[review] : offsets[review + 1]]:
            distinct[end] = code
            end += counts[code] == 0
            counts[code] += 1
        ends[review + 1], square = end, 0.0
        for at in range(ends[review], end):
            values[at], counts[distinct[at]] = counts[distinct[at]] * weights[distinct[at]], 0
            square += values[at] ** 2
        for at in range(ends[review], end):
            values[at] /= np.sqrt(square)
    return values[:end], distinct[:end], ends
