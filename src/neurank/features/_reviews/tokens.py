"""The words of a collection's reviews. A review is tokenised once, when first asked for."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from neurank.compiled import compiled
from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, Ints
from neurank.features._common.derived import per_reviews
from neurank.features._reviews.scanning import Codes, Flags, Scanner

CHUNK_BYTES = 2**21
"""So much text is scanned at once. Its copies then fit the processor's cache."""

Places = NDArray[np.int32]
"""-1 is no place."""


class Tokens(NamedTuple):
    """Review `i` is the tokens `starts[i]:ends[i]`: lower case, without stop words."""

    words: Sequence[str]
    codes: Codes
    """Each token's place in `words`."""
    joined: Flags
    """Whether only a space or a hyphen is between a token and the one before it."""
    starts: Ints
    ends: Ints

    def vocabulary(self) -> pl.DataFrame:
        """Each `word` that occurs, in order, and how many `reviews` have it."""
        counts = _reviews_with(self.codes, self.starts, self.ends, len(self.words))
        words = pl.DataFrame({"word": pl.Series(self.words, dtype=pl.String), "reviews": counts})
        return words.filter(pl.col("reviews") > 0).sort("word")

    def within(self, vocabulary: Sequence[str]) -> "Tokens":
        """The same reviews coded by `vocabulary`, less the words that it lacks."""
        codes, joined = _room((self.ends - self.starts).sum() + 1)
        places = self._places(vocabulary)
        offsets = _recode(self.codes, self.joined, self.starts, self.ends, places, codes, joined)
        return Tokens(vocabulary, codes, joined, offsets[:-1], offsets[1:])

    def unit_vectors(self, vocabulary: Sequence[str], weights: Floats) -> sparse.csr_array:
        """Reviews by `vocabulary`: each word's count times its weight, scaled to length 1."""
        room = (self.ends - self.starts).sum()
        values, columns = np.empty(room, weights.dtype), np.empty(room, np.uint32)
        spans, places = (self.starts, self.ends), self._places(vocabulary)
        offsets = _fill_vectors(self.codes, *spans, places, weights, values, columns)
        # scikit-learn takes 32-bit indices only.
        parts = values[: offsets[-1]], columns[: offsets[-1]].view(np.int32), offsets.astype("i4")
        return sparse.csr_array(parts, (len(self.starts), len(vocabulary)))

    def _places(self, vocabulary: Sequence[str]) -> Places:
        words, among = (pl.Series(words, dtype=pl.String) for words in (self.words, vocabulary))
        return positions(words, among).astype(np.int32)


def review_tokens(collection: Collection, rows: Ints) -> Tokens:
    """The tokens of these distinct rows of `collection.reviews`, each of which has text."""
    return _store(collection).take(rows)


class _Store:
    """The tokens made so far, with a start of -1 for a review that has none yet."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts, self.scanner = texts, Scanner()
        self.places = np.empty(0, np.int32)
        """The place of each of the scanner's words among the tokens': -1 for a stop word."""
        self.tokens = Tokens([], *_room(0), *np.full((2, len(texts)), -1))

    def take(self, rows: Ints) -> Tokens:
        if len(new := rows[self.tokens.starts[rows] < 0]):
            # All at once, so that an interruption leaves them in step.
            self.scanner, self.places, self.tokens = self._with(new)
        return self.tokens._replace(starts=self.tokens.starts[rows], ends=self.tokens.ends[rows])

    def _with(self, rows: Ints) -> tuple[Scanner, Places, Tokens]:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        scanner, places, old = deepcopy(self.scanner), self.places, self.tokens
        words, count = list(old.words), len(old.codes)
        starts, ends = old.starts.copy(), old.ends.copy()
        sizes = (self.texts.str.len_bytes().gather(rows).to_numpy() + 1).cumsum(dtype=np.int64)
        codes, joined = _room(count + sizes[-1] // 3 + 1)  # A token takes three bytes at least.
        codes[:count], joined[:count] = old.codes, old.joined
        for part in np.split(rows, np.flatnonzero(np.diff(sizes // CHUNK_BYTES)) + 1):
            scan = scanner.scan(self.texts.gather(part))
            is_term = [len(word) > 1 and word not in ENGLISH_STOP_WORDS for word in scan.new_words]
            added = np.where(is_term, len(words) + np.cumsum(is_term) - 1, -1)
            places = np.append(places, added.astype(np.int32))
            words += compress(scan.new_words, is_term)
            spans, free = (scan.offsets[:-1], scan.offsets[1:]), (codes[count:], joined[count:])
            offsets = count + _recode(scan.codes, scan.joined, *spans, places, *free)
            starts[part], ends[part], count = offsets[:-1], offsets[1:], offsets[-1]
        return scanner, places, Tokens(words, codes[:count], joined[:count], starts, ends)


@per_reviews
def _store(collection: Collection) -> _Store:
    return _Store(collection.reviews["text"])


def _room(tokens: int) -> tuple[Codes, Flags]:
    """NumPy asks the system for large pages, which fill faster than those that numba gets."""
    return np.empty(tokens, np.uint32), np.empty(tokens, bool)


@compiled()
def _recode(
    codes: Codes,
    joined: Flags,
    starts: Ints,
    ends: Ints,
    places: Places,
    new_codes: Codes,
    new_joined: Flags,
) -> Ints:
    """Copy the tokens that have a place, with room for one more, and return the new offsets."""
    offsets, count = np.zeros(len(starts) + 1, np.int64), np.uint64(0)
    for review in range(len(starts)):
        follows = False
        for at in range(np.uint64(starts[review]), np.uint64(ends[review])):
            place = places[codes[at]]
            new_codes[count], new_joined[count] = place, joined[at] & follows
            follows = place >= 0
            count += np.uint64(follows)
        offsets[review + 1] = count
    return offsets


@compiled()
def _reviews_with(codes: Codes, starts: Ints, ends: Ints, words: int) -> Ints:
    state = np.zeros((words, 2), np.int32)  # A word's count, and its latest review from 1.
    for review in range(len(starts)):
        for code in codes[starts[review] : ends[review]]:
            state[code, 0] += state[code, 1] <= review
            state[code, 1] = review + 1
    return state[:, 0].astype(np.int64)


@compiled()
def _fill_vectors(
    codes: Codes,
    starts: Ints,
    ends: Ints,
    places: Places,
    weights: Floats,
    values: Floats,
    columns: Codes,
) -> Ints:
    counts, offsets = np.zeros(len(weights), np.int32), np.zeros(len(starts) + 1, np.int64)
    for review in range(len(starts)):
        first = end = np.uint64(offsets[review])
        for code in codes[starts[review] : ends[review]]:
            if places[code] >= 0:
                columns[end] = column = np.uint32(places[code])
                end += np.uint64(counts[column] == 0)
                counts[column] += 1
        offsets[review + 1], square = end, 0.0
        for at in range(first, end):
            values[at], counts[columns[at]] = counts[columns[at]] * weights[columns[at]], 0
            square += values[at] ** 2
        for at in range(first, end):
            values[at] /= np.sqrt(square)
    return offsets
