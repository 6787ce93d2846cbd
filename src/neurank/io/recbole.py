"""RecBole's atomic files, whose header gives each column a type, as in `class:token_seq`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from neurank.io.headers import column_names
from neurank.io.table import Table

_TYPED = re.compile(r"(.+):(token|token_seq|float|float_seq)", re.IGNORECASE)


def is_typed(header: Sequence[str]) -> bool:
    """Whether most names in a header have a type."""
    return 2 * sum(bool(_TYPED.fullmatch(name.strip())) for name in header) > len(header)


def with_types(table: Table) -> Table:
    """The table with bare names. Tokens are categories, and sequences have spaces between items."""
    typed = ((column, _TYPED.fullmatch(column)) for column in table.rows.columns)
    names, types = zip(*((m[1], m[2].lower()) if m else (c, "") for c, m in typed), strict=True)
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
