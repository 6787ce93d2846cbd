"""A pandas or polars frame as a `Table`."""

from typing import Any

import numpy as np
import polars as pl

from neurank.errors import NeurankError
from neurank.io.table import Table


def as_table(frame: Any, index: bool = True) -> Table:
    """With `index`, the named levels of a pandas index become columns."""
    if isinstance(frame, Table):
        return frame
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Table("The frame", frame.lazy().collect())
    if not (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        raise NeurankError(f"Give a pandas or polars frame, not a {type(frame).__name__}.")
    if index and any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    if len(twice := frame.columns[frame.columns.map(str).duplicated()]):
        raise NeurankError(f"The frame has two columns named '{twice[0]}'. Rename one of them.")
    columns = [_from_pandas(values).alias(str(name)) for name, values in frame.items()]
    return Table("The frame", pl.DataFrame(columns))


def _from_pandas(values: Any) -> pl.Series:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
        return pl.Series(values.to_numpy())
    # Nullable floats and categories keep their width, which tells whether an id was rounded.
    inner = getattr(values.dtype, "categories", values).dtype
    if inner.kind == "f":
        return pl.Series(values.astype(f"float{8 * inner.itemsize}").to_numpy())
    cells = zip(values.tolist(), values.isna(), strict=True)
    texts = pl.Series(
        [None if absent else _cell(value) for value, absent in cells], dtype=pl.String
    )
    return texts.cast(pl.Categorical) if hasattr(values.dtype, "categories") else texts


def _cell(value: Any) -> str:
    return str(np.asarray(value).tolist() if isinstance(value, np.ndarray | list) else value)
