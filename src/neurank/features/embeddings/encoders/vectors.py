"""Vectors that the user brings, keyed by venue id."""

import functools
import logging
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.join import read_vectors
from neurank.data.lookup import positions
from neurank.data.matching import check_match
from neurank.errors import FileError
from neurank.features._common.derived import per_collection
from neurank.features.embeddings.encoder import Encoder, rows_at, unit
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.texts import AnyCollection
from neurank.io.checksums import file_digest
from neurank.io.faults import shorten
from neurank.settings import InputFile, Share

SAMPLE = 32
"""The most vectors that a saved model keeps, to notice a file of other vectors."""
ROUNDING = 0.01

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class VenueVectors(Encoder):
    """Each venue's vector from a file, scaled to length 1.

    Args:
        path: A Parquet, CSV or `.npz` file with ids and vectors. It is not copied into a saved
            model.
        min_coverage: `fit` refuses a file if less than this share of the venues is in it and less
            than this share of its ids are venues, as the few matches may be accidents.

    Example:
        >>> np.savez("venues.npz", ids=["pub", "zoo"], vectors=np.eye(2))  # doctest: +SKIP
        >>> encoder = VenueVectors(path="venues.npz")
    """

    path: InputFile
    min_coverage: Share = 0.5

    def fit(self, collection: AnyCollection) -> Self:
        assert isinstance(collection, Collection)
        source = str(self.path), file_digest(self.path)
        (ids, given), venues = _read(*source), collection.venues["venue"]
        self.dimensions_ = _matched(collection, *source).shape[1]
        matched = int(venues.is_in(ids.implode()).sum())
        if matched < self.min_coverage * min(len(ids), len(venues)):
            raise FileError(
                self.path,
                f"Only {matched:,} of its {len(ids):,} ids are among the data's {len(venues):,} "
                "items. Key the vectors by the data's item ids or, if they are, set "
                "encoder.min_coverage=0.",
            )
        sample = np.flatnonzero(~np.isnan(given[:, 0]))
        sample = sample[:: len(sample) // SAMPLE + 1]
        self.sample_ids_, self.sample_ = ids.gather(sample).to_list(), given[sample]
        return self

    def venues(self, collection: Collection) -> Vectors:
        vectors = _matched(collection, str(self.path), file_digest(self.path))
        if vectors.shape[1] != getattr(self, "dimensions_", vectors.shape[1]):
            raise FileError(
                self.path,
                f"Its vectors have {vectors.shape[1]} numbers, and the features were fitted on "
                f"{self.dimensions_}. Give vectors of the same kind, or train again.",
            )
        if hasattr(self, "sample_"):
            ids, given = _read(str(self.path), file_digest(self.path))
            now = rows_at(given, positions(pl.Series(self.sample_ids_), ids))
            if len(changed := np.flatnonzero(abs(now - self.sample_).max(axis=1) > ROUNDING)):
                raise FileError(
                    self.path,
                    f"The vector of '{shorten(self.sample_ids_[changed[0]])}' has changed since "
                    "the features were fitted. Only add items to the file, or train again.",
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
    check_match(path, ids.to_frame("venue"), venues.to_frame("venue"), "the data")
    if not (covered := int((~np.isnan(vectors[:, 0])).sum())):
        raise FileError(path, "The vectors of the data's items are all empty or zero.")
    report = log.info if covered == len(venues) else log.warning
    report("%s: vectors for %s of %s items.", path, f"{covered:,}", f"{len(venues):,}")
    vectors.flags.writeable = False
    return vectors
