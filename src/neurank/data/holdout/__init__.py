"""Turn ratings into judged requests, by hiding some of each person's."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from neurank.data.collection import PAIR, Catalogue, Collection, RatingScale, VenueData
from neurank.data.holdout.by_city import by_city
from neurank.data.holdout.by_person import by_person
from neurank.data.holdout.by_split import LEAVE_ONE_OUT_RATINGS, by_given_split, leave_one_out
from neurank.data.holdout.by_time import by_time, period_starts
from neurank.data.holdout.k_core import core_of, rater_counts, surplus_answers
from neurank.data.holdout.nothing import with_whole_histories
from neurank.data.holdout.parts import Part
from neurank.data.holdout.requests import (
    Offer,
    among_themselves,
    among_unrated,
    draw_negatives,
    offer_of,
)
from neurank.data.ranking_set import LabelScale
from neurank.errors import NeurankError
from neurank.settings import Count, Means, Name, Seed, Whole, check_settings

SIZE, MIN_RATINGS = 10, 20
NOT_WITH_A_SPLIT = ("kind", "size", "min_ratings")
ONLY_WITH = {
    "depth": "negatives=all",
    "training_people": "kind=leave_one_out",
    **dict.fromkeys(("periods", "test_from"), "kind=time"),
}

Negatives = Annotated[Whole | Literal["all"], Means("a whole number from 0 up, or 'all'")]

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """Which of a person's rated venues become candidates. The others are their history.

    Ratings that come with a split are held out as it says. `kind`, `size` and `min_ratings` are
    then refused, and the other settings apply.

    Args:
        kind: `last` holds out each person's latest ratings, `random` a seeded draw, `city` each
            city in turn, and `time` each period in turn, along with all that is later.
            `leave_one_out` tests on each person's last item, and trains the ranker on the one
            before it. None is `last` if the ratings have dates or an order, and `random` if not.
            Ratings of one date and order are ordered by a hash of the person and the venue.
            `nothing` is for scoring: it ranks the whole catalogue for each whole history.
        size: The number of venues held out per person, by default 10. Under `time` it is the most
            per period, by default all.
        min_ratings: The distinct venues that a person must have rated: by default 20, under
            `leave_one_out` 3, under `nothing` 1, and under `time` without a `size` 2. Under `time`,
            all but `size` of them, or else all but one, must precede the period. `city` has no
            minimum and no size.
        seed: Seeds the `random` draw and the negatives.
        negatives: Unvisited venues to add to each request, or `all` to rank the whole catalogue,
            as `leave_one_out` does by default. The label is then 1 for visited and 0 for not.
        cold_items: With negatives, whether a venue may be a candidate although it has no visible
            rating by the request's time. If not, it only counts in the ideal ranking. Unset: only
            under `city`, under `leave_one_out` with `negatives=all`, and in an undated true
            catalogue, where most such venues have no rating at all.
        depth: With `negatives=all`, how many candidates are retrieved for each request.
        training_people: Under `leave_one_out`, the ranker learns from a seeded draw of at most this
            many people. All are tested, and the features learn from all.
        periods: Under `time`, the number of periods, which have equally many ratings. The first
            is only history, the last tests, and the one before it validates.
        test_from: Under `time`, the first day of the last period, such as 2024-01-31.

    Example:
        >>> ratings = pl.DataFrame({"person": "ann", "venue": ["a", "b", "c"], "rating": 5})
        >>> data = Holdout(kind="random", size=1, min_ratings=3).split(Collection(reviews=ratings))
        >>> len(data.labels), len(data.collections[0].history)
        (1, 2)
    """

    kind: Literal["last", "leave_one_out", "city", "random", "time", "nothing"] | None = None
    size: Count | None = None
    min_ratings: Count | None = None
    seed: Seed = 0
    negatives: Negatives = 0
    cold_items: bool | None = None
    depth: Count = 100
    training_people: Count = 25_000
    periods: Annotated[int, Field(ge=3), Means("a whole number from 3 up")] = 5
    test_from: Name | None = None

    def __post_init__(self) -> None:
        check_settings(Holdout, vars(self), "data.holdout")
        if self.kind in ("leave_one_out", "nothing"):
            object.__setattr__(self, "negatives", self.negatives or "all")
        self._check_size()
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

    def _check_size(self) -> None:
        if self.kind == "nothing":
            if self.size is not None or self.cold_items is not None or self.negatives != "all":
                raise NeurankError(
                    "data.holdout.kind=nothing ranks the whole catalogue for whole histories. "
                    "Leave out data.holdout.size, data.holdout.negatives and "
                    "data.holdout.cold_items."
                )
        elif self.kind == "leave_one_out":
            if self.size not in (None, 1) or self.fewest_ratings < LEAVE_ONE_OUT_RATINGS:
                raise NeurankError(
                    "leave_one_out tests on one item of each person who has three or more. "
                    "Leave out data.holdout.size, and any data.holdout.min_ratings below 3."
                )
        elif self.kind != "city" and not self._holds_whole_periods:
            size = self.size or SIZE
            if self.fewest_ratings <= size:
                raise NeurankError(
                    f"Holding out {size} of {self.fewest_ratings} ratings leaves no history. "
                    "Set data.holdout.min_ratings above data.holdout.size."
                )

    @property
    def _holds_whole_periods(self) -> bool:
        return self.kind == "time" and self.size is None

    @property
    def _is_published(self) -> bool:
        return self.kind == "leave_one_out" and self.negatives == "all"

    @property
    def fewest_ratings(self) -> int:
        """`min_ratings`, or its default for this kind."""
        if self.min_ratings is not None:
            return self.min_ratings
        if self.kind == "leave_one_out":
            return LEAVE_ONE_OUT_RATINGS
        if self.kind == "nothing":
            return 1
        return 2 if self._holds_whole_periods else MIN_RATINGS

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
        ratings = _usable(collection.reviews if ratings is None else ratings)
        is_asked = pl.lit(True) if people is None else pl.col("person").is_in(people.implode())
        if self.kind == "nothing":
            own = ratings.filter(is_asked)
            return with_whole_histories(collection, own, self.fewest_ratings, self.depth)
        parts = self._parts(collection, ratings, is_asked)
        if not self.negatives:
            scale = _label_scale(collection.review_scale, ratings.filter(is_asked), relevant_from)
            return _joined(list(map(among_themselves, parts)), scale)
        offers = [offer_of(part, collection, self._cold_items()) for part in parts]
        asked = []
        for number, (part, offer) in enumerate(zip(parts, offers, strict=True)):
            # With one stream for all parts, the negatives that test would repeat those that train.
            unrated = self._unrated(part, offer, np.random.default_rng([self.seed, number]))
            asked.append(among_unrated(part, offer, unrated, relevant_from))
        catalogue = _catalogue(offers, self.depth) if self.negatives == "all" else None
        data = replace(_joined(asked, LabelScale(), catalogue), visits=True)
        return replace(data, surplus=self._surplus(data, offers, core_of(collection)))

    def _parts(
        self, collection: Collection, ratings: pl.DataFrame, is_asked: pl.Expr
    ) -> list[Part]:
        size, min_ratings = self.size or SIZE, self.fewest_ratings
        min_held = 1 if self.negatives else 2  # A single candidate has only one ranking.
        if ratings["split"].count():
            self._refuse_own_split()
            return by_given_split(collection, ratings, is_asked, size, min_held, self.seed)
        if self.kind == "leave_one_out":
            most = self.training_people
            return leave_one_out(collection, ratings, is_asked, min_ratings, most, self.seed)
        ratings = ratings.filter(is_asked)
        if self.kind == "city":
            return by_city(collection, ratings)
        if self.kind == "time":
            starts = period_starts(collection.reviews["date"], self.periods, self.test_from)
            min_history = min_ratings - (self.size or 1)
            return by_time(collection, ratings, starts, self.size, min_history, min_held)
        return by_person(collection, ratings, self.kind, size, min_ratings, self.seed)

    def _refuse_own_split(self) -> None:
        for name in NOT_WITH_A_SPLIT:
            if (value := getattr(self, name)) is not None:
                raise NeurankError(
                    f"The ratings come with a split, and data.holdout.{name}={value} asks for "
                    "another. Leave that out to test on the given one, or add data.split=false "
                    "to pool the ratings and split them anew."
                )

    def _cold_items(self) -> bool | None:
        """No venue of a held-out city has ratings, and the papers' leave-one-out ranks all."""
        if self.cold_items is None and (self.kind == "city" or self._is_published):
            return True
        return self.cold_items

    def _unrated(self, part: Part, offer: Offer, rng: np.random.Generator) -> pl.DataFrame | None:
        if isinstance(self.negatives, str):
            return None
        unrated = draw_negatives(part, offer, self.negatives, rng)
        if lacking := self.negatives * len(offer.times) - len(unrated):
            log.warning("Too few items are unrated: %d negatives fewer.", lacking)
        return unrated

    def _surplus(self, data: VenueData, offers: list[Offer], core: int) -> pl.DataFrame:
        """The answers that each part owes to a k-core filter. A refit trains on the test's too."""
        # Elsewhere, items without a visible rating are candidates only if they are truly new.
        fewest = 0 if self._is_published and self.cold_items is None else 1
        assert data.labels is not None
        relevant = data.labels.filter(label=1).select("query", venue="document")
        found = []
        for part, offer in zip(data.collections, offers, strict=True):
            venues = offer.venues.select("venue").join(rater_counts(part), "venue", "left")
            venues = venues.fill_null(0).filter(pl.col("count") >= fewest)
            found.append(surplus_answers(offer.allowed(relevant), venues, core, self.seed))
        surplus = pl.concat(found).rename({"venue": "document"}).sort("query", "document")
        if len(surplus) and core > 1:
            log.info(
                "Items seldom have fewer than %d ratings, so one with fewer visible is likely an "
                "answer. Rankers do not learn from %s such answers.",
                *(core, f"{len(surplus):,}"),
            )
        return surplus


