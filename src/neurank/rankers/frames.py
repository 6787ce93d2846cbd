"""Read a fitted model's columns from a frame.

Cleaning each column as a file's would take longer than scoring a request, so those that need none
are taken as they are.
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
from neurank.io.missing import MISSING
from neurank.io.table import Table

NamedMatrix = tuple[Sequence[str], NDArray[np.float32], Mapping[str, ColumnInfo]]

PLAIN_TYPES = {pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt32}
REQUEST_ROWS = 5000
"""Up to this many rows, Python reads a category faster than polars."""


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
    parts: list[NamedMatrix] = [(plain, matrix, {})]
    for values in others.rows if len(others) <= REQUEST_ROWS else ():
        if kinds.get(values.name) == "category" and (part := _clean_category(values)):
            parts.append(part)
            taken.add(values.name)
    left = {name: kind for name, kind in kinds.items() if name not in taken}
    if forced_columns(others, (), left):
        parts.append(frame_features(others, left))
    names = [name for part in parts for name in part[0]]
    info = {name: about for part in parts for name, about in part[2].items()}
    return names, np.hstack([part[1] for part in parts]), info


def table_with(frame: Any, column: str) -> Table:
    """The frame as a table, or only this column of it if it has exactly that name."""
    is_in_memory = isinstance(frame, pl.DataFrame) or hasattr(frame, "iloc")
    return as_table(frame[[column]] if is_in_memory and column in frame else frame)


def _clean_category(values: pl.Series) -> NamedMatrix | None:
    """The codes of integers, or of words that spell no gap and no float."""
    if not (values.dtype.is_integer() or values.dtype in (pl.String, pl.Categorical, pl.Enum)):
        return None
    cells = values.to_list()
    distinct = sorted(set(cells) - {None})
    if not all(isinstance(value, int) or _is_clean(value) for value in distinct):
        return None
    code_of = {value: code for code, value in enumerate(distinct)}
    codes = np.array([code_of.get(cell, np.nan) for cell in cells], np.float32)
    about = ColumnInfo(vocabulary=tuple(map(str, distinct)))
    return [values.name], codes[:, None], {values.name: about}


def _is_clean(text: str) -> bool:
    is_word = text[:1].isalpha() or text.isalnum()
    return is_word and text == text.strip() and text.lower() not in MISSING


def _numeric_columns(frame: Any) -> set[str]:
    if isinstance(frame, pl.DataFrame):
        types = zip(frame.columns, frame.dtypes, strict=True)
        return {name for name, dtype in types if type(dtype) in PLAIN_TYPES}
    if not hasattr(frame, "iloc") or not frame.columns.is_unique:
        return set()
    types = frame.dtypes.items()
    return {name for name, dtype in types if isinstance(dtype, np.dtype) and dtype.kind in "iuf"}
