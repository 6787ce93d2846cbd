"""A simulated collection with planted tastes. It supports no claim about quality."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from neurank.data.collection import CONTEXTS, Collection, VenueData
from neurank.data.demo import words
from neurank.data.demo.places import Array, Places, city_rows, ids, pick, stars_of
from neurank.data.ranking_set import LabelScale
from neurank.settings import Count, Means, Whole, checked

CIRCLE = 8
"""People in a circle of friends. They know the same venues, and every other circle travels."""


@checked("data")
def simulate(
    people: Count = 200,
    venues: Annotated[int, Field(ge=8), Means("a whole number from 8 up")] = 1200,
    seed: Whole = 0,
    history: Count = 40,
    candidates: Count = 20,
    reviews: Whole = 8,
) -> VenueData:
    """Simulate a collection with one judged request per person.

    It is for trying commands and testing code, and its figures say nothing about which method is
    better. Venues lie around 2 to 12 US cities. Labels are relevant from 3. Each rating and label
    is a noisy sum of planted effects:

        taste for 12 kinds of venue, partly by age and gender   shows in the categories
        taste for 10 traits, two per venue                      keywords, texts and tags
        taste for 6 moods                                       review text only
        a venue's quality                                       ratings, their number, photos
        what a circle of eight friends favours                  friends' ratings
        nearness to the person's favourite spot                 coordinates
        the season and the group that suit a venue              visitor counts, review dates

    Every other circle of friends asks about its own city. Trip type and duration have no effect.

    Args:
        people: The number of people.
        venues: The number of venues.
        seed: Another seed gives another data set, not a repeat of an experiment. The job's `seed`
            does not change it.
        history: Rated venues per request; fewer if the cities are too small.
        candidates: Judged venues per request; fewer if the cities are too small.
        reviews: The mean number of strangers' reviews per venue.

    Returns:
        The collection, with ratings from 1 to 5, and its labels, from 0 to 4.

    >>> len(simulate(people=3, venues=100, candidates=5).labels)
    15
    """
    rng = np.random.default_rng(seed)
    places = Places(rng, venues)
    known = min(max(history + candidates, 3 * candidates), venues // places.cities)
    crowd = _People(rng, people, places, known)

    candidates = min(candidates, known // 2)
    away = min(history // 3, known - candidates)
    at_home, home_appeal = crowd.visit(places, crowd.home_venues, min(history - away, known))
    on_trip, trip_appeal = crowd.visit(places, crowd.trip_venues, away + candidates)
    rated, offered = np.hstack([at_home, on_trip[:, :away]]), on_trip[:, away:]
    ratings = stars_of(np.hstack([home_appeal, trip_appeal[:, :away]]))
    labels = stars_of(trip_appeal[:, away:] + crowd.suits(places, offered)) - 1

    rater = np.repeat(np.arange(people), rated.shape[1])
    own = places.reviews(rated.ravel(), ids("p", rater), ratings.ravel())
    tags = pick(words.TRAITS, places.traits[rated.ravel(), 0])
    public, strangers = places.public_reviews(reviews)
    asker = np.repeat(np.arange(people), candidates)
    judged = pl.DataFrame({"query": ids("q", asker), "venue": ids("v", offered.ravel())})
    collection = Collection(
        venues=places.table(),
        listings=places.listings(public),
        visitors=places.visitors(),
        reviews=pl.concat([own, public]),
        people=pl.concat([crowd.table(rated.shape[1]), strangers], how="diagonal_relaxed"),
        friends=crowd.friends(),
        requests=crowd.requests(),
        history=own.with_columns(
            query=ids("q", rater), tags=pl.when(pl.col("rating") > 3).then(pl.concat_list(tags))
        ),
        candidates=judged,
    )
    judged = judged.rename({"venue": "document"}).with_columns(label=labels.ravel())
    return VenueData([collection], judged.sort("query", "document"), LabelScale(3, 4))


class _People:
    """Tastes, circles of friends and trips."""

    def __init__(self, rng: np.random.Generator, count: int, places: Places, known: int) -> None:
        self.rng, self.count = rng, count
        self.ids = ids("p", np.arange(count))
        self.circle = np.arange(count) // CIRCLE
        self.circles = self.circle[-1] + 1
        home = rng.integers(places.cities, size=self.circles)
        journey = rng.integers(1, places.cities, size=self.circles)
        if 2 * known <= places.count // places.cities:
            journey[1::2] = 0
        self.destination = (home + journey)[self.circle] % places.cities
        window = rng.integers(places.count, size=(self.circles, 1))[self.circle] + np.arange(known)
        self.home_venues = places.within(home[self.circle], window)
        self.trip_venues = places.within(self.destination, window + known)
        self.spot = rng.normal(0, 0.8, (count, 1, 2))
        self.age, self.gender = rng.integers(18, 71, size=count), rng.integers(2, size=count)
        profile = np.column_stack([(self.age - 44) / 15, 2 * self.gender - 1])
        self.kinds = rng.normal(0, 0.7, (count, len(words.KINDS)))
        self.kinds += profile @ rng.normal(0, 0.25, (2, len(words.KINDS)))
        self.traits = rng.normal(0, 0.45, (count, len(words.TRAITS)))
        self.moods = rng.normal(0, 0.55, (count, len(words.MOODS)))
        self.context = {name: rng.integers(len(v), size=count) for name, v in CONTEXTS.items()}

    def visit(self, places: Places, venue: Array, size: int) -> tuple[Array, Array]:
        """For each person, `size` of the venues that their circle knows, and each one's appeal.

        People go near their own favourite spot, and to the venues that their circle favours.
        """
        rng, person = self.rng, np.arange(self.count)[:, None, None]
        favour = rng.normal(size=(self.circles, venue.shape[1]))[self.circle]
        nearness = 1.6 - np.linalg.norm(places.position[venue] - self.spot, axis=2)
        appeal = (
            0.45 * (places.quality[venue] + favour + nearness)
            + np.take_along_axis(self.kinds, places.kind[venue], 1)
            + np.take_along_axis(self.moods, places.mood[venue], 1)
            + self.traits[person, places.traits[venue]].sum(2)
            + rng.normal(0, 0.4, venue.shape)
        )
        # The history takes the first venues; the candidates, which come last, are a fair draw.
        pull = 2.5 * nearness + favour + rng.gumbel(size=venue.shape)
        order = np.argsort(-pull, axis=1)
        order[:, size // 3 :] = rng.permuted(order[:, size // 3 :], axis=1)
        chosen = order[:, :size]
        return np.take_along_axis(venue, chosen, 1), np.take_along_axis(appeal, chosen, 1)

    def suits(self, places: Places, venue: Array) -> Array:
        """What a venue gains by being at its best in the trip's season and for its group."""
        season = places.season[venue] == self.context["season"][:, None]
        group = places.group[venue] == self.context["group"][:, None]
        return 0.8 * season + 0.8 * group - 0.4

    def table(self, review_count: int) -> pl.DataFrame:
        gender = pick(("female", "male"), self.gender)
        return pl.select(person=self.ids, age=self.age, gender=gender, review_count=review_count)

    def friends(self) -> pl.DataFrame:
        members = pl.DataFrame({"person": self.ids, "circle": self.circle})
        pairs = members.join(members.rename({"person": "friend"}), on="circle")
        return pairs.filter(pl.col("person") != pl.col("friend"))

    def requests(self) -> pl.DataFrame:
        return city_rows(self.destination).with_columns(
            query=ids("q", np.arange(self.count)),
            person=self.ids,
            **{name: pick(CONTEXTS[name], drawn) for name, drawn in self.context.items()},
        )