def _usable(ratings: pl.DataFrame) -> pl.DataFrame:
    """The whole ratings, with an `order` and a `split` that are null if they have none."""
    optional = pl.DataFrame(schema={"order": pl.Float64, "split": pl.String})
    ratings = pl.concat([ratings, optional], how="diagonal_relaxed")
    return ratings.select(*PAIR, "date", "order", "rating", "split").drop_nulls([*PAIR, "rating"])


def _catalogue(offers: list[Offer], depth: int) -> Catalogue:
    return Catalogue(
        venues=[offer.venues["venue"] for offer in offers],
        since=[offer.venues["since"] for offer in offers],
        times=pl.concat(offer.times for offer in offers),
        depth=depth,
    )


def _joined(
    asked: list[tuple[Collection, pl.DataFrame]],
    scale: LabelScale,
    catalogue: Catalogue | None = None,
) -> VenueData:
    collections, labels = zip(*asked, strict=True)
    stacked = pl.concat(labels).rename({"venue": "document"}).sort("query", "document")
    return VenueData(collections, stacked, scale, catalogue)


def _label_scale(
    scale: RatingScale, ratings: pl.DataFrame, relevant_from: float | None
) -> LabelScale:
    """By default, a label is relevant if its rating is above the middle of the scale."""
    top = scale.length
    if relevant_from is not None:
        return LabelScale(relevant_from - scale.low, top)
    whole = ((ratings["rating"] - scale.low) % 1 == 0).all()
    return LabelScale(top // 2 + 1 if whole else top / 2 + 1e-6, top)
