"""Vectors that the user brings, keyed by venue id."""

import functools
import logging
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.join import read_vectors
from neurank.errors import FileError
from neurank.features._common.arrays import positions
from neurank.features._common.derived import per_collection
from neurank.features.embeddings.encoder import Encoder, rows_at, unit
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.io.files import file_digest, shorten
from neurank.settings import InputFile

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class VenueVectors(Encoder):
    """Each venue's vector from a file, scaled to length 1."""

    path: InputFile
    """A Parquet, CSV or `.npz` file with ids and vectors. It is not copied into a saved model."""

    def fit(self, collection: Collection) -> Self:
        self.dimensions_ = _read(str(self.path), file_digest(self.path))[1].shape[1]
        return self

    def venues(self, collection: Collection) -> Vectors:
        vectors = _matched(collection, str(self.path), file_digest(self.path))
        if vectors.shape[1] != getattr(self, "dimensions_", vectors.shape[1]):
            raise FileError(
                self.path,
                f"Its vectors have {vectors.shape[1]} numbers, and the features were fitted on "
                f"{self.dimensions_}. Give vectors of the same kind, or train again.",
            )
        return vectors


@functools.lru_cache(maxsize=1)
def _read(path: str, digest: str) -> tuple[pl.Series, Vectors]:
    ids, vectors = read_vectors(path)
    lengths = (~np.isnan(vectors)).sum(axis=1)
    if len(short := np.flatnonzero((lengths > 0) & (lengths < vectors.shape[1]))):
        raise FileError(
            path,
            f"The vector of '{shorten(ids[short[0]])}' has {lengths[short[0]]} of "
            f"{vectors.shape[1]} numbers. All need one length.",
        )
    return pl.Series(ids), unit(vectors)


@per_collection
def _matched(collection: Collection, path: str, digest: str) -> Vectors:
    (ids, given), venues = _read(path, digest), collection.venues["venue"]
    vectors = rows_at(given, positions(venues, ids))
    if not (covered := int((~np.isnan(vectors[:, 0])).sum())):
        raise FileError(
            path,
            f"No vector matches a venue: the file has ids like '{shorten(ids[0])}', and the data "
            f"like '{shorten(venues[0])}'. Key the vectors by the data's venue ids.",
        )
    report = log.info if covered == len(venues) else log.warning
    report("%s: vectors for %s of %s venues.", path, f"{covered:,}", f"{len(venues):,}")
    vectors.flags.writeable = False
    return vectors
