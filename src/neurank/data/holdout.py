"""Turn ratings into judged requests, by hiding some of each person's."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from neurank.data.collection import Collection, RatingScale, VenueData
from neurank.data.ranking_set import LabelScale, shuffle_keys
from neurank.errors import NeurankError
from neurank.settings import Count, Seed, Whole, check_settings

PAIR = ["person", "venue"]
AREA_DEGREES = 0.5
MAX_CITY_ROWS = 50_000_000
"""The `city` holdout copies the table of reviews for each city."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """Which of a person's rated venues become candidates. The others are their history.

    Args:
        kind: `last` holds out each person's latest ratings, `random` a seeded draw, and `city`
            each city in turn. None is `last` if the ratings have dates, and `random` if not.
            Ratings of one date are ordered by a hash of the person and the venue.
        size: The number of venues held out per person, under `last` and `random`.
        min_ratings: The distinct venues that a person must have rated, under `last` and `random`.
        seed: Seeds the `random` draw and the negatives.
        negatives: Unvisited venues to add to each request. The label is then 1 for visited and 0
            for not.

    Example:
        >>> ratings = pl.DataFrame({"person": "ann", "venue": ["a", "b", "c"], "rating": 5})
        >>> data = Holdout(kind="random", size=1, min_ratings=3).split(Collection(reviews=ratings))
        >>> len(data.labels), len(data.collections[0].history)
        (1, 2)
    """

    kind: Literal["last", "city", "random"] | None = None
    size: Count = 10
    min_ratings: Count = 20
    seed: Seed = 0
    negatives: Whole = 0

    def __post_init__(self) -> None:
        check_settings(Holdout, vars(self), "data.holdout")
        if self.kind != "city" and self.min_ratings <= self.size:
            raise NeurankError(
                f"Holding out {self.size} of {self.min_ratings} ratings leaves no history. "
                "Set data.holdout.min_ratings above data.holdout.size."
            )

    def split(self, collection: Collection) -> VenueData:
        """Make requests from a collection whose `reviews` hold all ratings, on `review_scale`."""
        ratings = (
            collection.reviews.select(*PAIR, "date", "rating")
            .drop_nulls([*PAIR, "rating"])
            .sort(*PAIR, "date", "rating")
            .unique(PAIR, keep="last", maintain_order=True)
        )
        split = self._by_city if self.kind == "city" else self._by_person
        collections, labels = zip(*split(collection, ratings), strict=True)
        scale = LabelScale() if self.negatives else _label_scale(collection.review_scale, ratings)
        return VenueData(collections, pl.concat(labels).sort("query", "document"), scale)

    def _by_person(
        self, collection: Collection, ratings: pl.DataFrame
    ) -> list[tuple[Collection, pl.DataFrame]]:
        dated = ratings["date"].is_not_null().any()
        if self.kind == "last" and not dated:
            raise NeurankError("These ratings have no dates. Use data.holdout.kind=random.")
        if self.kind is None and not dated:
            log.warning(
                "No dates were found, so a random draw is held out, not the latest ratings. "
                "If a table has dates, name their column in data.columns.date."
            )
        count = pl.len().over("person")
        active = ratings.filter(count >= self.min_ratings).with_columns(query="person")
        if active.is_empty():
            most = ratings.select(count.max()).item() or 0
            raise NeurankError(
                f"Nobody rated {self.min_ratings} venues; the most is {most}. "
                "Lower data.holdout.min_ratings and data.holdout.size."
            )
        if self.kind == "random" or not dated:
            active = active.sort("person", _hashed(active, self.seed), "venue")
        else:
            if undated := active["date"].null_count():
                log.warning("%d ratings have no date, and count as the oldest.", undated)
            active = active.sort("person", "date", _hashed(active), "venue")
        is_held = pl.int_range(pl.len()).over("person") >= count - self.size
        held, history = active.filter(is_held), active.filter(~is_held)
        homes = _main_city(history, collection.venues)
        unlisted = ratings.select("venue").unique().join(collection.venues, on="venue", how="anti")
        venues = pl.concat([collection.venues, unlisted], how="diagonal")
        areas = venues.select("venue", area=_area()).sort("venue")
        hidden = _hide(collection, held, PAIR)
        return [self._requests(hidden, held, history, homes, areas)]

    def _by_city(
        self, collection: Collection, ratings: pl.DataFrame
    ) -> list[tuple[Collection, pl.DataFrame]]:
        cities = collection.venues.drop_nulls("city").select("venue", place=_place())
        placed = ratings.join(cities, on="venue", maintain_order="left")
        travelled = placed.filter(pl.col("place").n_unique().over("person") > 1)
        if travelled.is_empty():
            raise NeurankError(
                "Nobody rated venues in two cities. Give each venue its city, "
                "or use data.holdout.kind=random."
            )
        if (count := travelled["place"].n_unique()) * len(collection.reviews) > MAX_CITY_ROWS:
            raise NeurankError(
                f"{count:,} cities with {len(collection.reviews):,} ratings are too many to hold "
                "out in turn. Keep fewer cities, or use data.holdout.kind=last or random."
            )
        parts = []
        for held in travelled.sort("place").partition_by("place"):
            place = held["place"][0]
            inside = cities.filter(place=place)
            held = held.with_columns(query=pl.col("person") + f"@{place}")
            history = ratings.join(inside, on="venue", how="anti").join(
                held.select("person", "query").unique(), on="person"
            )
            # The place comes from all of the city's venues: the held-out ones would point at
            # the answer when the label is whether a venue was visited.
            centre = _main_city(inside.with_columns(query=pl.lit("")), collection.venues)
            places = held.select("query").unique().join(centre.drop("query"), how="cross")
            hidden = _hide(collection, inside, ["venue"])
            parts.append(
                self._requests(hidden, held, history, places, inside.rename({"place": "area"}))
            )
        return parts

    def _requests(
        self,
        collection: Collection,
        held: pl.DataFrame,
        history: pl.DataFrame,
        places: pl.DataFrame,
        areas: pl.DataFrame,
    ) -> tuple[Collection, pl.DataFrame]:
        """The collection with a request for each query of `held`, and the labels."""
        label = pl.lit(1.0) if self.negatives else pl.col("rating") - collection.review_scale.low
        labels = held.select("query", "venue", label=label)
        if self.negatives:
            unvisited = self._negatives(held, history, areas)
            labels = pl.concat([labels, unvisited.with_columns(label=0.0)])
        asked = replace(
            collection,
            requests=held.select("query", "person").unique().join(places, on="query", how="left"),
            history=history,
            candidates=labels,
            scale=collection.review_scale,
        )
        return asked, labels.rename({"venue": "document"})

    def _negatives(
        self, held: pl.DataFrame, history: pl.DataFrame, areas: pl.DataFrame
    ) -> pl.DataFrame:
        """Unrated venues for each query, spread over the areas as its held-out venues are."""
        pools = {area: part["venue"].to_numpy() for (area,), part in areas.group_by("area")}
        rated = pl.concat([part.select("query", "venue") for part in (held, history)])
        turn, size = pl.int_range(pl.len()).over("query"), pl.len().over("query")
        quotas = (
            held.with_columns(order=_hashed(held))
            .join(areas, on="venue")
            .sort("query", "order", "venue")
            .with_columns(quota=self.negatives // size + (turn < self.negatives % size))
            .group_by("query", "area")
            .agg(pl.col("quota").sum())
            .join(rated.group_by("query").agg("venue"), on="query")
            .sort("query", "area")
        )
        rng = np.random.default_rng(self.seed)
        rows = []
        for query, area, quota, venues in quotas.iter_rows():
            pool, seen = pools[area], set(venues)
            drawn = pool[rng.choice(len(pool), min(quota + len(seen), len(pool)), replace=False)]
            rows += [(query, venue) for venue in drawn if venue not in seen][:quota]
        if lacking := self.negatives * held["query"].n_unique() - len(rows):
            log.warning("Some areas have too few unvisited venues: %d negatives fewer.", lacking)
        return pl.DataFrame(rows, {"query": pl.String, "venue": pl.String}, orient="row")


def _hashed(ratings: pl.DataFrame, seed: int = 0) -> pl.Expr:
    """An order of rated pairs that owes nothing to their ids, which may follow age or fame."""
    # Venue first: with the person first, this would be the order of a RankingSet's rows.
    return pl.lit(pl.Series("order", shuffle_keys(ratings["venue"], ratings["person"], seed=seed)))


def _hide(collection: Collection, held: pl.DataFrame, on: list[str]) -> Collection:
    """Remove the reviews that match `held`, and the published figures that may count them."""
    sources = collection.reviews.join(held, on=on, how="semi")["source"].unique()
    elsewhere = ~pl.col("source").is_in(sources.implode()) & (not sources.has_nulls())
    # Every venue's figures go, or their absence would mark the held-out venues.
    listings = collection.listings.with_columns(
        pl.when(elsewhere).then(pl.col("rating", "rating_count"))
    )
    reviews = collection.reviews.join(held, on=on, how="anti")
    return replace(collection, reviews=reviews, listings=listings)


def _main_city(visits: pl.DataFrame, venues: pl.DataFrame) -> pl.DataFrame:
    """For each query, the city with most of its venues, and their median coordinates."""
    return (
        visits.select("query", "venue")
        .join(venues, on="venue")
        .group_by("query", "city", "state")
        .agg(pl.len(), pl.col("latitude", "longitude").median())
        .sort("len", "city", "state", descending=[True, False, False], nulls_last=True)
        .unique("query", keep="first")
        .drop("len")
    )


def _place() -> pl.Expr:
    """A venue's city as part of a query id, with the state where two states have that city."""
    city, state = (
        pl.col(name).str.strip_chars().str.to_lowercase().str.replace_all(r"\s+", "_")
        for name in ("city", "state")
    )
    ambiguous = state.drop_nulls().n_unique().over(city) > 1
    return pl.concat_str(city, pl.when(ambiguous).then(state), separator="_", ignore_nulls=True)


def _area() -> pl.Expr:
    """A venue's square of the map; failing that its city; failing that, one area for the rest."""
    square = ((pl.col(name) / AREA_DEGREES).floor() for name in ("latitude", "longitude"))
    city = pl.when(pl.col("city").is_not_null()).then(_place())
    return pl.coalesce(pl.concat_str(square, separator=" "), city, pl.lit(""))


def _label_scale(scale: RatingScale, ratings: pl.DataFrame) -> LabelScale:
    """A label is relevant if its rating is above the middle of the scale."""
    top = scale.length
    whole = ((ratings["rating"] - scale.low) % 1 == 0).all()
    return LabelScale(top // 2 + 1 if whole else top / 2 + 1e-6, top)
