"""The venues of the simulated collection, and the reviews that they get."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from neurank.data.collection import CONTEXTS
from neurank.data.demo import words

Array = NDArray[Any]

TRAVELLERS = ("solo", "friends", "families", "couples")
"""The visitors who match each of TREC's groups."""
DEGREES = 0.03
"""The spread of a city's venues around its centre."""


class Places:
    """The venues' hidden qualities, and what the sources show of them."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self.rng, self.count = rng, count
        self.cities = int(np.clip(count // 150, 2, len(words.CITIES)))
        self.ids = ids("v", np.arange(count))
        self.city = np.arange(count) % self.cities
        self.position = rng.normal(size=(count, 2))
        self.kind = rng.integers(len(words.KINDS), size=count)
        self.traits = rng.random((count, len(words.TRAITS))).argsort(1)[:, :2]
        self.mood = rng.integers(len(words.MOODS), size=count)
        self.season, self.group = rng.integers(4, size=(2, count))
        self.quality = rng.normal(size=count)
        self.fame = np.exp(0.3 * self.quality + 0.4 * rng.normal(size=count) - 0.125)

    def within(self, city: Array, numbers: Array) -> Array:
        """For each row, the venues of its city that have these numbers, counted round and round."""
        in_city = (self.count - city[:, None] - 1) // self.cities + 1
        return numbers % in_city * self.cities + city[:, None]

    def table(self) -> pl.DataFrame:
        first, second = (
            pick(part, self.rng.integers(len(part), size=self.count)) for part in words.NAMES
        )
        noun, speciality = self._kind(0), self._kind(4)
        traits = [pick(words.TRAITS, column) for column in self.traits.T]
        cities = city_rows(self.city)
        return cities.with_columns(
            venue=self.ids,
            name=pl.format("{} {} {}", first, second, noun),
            url=pl.format("https://venues.example/{}", self.ids),
            description=pl.format(
                "This {} in {} is known for its {}. Visitors also come for the {} and the {}.",
                noun.str.to_lowercase(),
                "city",
                speciality,
                *traits,
            ),
            latitude=cities["latitude"] + DEGREES * self.position[:, 0],
            longitude=cities["longitude"] + DEGREES * self.position[:, 1],
        )

    def listings(self, public: pl.DataFrame) -> pl.DataFrame:
        """The published figures count only strangers' reviews, so they hold no label."""
        figures = public.group_by("venue", "source").agg(
            rating=(pl.col("rating").mean() * 2).round() / 2, rating_count=pl.len()
        )
        traits = [pick(words.TRAITS, column) for column in self.traits.T]
        venues = self.ids.to_frame("venue")
        yelp = venues.with_columns(
            source=pl.lit("yelp"), categories=pl.concat_list(self._kind(1), self._kind(2))
        )
        foursquare = venues.with_columns(
            source=pl.lit("foursquare"),
            categories=pl.concat_list(self._kind(3)),
            keywords=pl.concat_list(self._kind(4), *traits),
            photos=self.rng.poisson(20 * self.fame),
        ).filter(self.rng.random(self.count) < 0.95)
        listed = pl.concat([yelp, foursquare], how="diagonal")
        return listed.join(figures, on=["venue", "source"], how="left")

    def visitors(self) -> pl.DataFrame:
        facets = (
            ("season", CONTEXTS["season"], self.season),
            ("traveller", TRAVELLERS, self.group),
        )
        return pl.concat(
            self.ids.to_frame("venue").with_columns(
                facet=pl.lit(facet),
                value=pl.lit(value),
                count=self.rng.poisson(self.fame * np.where(best == i, 30, 10)),
            )
            for facet, values, best in facets
            for i, value in enumerate(values)
        )

    def public_reviews(self, mean: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Strangers' reviews, which follow a venue's quality alone, and the strangers."""
        venue = np.repeat(np.arange(self.count), self.rng.poisson(mean * self.fame))
        writer = (self.rng.random(len(venue)) ** 2 * 2 * self.count).astype(int)
        stars = stars_of(0.9 * self.quality[venue] + self.rng.normal(0.3, 1.2, len(venue)))
        reviews = self.reviews(venue, ids("r", writer), stars)
        return reviews, reviews.group_by("person").len("review_count")

    def reviews(self, venue: Array, person: pl.Series, stars: Array) -> pl.DataFrame:
        """A dated review for each rating, in words that follow its stars and its venue."""
        rng, count = self.rng, len(venue)
        tone = np.sign(stars - 3).astype(int) + 1

        def phrase(choices: tuple[tuple[str, ...], ...]) -> pl.Series:
            each = len(choices[0])
            return pick(np.ravel(choices), tone * each + rng.integers(each, size=count))

        moods = [[[a.format(m) for a in row] for row in words.ATMOSPHERES] for m in words.MOODS]
        atmosphere = np.ravel_multi_index(
            (self.mood[venue], tone, rng.integers(2, size=count)), np.shape(moods)
        )
        # Years start in March, so that their quarters are the seasons.
        season = np.where(rng.random(count) < 0.4, self.season[venue], rng.integers(4, size=count))
        days = 365.25 * (rng.integers(5, size=count) + (season + rng.random(count)) / 4)
        return pl.select(
            venue=self.ids.gather(venue),
            person=person,
            source=pick(("yelp", "foursquare"), (rng.random(count) < 0.25).astype(int)),
            date=np.datetime64("2015-03-01", "us") + (days * 86400).astype("timedelta64[s]"),
            rating=stars,
            text=pl.format(
                "{} The {} {}, and the {} {}. {}",
                phrase(words.VERDICTS),
                self._kind(4).gather(venue),
                phrase(words.OPINIONS),
                pick(words.TRAITS, self.traits[venue, rng.integers(2, size=count)]),
                phrase(words.OPINIONS),
                pick(np.ravel(moods), atmosphere),
            ),
        )

    def _kind(self, part: int) -> pl.Series:
        return pick([kind[part] for kind in words.KINDS], self.kind)


def stars_of(appeal: Array) -> Array:
    return np.digitize(appeal, [-1.5, -0.5, 0.4, 1.5]) + 1.0


def ids(prefix: str, numbers: Array) -> pl.Series:
    return prefix + pl.Series(numbers + 1).cast(pl.String).str.zfill(4)


def pick(choices: ArrayLike, index: Array) -> pl.Series:
    return pl.Series(np.asarray(choices)).gather(index)


def city_rows(index: Array) -> pl.DataFrame:
    return pl.DataFrame(words.CITIES, ["city", "state", "latitude", "longitude"], orient="row")[
        index
    ]
