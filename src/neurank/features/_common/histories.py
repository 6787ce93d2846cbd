"""All people's histories together, for features that learn from other people."""

import polars as pl

from neurank.data.collection import Collection


def pooled_histories(collection: Collection) -> pl.DataFrame:
    """Each `venue`, `person` and `rating` once, however many requests the person made.

    A rating of a venue that is a candidate in another of the person's requests is left out,
    since it would give that request's answer away.
    """
    history = with_person(collection.history, collection)
    candidates = with_person(collection.candidates, collection)
    return (
        history.join(candidates, on=["person", "venue"], how="anti")
        .sort("venue", "person", "date", "rating")
        .unique(["venue", "person"], keep="last", maintain_order=True)
        .select("venue", "person", "rating")
    )


def with_person(table: pl.DataFrame, collection: Collection) -> pl.DataFrame:
    """`table` with each query's `person`. A request that names none is its own."""
    joined = table.join(collection.requests.select("query", "person"), on="query", how="left")
    return joined.with_columns(pl.coalesce("person", "query"))
