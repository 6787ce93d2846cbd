"""S_key: how often a person liked, rather than disliked, a candidate's keywords."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.frequency import Profiles, frequency_score, item_profiles
from neurank.features._common.sources import lacking, listed_items, written_reviews
from neurank.features._reviews.keywords import Lexicon, learn_lexicon, venue_keywords
from neurank.features._reviews.pruning import KeywordRule, check_rule, first_k
from neurank.features.feature import Feature, NamedArrays
from neurank.settings import Seed, Whole


@dataclass(kw_only=True, eq=False)
class KeywordScore(Feature):
    """How often the person liked, rather than disliked, a candidate's keywords.

        S_key(v) = sum over v's keywords w of (liked(w) - disliked(w)) / N

    The counts are those of `CategoryScore`. A venue without listed keywords gets the 20 most
    distinctive terms of its reviews.

    Such a term is a word or two neighbouring words, without stop words or digits, that the reviews
    of at least two venues use. Its weight is the number of the venue's reviews that use it, times
    its idf among venues. These stand in for Foursquare's keywords, whose method we do not have.

    Args:
        source: Use this source's keywords and reviews alone.
        prune: How to prune profiles. `venue_random` builds them from k random keywords of each
            venue. With `profile_random` only k random keywords of the profile count, and with
            `profile_frequent` the k that most liked and disliked venues have; both keep the whole
            N. A candidate keeps all its keywords.
        k: How many keywords pruning keeps. Unset: all. With 0 the column is all NaN.
        seed: Seeds the random choice, and breaks ties.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(KeywordScore(prune="profile_frequent", k=10).fit(venues).transform(venues))
        ['s_key']
    """

    source: str | None = None
    prune: KeywordRule | None = None
    k: Whole | None = None
    seed: Seed = 0

    needs = ("histories",)

    def check_settings(self) -> None:
        super().check_settings()
        check_rule(self.prune, self.k, KeywordRule)

    def check(self, collection: Collection) -> None:
        own = listed_items(collection, "keywords", self.source)
        if own.is_empty() and not len(written_reviews(collection, self.source)):
            raise lacking(collection, "keywords or reviews", self.source)
        super().check(collection)

    def fit(self, collection: Collection) -> Self:
        self.lexicon_ = dict(vars(learn_lexicon(collection, self.source)))
        return self

    def keywords(self, collection: Collection) -> pl.DataFrame:
        """Each `venue` and keyword (`item`) that the score uses."""
        return venue_keywords(collection, Lexicon(**self.lexicon_), self.source)

    def transform(self, collection: Collection) -> NamedArrays:
        keywords = self.keywords(collection)
        return {
            "s_key": frequency_score(collection, keywords, self._profiles(collection, keywords))
        }

    def _profiles(self, collection: Collection, keywords: pl.DataFrame) -> Profiles:
        if self.k is None:
            return item_profiles(collection, keywords)
        if self.prune == "venue_random":
            drawn = first_k(keywords, "venue", self.k, self.seed)
            return item_profiles(collection, drawn.sort("venue"))
        priority = pl.col("venues") if self.prune == "profile_frequent" else None
        profiles = item_profiles(collection, keywords)
        return profiles.only(first_k(profiles.table(), "query", self.k, self.seed, priority))
