"""Where venues are: their areas of the map, and their cities."""

import polars as pl

from neurank.data.collection import Collection
from neurank.data.ranking_set import shuffle_keys

AREA_DEGREES = 0.5


def hashed(ratings: pl.DataFrame, seed: int = 0) -> pl.Expr:
    """An order of rated pairs that owes nothing to their ids, which may follow age or fame."""
    # Venue first: with the person first, this would be the order of a RankingSet's rows.
    return pl.lit(pl.Series("order", shuffle_keys(ratings["venue"], ratings["person"], seed=seed)))


def areas_of(collection: Collection) -> pl.DataFrame:
    """Every `venue` that is listed or rated, with its `area`."""
    rated = collection.reviews.drop_nulls(["person", "rating"]).select("venue").unique()
    unlisted = rated.join(collection.venues, on="venue", how="anti")
    venues = pl.concat([collection.venues, unlisted], how="diagonal")
    return venues.select("venue", area=_area()).sort("venue")


def main_city(visits: pl.DataFrame, venues: pl.DataFrame) -> pl.DataFrame:
    """For each query, the city with most of its venues, and their median coordinates."""
    venues = venues.select("venue", "city", "state", "latitude", "longitude")
    if not any(column.count() for column in venues.drop("venue")):
        venues = venues.clear()  # Films have no place, and the join would copy all their ratings.
    return (
        visits.select("query", "venue")
        .join(venues, on="venue")
        .group_by("query", "city", "state")
        .agg(pl.len(), pl.col("latitude", "longitude").median())
        .sort("len", "city", "state", descending=[True, False, False], nulls_last=True)
        .unique("query", keep="first")
        .drop("len")
    )


def city_id() -> pl.Expr:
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
    city = pl.when(pl.col("city").is_not_null()).then(city_id())
    return pl.coalesce(pl.concat_str(square, separator=" "), city, pl.lit(""))
