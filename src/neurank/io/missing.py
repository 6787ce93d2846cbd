"""How files spell a missing value."""

import polars as pl

MARKS = ["", "?", "n/a", "#n/a", "\\n"]
"""These are no name, so they are missing in a column of any kind."""
WORDS = ["na", "nan", "null", "none"]
"""These are also a country, a first name or a title, so only their column can tell."""
MISSING = [*MARKS, *WORDS]
"""All are in lower case, and match in any."""

_NUMBER_OR_DATE = r"^[-+.]?\d[-+\d.,:/\sTZeE]*$"


def spellings(text: pl.Series, among: list[str] = MISSING) -> set[str]:
    """The values of `text` that are `among` these spellings, in the letter case that they have."""
    short = text.filter(text.str.len_bytes() <= max(map(len, among))).unique()
    return set(short.filter(short.str.to_lowercase().is_in(among)))


def with_nulls(text: pl.Series, missing: set[str] | None = None) -> pl.Series:
    """`text` with null in place of the `missing` values, by default those of any spelling."""
    missing = spellings(text) if missing is None else missing
    return text.set(text.is_in(missing).fill_null(False), None) if missing else text


def certainly_missing(text: pl.Series) -> set[str]:
    """The values that cannot be names: the marks, and words that stand among numbers or dates.

    >>> certainly_missing(pl.Series(["7", "NA"])), certainly_missing(pl.Series(["DE", "NA"]))
    ({'NA'}, set())
    """
    found = spellings(text)
    marks = {value for value in found if value.lower() in MARKS}
    if found == marks:
        return marks
    others = with_nulls(text, found).drop_nulls()
    return found if len(others) and others.str.contains(_NUMBER_OR_DATE).all() else marks
