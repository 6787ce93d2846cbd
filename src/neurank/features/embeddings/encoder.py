"""The interface of an encoder, and how a venue's texts become its vector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from neurank.checks import require_counts
from neurank.component import Component
from neurank.data.collection import Collection
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Ints, positions
from neurank.features._common.memo import per_collection
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.texts import corpus, sample_reviews

NEVER_SAVED = ("cache", "device", "batch_size", "trust_remote_code")
"""Settings that belong to whoever runs a model, and not to the model."""


class Encoder(Component, ABC):
    """Gives venues vectors of length 1. A row of NaN stands for no vector."""

    def check(self, collection: Collection) -> None:
        """Raise `UnsupportedError` as `Feature.check` does, if no venue can get a vector."""

    def fit(self, collection: Collection) -> Self:
        """Learn the state that fixes what the dimensions mean."""
        return self

    @abstractmethod
    def venues(self, collection: Collection) -> Vectors:
        """A row for each row of `collection.venues`."""

    def _contents(self) -> dict[str, Any]:
        contents = super()._contents()
        contents["settings"] = {
            name: value for name, value in contents["settings"].items() if name not in NEVER_SAVED
        }
        return contents

    def _adopt(self, contents: dict[str, Any]) -> Self:
        """A file or folder that this encoder was given stands in for the saved one's."""
        kept = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name in NEVER_SAVED or (name in ("path", "model") and Path(str(value)).exists())
        }
        return super()._adopt(contents).set_params(**kept)


@dataclass(kw_only=True, eq=False)
class TextEncoder(Encoder):
    """An encoder of any text. A subclass writes `embed`."""

    reviews: int = 20
    """The most reviews of a venue to encode."""
    hosts: bool = True
    """Whether a venue's profile names the host of its URL."""

    @abstractmethod
    def embed(self, texts: list[str]) -> ArrayLike:
        """A row for each of some distinct texts, of any length; zeros for one it cannot read."""

    def check(self, collection: Collection) -> None:
        require_counts(0, of="encoder", reviews=self.reviews)
        if corpus(collection, self.reviews, self.hosts).is_null().all():
            raise UnsupportedError(
                "needs names, categories, keywords or reviews, and this collection has none"
            )

    def encode(self, texts: Sequence[str | None] | pl.Series) -> Vectors:
        """A vector of length 1 for each text; NaN for one that is null, blank or unknown."""
        given = pl.Series(texts, dtype=pl.String).str.strip_chars().replace("", None)
        # Without any text, a stand-in still gives the rows their width.
        distinct = given.drop_nulls().unique().sort() if given.count() else pl.Series(["venue"])
        return rows_at(unit(self.embed(distinct.to_list())), positions(given, distinct))

    def venues(self, collection: Collection) -> Vectors:
        """The direction halfway between a venue's profile and the mean of its reviews."""
        return self._encode_all(collection)[0]

    def sampled_reviews(self, collection: Collection) -> tuple[Ints, Vectors]:
        """The rows of `collection.reviews` that the cap lets in, and a vector for each."""
        return sample_reviews(collection, self.reviews), self._encode_all(collection)[1]

    def _encode_all(self, collection: Collection) -> tuple[Vectors, Vectors]:
        """Each feature has an encoder of its own, so equal encoders share this work."""
        done = _encoded(collection)
        code = [value for value in self.get_params(deep=False).values() if callable(value)]
        key = (type(self), *code, joblib.hash(self._contents()))
        if key not in done:
            ids, rows = collection.venues["venue"], sample_reviews(collection, self.reviews)
            profiles, reviews = np.split(
                self.encode(corpus(collection, self.reviews, self.hosts)), [len(ids)]
            )
            owners = positions(collection.reviews["venue"].gather(rows), ids)
            shape = (len(ids), len(rows))
            owned = sparse.csr_array((np.ones(len(rows), "f"), (owners, range(len(rows)))), shape)
            said = unit(owned @ np.nan_to_num(reviews))
            done[key] = unit(np.nan_to_num(profiles) + np.nan_to_num(said)), reviews
            for shared in done[key]:
                shared.flags.writeable = False
        return done[key]


@per_collection
def _encoded(collection: Collection) -> dict[tuple[Any, ...], tuple[Vectors, Vectors]]:
    return {}


def unit(vectors: ArrayLike) -> Vectors:
    """The rows scaled to length 1. A row of zeros has no direction, and becomes NaN."""
    rows = np.asarray(vectors, np.float32)
    norms = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.divide(rows, norms, out=np.full_like(rows, np.nan), where=norms > 0)


def rows_at(vectors: Vectors, index: Ints) -> Vectors:
    """`vectors[index]`, with a row of NaN for -1."""
    rows = vectors[index]
    rows[index < 0] = np.nan
    return rows
