"""A folder of a researcher's tables: which file is which, and which column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import polars as pl

from neurank.errors import FileError, NeurankError, listing
from neurank.io.table import Table
from neurank.io.table_file import read_table

SYNONYMS = {
    "person": "person_id user_id uid reviewer_id author_id customer_id person user reviewer author",
    "venue": "venue_id place_id business_id item_id poi_id restaurant_id location_id "
    "venue place business item poi restaurant",
    "rating": "rating stars score value count visits",
    "date": "date datetime timestamp time created_at rated_at visited_at",
    "text": "text review_text review comment body content",
    "name": "name title venue_name",
    "url": "url website",
    "description": "description",
    "city": "city town",
    "state": "state region province",
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "categories": "categories category cuisines cuisine types type",
    "keywords": "keywords keyword tags",
    "source": "source",
    "photos": "photos photo_count",
    "age": "age",
    "birth_year": "birth_year year_of_birth",
    "gender": "gender sex",
    "friend": "friend_id friend user2 person2",
}
"""The names under which each column is found without a setting. The first one present counts."""

SUFFIXES = ("csv", "tsv", "txt", "jsonl", "ndjson", "json", "parquet")

Names = str | Sequence[str] | None


@dataclass(frozen=True, kw_only=True)
class ColumnNames:
    """What the tables call a column, where that is none of its `SYNONYMS`."""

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


@dataclass(frozen=True, kw_only=True)
class FileNames:
    """Each table's file or files within the folder, where they are not named after the table."""

    ratings: Names = None
    venues: Names = None
    reviews: Names = None
    people: Names = None
    friends: Names = None
    categories: Names = None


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
    opened: list[Table] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if not self.path.is_dir():
            raise FileError(self.path, "This is not a folder. Name the one that holds the tables.")

    def paths(self, kind: str) -> list[Path]:
        """The files of one kind of table."""
        return [self.path / name for name in _listed(getattr(self.files, kind))] or self._named(
            kind
        )

    def tables(self, kind: str, required: bool = False) -> list[Table]:
        """The table of one kind, in as many parts as it has files."""
        paths = self.paths(kind)
        if required and not paths:
            raise FileError(
                self.path,
                f"There is no {kind}.csv, .tsv, .jsonl or .parquet here. "
                f"Add it, or name the file with data.files.{kind}=NAME.",
            )
        tables = [
            read_table(
                path,
                expect=["id", *(name for key in SYNONYMS for name in self._names(key))],
                header=self.header.get(kind),
                encoding=self.encoding,
                decimal=self.decimal,
                date_format=self.date_format,
            )
            for path in paths
        ]
        self.opened += tables
        return tables

    def find(self, table: Table, key: str) -> str | None:
        """The column that holds `key`, if the table has one."""
        return table.find(*self._names(key))

    def need(self, table: Table, key: str, *others: str) -> str:
        """The column that holds `key`, which in this table may also have one of `others` names."""
        names = self._names(key)
        shown = [] if getattr(self.columns, key) or table.find(*names, *others) else [key]
        return table.need(*shown, *names, *others, setting=f"data.columns.{key}")

    def optional(self, table: Table, **readers: str) -> dict[str, pl.Series]:
        """Those of the keys that the table has, each read by the `Table` method that is named."""
        found = {key: column for key in readers if (column := self.find(table, key))}
        return {key: getattr(table, readers[key])(column) for key, column in found.items()}

    def check_columns(self) -> None:
        """Refuse a column setting that matched nothing, as it would be ignored in silence."""
        for key in (column.name for column in fields(self.columns)):
            for name in _listed(getattr(self.columns, key)):
                if not any(table.find(name) for table in self.opened):
                    found = dict.fromkeys(c for table in self.opened for c in table.rows.columns)
                    raise NeurankError(
                        f"No table in {self.path} has the column '{name}' of data.columns.{key}. "
                        f"Found: {listing(found, 60)}."
                    )

    def _names(self, key: str) -> list[str]:
        return [*_listed(getattr(self.columns, key)), *SYNONYMS[key].split()]

    def _named(self, kind: str) -> list[Path]:
        names = {f"{kind}.{suffix}{packed}" for suffix in SUFFIXES for packed in ("", ".gz")}
        found = sorted(file for file in self.path.iterdir() if file.name.lower() in names)
        if len(found) > 1:
            both = " and ".join(file.name for file in found)
            raise FileError(self.path, f"It holds {both}. Choose with data.files.{kind}=NAME.")
        return found


def _listed(names: Names) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in names] if isinstance(names, list | tuple) else [str(names)]
