"""S_cat and S_key that also match near-synonyms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.errors import NeurankError
from neurank.features._common.arrays import Floats, positions, runs, spans
from neurank.features._common.frequency import item_profiles
from neurank.features._common.sources import listed
from neurank.features._reviews.keywords import Lexicon, learn_lexicon, venue_keywords
from neurank.features.embeddings.base import TextFeature, by_request
from neurank.features.embeddings.encoders.texts import spelled
from neurank.features.feature import NamedArrays
from neurank.features.s_key import KeywordScore
from neurank.threads import one_blas_thread


@dataclass(kw_only=True, eq=False)
class SoftScore(TextFeature):
    """The frequency score, with each pair of items counting as far as they match."""

    threshold: float = 0.5
    """A match rises from 0 at this cosine to 1 for the same item."""

    def check(self, collection: Collection) -> None:
        if not 0 <= self.threshold < 1:
            raise NeurankError(f"threshold must be from 0 to below 1, not {self.threshold}.")
        super().check(collection)

    def soft_score(self, collection: Collection, items: pl.DataFrame) -> Floats:
        """`items` has a `venue` and one of its `item`s a row."""
        named = pl.concat([collection.history["venue"], collection.candidates["venue"]])
        items = spelled(items.filter(pl.col("venue").is_in(named.implode())))
        terms = items["item"].unique().sort()
        vectors, codes = np.nan_to_num(self.encoder.encode(terms)), positions(items["item"], terms)
        profiles = item_profiles(collection, items).sort("query", "item")
        net = (profiles["liked"].cast(pl.Int64) - profiles["disliked"]) / profiles["total"]
        weights, rated = net.to_numpy(), positions(profiles["item"], terms)
        starts, ends = runs(collection.candidates["venue"], items["venue"])
        scores = np.full(len(starts), np.nan)
        with one_blas_thread():
            for rows, past in by_request(collection, profiles):
                rows = rows[ends[rows] > starts[rows]]
                if len(rows) and len(past):
                    offered, at = np.unique(codes[spans(starts[rows], ends[rows])], False, True)
                    cosines = vectors[offered].astype(float) @ vectors[rated[past]].T
                    match = ((cosines - self.threshold) / (1 - self.threshold)).clip(0, 1)
                    match[offered[:, None] == rated[past]] = 1
                    owners = np.repeat(np.arange(len(rows)), ends[rows] - starts[rows])
                    scores[rows] = np.bincount(owners, (match @ weights[past])[at])
        return scores


@dataclass(kw_only=True, eq=False)
class SoftCategories(SoftScore):
    """The column `emb_s_cat`, over the categories of all sources."""

    needs = ("histories", "categories")

    def transform(self, collection: Collection) -> NamedArrays:
        return {"emb_s_cat": self.soft_score(collection, listed(collection, "categories"))}


@dataclass(kw_only=True, eq=False)
class SoftKeywords(SoftScore):
    """The column `emb_s_key`, over the keywords that S_key uses."""

    def check(self, collection: Collection) -> None:
        KeywordScore().check(collection)
        super().check(collection)

    def fit(self, collection: Collection) -> Self:
        self.lexicon_ = dict(vars(learn_lexicon(collection, None)))
        return super().fit(collection)

    def transform(self, collection: Collection) -> NamedArrays:
        keywords = venue_keywords(collection, Lexicon(**self.lexicon_), None)
        return {"emb_s_key": self.soft_score(collection, keywords)}
