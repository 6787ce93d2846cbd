"""A pandas or polars frame as a `Table`."""

from itertools import count
from typing import Annotated, Any

import numpy as np
import polars as pl

from neurank.errors import NeurankError
from neurank.io.table import Table
from neurank.settings import Means, only_if


def is_frame(value: object) -> bool:
    """Whether this is a frame of pandas or polars."""
    is_polars = isinstance(value, pl.DataFrame | pl.LazyFrame)
    return is_polars or (hasattr(value, "iloc") and hasattr(value, "columns"))


Frame = Annotated[Any, only_if(is_frame), Means("(in Python) a frame")]
"""The type of a setting that takes a frame."""


def as_table(frame: Any, index: bool = True) -> Table:
    """With `index`, the named levels of a pandas index become columns."""
    if isinstance(frame, Table):
        return frame
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Table("The frame", frame.collect() if isinstance(frame, pl.LazyFrame) else frame)
    if not is_frame(frame):
        raise NeurankError(f"Give a pandas or polars frame, not a {type(frame).__name__}.")
    if index and any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    columns: dict[str, pl.Series] = {}
    for label, values in frame.items():
        name, column = str(label), _from_pandas(values)
        # As from `pd.concat`: a copy adds nothing, and another column is named as pandas would.
        if name in columns and not column.equals(columns[name]):
            taken = {*columns, *map(str, frame.columns)}
            name = next(new for n in count(1) if (new := f"{label}.{n}") not in taken)
        columns[name] = column
    return Table("The frame", pl.DataFrame(columns))


def _from_pandas(values: Any) -> pl.Series:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
        array = values.to_numpy()
        return pl.Series(array.astype("datetime64[us]") if array.dtype.kind == "M" else array)
    # Nullable floats and categories keep their width, which tells whether an id was rounded.
    inner = getattr(values.dtype, "categories", values).dtype
    if inner.kind == "f":
        return pl.Series(values.astype(f"float{8 * inner.itemsize}").to_numpy())
    if (whole := _uniform(values)) is not None:
        return whole
    cells = zip(values.tolist(), values.isna(), strict=True)
    texts = pl.Series(
        [None if absent else _cell(value) for value, absent in cells], dtype=pl.String
    )
    return texts.cast(pl.Categorical) if hasattr(values.dtype, "categories") else texts


def _uniform(values: Any) -> pl.Series | None:
    """A column that holds texts, vectors or records throughout. No cell takes a step in Python."""
    import pyarrow as pa

    try:
        column = pl.Series(pa.array(values, from_pandas=True))
    except (pa.ArrowException, pl.exceptions.PolarsError, OverflowError, TypeError, ValueError):
        return None
    if isinstance(column.dtype, pl.List | pl.Array):
        return (
            column if column.dtype.inner.is_numeric() or column.dtype.inner == pl.Struct else None
        )
    return column if column.dtype in (pl.String, pl.Struct) else None


def _cell(value: Any) -> str:
    return str(np.asarray(value).tolist() if isinstance(value, np.ndarray | list) else value)
