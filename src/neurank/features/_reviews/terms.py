"""Counting words and two-word phrases by venue, with no table of all phrases.

The uses of terms are put in runs by their first word. Within a run a term is known by its last
word, so arrays as long as the vocabulary do for a hash table.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from neurank.features._common.arrays import Floats, Ints
from neurank.features._reviews.tokens import Codes, Tokens


class Uses(NamedTuple):
    """Run 0 has the single words, and run `first + 1` the phrases that start with `first`.

    A term's code is `run * words + last word`. Within a run, uses come in the order of the reviews.
    """

    starts: Ints
    lasts: Codes
    reviews: Codes
    venues: Ints
    """The number of each review's venue. A venue's reviews are together."""


def uses_of(tokens: Tokens, venues: Ints) -> Uses:
    """Every use of a word or a phrase in some reviews."""
    starts, lasts, reviews = _in_runs(
        tokens.codes, tokens.joined, tokens.offsets, len(tokens.words)
    )
    return Uses(starts, lasts, reviews, venues)


@njit(cache=True)
def shared_terms(uses: Uses, least: int) -> tuple[Ints, Ints]:
    """The sorted terms that at least `least` venues use, and how many venues use each."""
    starts, lasts, reviews, venues = uses
    words = len(starts) - 2
    terms, counts = np.empty((2, len(lasts) // least), np.int64)
    state, found = np.full((words, 3), -1, np.int32), 0  # A term's run, last venue and count.
    for run in range(words + 1):
        first = found
        for use in range(starts[run], starts[run + 1]):
            last, venue = lasts[use], venues[reviews[use]]
            if state[last, 0] != run:
                state[last, 0], state[last, 1], state[last, 2] = run, -1, 0
            if state[last, 1] != venue:
                state[last, 1] = venue
                state[last, 2] += 1
                if state[last, 2] == least:
                    terms[found] = last
                    found += 1
        if found > first + 1:
            terms[first:found].sort()
        for place in range(first, found):
            counts[place] = state[terms[place], 2]
            terms[place] += run * words
    return terms[:found].copy(), counts[:found].copy()


@njit(cache=True)
def heaviest_terms(uses: Uses, terms: Ints, idf: Floats, most: int) -> Ints:
    """For each venue, the places in `terms` of its heaviest ones, padded with -1.

    A term weighs its `idf` for each of the venue's reviews that use it. Of equal ones the first
    is taken.
    """
    starts, lasts, reviews, venues = uses
    words = len(starts) - 2
    best, weights = np.full((venues[-1] + 1, most), -1), np.zeros((venues[-1] + 1, most))

    def offer(place: int, review: int, count: int) -> None:
        venue, weight, to = venues[review], count * idf[place], most
        while to and (weight, -place) > (weights[venue, to - 1], -best[venue, to - 1]):
            if to < most:
                best[venue, to], weights[venue, to] = best[venue, to - 1], weights[venue, to - 1]
            to -= 1
        if to < most:
            best[venue, to], weights[venue, to] = place, weight

    state = np.full((words, 3), -1, np.int32)  # A term's place, last review, and count there.
    bounds = np.searchsorted(terms, np.arange(words + 2) * words)
    for run in range(words + 1):
        for place in range(bounds[run], bounds[run + 1]):
            last = terms[place] - run * words
            state[last, 0], state[last, 1], state[last, 2] = place, -1, 0
        for use in range(starts[run], starts[run + 1]):
            last, review = lasts[use], reviews[use]
            place, before, count = state[last, 0], state[last, 1], state[last, 2]
            if place >= bounds[run] and review != before:
                if count and venues[review] != venues[before]:
                    offer(place, before, count)
                    count = 0
                state[last, 1], state[last, 2] = review, count + 1
        for place in range(bounds[run], bounds[run + 1]):
            last = terms[place] - run * words
            if state[last, 2]:
                offer(place, state[last, 1], state[last, 2])
    return best


@njit(cache=True)
def _in_runs(
    codes: Codes, joined: NDArray[np.bool_], offsets: Ints, words: int
) -> tuple[Ints, Codes, Codes]:
    starts = np.zeros(words + 2, np.int64)
    starts[1] = len(codes)
    for at in range(1, len(codes)):
        starts[codes[at - 1] + 2] += joined[at]
    starts = starts.cumsum()
    ends, lasts, reviews = (
        starts.copy(),
        np.empty(starts[-1], np.uint32),
        np.empty(starts[-1], np.uint32),
    )
    for review in range(len(offsets) - 1):
        for at in range(offsets[review], offsets[review + 1]):
            lasts[at], reviews[at] = codes[at], review
            if joined[at]:
                run = codes[at - 1] + 1
                lasts[ends[run]], reviews[ends[run]] = codes[at], review
                ends[run] += 1
    return starts, lasts, reviews
