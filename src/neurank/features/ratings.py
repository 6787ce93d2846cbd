"""What the public thinks of venues, from published figures or else from the reviews.

The venue's scores, the baselines and the reasons for a suggestion all use these figures.
Each function gives a value for each of `venues`, a column of ids.
"""

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Grouping, mean_by
from neurank.features._common.derived import per_collection


@per_collection
def rated_reviews(collection: Collection) -> tuple[pl.DataFrame, Grouping]:
    """The reviews that have a rating, and their grouping by venue."""
    reviews = collection.reviews.select("venue", "person", "date", "rating").drop_nulls("rating")
    return reviews, Grouping.of(reviews["venue"])


def published(collection: Collection, venues: pl.Series, column: str, *, total: bool) -> Floats:
    """The total or the mean of a figure, over the sources that publish it."""
    listings = collection.listings.select("venue", column).drop_nulls()
    by_venue, combine = Grouping.of(listings["venue"]), np.bincount if total else mean_by
    return by_venue.read(combine(by_venue.groups, listings[column].to_numpy()), venues)


def rating_count(collection: Collection, venues: pl.Series) -> Floats:
    """The number of ratings; NaN if none is known of."""
    _, by_venue = rated_reviews(collection)
    stated = published(collection, venues, "rating_count", total=True)
    return np.where(np.isnan(stated), by_venue.read(np.bincount(by_venue.groups), venues), stated)


def rating_mean(collection: Collection, venues: pl.Series) -> Floats:
    """The mean rating, on `collection.review_scale`."""
    reviews, by_venue = rated_reviews(collection)
    stated = published(collection, venues, "rating", total=False)
    reviewed = by_venue.read(mean_by(by_venue.groups, reviews["rating"]), venues)
    return np.where(np.isnan(stated), reviewed, stated)


def rating_variance(collection: Collection, venues: pl.Series) -> Floats:
    """The second central moment of the reviews' ratings."""
    reviews, by_venue = rated_reviews(collection)
    ratings, groups = reviews["rating"].to_numpy(), by_venue.groups
    return by_venue.read(mean_by(groups, (ratings - mean_by(groups, ratings)[groups]) ** 2), venues)
