"""What a column of a RankingSet is, beyond its name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurank.data.precision import Rescaling, needed_rescaling, stored

Kind = Literal["number", "category"]
ModelColumns = Sequence[str] | Mapping[str, Kind | Rescaling]
"""The columns that a fitted model needs, perhaps with their kinds, or their scales if rescaled."""
ITEM_NAMES = {"venue": "item"}
"""The second name of a feature whose own suits only places."""


@dataclass(frozen=True)
class ColumnInfo:
    """A column's kind, origin and tags. The default is a number that came with the data."""

    feature: str | None = None
    """The name of the feature that made the column."""
    tags: Collection[str] = ()
    """Words such as `personal`, kept as a sorted tuple. `@personal` finds their columns."""
    block: str | None = None
    """The name of the vector that the column is one dimension of."""
    vocabulary: tuple[str, ...] | None = None
    """A category's values. The matrix holds an index into them, or NaN for no value."""
    rescaling: Rescaling | None = None
    """The scale that the matrix holds the values on, if 32-bit floats would have erased them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", tuple(sorted(set(self.tags))))

    @property
    def kind(self) -> Kind:
        return "number" if self.vocabulary is None else "category"

    @property
    def groups(self) -> list[str]:
        """The names under which `@NAME` finds the column: its feature, its block and its tags."""
        alias = ITEM_NAMES.get(self.feature or "")
        return [name for name in (self.feature, alias, self.block, *self.tags) if name]


def rescaling_of(
    name: str, values: NDArray[Any], model_columns: ModelColumns | None
) -> Rescaling | None:
    """The scale of a column: that of the model which will score it, or else the one it needs."""
    if not isinstance(model_columns, Mapping) or name not in model_columns:
        return needed_rescaling(values)
    known = model_columns[name]
    return known if isinstance(known, Rescaling) else None


def narrowed(
    matrix: ArrayLike, info: Mapping[str, ColumnInfo], model_columns: ModelColumns | None = None
) -> tuple[NDArray[np.float32], dict[str, ColumnInfo]]:
    """A matrix in 32 bits, with its columns' info. A column that would be erased is rescaled.

    Args:
        matrix: The values, in any precision.
        info: An entry for each column, in their order.
        model_columns: The columns of the model that will score the rows.
    """
    given, info = np.asarray(matrix), dict(info)
    narrow = given.astype(np.float32, copy=False)
    if given.dtype != np.float64:
        return narrow, info
    for place, name in enumerate(info):
        if rescaling := rescaling_of(name, given[:, place], model_columns):
            narrow[:, place] = stored(given[:, place], rescaling)
            info[name] = replace(info[name], rescaling=rescaling)
    return narrow, info
