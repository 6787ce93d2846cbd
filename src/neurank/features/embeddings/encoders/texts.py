"""The texts that represent a venue: its profile and a sample of its reviews."""

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.ranking_set import shuffle_keys
from neurank.data.text.collection import TextCollection
from neurank.features._common.arrays import Ints
from neurank.features._common.derived import per_collection
from neurank.features._common.sources import listed_items, written_reviews

AnyCollection = Collection | TextCollection

MOST_DOCUMENTS = 100_000
"""The most documents of a corpus that an encoder learns from."""


def as_words(items: pl.DataFrame) -> pl.DataFrame:
    """The distinct rows, with each `item` as words: `Point_of_Interest` is `point of interest`."""
    words = pl.col("item").str.to_lowercase().str.replace_all(r"[\s_]+", " ").str.strip_chars()
    return items.with_columns(words).filter(pl.col("item") != "").unique().sort(pl.all())


@per_collection
def profiles(collection: Collection, hosts: bool = True) -> pl.Series:
    """For each venue: "Name. host.org. categories. keywords. Description", or null.

    Of a URL only the host counts, as the rest is often an id.
    """
    host = pl.col("url").str.to_lowercase().str.extract(r"^\s*(?:\w+://)?(?:www\.)?([^/:?#]+)")
    venues = collection.venues.with_columns(host=host if hosts else pl.lit(None, pl.String))
    for column in ("categories", "keywords"):
        joined = pl.col("item").str.join(", ").alias(column)
        items = as_words(listed_items(collection, column)).group_by("venue").agg(joined)
        venues = venues.join(items, on="venue", how="left", maintain_order="left")
    parts = pl.col("name", "host", "categories", "keywords", "description").str.strip_chars()
    text = pl.concat_str(parts.replace("", None), separator=". ", ignore_nulls=True)
    return venues.select(text=text.replace("", None)).to_series()


@per_collection
def sample_reviews(collection: Collection, cap: int) -> Ints:
    """Rows of `collection.reviews`: up to `cap` per venue, drawn by a hash of venue and author.

    A review's place in the draw owes nothing to its rating or to any other review, so holding
    one out only lets the next one in.
    """
    rows = written_reviews(collection)
    if not len(rows):
        return rows
    reviews = collection.reviews.select("venue", author=pl.coalesce("person", "text"))[rows]
    reviews = reviews.with_columns(draw=shuffle_keys(reviews["venue"], reviews["author"]))
    drawn = reviews.select(pl.col("draw").rank("ordinal").over("venue") <= cap).to_series()
    known = reviews["venue"].is_in(collection.venues["venue"].implode())
    return rows[np.flatnonzero(drawn & known)]


def corpus(collection: AnyCollection, cap: int, hosts: bool) -> pl.Series:
    """Every venue's profile and then the sampled reviews, or an even sample of the documents."""
    if isinstance(collection, TextCollection):
        texts = collection.texts.text().drop_nulls()
        return texts.gather_every(len(texts) // MOST_DOCUMENTS + 1)
    reviews = collection.reviews["text"].gather(sample_reviews(collection, cap))
    return pl.concat([profiles(collection, hosts), reviews])
