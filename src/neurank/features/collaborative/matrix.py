"""Ratings as a sparse matrix, with a row per person or request and a column per venue."""

from dataclasses import dataclass, fields, replace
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
from neurank.features._common.arrays import Floats, Ints, spans
from neurank.features._common.derived import per_collection, per_ratings
from neurank.features._common.histories import with_person

NEGLIGIBLE = 1e-6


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
    has_order: NDArray[np.bool_]
    """For each row, whether a date or an order says which of its entries is the latest."""

    @classmethod
    def of(cls, entries: pl.DataFrame, people: pl.Series, venues: pl.Series) -> Self:
        """From a table of `row`, `column`, `rating`, `day` and `order`, in which -1 is no place.

        Of a cell's entries the latest counts. Those of one date and order follow a hash of the ids.
        """
        entries = entries.filter(pl.col("row") >= 0, pl.col("column") >= 0)
        cell = pl.col("row") * len(venues) + pl.col("column")
        if entries.select(cell.n_unique() < pl.len()).item():
            entries = entries.sort("day", "order", "rating").filter(cell.is_last_distinct())
        ties = shuffle_keys(venues)[entries["column"].to_numpy()]
        entries = entries.sort("row", "day", "order", pl.Series(ties))
        placed = entries.filter(pl.any_horizontal(pl.col("day", "order").is_not_null()))
        return cls(
            people=np.array(people.to_list(), np.str_),
            venues=np.array(venues.to_list(), np.str_),
            offsets=np.searchsorted(entries["row"].to_numpy(), np.arange(len(people) + 1)),
            columns=entries["column"].to_numpy().astype(np.int32),
            ratings=entries["rating"].to_numpy().astype(np.float32),
            days=entries["day"].to_numpy(),
            has_order=np.bincount(placed["row"].to_numpy(), minlength=len(people)) > 0,
        )

    @classmethod
    def of_people(cls, entries: pl.DataFrame) -> Self:
        """From a table of `person`, `venue`, `rating`, `day` and `order`."""
        people, venues = entries["person"].unique().sort(), shuffled(entries["venue"].unique())
        return cls.of(_placed(entries, people, venues), people, venues)

    @classmethod
    def of_arrays(cls, arrays: dict[str, Any]) -> Self:
        """From what `arrays` gave. In format 2, only a date was an order."""
        latest = arrays["days"][arrays["offsets"][1:] - 1]
        return cls(**{"has_order": ~np.isnan(latest), **arrays})

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: slice | Ints) -> Self:
        starts, ends = self.offsets[:-1][rows], self.offsets[1:][rows]
        own = spans(starts, ends)
        return replace(
            self,
            people=self.people[rows],
            offsets=np.append(0, np.cumsum(ends - starts)),
            columns=self.columns[own],
            ratings=self.ratings[own],
            days=self.days[own],
            has_order=self.has_order[rows],
        )

    @cached_property
    def sizes(self) -> Ints:
        """The number of entries in each row."""
        return np.diff(self.offsets)

    @property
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
        return self.offsets[1:].repeat(self.sizes) - 1 - np.arange(len(self.columns))

    @property
    def dated(self) -> bool:
        """Whether the entries have more than one date."""
        known = self.days[~np.isnan(self.days)]
        return bool(len(known) and known.min() < known.max())

    @property
    def ordered(self) -> bool:
        """Whether the rows are sequences: by dates that differ, or by an order."""
        undated = np.isnan(self.days[self.offsets[:-1][self.has_order]])
        return self.dated or bool(undated.any())

    @property
    def graded(self) -> bool:
        """Whether the values are ratings that differ, and not visits or their counts."""
        return bool(len(self.ratings) and self.ratings.min() < self.ratings.max() <= 1)

    def recency(self, half_life: float) -> Floats:
        """A weight for each entry, which halves with each `half_life` later ones of its row.

        All weights of a row without an order are 1.
        """
        return np.where(self.has_order.repeat(self.sizes), 0.5 ** (self.ages / half_life), 1)

    def sparse(self, values: ArrayLike = 1) -> csr_matrix:
        """The matrix with one value for each entry, by default 1."""
        data = np.broadcast_to(values, self.columns.shape).astype(np.float32)
        shape = len(self), len(self.venues)
        return csr_matrix((data, self.columns, self.offsets), shape, copy=True)

    def decayed(self, half_life: float) -> csr_matrix:
        """The matrix of `recency`, without the weights that are too small to matter."""
        weights = self.recency(half_life)
        matrix = self.sparse(np.where(weights < NEGLIGIBLE, 0, weights))
        matrix.eliminate_zeros()
        return matrix

    def of_age(self, age: int) -> csr_matrix:
        """The matrix with a 1 for the entry of each ordered row that has `age` later ones."""
        has_one = self.has_order & (self.sizes > age)
        columns = self.columns[self.offsets[1:][has_one] - 1 - age]
        arrays = np.ones(len(columns), np.float32), columns, np.append(0, has_one.cumsum())
        return csr_matrix(arrays, (len(self), len(self.venues)))

    def rows_in(self, other: "RatingMatrix") -> Ints:
        """The row that each of these people has in a matrix `of_people`; -1 if they have none."""
        rows = np.searchsorted(other.people, self.people).clip(max=len(other) - 1)
        return np.where(other.people[rows] == self.people, rows, -1)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields, to save."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def digest(self) -> str:
        """What equal matrices share."""
        parts = (sha256(np.ascontiguousarray(a).data).digest() for a in self.arrays().values())
        return sha256(b"".join(parts)).hexdigest()


