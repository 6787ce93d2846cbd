"""How files spell a missing value."""

import polars as pl

MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
"""In any letter case. Among ids, only the first two mean that there is none."""


def with_nulls(text: pl.Series) -> pl.Series:
    """`text` with null in place of each spelling of a missing value."""
    short = text.str.slice(0, 5).str.to_lowercase()
    return text.set(short.is_in(MISSING).fill_null(False), None)
