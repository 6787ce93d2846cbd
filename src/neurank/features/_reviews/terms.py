"""Counting words and two-word phrases by venue, with no table of all phrases.

The uses of terms are put in runs by their first word. Within a run a term is known by its last
word, so arrays as long as the vocabulary do for a hash table.
"""

from typing import NamedTuple

import numpy as np

from neurank.compiled import compiled
from neurank.features._common.arrays import Floats, Ints
from neurank.features._reviews.scanning import Codes, Flags
from neurank.features._reviews.tokens import Tokens


class Uses(NamedTuple):
    """Run 0 has the single words, and run `first + 1` the phrases that start with `first`.

    A term's code is `run * words + last word`. Within a run, uses come in the order of the reviews.
    """

    starts: Ints
    records: Codes
    """For each use, its last word and its review."""
    venues: Ints
    """The number of each review's venue. A venue's reviews are together."""


def uses_of(tokens: Tokens, venues: Ints) -> Uses:
    """Every use of a word or a phrase in some reviews."""
    codes, joined, spans = tokens.codes, tokens.joined, (tokens.starts, tokens.ends)
    starts = _run_starts(codes, joined, *spans, len(tokens.words))
    records = np.empty((starts[-1], 2), np.uint32)
    _fill_runs(codes, joined, *spans, starts.copy(), records)
    return Uses(starts, records, venues)


@compiled()
def shared_terms(uses: Uses, least: int) -> tuple[Ints, Ints]:
    """The sorted terms that at least `least` venues use, and how many venues use each."""
    starts, records, venues = uses
    words = len(starts) - 2
    terms, counts = np.empty((2, len(records) // least), np.int64)
    state, found = np.full((words, 3), -1, np.int32), 0  # A term's run, last venue and count.
    for run in range(words + 1):
        first = found
        for use in range(starts[run], starts[run + 1]):
            last, venue = records[use, 0], venues[records[use, 1]]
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


@compiled()
def heaviest_terms(uses: Uses, terms: Ints, idf: Floats, most: int) -> Ints:
    """For each venue, the places in `terms` of its heaviest ones, padded with -1.

    A term weighs its `idf` for each of the venue's reviews that use it. Of equal ones the first
    is taken.
    """
    starts, records, venues = uses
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
            last, review = records[use, 0], records[use, 1]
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


@compiled()
def _run_starts(codes: Codes, joined: Flags, starts: Ints, ends: Ints, words: int) -> Ints:
    sizes = np.zeros(words + 2, np.int64)
    sizes[1] = (ends - starts).sum()
    for review in range(len(starts)):
        for at in range(starts[review] + 1, ends[review]):
            sizes[codes[at - 1] + 2] += joined[at]
    return sizes.cumsum()


@compiled()
def _fill_runs(
    codes: Codes, joined: Flags, starts: Ints, ends: Ints, free: Ints, records: Codes
) -> None:
    """`free` has the next place in each run."""
    single = 0
    for review in range(len(starts)):
        for at in range(starts[review], ends[review]):
            # A word that ends no phrase is written twice, which is faster than a branch.
            run = (codes[max(at - 1, 0)] + 1) * joined[at]
            for place in (single, free[run] if joined[at] else single):
                records[place, 0], records[place, 1] = codes[at], review
            free[run] += 1
            single += 1
