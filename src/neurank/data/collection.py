"""The Collection: venues, reviews, people and requests, without the candidates' labels."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import LabelScale, Role
from neurank.errors import NeurankError
from neurank.settings import check_settings

Text, Number, Texts, Time = pl.String(), pl.Float64(), pl.List(pl.String()), pl.Datetime("us")

PAIR = ["person", "venue"]
"""The columns that say whose rating of what a row is."""

CONTEXTS = {
    "season": ("spring", "summer", "autumn", "winter"),
    "group": ("alone", "friends", "family", "other"),
    "trip_type": ("holiday", "business", "other"),
    "duration": ("night out", "day trip", "weekend trip", "longer"),
}
"""TREC's context fields and their values. Readers give them in lower case."""

_PLACE = {"city": Text, "state": Text, "latitude": Number, "longitude": Number}

SCHEMAS: dict[str, dict[str, pl.DataType]] = {
    "venues": {"venue": Text, "name": Text, "url": Text, "description": Text, **_PLACE},
    # What one source says of a venue. Its rating figures are only those that it publishes and
    # that hold no held-out answer; features work the rest out from the reviews.
    "listings": {
        "venue": Text,
        "source": Text,
        "categories": Texts,
        "keywords": Texts,
        "rating": Number,
        "rating_count": Number,
        "photos": Number,
        "awards": Number,
    },
    # A venue's visitors by `facet`: "season", or "traveller" (families, couples, solo,
    # business, friends).
    "visitors": {"venue": Text, "facet": Text, "value": Text, "count": Number},
    # Everyone's public ratings, with or without text, on `review_scale`. A person's sequence is
    # by `date` and then by `order`, which means nothing between people.
    "reviews": {
        "venue": Text,
        "person": Text,
        "source": Text,
        "date": Time,
        "rating": Number,
        "text": Text,
        "order": Number,
    },
    "people": {"person": Text, "age": Number, "gender": Text, "review_count": Number},
    # Each friendship is listed in both directions.
    "friends": {"person": Text, "friend": Text},
    # Only the `time` holdout gives a request a `time`. Everything else is then earlier.
    "requests": {
        "query": Text,
        "person": Text,
        "time": Time,
        **_PLACE,
        **dict.fromkeys(CONTEXTS, Text),
    },
    # The venues that a request's person rated, on `scale`. Unrated entries are left out.
    "history": {
        "query": Text,
        "venue": Text,
        "rating": Number,
        "date": Time,
        "tags": Texts,
        "order": Number,
    },
    "candidates": {"query": Text, "venue": Text},
}
"""Each table's columns. Any value but an id may be null."""


