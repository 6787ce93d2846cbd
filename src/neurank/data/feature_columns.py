"""Sorts the columns that have no role into features, categories and those to leave out."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data import leaks
from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.roles import (
    FRAME_NAMES,
    all_names,
    cells,
    describe,
    determines,
    holds_dates,
)
from neurank.errors import FileError, listing
from neurank.io.table import Table, named
from neurank.settings import Names, listed

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_NAMED_MONTH = rf"(?i)^\s*(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?, )\d\d(\d\d)?\b"
"""A date such as `31 Jan 2024` or `January 31, 2024`."""

log = logging.getLogger(__name__)


class Use(StrEnum):
    """What becomes of a column that is not the query, document, label, split or person."""

    FEATURE = "features"
    CATEGORY = "categories"
    ID = "ids"
    LABEL = "labels and their copies, which would rank perfectly"
    ROW_NUMBER = "row numbers"
    TIME = "time stamps"
    SPLIT = "splits"
    TEXT = "text that seldom repeats, or lists"
    IGNORED = "ignored"


@dataclass(frozen=True)
class FeatureColumns:
    """The features of a table, and what became of its other columns."""

    matrix: NDArray[np.float32]
    info: dict[str, ColumnInfo]
    """By name, in the order of the matrix's columns."""
    uses: dict[str, Use]
    """By the table's column names."""

    def without(self, columns: Collection[str]) -> "FeatureColumns":
        """Without the uses of columns that have a role elsewhere."""
        return replace(self, uses={c: use for c, use in self.uses.items() if c not in columns})

    def log(self, table: Table, found: Mapping[str, str], setting: str | None) -> None:
        """Give every column's role in one line. `setting` is the one that forces a feature."""
        groups = {use: [c for c in self.uses if self.uses[c] is use] for use in Use}
        used = {use: groups.pop(use) for use in (Use.FEATURE, Use.CATEGORY)}
        parts = [describe(found), *(f"{use}: {listing(c, 20)}" for use, c in used.items() if c)]
        if others := [f"{listing(names, 20)} ({use})" for use, names in groups.items() if names]:
            parts.append(f"left out: {', '.join(others)}")
        guessed = any(groups[use] for use in (Use.ID, Use.LABEL, Use.ROW_NUMBER, Use.TIME))
        hint = f" To use one as a feature, give {setting}=[NAME]." if guessed and setting else ""
        log.info("%s: %s.%s", table.path, "; ".join(parts), hint)


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureFinder:
    """Sorts the columns of a table that have no role yet into features and the rest."""

    table: Table
    found: Mapping[str, str]
    """The columns that have a role, by role."""
    forced: Collection[str] = ()
    """Columns that are features whatever their names and values."""
    categorical: Collection[str] = ()
    """Columns that are categories whatever their names and values."""
    ignored: Collection[str] = ()
    evidence: leaks.Evidence = field(default_factory=leaks.Evidence)
    may_be_empty: bool = False
    """Whether features also come from elsewhere, such as text."""

    def read(self) -> FeatureColumns:
        """The table's features. A column of vectors gives one for each dimension.

        Categories come last, so that they do not change the numbers of the other columns.
        """
        uses, blocks, categories = {}, [], {}
        info: dict[str, ColumnInfo] = {}
        for column in self.table.rows.columns:
            if column in self.found.values() and column not in {*self.forced, *self.categorical}:
                continue
            uses[column] = self._use_by_name(column)
            if uses[column] is Use.CATEGORY:
                uses[column], categories[column] = self._category(column)
            if uses[column] is not Use.FEATURE:
                continue
            names, block = self.table.block(column)
            if names == [column] and column not in self.forced:
                uses[column] = self._use_by_value(column, block[:, 0])
            if uses[column] is Use.FEATURE:
                if twice := [name for name in names if name in info]:
                    message = f"A column and a vector's item are both named '{twice[0]}'."
                    raise FileError(self.table.path, message)
                info |= dict.fromkeys(
                    names, ColumnInfo(block=None if names == [column] else column)
                )
                blocks.append(block)
        for column, values in categories.items():
            if uses[column] is Use.CATEGORY:
                info[column] = ColumnInfo(vocabulary=tuple(values.drop_nulls().unique().sort()))
                blocks.append(_codes(values)[:, None])
        if not (info or self.may_be_empty) or not len(self.table):
            reasons = listing((f"{column} ({use})" for column, use in uses.items()), 10)
            message = "The table has no features. Give it rows with numbers."
            if uses and len(self.table):
                setting = "data.features" if self.evidence.ids else "data.join_features"
                message += f" Left out: {reasons}. To use one, give {setting}=[NAME]."
            raise FileError(self.table.path, message)
        matrix = np.hstack(blocks) if blocks else np.empty((len(self.table), 0), np.float32)
        return FeatureColumns(matrix, info, uses)

    def _use_by_name(self, column: str) -> Use:
        if column in self.categorical:
            return Use.CATEGORY
        if column in self.forced:
            return self._kind(column)
        if column in self.ignored:
            return Use.IGNORED
        original = leaks.original_name(column)
        roles = {name: role for role, name in self.found.items()}
        if roles.get(original) == "label" or leaks.is_label_name(column):
            return Use.LABEL
        if named([original], all_names(FRAME_NAMES["split"])) or roles.get(original) == "split":
            return Use.SPLIT
        if leaks.is_row_number_name(original):
            return Use.ROW_NUMBER
        # `venue_x` may be a coordinate, so its values decide.
        if leaks.is_id_name(original) or leaks.is_entity_name(column):
            return Use.ID
        if leaks.is_time_name(original) or self._is_date_text(column):
            return Use.TIME
        return self._kind(column)

    def _kind(self, column: str) -> Use:
        declared = self.table.rows[column].dtype in (pl.Categorical, pl.Enum)
        return Use.CATEGORY if declared or not self.table.is_numeric(column) else Use.FEATURE

    def _category(self, column: str) -> tuple[Use, pl.Series]:
        """Whether a column can serve as a category, and its values."""
        values = cells(self.table, column)
        if column in self.forced:
            return Use.CATEGORY, values
        count = values.drop_nulls().n_unique()
        if not 0 < 2 * count <= values.count():
            return Use.TEXT, values
        if self.evidence.follows_label(_codes(values)):
            return Use.LABEL, values
        names_ids = (
            column not in self.categorical
            and count >= leaks.MIN_ROWS
            and any(
                ids.n_unique() == count and determines(ids, values) for ids in self.evidence.ids
            )
        )
        return Use.ID if names_ids else Use.CATEGORY, values

    def _is_date_text(self, column: str) -> bool:
        values = self.table.rows[column]
        if values.dtype != pl.String:
            return values.dtype.is_temporal()
        first = values.head(leaks.MIN_ROWS)
        named_months = first.str.contains(_NAMED_MONTH)
        if 2 * named_months.sum() > len(first):
            return True
        date_like = bool(first.str.contains(r"\d[-/.]\d+[-/.]\d").any())
        return date_like and holds_dates(self.table, column)

    def _use_by_value(self, column: str, values: NDArray[np.float32]) -> Use:
        if self.evidence.copies_label(values):
            return Use.LABEL
        name = leaks.original_name(column)
        if leaks.is_time_stamp(name, values):
            return Use.TIME
        if not leaks.is_whole(values):
            return Use.FEATURE
        if leaks.may_name_label(name):
            return Use.LABEL
        merged_id = name != column and name in self.found.values()
        if (merged_id or leaks.may_name_id(name)) and len(np.unique(values[~np.isnan(values)])) > 2:
            return Use.ID
        # A 32-bit float holds whole numbers exactly only up to 2^24.
        large = np.nanmax(np.abs(values)) >= 1 << 24
        exact = self.table.numbers(column).to_numpy() if large else values
        if self.evidence.numbers_rows(name, exact):
            return Use.ROW_NUMBER
        return Use.ID if self.evidence.copies_id(exact) else Use.FEATURE


def _codes(values: pl.Series) -> NDArray[np.float32]:
    """Each value's place among the sorted distinct values, or NaN."""
    return (values.rank("dense") - 1).cast(pl.Float32).to_numpy()


def categorical_columns(
    table: Table, categorical: Names, model_columns: ModelColumns | None
) -> list[str]:
    """The columns that the user names as categories, and those that a model took as such."""
    kinds = model_columns if isinstance(model_columns, Mapping) else {}
    stored = [column for column in table.rows.columns if kinds.get(column) == "category"]
    return [*map(table.need, listed(categorical)), *stored]


def forced_columns(table: Table, features: Names, model_columns: ModelColumns | None) -> list[str]:
    """The columns that the user names as features, and those of a model that the table has."""
    wanted = set(model_columns or ())
    stored = [c for c in table.rows.columns if c in wanted or {f"{c}_0", f"{c}_1"} <= wanted]
    return [*map(table.need, listed(features)), *stored]
