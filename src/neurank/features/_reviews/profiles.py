"""The reviews that represent a person's taste (Aliannejadi and Crestani, 3.2).

Everything here takes `rows`, the sorted rows of `collection.reviews` that may be used, and
knows nothing of how their text is represented.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Ints, run_slices, runs, spans

SPARE_REVIEWS = 1000
"""The most reviews that a person borrows for a class that their history lacks."""


class ReviewProfile(NamedTuple):
    """One request's reviews, as places in `rows`."""

    positive: Ints
    """Positive reviews of liked venues."""
    negative: Ints
    """Negative reviews of disliked venues."""
    unlabelled: Ints
    """The other reviews of the rated venues."""
    scored: Ints
    """The candidates' reviews."""
    candidates: Ints
    """For each of `scored`, its row of `collection.candidates`."""


def needed_reviews(collection: Collection, rows: Ints) -> Ints:
    """The part of `rows` that gives the same profiles as the whole."""
    requested = collection.reviews["venue"].is_in(collection.requested_venues.implode())
    needed = requested.to_numpy()[rows]
    for spare in _spares(rows, _tones(collection, rows)).values():
        needed[spare] = True
    return rows[needed]


def review_profiles(
    collection: Collection, rows: Ints, unpruned: NDArray[np.bool_] | None = None
) -> Iterator[ReviewProfile]:
    """A profile for each request that has a review to learn from and one to score.

    `unpruned` marks the rows that pruning leaves to the histories. A person who lacks one class
    borrows as many reviews of that tone as they have of the other, from venues they did not rate.
    """
    history, candidates = collection.history, collection.candidates
    venues, tones = collection.reviews["venue"].gather(rows), _tones(collection, rows)
    spares, queries = _spares(rows, tones), candidates["query"].unique(maintain_order=True)
    opinions = np.sign(history["rating"].to_numpy() - collection.scale.middle)
    rated_from, rated_to = runs(history["venue"], venues)
    scored_from, scored_to = runs(candidates["venue"], venues)
    histories = run_slices(queries, history["query"])
    for own, asked in zip(histories, run_slices(queries, candidates["query"]), strict=True):
        seen = spans(rated_from[own], rated_to[own])
        opinion = np.repeat(opinions[own], rated_to[own] - rated_from[own])
        usable = np.ones(len(seen), bool) if unpruned is None else unpruned[seen]
        agrees = (tones[seen] == opinion) & (opinion != 0)
        classes = {tone: seen[usable & agrees & (opinion == tone)] for tone in spares}
        for tone, spare in spares.items():
            if not len(classes[tone]):
                classes[tone] = spare[~np.isin(spare, seen)][: len(classes[-tone])]
        scored = spans(scored_from[asked], scored_to[asked])
        if len(classes[1]) and len(classes[-1]) and len(scored):
            sizes = scored_to[asked] - scored_from[asked]
            owners = np.repeat(np.arange(asked.start, asked.stop), sizes)
            yield ReviewProfile(classes[1], classes[-1], seen[usable & ~agrees], scored, owners)


def _tones(collection: Collection, rows: Ints) -> Floats:
    """1 for a positive review, -1 for a negative one, 0 for a neutral, NaN for an unrated."""
    return np.sign(collection.reviews["rating"].to_numpy()[rows] - collection.review_scale.middle)


def _spares(rows: Ints, tones: Floats) -> dict[int, Ints]:
    """Reviews of each tone, in an order that spreads over the venues and ignores the requests."""
    golden_ratio = np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(rows.astype(np.uint64) * golden_ratio)
    return {tone: order[tones[order] == tone][:SPARE_REVIEWS] for tone in (1, -1)}
