"""Checks that two tables spell their ids alike."""

from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import shorten

CASE_CLASHES = 0.01
"""Ids that differ only in case may be different things, as Wikipedia's titles are, but rarely."""


def respelled(theirs: pl.DataFrame, ours: pl.DataFrame) -> pl.DataFrame:
    """Rows of ids that match nothing, but would if case and leading zeros were ignored.

    Both frames have the same columns. The result has the spellings `theirs` and `ours`.
    """
    keys = ours.columns
    left = theirs.join(ours, on=keys, how="anti")
    right = (ours if len(left) else ours.clear()).join(theirs, on=keys, how="anti")
    loose = pl.col(keys).str.to_lowercase().str.replace_all(r"(^|\D)0+(\d)", "${1}${2}")
    spelling = pl.concat_str(keys, separator=" ")
    left = (left if len(right) else left.clear()).unique().select(loose, theirs=spelling)
    right = right.unique().select(loose, ours=spelling)
    return left.join(right, on=keys).select("theirs", "ours").sort("theirs", "ours")


def check_match(
    path: str | Path, theirs: pl.DataFrame, ours: pl.DataFrame, other: str, remedy: str = ""
) -> int:
    """Count the rows of `ours` whose ids the file has, and refuse ids that are spelled otherwise.

    Args:
        path: The file that is being joined.
        theirs: Its ids.
        ours: The ids that it is joined to, under the same column names.
        other: What messages call the owner of `ours`, such as "the data".
        remedy: What to try if nothing matches, besides using the same ids.
    """
    matched = len(ours.join(theirs, on=ours.columns, how="semi"))
    near = respelled(theirs, ours) if matched < len(ours) else pl.DataFrame()
    if not matched and len(theirs) and len(ours):
        examples = near.row(0) if len(near) else (" ".join(ids.row(0)) for ids in (theirs, ours))
        one, two = map(shorten, examples)
        raise FileError(
            path,
            f"No id matches by {' and '.join(ours.columns)}: the file has ids like '{one}', and "
            f"{other} like '{two}'. Both must use the same ids. {remedy}".strip(),
        )
    if len(near):
        zeros = near["theirs"].str.to_lowercase() != near["ours"].str.to_lowercase()
        if zeros.any() or len(near) > CASE_CLASHES * len(theirs):
            one, two = map(shorten, near.row(0))
            raise FileError(
                path,
                f"It has '{one}' where {other} has '{two}' (first of {len(near):,}). "
                "Spell the ids alike in both: case and leading zeros count.",
            )
    return matched
