"""Ratings as a sparse matrix, with a row per person or request and a column per venue."""

from dataclasses import dataclass, fields
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix

from neurank.data.collection import PAIR, Collection, RatingScale
from neurank.data.lookup import positions
from neurank.data.ranking_set import shuffle_keys
from neurank.features._common.arrays import Floats, Ints
from neurank.features._common.derived import per_collection
from neurank.features._common.histories import with_person


@dataclass(frozen=True, eq=False)
class RatingMatrix:
    """Row `i` has the entries `offsets[i]:offsets[i + 1]`, from its oldest to its latest."""

    people: NDArray[np.str_]
    """Whose each row is."""
    venues: NDArray[np.str_]
    offsets: Ints
    columns: NDArray[np.int32]
    ratings: NDArray[np.float32]
    """From 0 at the bottom of the scale to 1 at the top."""
    days: Floats
    """Since 1970; NaN if undated, which counts as the oldest."""

    @classmethod
    def of(cls, entries: pl.DataFrame, people: pl.Series, venues: pl.Series) -> Self:
        """From a table of `row`, `venue`, `rating` and `day`. Other venues are left out."""
        entries = entries.with_columns(
            column=positions(entries["venue"], venues), tie=shuffle_keys(entries["venue"])
        )
        entries = entries.filter(pl.col("column") >= 0).sort("row", "day", "tie", "column")
        return cls(
            people=np.array(people.to_list(), np.str_),
            venues=np.array(venues.to_list(), np.str_),
            offsets=np.searchsorted(entries["row"].to_numpy(), np.arange(len(people) + 1)),
            columns=entries["column"].to_numpy().astype(np.int32),
            ratings=entries["rating"].to_numpy().astype(np.float32),
            days=entries["day"].to_numpy(),
        )

    @classmethod
    def of_people(cls, entries: pl.DataFrame) -> Self:
        """From a table of `person`, `venue`, `rating` and `day`. Of a pair, the latest counts."""
        entries = entries.sort(*PAIR, "day", "rating").unique(PAIR, keep="last")
        people, venues = (entries[name].unique().sort() for name in PAIR)
        return cls.of(
            entries.with_columns(row=positions(entries["person"], people)), people, venues
        )

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: slice) -> Self:
        offsets = self.offsets[rows.start : rows.stop + 1]
        own = slice(offsets[0], offsets[-1])
        entries = self.columns[own], self.ratings[own], self.days[own]
        return type(self)(self.people[rows], self.venues, offsets - offsets[0], *entries)

    @cached_property
    def sizes(self) -> Ints:
        """The number of entries in each row."""
        return np.diff(self.offsets)

    @cached_property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self)).repeat(self.sizes)

    @cached_property
    def counts(self) -> Ints:
        """The number of entries in each column."""
        return np.bincount(self.columns, minlength=len(self.venues))

    @property
    def ages(self) -> Ints:
        """How many entries of its row are later than each entry."""
        return self.offsets[self.rows + 1] - 1 - np.arange(len(self.columns))

    @property
    def dated(self) -> bool:
        """Whether the entries have more than one date."""
        known = self.days[~np.isnan(self.days)]
        return bool(len(known) and known.min() < known.max())

    @property
    def graded(self) -> bool:
        """Whether the values are ratings that differ, and not visits or their counts."""
        return bool(len(self.ratings) and self.ratings.min() < self.ratings.max() <= 1)

    def recency(self, half_life: float) -> Floats:
        """A weight for each entry, which halves with each `half_life` later ones of its row.

        A row without dates has no order, so all its weights are 1.
        """
        undated = np.isnan(self.days[self.offsets[self.rows + 1] - 1])
        return np.where(undated, 1, 0.5 ** (self.ages / half_life))

    def sparse(self, values: ArrayLike = 1) -> csr_matrix:
        """The matrix with one value for each entry, by default 1."""
        data = np.broadcast_to(values, self.columns.shape).astype(np.float32)
        shape = len(self), len(self.venues)
        return csr_matrix((data, self.columns, self.offsets), shape, copy=True)

    def rows_in(self, other: "RatingMatrix") -> Ints:
        """The row that each of these people has in a matrix `of_people`; -1 if they have none."""
        rows = np.searchsorted(other.people, self.people).clip(max=len(other) - 1)
        return np.where(other.people[rows] == self.people, rows, -1)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields, to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __eq__(self, other: object) -> bool:
        """By content, so that features which each restored the same ratings share their work."""
        return isinstance(other, RatingMatrix) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @cached_property
    def _digest(self) -> bytes:
        return b"".join(sha256(a.tobytes()).digest() for a in self.arrays().values())


@per_collection
def public_ratings(collection: Collection) -> RatingMatrix:
    """The signed reviews' ratings and all histories, less any rating of one's own candidate."""
    rated = _entries(collection.reviews, collection.review_scale)
    own = _entries(with_person(collection.history, collection), collection.scale)
    return _unasked(pl.concat([rated, own]), collection)


@per_collection
def updated(collection: Collection, ratings: RatingMatrix) -> RatingMatrix:
    """`ratings` with those in the collection's reviews, and without any from its time on."""
    own = {
        "person": pl.Series(ratings.people, dtype=pl.String).gather(ratings.rows),
        "venue": pl.Series(ratings.venues, dtype=pl.String).gather(ratings.columns),
        "rating": ratings.ratings.astype(np.float64),
        "day": pl.Series(ratings.days, nan_to_null=True),
    }
    entries = pl.concat([pl.DataFrame(own), _entries(collection.reviews, collection.review_scale)])
    if (now := today(collection)) is not None:
        entries = entries.filter(pl.col("day") < now)
    return _unasked(entries, collection)


def histories(collection: Collection, venues: pl.Series) -> RatingMatrix:
    """A row for each request, with its ratings of `venues`."""
    requests = collection.requests
    entries = (
        _entries(collection.history.with_columns(person="query"), collection.scale)
        .sort(*PAIR, "day", "rating")
        .unique(PAIR, keep="last")
    )
    entries = entries.with_columns(row=positions(entries["person"], requests["query"]))
    people = requests["person"].fill_null(requests["query"])
    return RatingMatrix.of(entries.filter(pl.col("row") >= 0), people, venues)


def today(collection: Collection) -> float | None:
    """The time of the requests, in days since 1970, if they have one."""
    day: float | None = collection.requests.select(_days("time").min()).item()
    return day


def _days(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("us") / 86_400e6


def _entries(ratings: pl.DataFrame, scale: RatingScale) -> pl.DataFrame:
    fraction = (pl.col("rating") - scale.low) / scale.length
    return ratings.select(*PAIR, fraction, day=_days("date")).drop_nulls([*PAIR, "rating"])


def _unasked(entries: pl.DataFrame, collection: Collection) -> RatingMatrix:
    asked = with_person(collection.candidates, collection)
    return RatingMatrix.of_people(entries.join(asked, on=PAIR, how="anti"))
