"""Read a fitted model's columns from a frame.

Plain numbers are taken in one step, as checking each column takes longer than scoring a request.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.feature_columns import forced_columns
from neurank.data.frame import frame_features
from neurank.io.frames import as_table
from neurank.io.table import Table

NamedMatrix = tuple[Sequence[str], NDArray[np.float32], Mapping[str, ColumnInfo]]

PLAIN_TYPES = {pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt32}


def model_features(frame: Any, columns: ModelColumns | None) -> NamedMatrix:
    """What `frame_features` gives, perhaps in another order."""
    kinds = columns if isinstance(columns, Mapping) else {}
    numeric = _numeric_columns(frame)
    plain = [name for name, kind in kinds.items() if kind == "number" and name in numeric]
    if not plain or not len(frame):
        return frame_features(frame, columns)
    with np.errstate(over="ignore"):
        matrix = frame[plain].to_numpy().astype(np.float32)
    if np.isinf(matrix).any():
        return frame_features(frame, columns)  # It names the row.
    if len(plain) == len(kinds):
        return plain, matrix, {}
    taken = set(plain)
    others = as_table(frame[[name for name in frame.columns if name not in taken]])
    if not forced_columns(others, (), columns):
        return plain, matrix, {}
    names, values, info = frame_features(others, columns)
    return [*plain, *names], np.hstack([matrix, values]), info


def table_with(frame: Any, column: str) -> Table:
    """The frame as a table, or only this column of it if it has exactly that name."""
    is_in_memory = isinstance(frame, pl.DataFrame) or hasattr(frame, "iloc")
    return as_table(frame[[column]] if is_in_memory and column in frame else frame)


def _numeric_columns(frame: Any) -> set[str]:
    if isinstance(frame, pl.DataFrame):
        types = zip(frame.columns, frame.dtypes, strict=True)
        return {name for name, dtype in types if type(dtype) in PLAIN_TYPES}
    if not hasattr(frame, "iloc") or not frame.columns.is_unique:
        return set()
    types = frame.dtypes.items()
    return {name for name, dtype in types if isinstance(dtype, np.dtype) and dtype.kind in "iuf"}
