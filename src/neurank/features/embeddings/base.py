"""What an embedding feature starts from: an encoder, and vectors grouped by request.

A venue's profile is its name, categories, keywords and description, as one text. Its vector lies
halfway between the profile's vector and the mean of its reviews' vectors, and has length 1. The
reviews are drawn by a hash of venue and author, after the held-out ones are removed.

A person's own tags are encoded as queries. All texts of venues are encoded as documents, so
whatever is compared with its own kind, such as two categories, is on one side.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection, RatingScale
from neurank.data.lookup import positions
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Floats, Ints, runs
from neurank.features.embeddings.encoder import Encoder, TextEncoder, rows_at
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.feature import PERSONAL, Feature, NamedArrays
from neurank.threads import one_blas_thread


class _EncoderField:
    """Reads as the feature's own encoder, or else its set's, or else a default one."""

    def __get__(self, feature: Any, owner: type) -> Any:
        if feature is None:
            return None  # The field's default.
        own = vars(feature)
        return own.get("encoder") or own.get("_borrowed") or own.setdefault("_default", Lsa())

    def __set__(self, feature: Any, encoder: Encoder | None) -> None:
        vars(feature)["encoder"] = encoder


@dataclass(kw_only=True, eq=False)
class EmbeddingFeature(Feature):
    """A feature of vectors, which `self.encoder` and `self.vectors` give.

    Args:
        encoder: An encoder for this feature alone, which is fitted and saved with it. By default
            it uses the encoder of its `FeatureSet` or, outside a set, `Lsa()`.
    """

    encoder: Encoder = _EncoderField()  # type: ignore[assignment]

    @property
    def borrows(self) -> bool:
        """Whether the encoder belongs to a `FeatureSet`, which then fits and saves it."""
        return self.encoder is vars(self).get("_borrowed")

    def borrow(self, encoder: Encoder) -> None:
        """Use a set's encoder, unless this feature has its own."""
        self._borrowed = encoder

    def check(self, collection: Any) -> None:
        super().check(collection)
        self.encoder.check_settings()
        self.encoder.check(collection)

    def fit(self, collection: Any) -> Self:
        if not self.borrows:
            self.encoder.fit(collection)
        return self

    def fingerprint(self) -> str:
        return self.encoder.fingerprint()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        settings: dict[str, Any] = super().get_params(deep)
        if vars(self).get("encoder") is None:
            settings = {k: v for k, v in settings.items() if not k.startswith("encoder__")}
            settings |= {"encoder": None} if "encoder" in settings else {}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Changing `encoder__SETTING` gives the feature an encoder of its own."""
        if any(key.startswith("encoder__") for key in settings):
            self._own_encoder()
        return super().set_params(**settings)

    def _own_encoder(self) -> None:
        self.encoder = vars(self).get("encoder") or self.encoder.clone()

    def _contents(self) -> dict[str, Any]:
        contents = super()._contents()
        if self.borrows:
            contents["settings"]["encoder"] = None
            contents["parts"].pop("encoder", None)
        else:
            contents["settings"].pop("encoder", None)
            contents["parts"]["encoder"] = self.encoder._contents()
        return contents

    def _adopt(self, contents: dict[str, Any]) -> Self:
        if "encoder" in contents["parts"]:
            self._own_encoder()
        return super()._adopt(contents)

    def vectors(self, collection: Collection, venues: pl.Series) -> Vectors:
        """A vector of length 1 for each venue id; NaN for a venue without one."""
        index = positions(venues, collection.venues["venue"])
        return rows_at(self.encoder.venues(collection), index)


@dataclass(kw_only=True, eq=False)
class TextFeature(EmbeddingFeature):
    """An embedding feature that encodes texts of its own choice."""

    encoder: TextEncoder

    def check(self, collection: Any) -> None:
        if not isinstance(self.encoder, TextEncoder):
            raise UnsupportedError("needs an encoder of text, and this one only knows items")
        super().check(collection)


@dataclass(kw_only=True, eq=False)
class HistoryFeature(EmbeddingFeature):
    """Compares a request's candidates with the venues in its history. A subclass writes `score`.

    Example:
        >>> class Nearest(HistoryFeature):
        ...     def score(self, candidates, history, liking):
        ...         return {"nearest": (candidates @ history.T).max(axis=1)}
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Nearest().fit(venues).transform(venues))
        ['nearest']
    """

    needs = ("histories",)
    column_tags = (PERSONAL,)

    @abstractmethod
    def score(self, candidates: Floats, history: Floats, liking: Floats) -> NamedArrays:
        """Score the candidates of one request.

        Args:
            candidates: One vector of length 1 per row, and at least one row.
            history: The same for the venues that the person rated.
            liking: The rating of each row of `history`, from -1 (the lowest) to 1 (the highest).

        Returns:
            For each column's name, one value per candidate.
        """

    def transform(self, collection: Collection) -> NamedArrays:
        vectors, ids = self.encoder.venues(collection), collection.venues["venue"]
        known = ~np.isnan(vectors[:, 0])
        history = collection.history.drop_nulls("rating")
        rated, likings = positions(history["venue"], ids), liking(history, collection.scale)
        offered = positions(collection.candidates["venue"], ids)
        # A made-up request names the columns, as there may be no real one that can be scored.
        example = np.eye(1, vectors.shape[1])
        names = self.score(example, example, np.ones(1))
        columns = {name: np.full(len(offered), np.nan) for name in names}
        with one_blas_thread():
            for rows, past in by_request(collection, history):
                rows, past = rows[known[offered[rows]]], past[known[rated[past]]]
                if len(rows) and len(past):
                    new, old = vectors[offered[rows]], vectors[rated[past]]
                    scores = self.score(new.astype(float), old.astype(float), likings[past])
                    for name, values in scores.items():
                        columns[name][rows] = values
        return columns


def liking(rated: pl.DataFrame, scale: RatingScale) -> Floats:
    """The column `rating`, from -1 at the bottom of the scale to 1 at the top."""
    return (rated["rating"].to_numpy() - scale.middle) / (scale.high - scale.middle)


def by_request(collection: Collection, table: pl.DataFrame) -> Iterator[tuple[Ints, Ints]]:
    """Each request's row numbers in `collection.candidates` and in a table sorted by `query`."""
    asked = collection.candidates["query"]
    queries = asked.unique(maintain_order=True)
    return zip(
        map(np.arange, *runs(queries, asked)),
        map(np.arange, *runs(queries, table["query"])),
        strict=True,
    )