def shuffled(venues: pl.Series) -> pl.Series:
    """The venues in the order of a hash. Ids may follow time, so they must break no tie."""
    venues = venues.sort()
    return venues.gather(np.argsort(shuffle_keys(venues), kind="stable"))


@per_collection
def public_ratings(collection: Collection) -> RatingMatrix:
    """The signed reviews' ratings and all histories, less any rating of one's own candidate.

    Where the holdout gives the requests a role, a history may hold the answers of other requests.
    So only the reviews count then.
    """
    if collection.role is not None:
        return _reviewed(collection)
    rated = _entries(collection.reviews, collection.review_scale)
    own = _entries(with_person(collection.history, collection), collection.scale)
    return RatingMatrix.of_people(_unasked(pl.concat([rated, own]), collection))


@per_ratings
def _reviewed(collection: Collection) -> RatingMatrix:
    return RatingMatrix.of_people(_entries(collection.reviews, collection.review_scale))


def updated(collection: Collection, ratings: RatingMatrix) -> RatingMatrix:
    """`ratings` with those in the collection's reviews, and without any from its time on."""
    own = {
        "person": pl.Series(ratings.people, dtype=pl.String).gather(ratings.rows),
        "venue": pl.Series(ratings.venues, dtype=pl.String).gather(ratings.columns),
        "rating": ratings.ratings.astype(np.float64),
        "day": pl.Series(ratings.days, nan_to_null=True),
    }
    reviewed = _entries(collection.reviews, collection.review_scale)
    entries = pl.concat([pl.DataFrame(own), reviewed], how="diagonal")
    if (now := today(collection)) is not None:
        entries = entries.filter(pl.col("day") < now)
    entries = _unasked(entries, collection)
    # Format 2 had the venues in the order of their ids, on which ALS's first factors depend.
    people, venues = (entries[name].unique().sort() for name in PAIR)
    return RatingMatrix.of(_placed(entries, people, venues), people, venues)


@per_ratings
def histories(collection: Collection, venues: tuple[str, ...]) -> RatingMatrix:
    """A row for each request, with its ratings of `venues`."""
    requests, known = collection.requests, pl.Series(venues, dtype=pl.String)
    entries = _entries(collection.history.with_columns(person="query"), collection.scale)
    people = requests["person"].fill_null(requests["query"])
    return RatingMatrix.of(_placed(entries, requests["query"], known), people, known)


def today(collection: Collection) -> float | None:
    """The time of the requests, in days since 1970, if they have one."""
    day: float | None = collection.requests.select(_days("time").min()).item()
    return day


def _days(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("us") / 86_400e6


def _entries(ratings: pl.DataFrame, scale: RatingScale) -> pl.DataFrame:
    fraction = (pl.col("rating") - scale.low) / scale.length
    entries = ratings.select(*PAIR, fraction, day=_days("date"), order="order")
    return entries.drop_nulls([*PAIR, "rating"])


def _placed(entries: pl.DataFrame, people: pl.Series, venues: pl.Series) -> pl.DataFrame:
    """The entries with a `row` and a `column` in place of their ids."""
    rows, columns = positions(entries["person"], people), positions(entries["venue"], venues)
    return entries.drop(PAIR).with_columns(row=rows, column=columns)


def _unasked(entries: pl.DataFrame, collection: Collection) -> pl.DataFrame:
    asked = with_person(collection.candidates, collection)
    return entries.join(asked, on=PAIR, how="anti")