@dataclass(frozen=True)
class RatingScale:
    """The range of a data set's ratings. A rating above the middle is a like, one below a dislike.

    Args:
        low: The lowest rating.
        high: The highest rating.

    Example:
        >>> RatingScale(0, 10).middle
        5.0
    """

    low: float = 1
    high: float = 5

    def __post_init__(self) -> None:
        check_settings(RatingScale, vars(self), "data.scale")
        if not self.low < self.high:
            raise NeurankError("data.scale.low must be below data.scale.high.")

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def length(self) -> float:
        return self.high - self.low

    def fraction(self, ratings: NDArray[np.float64]) -> NDArray[np.float64]:
        """Ratings from 0 at the bottom of the scale to 1 at the top."""
        return (ratings - self.low) / self.length


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Collection:
    """All that a feature may see.

    Tables get all columns of `SCHEMAS` and are sorted, so the order of the input changes nothing.
    Every venue that a history or a candidate list names gets a row in `venues`.
    """

    venues: pl.DataFrame = field(default_factory=pl.DataFrame)
    listings: pl.DataFrame = field(default_factory=pl.DataFrame)
    visitors: pl.DataFrame = field(default_factory=pl.DataFrame)
    reviews: pl.DataFrame = field(default_factory=pl.DataFrame)
    people: pl.DataFrame = field(default_factory=pl.DataFrame)
    friends: pl.DataFrame = field(default_factory=pl.DataFrame)
    requests: pl.DataFrame = field(default_factory=pl.DataFrame)
    history: pl.DataFrame = field(default_factory=pl.DataFrame)
    candidates: pl.DataFrame = field(default_factory=pl.DataFrame)
    scale: RatingScale = RatingScale()
    review_scale: RatingScale = RatingScale()
    role: Role | None = None
    """Whether its requests train, validate or test, where the holdout decides that."""

    def __post_init__(self) -> None:
        self._settle({name: getattr(self, name) for name in SCHEMAS})

    def with_tables(self, **changes: Any) -> Self:
        """As `dataclasses.replace`, but the other tables are shared, and not sorted again."""
        other = copy.copy(self)
        vars(other).update(changes, derived={})
        other._settle({name: getattr(other, name) for name in SCHEMAS if name in changes})
        return other

    def slices(self, count: int) -> Iterator[Self]:
        """About `count` collections, which share out the requests in order and copy no table."""
        for requests in self.requests.iter_slices(-(-len(self.requests) // count)):
            other, queries = copy.copy(self), requests["query"]
            vars(other).update(requests=requests, derived={})
            for name in ("history", "candidates"):
                table = getattr(self, name)
                start = table["query"].search_sorted(queries[0], "left")
                vars(other)[name] = table[
                    start : table["query"].search_sorted(queries[-1], "right")
                ]
            yield other

    def _settle(self, tables: dict[str, pl.DataFrame]) -> None:
        """Take these tables, completed and sorted."""
        for name, table in tables.items():
            object.__setattr__(self, name, _sorted(_complete(table, SCHEMAS[name])))
        named = self.requested_venues.unique().to_frame()
        unlisted = named.join(self.venues, on="venue", how="anti")
        venues = pl.concat([self.venues, unlisted], how="diagonal")
        object.__setattr__(self, "venues", _sorted(venues))

    def __repr__(self) -> str:
        sizes = (
            f"{len(getattr(self, name)):,} {name}" for name in ("requests", "venues", "reviews")
        )
        return f"Collection({', '.join(sizes)})"

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """Results computed from these tables, such as tokens or vectors, that features share."""
        return {}

    @property
    def sources(self) -> list[str]:
        """The sources that list or review a venue, sorted."""
        named = pl.concat([self.listings["source"], self.reviews["source"].unique()])
        return named.drop_nulls().unique().sort().to_list()

    @property
    def requested_venues(self) -> pl.Series:
        """The venue of every row of `history` and of `candidates`."""
        return pl.concat([self.history["venue"], self.candidates["venue"]])

    @property
    def time(self) -> datetime | None:
        """The time of the earliest request, if they have one."""
        earliest: datetime | None = self.requests.select(pl.min("time")).item()
        return earliest

    def has(self, need: str) -> bool:
        """Whether any value is known for `need`, one of `NEEDS`."""
        table, column = NEEDS[need]
        values: pl.Series = getattr(self, table)[column]
        if values.dtype == Texts:
            return bool((values.list.len() > 0).any())
        return values.null_count() < len(values)


NEEDS = {
    "histories": ("history", "rating"),
    "categories": ("listings", "categories"),
    "keywords": ("listings", "keywords"),
    "reviews": ("reviews", "text"),
    "review ratings": ("reviews", "rating"),
    "review dates": ("reviews", "date"),
    "names": ("venues", "name"),
    "coordinates": ("venues", "latitude"),
    "friends": ("friends", "friend"),
    "tags": ("history", "tags"),
}
"""What a feature can declare that it needs, and the table and column that hold it."""


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """The venues from which a `FeatureSet` retrieves the requests' candidates."""

    venues: Sequence[pl.Series]
    """Those of each collection."""
    since: Sequence[pl.Series]
    """When each of `venues` came to exist. Null is always."""
    times: pl.DataFrame
    """Each `query` with its time, `until`. It may be a held-out date, so no feature sees it."""
    depth: int
    """How many candidates each request gets."""


@dataclass(frozen=True, eq=False, repr=False)
class VenueData:
    """What a reader of venue data returns: collections, and the labels that features never see.

    There is one collection, except that the `city` holdout makes one per city, the `time` holdout
    one per period, and `leave_one_out` or a given split one to train and one to test. Collections
    that have a `role` are in order, so the first holds no rating that any of them asks for.
    """

    collections: Sequence[Collection]
    labels: pl.DataFrame | None = None
    """`query`, `document` and `label`. A candidate that is absent here has label 0."""
    scale: LabelScale = LabelScale()
    catalogue: Catalogue | None = None
    visits: bool = False
    """Whether the task is to tell the venues that a person chose from those that they did not."""
    surplus: pl.DataFrame | None = None
    """The `query` and `document` of answers that are measured, but that no ranker may learn."""

    def __repr__(self) -> str:
        labels = "no" if self.labels is None else f"{len(self.labels):,}"
        return f"VenueData({list(self.collections)}, {labels} labels)"

    @cached_property
    def common(self) -> Collection:
        """A collection to fit on: without any rating that one of the collections holds out."""
        first, *others = self.collections
        if not others or first.role:
            return first
        stacked = {
            name: pl.concat([getattr(part, name) for part in self.collections])
            for name in ("requests", "history", "candidates")
        }
        held_out, reviews = stacked["candidates"], first.reviews
        for other in others:
            reviewed = other.reviews.select("venue", "person")
            reviews = reviews.join(reviewed, on=["venue", "person"], how="semi", nulls_equal=True)
        stacked["history"] = stacked["history"].join(held_out, on="venue", how="anti")
        return replace(first, reviews=reviews, **stacked)

    @property
    def fold_question(self) -> str | None:
        """Why no other folds may be drawn, if a split says which requests test."""
        first = self.collections[0]
        if first.role is None or first.time:
            return None
        return (
            "The ratings come with a split, or leave_one_out makes one, and split.folds or "
            "split.kind asks for other folds. Leave that out to test on this split. For folds by "
            "person, give data.split=false or data.holdout.kind=last."
        )

    def roles(self, queries: pl.Series) -> NDArray[np.int8] | None:
        """The one fold that the collections' roles make, if they have any."""
        if self.collections[0].role is None:
            return None
        roles = np.full((len(queries), 1), Role.UNUSED, np.int8)
        for part in self.collections:
            own = queries.is_in(part.requests["query"].implode()).to_numpy()
            roles[own] = part.role or Role.UNUSED
        return roles


def microseconds(dates: pl.Series, undated: float) -> NDArray[np.float64]:
    """Dates as numbers that NumPy can compare."""
    return dates.dt.epoch("us").cast(pl.Float64).fill_null(undated).to_numpy()


def _sorted(table: pl.DataFrame) -> pl.DataFrame:
    return table.sort(column for column, kind in table.schema.items() if kind != Texts)


def _complete(table: pl.DataFrame, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """`table` with exactly the columns of `schema`, the absent ones null."""
    if table.is_empty():
        return pl.DataFrame(schema=schema)
    return table.with_columns(
        (pl.col(name) if name in table.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in schema.items()
    ).select(*schema)
