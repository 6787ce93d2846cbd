"""What a column of a RankingSet is, beyond its name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category"]
ModelColumns = Sequence[str] | Mapping[str, Kind]
"""The columns that a fitted model needs, with their kinds if it has categories."""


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", tuple(sorted(set(self.tags))))

    @property
    def kind(self) -> Kind:
        return "number" if self.vocabulary is None else "category"

    @property
    def groups(self) -> list[str]:
        """The names under which `@NAME` finds the column: its feature, its block and its tags."""
        return [name for name in (self.feature, self.block, *self.tags) if name]
