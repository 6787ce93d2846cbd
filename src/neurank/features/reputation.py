"""Steadier measures of a venue's quality than the plain mean of a few ratings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Ints, ratio
from neurank.features._common.derived import per_collection
from neurank.features._common.known_columns import KnownColumns
from neurank.features.ratings import published, rated_reviews, rating_count
from neurank.settings import Amount, Positive

SWEEPS = 10


@dataclass(kw_only=True, eq=False)
class Reputation(KnownColumns):
    """Means that are shrunk toward the fitted data's, the log of the rating count, and awards.

        rating_shrunk(v) = m + sum over v's n ratings r of (r - m) / (n + shrinkage)

    m is the mean of all ratings. `rating_liked` shrinks the share of positive ratings likewise,
    `rating_recent` weights ratings by age, and `rating_debiased` removes each rater's leniency.

    The last is the mean plus the venue's term in a ridge fit of rating = mean + rater + venue.
    `rating_count_log` is log(1 + count), and `awards` has such awards as TripAdvisor's certificate.
    These features are neurank's own.

    Args:
        shrinkage: Every mean counts this many average ratings besides its own.
        half_life: In `rating_recent`, a rating's weight halves with each period of this many days
            before the venue's newest.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Reputation().fit(venues).transform(venues))[:2]
        ['rating_shrunk', 'rating_liked']
    """

    shrinkage: Amount = 5
    half_life: Positive = 730

    def fit(self, collection: Collection) -> Self:
        ratings = rated_reviews(collection)[0]["rating"].to_numpy()
        liked = ratings > collection.review_scale.middle
        self.mean_ = float(ratio(ratings.sum(), len(ratings)))
        self.liked_ = float(ratio(liked.sum(), len(ratings)))
        return super().fit(collection)

    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        reviews, by_venue = rated_reviews(collection)
        venues, asked = by_venue.groups, collection.candidates["venue"]
        ratings = reviews["rating"].to_numpy()
        excess, liked = ratings - self.mean_, ratings > collection.review_scale.middle
        raters, days = _raters_and_ages(collection)
        recency = np.nan_to_num(0.5 ** (days / self.half_life))
        of_venues = {
            "rating_shrunk": self.mean_ + self._shrunk(venues, excess),
            "rating_liked": self.liked_ + self._shrunk(venues, liked - self.liked_),
            "rating_recent": self.mean_ + self._shrunk(venues, excess, recency),
            "rating_debiased": self.mean_ + self._debiased(venues, raters, excess),
        }
        return {
            **{name: by_venue.read(values, asked) for name, values in of_venues.items()},
            "rating_count_log": np.log1p(rating_count(collection, asked)),
            "awards": published(collection, asked, "awards", total=True),
        }

    def _shrunk(self, groups: Ints, excess: np.ndarray, weights: Floats | None = None) -> Floats:
        """Each group's weighted mean, drawn toward 0; NaN for a group without weight."""
        weight = np.bincount(groups, weights)
        total = np.bincount(groups, excess if weights is None else excess * weights)
        return ratio(total, np.where(weight > 0, weight + self.shrinkage, 0))

    def _debiased(self, venues: Ints, raters: Ints, excess: Floats) -> Floats:
        """The venue's term in a ridge fit of rating = mean + rater's leniency + venue's quality."""
        quality = self._shrunk(venues, excess)
        for _ in range(SWEEPS):
            leniency = self._shrunk(raters, excess - quality[venues])
            leniency[:1] = 0  # Reviews without an author are not all one person's.
            quality = self._shrunk(venues, excess - leniency[raters])
        return quality


@per_collection
def _raters_and_ages(collection: Collection) -> tuple[Ints, Floats]:
    """Each rating's author as a number, 0 for none, and its days before the venue's newest."""
    age = pl.col("date").max().over("venue") - pl.col("date")
    raters, days = rated_reviews(collection)[0].select(
        pl.col("person").rank("dense").fill_null(0), age.dt.total_days()
    )
    return raters.to_numpy().astype(np.int64), days.to_numpy().astype(np.float64)
