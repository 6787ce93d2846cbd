"""Hold out each city in turn, from everybody."""

import polars as pl

from neurank.data.collection import Collection
from neurank.data.holdout.areas import city_id, main_city
from neurank.data.holdout.parts import Part, distinct, hide
from neurank.errors import NeurankError

MAX_CITY_ROWS = 50_000_000
"""The table of reviews is copied for each city."""


def by_city(collection: Collection, ratings: pl.DataFrame) -> list[Part]:
    """A part for each city, with a request for each person who also rated a venue elsewhere."""
    ratings = distinct(ratings)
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
        hidden = hide(collection, inside, ["venue"])
        parts.append(Part(hidden, held, history, places, inside.rename({"place": "area"})))
    return parts
