"""Sorts the columns that have no role into features, categories and those to leave out.

A column is left out only where that is certain: by an exact name, by its values, or by a word of
its name that its values bear out. Any other suspicion is a doubt, which the user settles.

By its values, in 10 rows or more, a column is left out if it equals the query, document or person;
is fixed by the label, as `2 * label` is; counts the rows, even after a filter or a shuffle; holds
dates; or is text with more distinct values than half its rows.
"""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data import leaks
from neurank.data.columns import ColumnInfo, ModelColumns, narrowed
from neurank.data.roles import (
    FRAME_NAMES,
    NO_FEATURES,
    OTHER_PEOPLE,
    OUTCOMES,
    cells,
    describe,
    has_name,
    hints_at,
    holds_dates,
    is_id_name,
    is_index_name,
    is_kind_of,
    is_time_stamp,
    original_name,
)
from neurank.data.split_columns import holds_parts, is_flag_name
from neurank.errors import FileError, listing
from neurank.io.table import Table
from neurank.settings import Names, listed

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_NAMED_MONTH = rf"(?i)^\s*(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?, )\d\d(\d\d)?\b"
"""A date such as `31 Jan 2024` or `January 31, 2024`."""
_SHOWN = "perhaps where a result was shown, which is data.position=NAME"
MOST_GRADES = 6
"""Whole numbers with more values than this are counts, and no grades."""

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
    doubts: dict[str, str]
    """The features that may be none, each with the reason."""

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
        if rescaled := [name for name, about in self.info.items() if about.rescaling]:
            parts.append(f"rescaled to fit 32 bits: {listing(rescaled, 20)}")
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
    model_columns: ModelColumns | None = None
    may_hold_split: bool = False
    """Whether the table could give a split, and no column or setting has done so."""
    may_hold_position: bool = True
    """False if the user has said that no column is a display position."""

    def read(self) -> FeatureColumns:
        """The table's features. A column of vectors gives one for each dimension.

        Categories come last, so that they do not change the numbers of the other columns.
        """
        uses, blocks, categories = {}, [], {}
        info: dict[str, ColumnInfo] = {}
        doubts = {}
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
                if uses[column] is Use.FEATURE and (doubt := self._doubt(column, block[:, 0])):
                    doubts[column] = doubt
            if uses[column] is Use.FEATURE:
                if twice := [name for name in names if name in info]:
                    message = f"A column and a vector's item are both named '{twice[0]}'."
                    raise FileError(self.table.path, message)
                about = dict.fromkeys(
                    names, ColumnInfo(block=None if names == [column] else column)
                )
                narrow, about = narrowed(block, about, self.model_columns)
                info |= about
                given = self.table.rows[column]
                if given.dtype == pl.Float32 and not about[column].rescaling:
                    narrow = given.to_numpy()[:, None]  # The same values, without a second copy.
                blocks.append(narrow)
        for column, values in categories.items():
            if uses[column] is Use.CATEGORY:
                info[column] = ColumnInfo(vocabulary=tuple(values.drop_nulls().unique().sort()))
                blocks.append(_codes(values)[:, None])
                asked = column not in self.forced and hints_at(column, "position")
                if asked and self.may_hold_position and self.evidence.orders_lists(_codes(values)):
                    doubts[column] = _SHOWN
        if not (info or self.may_be_empty) or not len(self.table):
            reasons = listing((f"{column} ({use})" for column, use in uses.items()), 10)
            message = "The table has no features. Give it rows with numbers."
            if uses and len(self.table):
                setting = "data.features" if self.evidence.ids else "data.join_features"
                message += f" Left out: {reasons}. To use one, give {setting}=[NAME]."
            raise FileError(self.table.path, message)
        matrix = np.hstack(blocks) if blocks else np.empty((len(self.table), 0), np.float32)
        return FeatureColumns(matrix, info, uses, doubts)

    def _use_by_name(self, column: str) -> Use:
        if column in self.categorical:
            return Use.CATEGORY
        if column in self.forced:
            return self._kind(column)
        if column in self.ignored:
            return Use.IGNORED
        original = original_name(column)
        roles = {name: role for role, name in self.found.items()}
        if roles.get(original) == "label" or has_name(original, NO_FEATURES["label"]):
            return Use.LABEL
        if roles.get(original) == "split" or has_name(original, NO_FEATURES["split"]):
            return Use.SPLIT
        if is_index_name(original) or has_name(original, NO_FEATURES["row number"]):
            return Use.ROW_NUMBER
        if has_name(column, NO_FEATURES["id"]):  # `venue_x` may be a coordinate.
            return Use.ID
        if has_name(original, NO_FEATURES["time"]) or self._is_date_text(column):
            return Use.TIME
        if _named_as_id(original) and self._kind(column) is Use.CATEGORY:
            return Use.ID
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
        names_ids = column not in self.categorical and self.evidence.pairs_with_id(values)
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

    def _use_by_value(self, column: str, values: leaks.Numbers) -> Use:
        if self.evidence.copies_label(values):
            return Use.LABEL
        name = original_name(column)
        if is_time_stamp(name, values):
            return Use.TIME
        if not leaks.is_whole(values):
            return Use.FEATURE
        merged_id = name != column and name in self.found.values()
        if (merged_id or _named_as_id(name)) and leaks.distinct_count(values) > 2:
            return Use.ID
        # A file of documents may well be in the order of some rank.
        in_order_of_rank = self.evidence.queries is None and "rank" in name.lower()
        if not in_order_of_rank and self.evidence.numbers_rows(values):
            return Use.ROW_NUMBER
        return Use.ID if self.evidence.copies_id(values) else Use.FEATURE

    def _doubt(self, column: str, values: leaks.Numbers) -> str | None:
        """Why a column of numbers may be no feature, if anything speaks for that."""
        name = original_name(column)
        if len(values) >= leaks.MIN_ROWS and leaks.may_be_times(values, 2001, 2039):
            return "in the range of time stamps"
        if self._may_be_position(name, values):
            return _SHOWN
        if self.may_hold_split and is_flag_name(name) and holds_parts(self.table, column):
            return "perhaps a split, which is data.split=NAME"
        if not leaks.is_whole(values):
            return None
        if has_name(name, OUTCOMES) or is_kind_of(name, "label"):
            if 1 < leaks.distinct_count(values) <= MOST_GRADES:
                return "named like a label"
        elif is_kind_of(name, "id"):
            if leaks.distinct_count(values) > 2:
                return "named like an id"
        elif name.lower().endswith("id") and self.evidence.pairs_with_id(pl.Series(values)):
            return "named like an id"
        return None

    def _may_be_position(self, name: str, values: leaks.Numbers) -> bool:
        if self.evidence.queries is None or not self.may_hold_position:
            return False
        is_rank = "rank" in name.lower()
        hinted = hints_at(name, "position") or (is_rank and hints_at(name, "shown rank"))
        if is_rank and not hinted:  # A first stage's.
            return False
        if has_name(name, FRAME_NAMES["position"]) or self.evidence.follows_position(values):
            return True
        if not leaks.is_whole(values):
            return False
        if hinted:
            return self.evidence.orders_lists(values)
        return self.evidence.numbers_each_list(values)


def _named_as_id(column: str) -> bool:
    return is_id_name(column) or has_name(column, OTHER_PEOPLE)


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
