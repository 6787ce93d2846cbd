"""RecBole's atomic files, whose header gives each column a type, as in `class:token_seq`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from neurank.io.headers import column_names
from neurank.io.table import Table

_TYPED = re.compile(r"(.+):(token|token_seq|float|float_seq)")


def is_typed(header: Sequence[str]) -> bool:
    """Whether every name in a header has a type."""
    return all(_TYPED.fullmatch(name.strip()) for name in header)


def with_types(table: Table) -> Table:
    """The table with bare names. Tokens are categories, and sequences have spaces between items."""
    names, types = zip(*(column.rsplit(":", 1) for column in table.rows.columns), strict=True)
    columns, spaced = [], []
    for name, kind, text in zip(column_names(table.path, names), types, table.rows, strict=True):
        if kind == "token":
            text = text.cast(pl.Categorical)
        elif kind == "float_seq":
            text = text.str.extract_all(r"\S+")
        elif kind == "token_seq":
            spaced.append(name)
        columns.append(text.alias(name))
    return replace(table, rows=pl.DataFrame(columns), spaced=tuple(spaced))
