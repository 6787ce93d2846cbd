"""The score or label of each pair, from the field that gives it."""

from pathlib import Path

import polars as pl

from neurank.data.formats.pairs.names import RANK_OR_SCORE, Layout
from neurank.errors import FileError


def with_value(path: str | Path, rows: pl.DataFrame, field: str, layout: Layout) -> pl.DataFrame:
    """`rows` with the layout's value in place of `field`. The score of a rank is its negative."""
    ranks = field == "rank" or (field == RANK_OR_SCORE and _are_ranks(path, rows))
    return rows.with_columns(-rows[field] if ranks else rows[field]).rename({field: layout.value})


def _are_ranks(path: str | Path, rows: pl.DataFrame) -> bool:
    """Ranks count each query's documents from 0 or 1, and are not listed from the last up."""
    value = pl.col(RANK_OR_SCORE)
    if rows.select(((value != value.floor()) | (value < 0)).any()).item():
        return False
    queries = rows.group_by("query").agg(
        counted=(value.min() <= 1) & (value.n_unique() == pl.len()),
        falling=value.first() > value.last(),
        rising=value.first() < value.last(),
    )
    backwards = queries["falling"].any() and not queries["rising"].any()
    if backwards or 2 * queries["counted"].sum() <= len(queries):
        raise FileError(
            path,
            "Its whole numbers may be ranks or scores, which give opposite orders. Name them in a "
            "header line: 'query document rank' or 'query document score'.",
        )
    return True
