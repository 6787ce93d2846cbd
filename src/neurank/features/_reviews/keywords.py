"""Keywords for venues that no source gives any: the distinctive terms of their reviews."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from neurank.data.collection import Collection
from neurank.features._common.arrays import Grouping, Ints, positions
from neurank.features._common.derived import per_collection, per_reviews
from neurank.features._common.sources import listed_items, written_reviews
from neurank.features._reviews.tokens import Tokens, review_tokens

PER_VENUE = 20
MIN_VENUES = 2
"""A term that fewer venues' reviews use could match nothing."""


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The words and two-word phrases that may be keywords, and how distinctive each is."""

    words: list[str]
    terms: Ints
    """Sorted. A word's code, or `(first + 1) * len(words) + second` for a phrase."""
    idf: np.ndarray

    def __hash__(self) -> int:
        return len(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and all(
            np.array_equal(mine, theirs) if isinstance(mine, np.ndarray) else mine == theirs
            for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.empty(0, np.int64), np.empty(0))

    def spell(self, index: Ints) -> pl.Series:
        """The text of the terms at `index`."""
        first, last = np.divmod(self.terms[index], max(len(self.words), 1))
        words = pl.Series(["", *self.words])
        return (words.gather(first) + " " + words.gather(last + 1)).str.strip_chars()


@per_collection
def learn_lexicon(collection: Collection, source: str | None = None) -> Lexicon:
    """The terms of all reviews, with their inverse frequency among venues."""
    rows = written_reviews(collection, source)
    if not len(rows):
        return Lexicon.empty()
    tokens = review_tokens(collection, rows)
    tokens = tokens.within([word for word in tokens.vocabulary() if word.isalpha()])
    phrases = pl.Series(_phrases(tokens)).unique().sort().to_numpy()
    terms = np.append(np.arange(len(tokens.words)), phrases)
    mentions = _mentions(collection.reviews["venue"].gather(rows), tokens, terms)
    venues = np.bincount(mentions.indices, minlength=len(terms))
    kept = venues >= MIN_VENUES
    idf = np.log((1 + mentions.shape[0]) / venues[kept])
    return Lexicon(list(tokens.words), terms[kept], idf)


@per_collection
def venue_keywords(
    collection: Collection, lexicon: Lexicon, source: str | None = None
) -> pl.DataFrame:
    """`venue` and `item`: the listed keywords, or else extracted ones if a request needs them."""
    own = listed_items(collection, "keywords", source)
    reviewed = collection.reviews["venue"]
    requested = reviewed.is_in(collection.requested_venues.implode())
    wanted = requested & ~reviewed.is_in(own["venue"].implode())
    rows = written_reviews(collection, source)
    rows = rows[wanted.to_numpy()[rows]]
    if not len(rows) or not len(lexicon.terms):
        return own
    venues, known = reviewed.gather(rows), _extracted(collection, lexicon, source)
    is_new = ~venues.is_in(pl.Series(list(known), dtype=pl.String).implode())
    if is_new.any():
        known |= _extract(collection, lexicon, rows[is_new.to_numpy()])
    venues = venues.unique(maintain_order=True)
    best = [known[venue] for venue in venues]
    owners = np.repeat(np.arange(len(best)), [len(terms) for terms in best])
    extracted = {"venue": venues.gather(owners), "item": lexicon.spell(np.concatenate(best))}
    return pl.concat([own, pl.DataFrame(extracted)])


@per_reviews
def _extracted(collection: Collection, lexicon: Lexicon, source: str | None) -> dict[str, Ints]:
    """What `_extract` has found so far. A venue's terms depend on its own reviews alone."""
    return {}


def _extract(collection: Collection, lexicon: Lexicon, rows: Ints) -> dict[str, Ints]:
    """For each venue of these reviews, the places of its keywords in the lexicon."""
    venues, tokens = collection.reviews["venue"].gather(rows), review_tokens(collection, rows)
    mentions = _mentions(venues, tokens.within(lexicon.words), lexicon.terms)
    weights = mentions.data * lexicon.idf[mentions.indices]
    return {
        venue: _heaviest(mentions.indices[start:end], weights[start:end])
        for venue, (start, end) in zip(
            venues.unique(maintain_order=True), pairwise(mentions.indptr), strict=True
        )
    }


def _heaviest(terms: Ints, weights: np.ndarray) -> Ints:
    """The `PER_VENUE` terms of most weight; of equal ones, the first in the lexicon."""
    if len(terms) <= PER_VENUE:
        return terms.copy()  # A view would keep every mention in memory.
    near = weights >= np.partition(weights, -PER_VENUE)[-PER_VENUE]
    return terms[near][np.lexsort((terms[near], -weights[near]))[:PER_VENUE]]


def _phrases(tokens: Tokens) -> Ints:
    second = np.flatnonzero(tokens.joined)
    first = tokens.codes[second - 1].astype(np.int64)
    return (first + 1) * len(tokens.words) + tokens.codes[second]


def _mentions(venues: pl.Series, tokens: Tokens, terms: Ints) -> sparse.csr_array:
    """Venues by `terms`: in how many reviews each term occurs. `venues` names each review's."""
    reviews, width = len(venues), len(terms) + 1  # The last column takes what `terms` lacks.
    of_words = positions(pl.Series(np.arange(len(tokens.words))), pl.Series(terms)) % width
    of_phrases = positions(pl.Series(_phrases(tokens)), pl.Series(terms)) % width
    phrase_offsets = np.flatnonzero(tokens.joined).searchsorted(tokens.offsets)
    owners = Grouping.of(venues).groups
    by_venue = sparse.csr_array((np.ones(reviews, np.int32), (owners, np.arange(reviews))))

    def count(columns: Ints, offsets: Ints) -> sparse.csr_array:
        uses = sparse.csr_array((np.ones(len(columns), bool), columns, offsets), (reviews, width))
        uses.sum_duplicates()
        return (by_venue @ uses)[:, :-1]

    return count(of_words[tokens.codes], tokens.offsets.copy()) + count(of_phrases, phrase_offsets)
