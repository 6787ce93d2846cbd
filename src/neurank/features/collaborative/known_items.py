"""The items that a model keeps, so that it can recommend without the ratings that trained it."""

import logging
from dataclasses import replace

import polars as pl

from neurank.data.collection import Collection, VenueData
from neurank.features.ratings import rating_count, rating_mean

FEWEST_RATED = 0.8
"""Of a model's items, new data has ratings of this share if it holds the earlier ratings too."""

Items = dict[str, list[str] | list[float]]
"""The columns `venue`, `rating_count` and `rating` of a table of listings."""

log = logging.getLogger(__name__)


def known_items(collection: Collection) -> Items:
    """Each rated item, with the number and the mean of its ratings."""
    venues = _rated(collection).sort()
    return {
        "venue": venues.to_list(),
        "rating_count": rating_count(collection, venues).tolist(),
        "rating": rating_mean(collection, venues).tolist(),
    }


def with_known_items(data: VenueData, items: Items) -> VenueData:
    """New data that lacks the earlier ratings, with the model's items in their place.

    Data with labels stays as it is, as the model's counts could include its answers.
    """
    assert data.catalogue is not None
    known, collection = pl.DataFrame(items), data.collections[-1]
    rated = known["venue"].is_in(_rated(collection).implode()).sum()
    if rated >= FEWEST_RATED * len(known):
        return data
    lack = f"The model knows {len(known):,} items, and this data has ratings of {rated:,} of them."
    if data.labels is not None:
        log.warning(
            "%s Add the earlier ratings to test on the whole catalogue, or give "
            "data.holdout.kind=nothing to recommend from it.",
            lack,
        )
        return data
    log.info("%s The catalogue, counts and mean ratings therefore come from the model.", lack)
    venues = pl.concat([data.catalogue.venues[-1], known["venue"]]).unique().sort()
    always = pl.Series([None] * len(venues), dtype=data.catalogue.since[-1].dtype)
    listings = pl.concat([collection.listings, known], how="diagonal")
    return replace(
        data,
        collections=[collection.with_tables(listings=listings)],
        catalogue=replace(data.catalogue, venues=[venues], since=[always]),
    )


def _rated(collection: Collection) -> pl.Series:
    return collection.reviews.select("venue", "rating").drop_nulls()["venue"].unique()
