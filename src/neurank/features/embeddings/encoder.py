"""The interface of an encoder, and how a venue's texts become its vector."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import joblib
import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from neurank.component import Component
from neurank.cost import remembered
from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Ints
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.texts import AnyCollection, corpus, sample_reviews
from neurank.io.checksums import file_digest, folder_digest
from neurank.settings import SettingRole, Whole

Side = Literal["query", "document"]


class Encoder(Component, ABC):
    """Gives venues vectors of length 1. A row of NaN means no vector."""

    settings_group = "encoder"

    def check(self, collection: AnyCollection) -> None:
        """Raise `UnsupportedError` as `Feature.check` does, if no venue can get a vector."""

    def fit(self, collection: AnyCollection) -> Self:
        """Learn the state that fixes what the dimensions mean."""
        return self

    @abstractmethod
    def venues(self, collection: Collection) -> Vectors:
        """A row for each row of `collection.venues`."""

    def identity(self) -> str | None:
        """Identifies weights that are neither state nor in a file that a setting names."""
        return None

    def fingerprint(self) -> str:
        """A digest of all that decides the vectors: settings, files, state and `identity`."""
        contents = self._contents()
        settings = contents["settings"]
        for name, value in settings.items():
            if not isinstance(value, str | Path):
                continue
            if os.path.isfile(value):
                settings[name] = file_digest(value)
            elif os.path.isdir(value) and self._role(name) is SettingRole.INPUT:
                settings[name] = folder_digest(Path(value))
        described = [type(self).__qualname__, contents, self.identity()]
        return hashlib.sha256(json.dumps(described, default=_as_json).encode()).hexdigest()


@dataclass(kw_only=True, eq=False)
class TextEncoder(Encoder):
    """An encoder of any text. A subclass writes `embed`.

        vector(venue) = unit(vector(profile) + unit(sum of its sampled reviews' vectors))

    Args:
        reviews: The most reviews of a venue to encode.
        hosts: Whether a venue's profile names the host of its URL.

    Example:
        >>> class Vowels(TextEncoder):
        ...     def embed(self, texts):
        ...         return [[text.count(vowel) for vowel in "aou"] for text in texts]
        >>> Vowels().encode(["pub", "zoo", "inn"]).tolist()
        [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [nan, nan, nan]]
    """

    reviews: Whole = 20
    hosts: bool = False

    @abstractmethod
    def embed(self, texts: list[str]) -> ArrayLike:
        """A row for each of some distinct texts, of any length; zeros for one it cannot read."""

    def check(self, collection: AnyCollection) -> None:
        if corpus(collection, self.reviews, self.hosts).is_null().all():
            of_venues = isinstance(collection, Collection)
            texts = "names, categories, keywords or reviews" if of_venues else "texts"
            raise UnsupportedError(f"needs {texts}, and this collection has none")

    def for_role(self, role: Side) -> Self:
        """The encoder to use on what is asked for, or on what is found. By default itself."""
        return self

    def encode(self, texts: Sequence[str | None] | pl.Series) -> Vectors:
        """A vector of length 1 for each text; NaN for one that is null, blank or unknown."""
        given = pl.Series(texts, dtype=pl.String).str.strip_chars().replace("", None)
        # Without any text, one word still gives the rows their width.
        distinct = given.drop_nulls().unique().sort() if given.count() else pl.Series(["venue"])
        return rows_at(unit(self.embed(distinct.to_list())), positions(given, distinct))

    def venues(self, collection: Collection) -> Vectors:
        """The direction halfway between a venue's profile and the mean of its reviews."""
        return self._encode_all(collection)[0]

    def sampled_reviews(self, collection: Collection) -> tuple[Ints, Vectors]:
        """The rows of `collection.reviews` that the cap lets in, and a vector for each."""
        return sample_reviews(collection, self.reviews), self._encode_all(collection)[1]

    def key(self, done: dict[Hashable, Any]) -> Hashable:
        """The key under which equal encoders keep results in `done`, a collection's `derived`."""
        # A setting that is a function or another library's model counts by its identity.
        settings, saved = self.get_params(deep=False), self._contents()["settings"]
        code = [v for k, v in settings.items() if k not in saved and self._role(k) is None]
        key = (type(self), *map(id, code), self.fingerprint())
        done[key, "code"] = code  # Kept alive, so that their ids are not reused.
        return key

    def _encode_all(self, collection: Collection) -> tuple[Vectors, Vectors]:
        """The collection keeps the result, for all features and for equal encoders."""

        def encode() -> tuple[Vectors, Vectors]:
            ids, rows = collection.venues["venue"], sample_reviews(collection, self.reviews)
            profiles, reviews = np.split(
                self.encode(corpus(collection, self.reviews, self.hosts)), [len(ids)]
            )
            owners = positions(collection.reviews["venue"].gather(rows), ids)
            shape = (len(ids), len(rows))
            owned = sparse.csr_array((np.ones(len(rows), "f"), (owners, range(len(rows)))), shape)
            said = unit(owned @ np.nan_to_num(reviews))
            venues = unit(np.nan_to_num(profiles) + np.nan_to_num(said))
            for shared in (venues, reviews):
                shared.flags.writeable = False
            return venues, reviews

        done = collection.derived
        return remembered(done, self.key(done), "venue_vectors", encode)


def _as_json(value: Any) -> Any:
    """The same for a value and for its copy from a saved file."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return joblib.hash(np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value)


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
