"""A folder of a researcher's tables: which file is which, and which column."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import polars as pl

from neurank.data import roles
from neurank.data.roles import VENUE_NAMES, all_names
from neurank.data.tables.files import KINDS, PART_SETTINGS, named_files, rating_files, table_files
from neurank.data.tables.sheet import Sheet
from neurank.errors import FileError, NeurankError, listing, unknown
from neurank.io.faults import shorten
from neurank.io.table import Table, named
from neurank.io.table_file import read_table
from neurank.settings import Means, Name, Names, check_settings, listed

NAMES = {**VENUE_NAMES, "order": ""}
SYNONYMS = {key: all_names(names) for key, names in NAMES.items()}
"""The names under which each column is found without a setting."""

COLON_HEADERS = {
    "ratings": ("person", "item", "rating", "date"),
    "venues": ("item", "name", "categories"),
}
"""The columns of files with `::` between fields and no header, as MovieLens has them."""

NamesOrFalse = Annotated[Names | Literal[False], Means("a name, a list of names or false")]
SplitName = Annotated[Name | Literal[False] | None, Means("a name or false")]

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ColumnNames:
    """What your tables call each column, where that is none of its usual names.

    Each setting takes a name, or a list of the column's names in different tables.

    Args:
        person: The id of the person who rates or reviews.
        venue: The id of the item.
        rating: The rating, or with `data.counts=true` the number of visits. `false` says that
            there is none, and each row is one visit.
        date: When the rating or review was given. `false` says that no column tells.
        order: Numbers that order each person's ratings, where there are no dates. `false` says
            that there are none.
        text: The text of a review.
        name: The item's name.
        url: The item's website.
        description: A text about the item.
        city: The venue's city.
        state: The venue's state or region.
        latitude: The venue's latitude, in degrees.
        longitude: The venue's longitude, in degrees.
        categories: The item's list of categories, or one category per row of `categories`.
        keywords: The item's list of keywords.
        source: The site that a row comes from, if there are several.
        photos: The number of photos of the item.
        age: The person's age in years.
        birth_year: The person's year of birth, in place of an age.
        gender: The person's gender.
        friend: The id of the second person in a row of `friends`.
    """

    person: Names = None
    venue: Names = None
    rating: NamesOrFalse = None
    date: NamesOrFalse = None
    order: NamesOrFalse = None
    text: Names = None
    name: Names = None
    url: Names = None
    description: Names = None
    city: Names = None
    state: Names = None
    latitude: Names = None
    longitude: Names = None
    categories: Names = None
    keywords: Names = None
    source: Names = None
    photos: Names = None
    age: Names = None
    birth_year: Names = None
    gender: Names = None
    friend: Names = None

    def __post_init__(self) -> None:
        check_settings(ColumnNames, vars(self), "data.columns")

    def of(self, key: str) -> list[str]:
        """The names that one setting gives."""
        return [] if getattr(self, key) is False else listed(getattr(self, key))


@dataclass(frozen=True, kw_only=True)
class FileNames:
    """Each table's file in the folder, where it is not named after the table.

    Each setting takes a file, a subfolder or a pattern of parts, or a list of these to stack.

    Args:
        ratings: Who rated or visited what. No other table is required. Beside `test`, these are
            the training ratings.
        validation: The validation ratings of a given split.
        test: The test ratings of a given split.
        venues: The items and their attributes.
        reviews: Review texts.
        people: The people and their attributes.
        friends: Pairs of friends.
        categories: Pairs of an item and a category.
    """

    ratings: Names = None
    validation: Names = None
    test: Names = None
    venues: Names = None
    reviews: Names = None
    people: Names = None
    friends: Names = None
    categories: Names = None

    def __post_init__(self) -> None:
        check_settings(FileNames, vars(self), "data.files")


@dataclass(eq=False)
class Folder:
    """Opens a folder's tables and finds their columns, as the settings say."""

    path: Path
    files: FileNames = field(default_factory=FileNames)
    columns: ColumnNames = field(default_factory=ColumnNames)
    header: Mapping[str, Sequence[str]] = field(default_factory=dict)
    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None
    strict: bool = True
    split: SplitName = None
    opened: dict[str, list[Sheet]] = field(default_factory=dict, init=False)
    """The tables read so far, by kind."""
    found: dict[Table, dict[str, str]] = field(default_factory=dict, init=False)
    """Each table's columns that have been given a role, by role."""

    def __post_init__(self) -> None:
        if not self.path.is_dir():
            remedy = "Name the one that holds the tables."
            if self.path.is_file():
                remedy = f"Give data.path={self.path.parent} data.files.ratings={self.path.name}."
            raise FileError(self.path, f"This is not a folder. {remedy}")
        for kind in self.header:
            if kind not in KINDS:
                raise unknown("table", f"data.header.{kind}", KINDS)

    def paths(self, kind: str) -> list[Path]:
        """The files of one kind of table."""
        if kind == "ratings":
            return list(self.parts())
        return self._given(kind) or named_files(self.path, kind)

    def parts(self) -> dict[Path, str]:
        """Each file of ratings with its part of the split, which is `train` if there is none."""
        given = {part: self._given(setting) for part, setting in PART_SETTINGS.items()}
        return rating_files(self.path, given)

    def file_names(self, kind: str) -> str:
        """The files of one kind of table, for a message."""
        return " or ".join(path.name for path in self.paths(kind))

    def tables(self, kind: str, required: bool = False) -> list[Sheet]:
        """The table of one kind, in as many parts as it has files."""
        if self.opened.get(kind):
            return self.opened[kind]
        paths = self.paths(kind)
        if required and not paths:
            others = listing((file.name for file in table_files(self.path)), 10)
            raise FileError(
                self.path,
                f"There is no {kind}.csv, .tsv, .jsonl or .parquet here. "
                f"Add it, or name the file with data.files.{kind}=NAME."
                + (f" Found: {others}." if others else ""),
            )
        tables = (
            read_table(
                path,
                expect=["id", *(name for key in SYNONYMS for name in self._names(key))],
                header=self.header.get(kind),
                default_header=COLON_HEADERS.get(kind, ()),
                encoding=self.encoding,
                decimal=self.decimal,
                date_format=self.date_format,
                strict=self.strict,
            )
            for path in paths
        )
        self.opened[kind] = [Sheet.of(table, self.strict) for table in tables]
        return self.opened[kind]

    def find(self, table: Table, key: str, *others: str) -> str | None:
        """The column that holds `key`, which in this table may also have one of `others` names."""
        found = self.found.setdefault(table, {})
        if key not in found and getattr(self.columns, key) is not False:
            column = table.find(*self.columns.of(key)) or self._choose(table, key)
            if column := column or table.find(*others):
                found[key] = column
        return found.get(key)

    def need(self, table: Table, key: str, *others: str) -> str:
        """As `find`, for a column that must be there."""
        names = self.columns.of(key) or [_word(key)]
        if not self.find(table, key, *others) and _lacks_header(table):
            kind = next(kind for kind, tables in self.opened.items() if table in tables)
            example = ",".join(COLON_HEADERS.get(kind, ("NAME", "NAME")))
            raise FileError(
                table.path,
                f"Its first line holds values, not names: {listing(table.rows.columns, 6)}. "
                f"Name its columns in order, as in 'data.header.{kind}=[{example}]'.",
            )
        return self.find(table, key, *others) or table.need(*names, setting=f"data.columns.{key}")

    def optional(self, table: Table, **readers: str) -> dict[str, pl.Series]:
        """Those of the keys that the table has, each read by the `Table` method that is named."""
        found = {key: column for key in readers if (column := self.find(table, key))}
        return {key: getattr(table, readers[key])(column) for key, column in found.items()}

    def unread(self, table: Table) -> list[str]:
        """The columns that have no role so far."""
        taken = self.found.get(table, {}).values()
        return [column for column in table.rows.columns if column not in taken]

    def log_roles(self) -> None:
        """Give the roles of all tables' columns in one line, and the ratings' unread columns."""
        tables = []
        for table, found in self.found.items():
            words = {_word(key): column for key, column in found.items()}
            unread = self.unread(table) if table in self.opened["ratings"] else []
            rest = f" (not read: {listing(map(shorten, unread))})" if unread else ""
            tables.append(f"{Path(table.path).name}: {roles.describe(words)}{rest}")
        log.info("%s: %s.", self.path, "; ".join(tables))

    def close(self) -> None:
        """Forget the tables, so that their memory is freed."""
        self.opened.clear()
        self.found.clear()

    def check_columns(self) -> None:
        """Refuse a column setting that matched nothing, as it would be ignored in silence."""
        opened = [table for tables in self.opened.values() for table in tables]
        for key in (column.name for column in fields(self.columns)):
            for name in self.columns.of(key):
                if not any(table.find(name) for table in opened):
                    found = dict.fromkeys(c for table in opened for c in table.rows.columns)
                    raise NeurankError(
                        f"No table in {self.path} has the column '{name}' of data.columns.{key}. "
                        f"Found: {listing(found, 60)}."
                    )

    def _given(self, setting: str) -> list[Path]:
        return [self.path / name for name in listed(getattr(self.files, setting))]

    def _choose(self, table: Table, key: str) -> str | None:
        columns, setting = self._candidates(table, key), f"data.columns.{key}"
        if len(columns) < 2:
            return next(iter(columns), None)
        columns = [c for c in columns if roles.cells(table, c).is_not_null().any()] or columns[:1]
        if key == "date":
            return _finest_date(Sheet.of(table, strict=True), columns, setting)
        if key not in ("person", "venue", "friend"):
            return roles.choose(table, columns, setting)
        # Tables are joined by the ids that they share.
        others = (self._candidates(t, key) for tables in self.opened.values() for t in tables)
        shared = named(columns, [names[0] for names in others if len(names) == 1])
        return roles.choose(table, shared or columns, setting, roles.same_ids)

    def _candidates(self, table: Table, key: str) -> list[str]:
        """The best-named columns for `key`, other than those that settings give another role."""
        given = [name for other in vars(self.columns) for name in self.columns.of(other)]
        taken = named(table.rows.columns, given)
        return roles.candidates([c for c in table.rows.columns if c not in taken], NAMES[key])

    def _names(self, key: str) -> list[str]:
        return [*self.columns.of(key), *SYNONYMS[key]]


def _word(key: str) -> str:
    """What messages call a column. The tables may be about films or products."""
    return "item" if key == "venue" else key


def _lacks_header(table: Table) -> bool:
    return any(name.replace(".", "").isdecimal() for name in table.rows.columns)


def _finest_date(table: Table, columns: Sequence[str], setting: str) -> str:
    """Of columns that give the same days, the one that tells most ratings apart."""
    dates = {columns[0]: table.dates(columns[0])}
    for column in columns[1:]:
        with suppress(FileError):  # It holds no dates, as a time of day does not.
            dates[column] = table.dates(column)
    for column, values in dates.items():
        # A local date is up to 14 hours off the day in UTC.
        if ((values - dates[columns[0]]).abs() > timedelta(hours=38)).any():
            raise roles.ambiguous(table, [columns[0], column], setting)
    return max(dates, key=lambda column: (dates[column].count(), dates[column].n_unique()))
