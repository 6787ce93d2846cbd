"""S_cat and S_key that also match near-synonyms."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl
from pydantic import Field

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, runs, spans
from neurank.features._common.frequency import item_profiles
from neurank.features._common.sources import listed_items
from neurank.features._reviews.keywords import Lexicon, learn_lexicon, venue_keywords
from neurank.features.embeddings.base import TextFeature
from neurank.features.embeddings.encoders.texts import as_words
from neurank.features.feature import NamedArrays
from neurank.features.s_key import KeywordScore
from neurank.settings import Means
from neurank.threads import one_blas_thread


@dataclass(kw_only=True, eq=False)
class SoftScore(TextFeature):
    """The frequency score, with each pair of items counting as far as they match.

        score(v) = sum over v's items i and rated items j of match(i, j) * net(j) / N
        match(i, j) = max(cos(i, j) - threshold, 0) / (1 - threshold)

    net(j) is liked(j) - disliked(j), with the counts of `CategoryScore`.

    Args:
        threshold: A match rises from 0 at this cosine to 1 for the same item.
    """

    threshold: Annotated[float, Field(ge=0, lt=1), Means("a number from 0 to below 1")] = 0.5

    needs: ClassVar[tuple[str, ...]] = ("histories",)

    def soft_score(self, collection: Collection, items: pl.DataFrame) -> Floats:
        """`items` has one row per `venue` and `item`."""
        items = as_words(items.filter(pl.col("venue").is_in(collection.requested_venues.implode())))
        profiles = item_profiles(collection, items)
        vectors = np.nan_to_num(self.encoder.encode(profiles.items))
        codes, net = positions(items["item"], profiles.items), profiles.net()
        starts, ends = runs(collection.candidates["venue"], items["venue"])
        scores = np.full(len(starts), np.nan)
        asked = map(np.arange, *runs(profiles.queries, collection.candidates["query"]))
        own = map(slice, net.indptr[:-1], net.indptr[1:])
        with one_blas_thread():
            for rows, past, total in zip(asked, own, profiles.totals, strict=True):
                rows, rated = rows[ends[rows] > starts[rows]], net.indices[past]
                if len(rows) and total:
                    offered, at = np.unique(codes[spans(starts[rows], ends[rows])], False, True)
                    cosines = vectors[offered].astype(float) @ vectors[rated].T
                    match = ((cosines - self.threshold) / (1 - self.threshold)).clip(0, 1)
                    match[offered[:, None] == rated] = 1
                    owners = np.repeat(np.arange(len(rows)), ends[rows] - starts[rows])
                    scores[rows] = np.bincount(owners, (match @ (net.data[past] / total))[at])
        return scores


@dataclass(kw_only=True, eq=False)
class SoftCategories(SoftScore):
    """S_cat over the categories of all sources, in which similar categories match in part.

    Each pair of a candidate's and a rated venue's categories counts as far as they match.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(SoftCategories(threshold=0.7).fit(venues).transform(venues))
        ['emb_s_cat']
    """

    needs = ("histories", "categories")

    def transform(self, collection: Collection) -> NamedArrays:
        return {"emb_s_cat": self.soft_score(collection, listed_items(collection, "categories"))}


@dataclass(kw_only=True, eq=False)
class SoftKeywords(SoftScore):
    """S_key, in which similar keywords match in part, as in `SoftCategories`.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(SoftKeywords().fit(venues).transform(venues))
        ['emb_s_key']
    """

    def check(self, collection: Collection) -> None:
        KeywordScore().check(collection)
        super().check(collection)

    def fit(self, collection: Collection) -> Self:
        self.lexicon_ = dict(vars(learn_lexicon(collection, None)))
        return super().fit(collection)

    def transform(self, collection: Collection) -> NamedArrays:
        keywords = venue_keywords(collection, Lexicon(**self.lexicon_), None)
        return {"emb_s_key": self.soft_score(collection, keywords)}
