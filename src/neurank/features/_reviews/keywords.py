"""Keywords for venues that no source gives any: the distinctive terms of their reviews."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.arrays import Grouping, Ints
from neurank.features._common.derived import per_collection, per_reviews
from neurank.features._common.sources import listed_items, written_reviews
from neurank.features._reviews.terms import Uses, heaviest_terms, shared_terms, uses_of
from neurank.features._reviews.tokens import review_tokens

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
    tokens = tokens.within(list(filter(str.isalpha, tokens.vocabulary()["word"].to_list())))
    venues = Grouping.of(collection.reviews["venue"].gather(rows))
    uses = uses_of(tokens, venues.groups)
    terms, counts = shared_terms(uses, MIN_VENUES)
    lexicon = Lexicon(list(tokens.words), terms, np.log((1 + len(venues.ids)) / counts))
    # Finding the uses again would cost more than choosing these venues' keywords now.
    _extracted(collection, lexicon, source).update(_extract(lexicon, uses, venues.ids))
    return lexicon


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
        new = Grouping.of(venues.filter(is_new))
        tokens = review_tokens(collection, rows[is_new.to_numpy()]).within(lexicon.words)
        known |= _extract(lexicon, uses_of(tokens, new.groups), new.ids)
    venues = venues.unique(maintain_order=True)
    best = [known[venue] for venue in venues]
    owners = np.repeat(np.arange(len(best)), [len(terms) for terms in best])
    extracted = {"venue": venues.gather(owners), "item": lexicon.spell(np.concatenate(best))}
    return pl.concat([own, pl.DataFrame(extracted)])


@per_reviews
def _extracted(collection: Collection, lexicon: Lexicon, source: str | None) -> dict[str, Ints]:
    """What `_extract` has found so far. A venue's terms depend on its own reviews alone."""
    return {}


def _extract(lexicon: Lexicon, uses: Uses, venues: pl.Series) -> dict[str, Ints]:
    """For each of the venues of `uses`, the places of its keywords in the lexicon."""
    best = heaviest_terms(uses, lexicon.terms, lexicon.idf, PER_VENUE)
    return {venue: places[places >= 0] for venue, places in zip(venues, best, strict=True)}
