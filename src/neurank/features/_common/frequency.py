"""The frequency-based score behind S_cat and S_key (Aliannejadi and Crestani, equation 1)."""

import polars as pl

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, pick, ratio


def item_profiles(collection: Collection, items: pl.DataFrame) -> pl.DataFrame:
    """For each `query` and `item`, how many `liked` and `disliked` venues have the item.

    `total` counts every item of every venue in the query's history, neutral ones too.
    """
    rating, middle = pl.col("rating"), collection.scale.middle
    rated = collection.history.select("query", "venue", "rating").drop_nulls()
    return (
        rated.join(items, on="venue")
        .group_by("query", "item")
        .agg(liked=(rating > middle).sum(), disliked=(rating < middle).sum(), total=pl.len())
        .with_columns(pl.col("total").sum().over("query"))
    )


def frequency_score(collection: Collection, items: pl.DataFrame, profiles: pl.DataFrame) -> Floats:
    """The sum of (liked - disliked) / total over a candidate's items."""
    net = pl.col("liked").cast(pl.Int64) - pl.col("disliked").cast(pl.Int64)
    candidates = collection.candidates.with_row_index()
    sums = (
        candidates.join(items, on="venue")
        .join(profiles, on=["query", "item"], how="left")
        .group_by("index")
        .agg(net=net.sum())
    )
    return ratio(
        pick(sums["net"], positions(candidates["index"], sums["index"])),
        pick(profiles["total"], positions(candidates["query"], profiles["query"])),
    )
