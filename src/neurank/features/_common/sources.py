"""What one source, or all of them together, says of the venues."""

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Ints
from neurank.features._common.derived import per_collection


@per_collection
def listed_items(collection: Collection, column: str, source: str | None = None) -> pl.DataFrame:
    """Each distinct `venue` and `item` of the listings' categories or keywords, in lower case."""
    listings = collection.listings.filter(_is_from(source))
    items = listings.select("venue", item=column).explode("item")
    return _distinct(items.with_columns(pl.col("item").str.strip_chars().str.to_lowercase()))


@per_collection
def merged_categories(collection: Collection) -> pl.DataFrame:
    """All sources' categories, less spaces and punctuation: `Art Gallery` is `art_gallery`."""
    bare = pl.col("item").str.replace_all(r"[\W_]+", "")
    return _distinct(listed_items(collection, "categories").with_columns(bare))


def written_reviews(collection: Collection, source: str | None = None) -> Ints:
    """The rows of `collection.reviews` that have text."""
    written = (pl.col("text").str.len_bytes() > 0) & _is_from(source)
    return np.flatnonzero(collection.reviews.select(written.fill_null(False)).to_series())


def lacking(collection: Collection, what: str, source: str | None) -> UnsupportedError:
    """The refusal of a collection that has no `what` from `source`."""
    if source is None:
        return UnsupportedError(f"needs {what}, and this collection has none")
    sources = ", ".join(collection.sources) or "none"
    return UnsupportedError(
        f"needs {what} from {source}, and this collection has none (its sources: {sources})"
    )


def _is_from(source: str | None) -> pl.Expr:
    return pl.lit(True) if source is None else pl.col("source") == source


def _distinct(items: pl.DataFrame) -> pl.DataFrame:
    return items.filter(pl.col("item") != "").unique().sort("venue", "item")
