"""The one place that gives each column of a user's table its role.

A column is found by its setting or else by its name. Where two names fit one role and their
values disagree, the reader stops and asks for the setting. `neurank.data.leaks` holds the tests
that keep the remaining columns from becoming features.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data import leaks
from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.errors import FileError, listing
from neurank.io.ids import RoundedIdError, parse_ids
from neurank.io.table import Table, normal_name

FRAME_NAMES = {
    "query": "query_id qid > query topic_id request_id > topic",
    "document": "document_id doc_id docno venue_id item_id place_id business_id "
    "> document doc venue item",
    "label": "label relevance rel grade judgement judgment target > y",
    "split": "split fold",
    "person": "person_id user_id uid customer_id visitor_id member_id client_id participant_id "
    "id_user user_idx user_no user_key user_hash user_uuid person user username customer visitor",
}
"""The names under which a feature table's columns are found without a setting.

Names before a `>` win over those after it. Among names of equal standing the first counts, if the
columns agree.
"""

VENUE_NAMES = {
    "person": "person_id user_id uid reviewer_id customer_id person user reviewer "
    "> author_id author",
    "venue": "venue_id place_id business_id item_id poi_id restaurant_id "
    "venue place business item poi restaurant > location_id",
    "rating": "rating stars score user_rating > value count visits",
    "date": "date datetime timestamp created_at rated_at visited_at > time",
    "text": "text > review_text > review > comment > body > content",
    "name": "name > title > venue_name",
    "url": "url > website",
    "description": "description",
    "city": "city > town",
    "state": "state > region > province",
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "categories": "categories > category > cuisines > cuisine > types > type",
    "keywords": "keywords > keyword > tags",
    "source": "source",
    "photos": "photos > photo_count",
    "age": "age",
    "birth_year": "birth_year year_of_birth",
    "gender": "gender > sex",
    "friend": "friend_id friend user2 person2",
}
"""The same for the tables of `data=tables`."""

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


def all_names(names: str) -> list[str]:
    """The names of one entry of `FRAME_NAMES` or `VENUE_NAMES`."""
    return names.replace(">", " ").split()


def named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns that have one of `names`, however it is spelled, in the order of `names`."""
    spelled = [(normal_name(column), column) for column in columns]
    wanted = dict.fromkeys(map(normal_name, names))
    return [column for name in wanted for spelling, column in spelled if spelling == name]


def candidates(columns: Collection[str], names: str) -> list[str]:
    """The columns with the names of the highest standing that any column has."""
    return next(filter(None, (named(columns, tier.split()) for tier in names.split(">"))), [])


def choose(
    table: Table,
    columns: Sequence[str],
    setting: str,
    agree: Callable[[Table, str, str], bool] | None = None,
) -> str | None:
    """The first of the columns that fit one role, provided that the others `agree` with it."""
    for rival in columns[1:]:
        if not (agree or same_values)(table, columns[0], rival):
            raise ambiguous(table, [columns[0], rival], setting)
    return columns[0] if columns else None


def ambiguous(table: Table, columns: Sequence[str], setting: str) -> FileError:
    """The error for columns that fit one role and disagree."""
    both = " and ".join(f"'{column}'" for column in columns)
    choices = " or ".join(f"{setting}={column}" for column in columns)
    role = setting.rpartition(".")[2]
    return FileError(table.path, f"{both} could each be the {role}, and differ. Give {choices}.")


def cells(table: Table, column: str) -> pl.Series:
    """A column as text that can be compared, null where it is empty. Nothing is refused."""
    values = table.rows[column]
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object, pl.Duration):
        return pl.repeat(None, len(table), dtype=pl.String, eager=True).alias(column)
    text = table.texts(column)
    with suppress(RoundedIdError):
        return parse_ids(text)
    return text


def holds_dates(table: Table, column: str) -> bool:
    """Whether a column's first values are dates. Bare numbers also need a name that says so."""
    if table.rows[column].dtype in (pl.Date, pl.Datetime):
        return bool(table.rows[column].count())
    text = cells(replace(table, rows=table.rows.head(leaks.SAMPLE)), column).drop_nulls()
    numbers = text.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return leaks.may_name_time(column) and leaks.is_time_stamp(column, numbers.to_numpy())
    date = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]|$)"
    year = r"\b(19|20)\d\d\b|^\d\d?/\d\d?/\d\d\b"
    return bool(text.str.contains(year if leaks.may_name_time(column) else date).all())


def determines(one: pl.Series, other: pl.Series) -> bool:
    """Whether rows that share a value of `one` also share that of `other`."""
    return pl.DataFrame({"one": one, "other": other}).n_unique() == one.n_unique()


def same_values(table: Table, one: str, other: str) -> bool:
    """Whether two columns are equal in every row."""
    return bool(cells(table, one).eq_missing(cells(table, other)).all())


def same_ids(table: Table, one: str, other: str) -> bool:
    """Whether `other` repeats the ids of `one` or only names them, as `venue` does `venue_id`."""
    describes = leaks.is_id_name(one) and not leaks.is_id_name(other)
    return same_values(table, one, other) or (
        describes and determines(cells(table, one), cells(table, other))
    )


def same_groups(table: Table, one: str, other: str) -> bool:
    """Whether two columns group the rows alike, or `other` only names the ids of `one`."""
    first, second = cells(table, one), cells(table, other)
    return (determines(first, second) and determines(second, first)) or same_ids(table, one, other)


def describe(found: Mapping[str, str]) -> str:
    """Roles and their columns, for the log."""
    return ", ".join(f"{role}={column}" for role, column in found.items())


def listed(names: object) -> list[str]:
    """A setting that takes one name or several, as a list of text."""
    if names is None:
        return []
    return [str(name) for name in names] if isinstance(names, list | tuple) else [str(names)]


@dataclass(frozen=True)
class Features:
    """The features of a table, and what became of its other columns."""

    matrix: NDArray[np.float32]
    info: dict[str, ColumnInfo]
    """By name, in the order of the matrix's columns."""
    uses: dict[str, Use]
    """By the table's column names."""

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

    def read(self) -> Features:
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
        if not info or not len(self.table):
            reasons = listing((f"{column} ({use})" for column, use in uses.items()), 10)
            message = "The table has no features. Give it rows with numbers."
            if uses and len(self.table):
                setting = "data.features" if self.evidence.ids else "data.join_features"
                message += f" Left out: {reasons}. To use one, give {setting}=[NAME]."
            raise FileError(self.table.path, message)
        return Features(np.hstack(blocks), info, uses)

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
        return bool(first.str.contains(r"\d[-/.]\d+[-/.]\d").any()) and holds_dates(
            self.table, column
        )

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
    table: Table, categorical: object, model_columns: ModelColumns | None
) -> list[str]:
    """The columns that the user names as categories, and those that a model took as such."""
    kinds = model_columns if isinstance(model_columns, Mapping) else {}
    stored = [column for column in table.rows.columns if kinds.get(column) == "category"]
    return [*map(table.need, listed(categorical)), *stored]


def forced_columns(table: Table, features: object, model_columns: ModelColumns | None) -> list[str]:
    """The columns that the user names as features, and those of a model that the table has."""
    wanted = set(model_columns or ())
    stored = [c for c in table.rows.columns if c in wanted or {f"{c}_0", f"{c}_1"} <= wanted]
    return [*map(table.need, listed(features)), *stored]
