"""Turn ratings into judged requests, by hiding some of each person's."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise, repeat
from typing import Annotated, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from neurank.data.areas import areas_of, city_id, draw_negatives, hashed, main_city
from neurank.data.collection import PAIR, Catalogue, Collection, RatingScale, VenueData
from neurank.data.given_split import check_rankable, divide, follows
from neurank.data.periods import before, period_starts
from neurank.data.ranking_set import LabelScale, Role
from neurank.errors import NeurankError
from neurank.settings import Count, Means, Name, Seed, Whole, check_settings

MAX_CITY_ROWS = 50_000_000
"""The `city` holdout copies the table of reviews for each city."""

NOT_WITH_A_SPLIT = ("kind", "size", "min_ratings")
ONLY_WITH = {
    **dict.fromkeys(("training_negatives", "depth"), "negatives=all"),
    **dict.fromkeys(("periods", "test_from"), "kind=time"),
}

Negatives = Annotated[Whole | Literal["all"], Means("a whole number from 0 up, or 'all'")]

log = logging.getLogger(__name__)


class _Part(NamedTuple):
    """What one collection's requests are made from."""

    collection: Collection
    """Without what is hidden."""
    held: pl.DataFrame
    history: pl.DataFrame
    places: pl.DataFrame
    """Where each query is asked, and perhaps when."""
    areas: pl.DataFrame
    """The venues that may be candidates, each with its `area`."""

    def knowing(self, whole: Collection, cold: bool | None) -> "_Part":
        """With `known` in `areas`: whether a venue may be a candidate.

        Many tables list a venue only because somebody rated it. If all its ratings are hidden,
        their lack would then mark it as an answer. `cold` keeps such venues all the same.
        """
        warm, rated = (
            pl.col("venue").is_in(each.reviews["venue"].implode())
            for each in (self.collection, whole)
        )
        if cold is None:
            cold = (self.areas.filter(~warm).select(rated.mean()).item() or 0) < 0.5
        return self._replace(areas=self.areas.with_columns(known=warm | cold))


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """Which of a person's rated venues become candidates. The others are their history.

    Ratings that come with a split are held out as it says. `kind`, `size` and `min_ratings` are
    then refused, and the other settings apply.

    Args:
        kind: `last` holds out each person's latest ratings, `random` a seeded draw, `city` each
            city in turn, and `time` each period in turn, along with all that is later. None is
            `last` if the ratings have dates or an order, and `random` if not. Ratings of one date
            are ordered by a hash of the person and the venue.
        size: The number of venues held out per person. Under `time` it is the most per period.
        min_ratings: The distinct venues that a person must have rated. Under `time`, they must
            have rated `min_ratings - size` before the period. `city` has no minimum and no size.
        seed: Seeds the `random` draw and the negatives.
        negatives: Unvisited venues to add to each request, or `all` to rank the whole catalogue.
            The label is then 1 for visited and 0 for not.
        cold_items: With negatives, whether a venue that has no rating outside the holdout may be
            a candidate. If not, it only counts in the ideal ranking. Unset: only in a true
            catalogue, where most such venues have no rating at all.
        training_negatives: With `negatives=all`, the size of the sample that rankers train on.
        depth: With `negatives=all`, how many venues of each ranking are stored and measured.
        periods: Under `time`, the number of periods, which have equally many ratings. The first
            is only history, the last tests, and the one before it validates.
        test_from: Under `time`, the first day of the last period, such as 2024-01-31.

    Example:
        >>> ratings = pl.DataFrame({"person": "ann", "venue": ["a", "b", "c"], "rating": 5})
        >>> data = Holdout(kind="random", size=1, min_ratings=3).split(Collection(reviews=ratings))
        >>> len(data.labels), len(data.collections[0].history)
        (1, 2)
    """

    kind: Literal["last", "city", "random", "time"] | None = None
    size: Count = 10
    min_ratings: Count = 20
    seed: Seed = 0
    negatives: Negatives = 0
    cold_items: bool | None = None
    training_negatives: Count = 200
    depth: Count = 100
    periods: Annotated[int, Field(ge=3), Means("a whole number from 3 up")] = 5
    test_from: Name | None = None

    def __post_init__(self) -> None:
        check_settings(Holdout, vars(self), "data.holdout")
        if self.kind != "city" and self.min_ratings <= self.size:
            raise NeurankError(
                f"Holding out {self.size} of {self.min_ratings} ratings leaves no history. "
                "Set data.holdout.min_ratings above data.holdout.size."
            )
        if self.cold_items is not None and not self.negatives:
            raise NeurankError("data.holdout.cold_items needs data.holdout.negatives.")
        if self.cold_items is False and self.kind == "city":
            raise NeurankError(
                "No venue of a held-out city has ratings, so data.holdout.cold_items=false would "
                "leave no candidate. Leave it out."
            )
        for name, needed in ONLY_WITH.items():
            key, _, value = needed.partition("=")
            if getattr(self, name) != getattr(Holdout, name) and getattr(self, key) != value:
                raise NeurankError(f"data.holdout.{name} needs data.holdout.{needed}.")

    def split(
        self,
        collection: Collection,
        ratings: pl.DataFrame | None = None,
        relevant_from: float | None = None,
        people: pl.Series | None = None,
    ) -> VenueData:
        """Make requests from a collection whose `reviews` hold all ratings, on `review_scale`.

        Args:
            collection: The venues and reviews.
            ratings: Those of its reviews that requests are made from. By default all are. A
                column `order` orders each person's, and a column `split` of `train`, `validation`
                and `test` says which are held out.
            relevant_from: The lowest relevant rating. By default it is any above the middle of
                the scale or, among negatives, any at all.
            people: Who gets requests. By default everybody does.
        """
        everyone = _usable(collection.reviews if ratings is None else ratings)
        is_asked = pl.lit(True) if people is None else pl.col("person").is_in(people.implode())
        ratings = everyone.filter(is_asked)
        if everyone["split"].count():
            parts = self._by_split(collection, everyone, is_asked)
        elif self.kind == "city":
            parts = self._by_city(collection, ratings)
        elif self.kind == "time":
            parts = self._by_time(collection, ratings)
        else:
            parts = self._by_person(collection, ratings)
        # In a held-out city no venue has ratings, so their lack marks none.
        cold = True if self.kind == "city" else self.cold_items
        parts = [part.knowing(collection, cold) for part in parts]
        # With one stream for all parts, the negatives that test would repeat those that train.
        streams = [np.random.default_rng([self.seed, number]) for number in range(len(parts))]
        asked = map(self._requests, parts, streams, repeat(relevant_from))
        collections, labels = zip(*asked, strict=True)
        scale = _label_scale(collection.review_scale, ratings, relevant_from)
        catalogue = Catalogue([part.areas.filter("known")["venue"] for part in parts], self.depth)
        return VenueData(
            collections,
            pl.concat(labels).sort("query", "document"),
            LabelScale() if self.negatives else scale,
            catalogue if self.negatives == "all" else None,
        )

    def _by_person(self, collection: Collection, ratings: pl.DataFrame) -> list[_Part]:
        ratings = _latest(ratings)
        dated = ratings["date"].count() or ratings["order"].count()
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
                f"Nobody rated {self.min_ratings} items; the most is {most}. "
                "Lower data.holdout.min_ratings and data.holdout.size."
            )
        by_time = bool(dated) and self.kind != "random"
        if by_time and 0 < (undated := active["date"].null_count()) < len(active):
            log.warning("%d ratings have no date, and count as the oldest.", undated)
        held, history = self._hold_out(active, pl.lit(self.size), by_time)
        return [_part(_hide(collection, held, PAIR), held, history, areas_of(collection))]

    def _hold_out(
        self, ratings: pl.DataFrame, size: pl.Expr, latest: bool
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Of each person's ratings `size`, which are the `latest` or else a draw; and the rest."""
        keys = ["date", "order", hashed(ratings)] if latest else [hashed(ratings, self.seed)]
        ratings = ratings.sort("person", *keys, "venue")
        is_held = pl.int_range(pl.len()).over("person") >= pl.len().over("person") - size
        return ratings.filter(is_held), ratings.filter(~is_held)

    def _by_split(
        self, collection: Collection, ratings: pl.DataFrame, is_asked: pl.Expr
    ) -> list[_Part]:
        """A part that trains the ranker without any test rating, and a part that tests it.

        Features learn from the training ratings alone. The validation ratings are the first part's
        labels, and history in the second.
        """
        self._refuse_own_split()
        train, validation, test = divide(ratings)
        visible = _hide(collection, pl.concat([validation, test]), PAIR)
        train, validation, test = (_latest(r.filter(is_asked)) for r in (train, validation, test))
        if not self.negatives:
            check_rankable(test, "test")
        if len(validation):
            if not self.negatives:
                check_rankable(validation, "validation")
            answers, history, learning = validation, train, visible
            source = "validation ratings"
        else:
            latest = follows(test, train)
            answers, history = self._inner_holdout(train, latest)
            learning = _hide(visible, answers, PAIR)
            source = "latest training ratings" if latest else "training ratings that are drawn"
        log.info(
            "The given split tests %s ratings of %s people. The ranker learns from %s %s.",
            *(f"{len(test):,}", f"{test['person'].n_unique():,}", f"{len(answers):,}", source),
        )
        if new := test.join(train, on="person", how="anti")["person"].n_unique():
            log.info("%s of the tested people have no training rating.", f"{new:,}")
        query, areas = pl.col("person") + "@train", areas_of(collection)
        answers, history = (rows.with_columns(query=query) for rows in (answers, history))
        known = pl.concat([train, validation]).with_columns(query="person")
        return [
            _part(replace(learning, role=Role.TRAIN), answers, history, areas),
            _part(
                replace(visible, role=Role.TEST), test.with_columns(query="person"), known, areas
            ),
        ]

    def _inner_holdout(
        self, train: pl.DataFrame, latest: bool
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A fifth of each person's training ratings, up to `size`; and the rest."""
        # A single candidate has only one ranking.
        fewest, count = 1 if self.negatives else 2, pl.len().over("person")
        active = train.filter(count > fewest)
        if active.is_empty():
            raise NeurankError(
                f"Nobody has {fewest + 1} training ratings, so the ranker has nothing to learn "
                "from. Give the split validation ratings."
            )
        return self._hold_out(active, (count // 5).clip(fewest, self.size), latest)

    def _refuse_own_split(self) -> None:
        for name in NOT_WITH_A_SPLIT:
            if (value := getattr(self, name)) != getattr(Holdout, name):
                raise NeurankError(
                    f"The ratings come with a split, and data.holdout.{name}={value} asks for "
                    "another. Leave that out to test on the given one, or add data.split=false "
                    "to pool the ratings and split them anew."
                )

    def _by_time(self, collection: Collection, ratings: pl.DataFrame) -> list[_Part]:
        starts = period_starts(collection.reviews["date"], self.periods, self.test_from)
        # A single candidate has only one ranking.
        least, fewest_held = self.min_ratings - self.size, 1 if self.negatives else 2
        areas, count, parts = areas_of(collection), pl.len().over("person"), []
        for number, (start, end) in enumerate(pairwise([*starts, datetime.max]), 2):
            query = pl.col("person") + f"@{number}"
            known = _latest(ratings.filter(pl.col("date") < start)).filter(count >= least)
            new = (
                _latest(ratings.filter(pl.col("date").is_between(start, end, "left")))
                .join(known, on="person", how="semi")
                .join(known, on=PAIR, how="anti")
                .filter(count >= fewest_held)
            )
            new = new.sort("person", "date", "order", hashed(new), "venue")
            new = new.with_columns(query=query)
            held = new.filter(pl.int_range(pl.len()).over("person") < self.size)
            history = known.join(held, on="person", how="semi").with_columns(query=query)
            homes = main_city(history, collection.venues)
            homes = held.select("query", time=start).unique().join(homes, on="query", how="left")
            if len(held):
                parts.append(_Part(before(collection, start), held, history, homes, areas))
        if len(parts) < 2 or held.is_empty():
            raise NeurankError(
                f"In {'the last period' if held.is_empty() else 'the periods that train'}, nobody "
                f"who had rated {least} items before rates more. Lower data.holdout.min_ratings, "
                "or change data.holdout.periods or data.holdout.test_from."
            )
        asked = (
            f"{p.held['query'].n_unique():,} from {p.places['time'][0]:%Y-%m-%d}" for p in parts
        )
        log.info("Requests by period: %s. The last period tests.", ", ".join(asked))
        roles = [Role.TRAIN] * len(parts)
        roles[-1] = Role.TEST
        if len(parts) > 2:
            roles[-2] = Role.VALIDATION
        return [
            part._replace(collection=replace(part.collection, role=role))
            for part, role in zip(parts, roles, strict=True)
        ]

    def _by_city(self, collection: Collection, ratings: pl.DataFrame) -> list[_Part]:
        ratings = _latest(ratings)
        cities = collection.venues.drop_nulls("city").select("venue", place=city_id())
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
            centre = main_city(inside.with_columns(query=pl.lit("")), collection.venues)
            places = held.select("query").unique().join(centre.drop("query"), how="cross")
            hidden = _hide(collection, inside, ["venue"])
            parts.append(_Part(hidden, held, history, places, inside.rename({"place": "area"})))
        return parts

    def _requests(
        self, part: _Part, rng: np.random.Generator, relevant_from: float | None
    ) -> tuple[Collection, pl.DataFrame]:
        """The collection with a request for each query that is held out, and the labels."""
        collection, held, history, places, areas = part
        label = pl.col("rating") - collection.review_scale.low
        if self.negatives:
            label = pl.col("rating") >= (-np.inf if relevant_from is None else relevant_from)
        labels = held.select("query", "venue", label=label.cast(pl.Float64))
        unknown = areas.clear()
        if self.negatives:
            whole, count = self.negatives == "all", self.negatives
            if isinstance(count, str):
                count, areas = self.training_negatives, areas.with_columns(area=pl.lit(""))
            unvisited = draw_negatives(held, history, areas, count, rng)
            if not whole and (lacking := count * held["query"].n_unique() - len(unvisited)):
                log.warning("Too few items are unrated: %d negatives fewer.", lacking)
            labels = pl.concat([labels, unvisited.with_columns(label=0.0)])
            unknown = areas.filter(~pl.col("known"))
            if missed := len(held.join(unknown, on="venue", how="semi")):
                log.info(
                    "%s of %s held-out ratings are of items that nobody else rated. Those are "
                    "no candidates, and count in the ideal ranking.",
                    *(f"{missed:,}", f"{len(held):,}"),
                )
        asked = replace(
            collection,
            requests=held.select("query", "person").unique().join(places, on="query", how="left"),
            history=history,
            candidates=labels.join(unknown, on="venue", how="anti"),
            scale=collection.review_scale,
        )
        return asked, labels.rename({"venue": "document"})


def _usable(ratings: pl.DataFrame) -> pl.DataFrame:
    """The whole ratings, with an `order` and a `split` that are null if they have none."""
    optional = pl.DataFrame(schema={"order": pl.Float64, "split": pl.String})
    ratings = pl.concat([ratings, optional], how="diagonal_relaxed")
    return ratings.select(*PAIR, "date", "order", "rating", "split").drop_nulls([*PAIR, "rating"])


def _part(
    collection: Collection, held: pl.DataFrame, history: pl.DataFrame, areas: pl.DataFrame
) -> _Part:
    """A part whose queries are each asked in the main city of their history."""
    history = history.join(held, on="query", how="semi")
    return _Part(collection, held, history, main_city(history, collection.venues), areas)


def _latest(ratings: pl.DataFrame) -> pl.DataFrame:
    """Of each pair's ratings the latest, or the highest if neither dates nor an order tell."""
    ratings = ratings.sort(*PAIR, "date", "order", "rating")
    return ratings.unique(PAIR, keep="last", maintain_order=True)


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


def _label_scale(
    scale: RatingScale, ratings: pl.DataFrame, relevant_from: float | None
) -> LabelScale:
    """By default, a label is relevant if its rating is above the middle of the scale."""
    top = scale.length
    if relevant_from is not None:
        return LabelScale(relevant_from - scale.low, top)
    whole = ((ratings["rating"] - scale.low) % 1 == 0).all()
    return LabelScale(top // 2 + 1 if whole else top / 2 + 1e-6, top)
