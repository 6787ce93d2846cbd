"""What a person's own tags say of a candidate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.errors import UnsupportedError
from neurank.features.embeddings.base import TextFeature, by_request, liking
from neurank.features.embeddings.encoders.texts import as_words
from neurank.features.feature import NamedArrays
from neurank.threads import one_blas_thread


@dataclass(kw_only=True, eq=False)
class Tags(TextFeature):
    """A candidate's mean cosine to the person's own tags.

        emb_tags(v) = sum over uses of a tag t of liking * cos(v, t) / sum of |liking|

    The liking is that of the venue that the tag was given to. Tags say what a person looks
    for, so they are encoded as queries.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Tags().fit(venues).transform(venues))
        ['emb_tags']
    """

    needs = ("histories",)

    def check(self, collection: Collection) -> None:
        """Training needs some tags. A fitted model scores people without any, as in training."""
        super().check(collection)
        if not (hasattr(self, "as_queries_") or collection.has("tags")):
            raise UnsupportedError("needs tags, and this collection has none")

    def fit(self, collection: Collection) -> Self:
        self.as_queries_ = True
        return super().fit(collection)

    def set_state(self, state: dict[str, Any]) -> None:
        """Before format 3 the tags were encoded as venues are."""
        super().set_state({"as_queries_": False} if "fitted_" in state else state)

    def transform(self, collection: Collection) -> NamedArrays:
        history = collection.history.drop_nulls("rating")
        uses = as_words(history.select("query", "venue", "rating", item="tags").explode("item"))
        names = uses["item"].unique().sort()
        as_queries = getattr(self, "as_queries_", True)
        encoder = self.encoder.for_role("query") if as_queries else self.encoder
        tags, codes = encoder.encode(names), positions(uses["item"], names)
        weights = np.where(np.isnan(tags[codes, 0]), 0, liking(uses, collection.scale))
        venues = self.encoder.venues(collection)
        offered = positions(collection.candidates["venue"], collection.venues["venue"])
        scores = np.full(len(offered), np.nan)
        with one_blas_thread():
            for rows, used in by_request(collection, uses):
                if len(used := used[weights[used] != 0]):
                    taste = weights[used] @ tags[codes[used]] / abs(weights[used]).sum()
                    scores[rows] = venues[offered[rows]] @ taste
        return {"emb_tags": scores}
