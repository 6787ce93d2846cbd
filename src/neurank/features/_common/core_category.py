"""A venue's core category: the one of its categories that the fewest venues have (highest idf)."""

import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.sources import merged_categories


def category_sizes(collection: Collection) -> dict[str, int]:
    """How many venues have each category."""
    return dict(merged_categories(collection)["item"].value_counts().sort("item").iter_rows())


def core_categories(collection: Collection, sizes: dict[str, int]) -> pl.DataFrame:
    """Each `venue`, its core category (`item`) and that one's `size`.

    A category that `sizes` lacks counts as one venue's. Of equally rare ones, the first by name.
    """
    known = pl.DataFrame(
        {"item": list(sizes), "size": list(sizes.values())}, {"item": pl.String, "size": pl.Int64}
    )
    return (
        merged_categories(collection)
        .join(known, on="item", how="left")
        .with_columns(pl.col("size").fill_null(1))
        .sort("venue", "size", "item")
        .unique("venue", keep="first", maintain_order=True)
    )
