"""What each kind of holdout gives, and the steps that the kinds share."""

from dataclasses import dataclass

import polars as pl

from neurank.data.collection import PAIR, Collection
from neurank.data.holdout.areas import hashed, main_city
from neurank.data.ranking_set import Role


@dataclass(frozen=True, eq=False)
class Part:
    """What one collection's requests are made from."""

    collection: Collection
    """Without what is hidden."""
    held: pl.DataFrame
    history: pl.DataFrame
    places: pl.DataFrame
    """Where each query is asked, and perhaps when."""
    areas: pl.DataFrame
    """All venues that it may ask about, each with its `area`."""
    role: Role | None = None


def at_home(
    collection: Collection,
    held: pl.DataFrame,
    history: pl.DataFrame,
    areas: pl.DataFrame,
    role: Role | None = None,
) -> Part:
    """A part whose queries are each asked in the main city of their history."""
    history = history.filter(pl.col("query").is_in(held["query"].unique().implode()))
    homes = main_city(history, collection.venues)
    return Part(collection, held, history, homes, areas, role)


def distinct(ratings: pl.DataFrame) -> pl.DataFrame:
    """Of each pair's ratings the latest, or the highest if neither dates nor an order tell."""
    ratings = ratings.sort(*PAIR, "date", "order", "rating")
    return ratings.unique(PAIR, keep="last", maintain_order=True)


def is_ordered(ratings: pl.DataFrame) -> bool:
    """Whether dates or an order say which of a person's ratings are the latest."""
    return bool(ratings["date"].count() or ratings["order"].count())


def oldest_first(ratings: pl.DataFrame) -> pl.DataFrame:
    """Each person's ratings by date, then by `order`, and then by a hash."""
    return ratings.sort("person", "date", "order", hashed(ratings), "venue")


def shuffled(ratings: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each person's ratings in a random order."""
    return ratings.sort("person", hashed(ratings, seed), "venue")


def split_off_last(ratings: pl.DataFrame, size: int | pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each person's last `size` rows, and the rest."""
    is_held = pl.int_range(pl.len()).over("person") >= pl.len().over("person") - size
    return ratings.filter(is_held), ratings.filter(~is_held)


def hide(collection: Collection, held: pl.DataFrame, on: list[str]) -> Collection:
    """Remove the reviews that match `held`, and the published figures that may count them."""
    sources = collection.reviews.join(held, on=on, how="semi")["source"].unique()
    elsewhere = ~pl.col("source").is_in(sources.implode()) & (not sources.has_nulls())
    # Every venue's figures go, or their absence would mark the held-out venues.
    listings = collection.listings.with_columns(
        pl.when(elsewhere).then(pl.col("rating", "rating_count"))
    )
    reviews = collection.reviews.join(held, on=on, how="anti")
    return collection.with_tables(reviews=reviews, listings=listings)
