"""The words of a collection's reviews. A review is tokenised once, when first asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import Collection
from neurank.features._common.arrays import Ints, spans
from neurank.features._common.derived import per_reviews

CHUNK_BYTES = 2**24
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() or byte == ord("_") for byte in range(256)])


class Tokens(NamedTuple):
    """Review `i` is the tokens `offsets[i]:offsets[i + 1]`: lower case, without stop words."""

    words: Sequence[str]
    codes: NDArray[np.int32]
    """Each token's place in `words`."""
    joined: NDArray[np.bool_]
    """Whether only a space or a hyphen is between a token and the one before it."""
    offsets: Ints

    def vocabulary(self) -> list[str]:
        """The words that occur, sorted."""
        occurs = np.zeros(len(self.words), bool)
        occurs[self.codes] = True
        return sorted(self.words[code] for code in np.flatnonzero(occurs).tolist())

    def within(self, vocabulary: Sequence[str]) -> "Tokens":
        """The same reviews coded by `vocabulary`, less the words that it lacks."""
        index = {word: code for code, word in enumerate(vocabulary)}
        codes = np.array([index.get(word, -1) for word in self.words], np.int32)
        return self._recoded(vocabulary, codes)

    def _recoded(self, words: Sequence[str], new_codes: NDArray[np.int32]) -> "Tokens":
        codes = new_codes[self.codes]
        kept = codes >= 0
        joined = self.joined & np.roll(kept, 1)
        dropped = np.flatnonzero(~kept).searchsorted(self.offsets)
        return Tokens(words, codes[kept], joined[kept], self.offsets - dropped)


def review_tokens(collection: Collection, rows: Ints) -> Tokens:
    """The tokens of these distinct rows of `collection.reviews`, each of which has text."""
    return _store(collection).take(rows)


class _Store:
    """The tokens made so far. Review `i` has those from `starts[i]` to `ends[i]`."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self.index: dict[str, int] = {}
        self.codes, self.joined = np.empty(0, np.int32), np.empty(0, bool)
        self.starts, self.ends = np.full((2, len(texts)), -1)

    def take(self, rows: Ints) -> Tokens:
        if len(new := rows[self.starts[rows] < 0]):
            self._add(new)
        starts, ends = self.starts[rows], self.ends[rows]
        at, offsets = spans(starts, ends), np.append(0, (ends - starts).cumsum())
        return Tokens(list(self.index), self.codes[at], self.joined[at], offsets)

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
        texts = texts.str.to_lowercase().str.replace_all(r"[^\w\x00-\x7f]", ".") + "\n"
        data = texts.str.join().cast(pl.Binary).item()
        ends = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64)
        bounds, codes, joined, offsets = _scan(np.frombuffer(data, np.uint8), ends)
        words = [data[start:end].decode() for start, end in bounds.tolist()]
        shared = [
            self.index.setdefault(word, len(self.index))
            if len(word) > 1 and word not in ENGLISH_STOP_WORDS
            else -1
            for word in words
        ]
        return Tokens(words, codes, joined, offsets)._recoded((), np.array(shared, np.int32))


@per_reviews
def _store(collection: Collection) -> _Store:
    return _Store(collection.reviews["text"])


@numba.njit(cache=True)
def _scan(
    data: NDArray[np.uint8], ends: Ints
) -> tuple[Ints, NDArray[np.int32], NDArray[np.bool_], Ints]:
    """Split texts, each ending in a line break, into runs of word bytes, known by FNV-1a hash.

    Returns where each distinct word first occurs, and `codes`, `joined` and `offsets`.
    """
    most = len(data) // 2
    bounds, offsets = np.empty((most, 2), np.int64), np.zeros(len(ends) + 1, np.int64)
    codes, joined = np.empty(most, np.int32), np.empty(most, np.bool_)
    seen = numba.typed.Dict.empty(numba.uint64, numba.int64)
    at, count, last_end = 0, 0, -2
    for text, end in enumerate(ends):
        while at < end:
            start, key = at, np.uint64(0xCBF29CE484222325)
            while _IN_WORD[data[at]]:
                key = (key ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
                at += 1
            if at > start:
                code = seen.get(key, -1)
                if code < 0:
                    code = len(seen)
                    seen[key], bounds[code, 0], bounds[code, 1] = code, start, at
                codes[count] = code
                joined[count] = start == last_end + 1 and data[last_end] in (32, 45)
                count, last_end = count + 1, at
            at += 1
        offsets[text + 1] = count
    return bounds[: len(seen)], codes[:count], joined[:count], offsets
