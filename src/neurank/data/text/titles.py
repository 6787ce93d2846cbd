"""What a report shows of a document."""

import polars as pl

TITLE_LENGTH = 200


def titles(documents: pl.DataFrame) -> pl.DataFrame:
    """Each `document` with its `title`, or else with the start of its first text."""
    fields = sorted(documents.drop("document").columns, key=lambda name: name.lower() != "title")
    starts = (pl.col(name).str.head(TITLE_LENGTH).replace("", None) for name in fields)
    return documents.select("document", title=pl.coalesce(starts))
