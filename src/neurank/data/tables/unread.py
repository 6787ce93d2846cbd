"""Columns and files that no usual name fits, but that may hold the rating, count, time or split.

Each is used where its role is certain, and asked about where it is not.
"""

import logging
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path

import polars as pl

from neurank.data import roles
from neurank.data.tables.files import KINDS, PART_SETTINGS, part_of, table_files, words_of
from neurank.data.tables.folder import Folder
from neurank.errors import FileError, listing
from neurank.io.dates import AmbiguousDateError, parse_dates
from neurank.io.faults import shorten
from neurank.io.table import Table, named

COUNT_NAMES = (
    *("count", "counts", "visits", "visit_count", "plays", "play_count", "listen_count"),
    *("checkins", "frequency", "freq", "weight"),
)
ORDER_NAMES = ("step", "seq", "sequence", "order")
PERIOD_NAMES = ("t", "ts", "when", "day", "week", "month", "year", "period")
"""Numbers under these names may order a person's ratings, or may say something else."""
NO_COUNTS = ("id", "index", "unnamed_0", "session_id", "latitude", "lat", "longitude", "lon", "lng")
RATING_WORDS = {"rating", "ratings", "interactions", "inter", "counts", "timestamps"}
SPLIT_WORDS = {"split", "splits", "fold", "folds"}
SAMPLE = 1000
EARLIEST, LATEST = datetime(1995, 1, 1), datetime(2040, 1, 1)
"""Digits that stand for a time between these may be when somebody rated."""

log = logging.getLogger(__name__)


def order_column(folder: Folder, table: Table) -> str | None:
    """The column of numbers that orders each person's ratings. Dates make one needless."""
    if folder.columns.order is not None:
        return None if folder.columns.order is False else folder.need(table, "order")
    if folder.find(table, "date"):
        return None
    numeric = [c for c in named(folder.unread(table), ORDER_NAMES) if table.is_numeric(c)]
    if column := roles.choose(table, numeric, "data.columns.order"):
        folder.found[table]["order"] = column
    return column


def count_column(folder: Folder, table: Table) -> str | None:
    """The column that counts each row's visits, once all other roles are given."""
    if folder.columns.rating is not None:
        return None if folder.columns.rating is False else folder.need(table, "rating")
    unread = folder.unread(table)
    if column := roles.choose(table, named(unread, COUNT_NAMES), "data.columns.rating"):
        folder.found[table]["rating"] = column
        return column
    column = folder.find(table, "rating")
    others = (c for c in folder.unread(table) if not named([c], NO_COUNTS))
    if rivals := [c for c in others if _may_count(table, c)]:
        possible = [column, *rivals] if column else rivals
        raise FileError(
            table.path,
            f"Does a column count the visits? It may be {_quoted(possible)}. Name it, as with "
            f"data.columns.rating={possible[0]}, or give data.columns.rating=false if each row "
            "is one visit.",
        )
    return column


def check_unrated(folder: Folder, table: Table) -> None:
    """Refuse to read a table without a `rating` as visits, if another column may be that."""
    if folder.columns.rating is False:
        return
    if possible := [c for c in folder.unread(table) if not _may_hold_dates(table, c)]:
        raise FileError(
            table.path,
            f"There is no column 'rating'. If it is {_quoted(possible)}, give "
            "data.columns.rating=NAME, with data.counts=true if it counts visits. If each row is "
            "one visit, give data.columns.rating=false.",
        )


def check_undated(folder: Folder, table: Table) -> None:
    """Refuse to read ratings as unordered, if a column may say when they were given."""
    if folder.columns.date is False or folder.columns.order is not None:
        return
    unread, otherwise = folder.unread(table), "If not, give data.columns.date=false."
    for column in unread:
        if _may_hold_dates(table, column):
            raise FileError(
                table.path,
                f"'{column}' holds dates. If they are the ratings', give "
                f"data.columns.date={column}. {otherwise}",
            )
    for column in named(unread, PERIOD_NAMES):
        if table.is_numeric(column):
            raise FileError(
                table.path,
                f"Does '{column}' say in which order each person rated? If so, give "
                f"data.columns.order={column}. {otherwise}",
            )


def check_unread_files(folder: Folder) -> None:
    """Refuse a file that may hold more ratings or their split, and name the other unread ones."""
    read = [path for kind in KINDS for path in folder.paths(kind)]
    unread = [file for file in table_files(folder.path) if file not in read]
    parts = set(folder.parts().values())
    for file in unread:
        part = part_of(file)
        if part and part not in parts and folder.split is None and not folder.files.test:
            raise _split_question(read[0], part, unread)
    for file in unread:
        if words_of(file) & RATING_WORDS and not part_of(file) and not folder.files.ratings:
            raise FileError(
                file,
                f"It may hold ratings, and only {read[0].name} would be read. Choose with "
                f"data.files.ratings={read[0].name}, or stack files as in "
                f"'data.files.ratings=[{read[0].name},{file.name}]'.",
            )
    if folder.split is None and not _has_split(folder):
        ratings = folder.paths("ratings")
        if {"train", "test"} <= set(map(part_of, ratings)):
            raise _split_question(ratings[0], "test", ratings)
        subfolders = sorted(path for path in folder.path.iterdir() if path.is_dir())
        for path in (*unread, *subfolders):
            if words_of(path) & SPLIT_WORDS or (path.is_dir() and path.name.lower() == "test"):
                raise FileError(
                    path,
                    "It may hold a split of the ratings. Give that as their column 'split' or as "
                    "data.files.ratings=NAME data.files.test=NAME, or ignore it with "
                    "data.split=false.",
                )
    if unread:
        log.info("Files that are not read: %s.", listing(file.name for file in unread))


def _has_split(folder: Folder) -> bool:
    in_column = any("split" in found for found in folder.found.values())
    return in_column or "test" in folder.parts().values()


def _split_question(ratings: Path, part: str, files: list[Path]) -> FileError:
    """The question that offers the `files` whose names are closest to that of the `ratings`."""
    by_likeness = sorted(
        files, key=lambda f: SequenceMatcher(a=f.stem, b=ratings.stem).ratio(), reverse=True
    )
    best = {part_of(file): file for file in reversed(by_likeness)}
    if part_of(ratings) == "train":
        best["train"] = ratings
    overrides = [
        f"data.files.{key}={best[p].name}" for p, key in PART_SETTINGS.items() if p in best
    ]
    return FileError(
        best[part],
        f"It may hold the {part} ratings of a given split. Use that with data=tables "
        f"{' '.join(overrides)}, or ignore it with data.split=false.",
    )


def _may_count(table: Table, column: str) -> bool:
    if not table.is_numeric(column) or _may_hold_dates(table, column):
        return False
    numbers = roles.cells(table, column).cast(pl.Float64, strict=False)
    return table.rows[column].drop_nulls().n_unique() > 1 and not (numbers < 0).any()


def _may_hold_dates(table: Table, column: str) -> bool:
    if roles.holds_dates(table, column):
        return True
    text = roles.cells(replace(table, rows=table.rows.head(SAMPLE)), column).drop_nulls()
    try:
        dates = parse_dates(text.filter(text != "0"))
    except AmbiguousDateError:
        return True
    return len(dates) > 0 and dates.is_between(EARLIEST, LATEST).fill_null(False).all()


def _quoted(columns: list[str]) -> str:
    return " or ".join(f"'{shorten(column)}'" for column in columns[:6])
