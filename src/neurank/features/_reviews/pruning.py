"""Keeping only `k` reviews of a venue, or `k` keywords (Aliannejadi and Crestani, 4.2)."""

from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.data.ranking_set import shuffle_keys
from neurank.errors import NeurankError
from neurank.features._common.arrays import Ints, pick

ReviewRule = Literal["random", "recent", "active"]
KeywordRule = Literal["venue_random", "profile_random", "profile_frequent"]


def check_rule(rule: str | None, k: int | None, rules: object) -> None:
    """Refuse a `k` that would be ignored. `rules` is one of the two types above."""
    if k is not None and rule is None:
        choices = ", ".join(get_args(rules))
        raise NeurankError(f"k={k} needs a rule. Set prune to one of: {choices}.")


def surviving_reviews(
    collection: Collection, rows: Ints, rule: str, k: int, seed: int
) -> NDArray[np.bool_]:
    """Which of these review rows are among their venue's first `k` rated ones, or are unrated."""
    reviews = collection.reviews.select("venue", "person", "date", "rating")[rows]
    reviews = reviews.with_columns(item=pl.int_range(pl.len()).over("venue").cast(pl.String))
    priority = pl.col("date") if rule == "recent" else pl.lit(0)
    if rule == "active":
        priority = pl.lit(pl.Series(_activity(collection, reviews["person"]), nan_to_null=True))
    rated = reviews.with_row_index().with_columns(priority=priority).drop_nulls("rating")
    unpruned = reviews["rating"].is_null().to_numpy().copy()
    unpruned[first_k(rated, "venue", k, seed, pl.col("priority"))["index"].to_numpy()] = True
    return unpruned


def first_k(
    table: pl.DataFrame, group: str, k: int, seed: int, priority: pl.Expr | None = None
) -> pl.DataFrame:
    """The `k` rows of each group with the highest priority. A seeded draw by `item` breaks ties."""
    if table.is_empty():
        return table
    order = [] if priority is None else [priority]
    return (
        table.with_columns(draw=shuffle_keys(table[group], table["item"], seed=seed))
        .sort(*order, "draw", "item", descending=True, nulls_last=True)
        .filter(pl.int_range(pl.len()).over(group) < k)
        .drop("draw")
    )


def _activity(collection: Collection, authors: pl.Series) -> np.ndarray:
    """How many reviews each author wrote: the site's figure, or else the count here."""
    people, here = collection.people, collection.reviews["person"].value_counts()
    published = pick(people["review_count"], positions(authors, people["person"]))
    counted = pick(here["count"], positions(authors, here["person"]))
    return np.where(np.isnan(published), counted, published)
