"""A folder of a researcher's tables: which file is which, and which column."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path

import polars as pl

from neurank.data import roles
from neurank.data.roles import VENUE_NAMES, all_names
from neurank.data.tables.sheet import Sheet
from neurank.errors import FileError, NeurankError, listing, unknown
from neurank.io.table import Table, named
from neurank.io.table_file import read_table
from neurank.settings import Names, check_settings, listed

SYNONYMS = {key: all_names(names) for key, names in VENUE_NAMES.items()}
"""The names under which each column is found without a setting."""

SUFFIXES = ("csv", "tsv", "txt", "jsonl", "ndjson", "json", "parquet")
OTHER_SUFFIXES = ("dat", "xlsx", "xls", "ods")
OTHER_NAMES = {"ratings": ("interactions",), "venues": ("items", "places", "movies", "products")}
"""Other names and suffixes count only where no file has a table's own."""
ATOMIC = {"ratings": ".inter", "venues": ".item", "people": ".user"}
"""The suffixes of RecBole's files."""
COLON_HEADERS = {
    "ratings": ("person", "venue", "rating", "date"),
    "venues": ("venue", "name", "categories"),
}
"""The columns of files with `::` between fields and no header, as MovieLens has them."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ColumnNames:
    """What your tables call each column, where that is none of its usual names.

    Each setting takes a name, or a list of the column's names in different tables.

    Args:
        person: The id of the person who rates or reviews.
        venue: The id of the item.
        rating: The rating, or with `data.counts=true` the number of visits.
        date: When the rating or review was given.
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
    rating: Names = None
    date: Names = None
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


@dataclass(frozen=True, kw_only=True)
class FileNames:
    """Each table's file in the folder, where it is not named after the table.

    Each setting takes a file name, or a list of files to stack.

    Args:
        ratings: Who rated or visited what. No other table is required.
        venues: The items and their attributes.
        reviews: Review texts.
        people: The people and their attributes.
        friends: Pairs of friends.
        categories: Pairs of an item and a category.
    """

    ratings: Names = None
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
            if kind not in vars(self.files):
                raise unknown("table", f"data.header.{kind}", vars(self.files))

    def paths(self, kind: str) -> list[Path]:
        """The files of one kind of table."""
        return [self.path / name for name in listed(getattr(self.files, kind))] or self._named(kind)

    def tables(self, kind: str, required: bool = False) -> list[Sheet]:
        """The table of one kind, in as many parts as it has files."""
        if self.opened.get(kind):
            return self.opened[kind]
        paths = self.paths(kind)
        if required and not paths:
            raise FileError(
                self.path,
                f"There is no {kind}.csv, .tsv, .jsonl or .parquet here. "
                f"Add it, or name the file with data.files.{kind}=NAME.",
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
        if key not in found:
            column = table.find(*listed(getattr(self.columns, key))) or self._choose(table, key)
            if column := column or table.find(*others):
                found[key] = column
        return found.get(key)

    def need(self, table: Table, key: str, *others: str) -> str:
        """As `find`, for a column that must be there."""
        names = listed(getattr(self.columns, key)) or [key]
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

    def log_roles(self) -> None:
        """Give the roles of all tables' columns in one line."""
        tables = (
            f"{Path(t.path).name}: {roles.describe(found)}" for t, found in self.found.items()
        )
        log.info("%s: %s.", self.path, "; ".join(tables))

    def check_columns(self) -> None:
        """Refuse a column setting that matched nothing, as it would be ignored in silence."""
        opened = [table for tables in self.opened.values() for table in tables]
        for key in (column.name for column in fields(self.columns)):
            for name in listed(getattr(self.columns, key)):
                if not any(table.find(name) for table in opened):
                    found = dict.fromkeys(c for table in opened for c in table.rows.columns)
                    raise NeurankError(
                        f"No table in {self.path} has the column '{name}' of data.columns.{key}. "
                        f"Found: {listing(found, 60)}."
                    )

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
        given = [name for names in vars(self.columns).values() for name in listed(names)]
        taken = named(table.rows.columns, given)
        return roles.candidates([c for c in table.rows.columns if c not in taken], VENUE_NAMES[key])

    def _names(self, key: str) -> list[str]:
        return [*listed(getattr(self.columns, key)), *SYNONYMS[key]]

    def _named(self, kind: str) -> list[Path]:
        def files(stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
            names = {
                f"{s}.{suffix}{gz}" for s in stems for suffix in suffixes for gz in ("", ".gz")
            }
            return [file for file in present if file.name.lower() in names]

        present = sorted(self.path.iterdir())
        found = (
            files([kind], SUFFIXES)
            or files([kind, *OTHER_NAMES.get(kind, ())], SUFFIXES + OTHER_SUFFIXES)
            or [file for file in present if file.suffix == ATOMIC.get(kind) and file.name[0] != "."]
        )
        if len(found) > 1:
            both = " and ".join(file.name for file in found)
            raise FileError(self.path, f"It holds {both}. Choose with data.files.{kind}=NAME.")
        return found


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
