"""Amazon's files of ratings have no header, and their releases differ in which id comes first."""

import polars as pl

from neurank.errors import FileError
from neurank.io.table import Table

_PRODUCT = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$"
_REVIEWER = r"^A[0-9A-Z]{10,}$"
SAMPLE = 1000


def check_not_swapped(table: Table, people: pl.Series, items: pl.Series) -> None:
    """Refuse ratings that would recommend people to products."""
    if _mostly(people, _PRODUCT) and _mostly(items, _REVIEWER):
        raise FileError(
            table.path,
            f"Its person '{people[0]}' looks like an Amazon product, and its item '{items[0]}' "
            "like a reviewer. Swap the two names in data.header.ratings: the files of 2014 start "
            "with the person, and those of 2018 with the item.",
        )


def _mostly(ids: pl.Series, pattern: str) -> bool:
    matches = ids.head(SAMPLE).str.contains(pattern)
    return 2 * matches.sum() > len(matches)
