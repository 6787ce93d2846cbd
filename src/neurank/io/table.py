"""A user's table, whose columns are found by name and read as ids, numbers, dates or lists."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.errors import FileError, listing
from neurank.io.dates import AmbiguousDateError, is_counter, parse_dates, without_placeholders
from neurank.io.faults import shorten
from neurank.io.ids import ROUNDED, ROUNDED_REMEDY, RoundedIdError, parse_ids
from neurank.io.lists import cleaned, parse_lists
from neurank.io.missing import WORDS, certainly_missing, spellings, with_nulls
from neurank.io.numbers import PLAIN, read_numbers

MAX_COLUMNS = 20_000
MAX_CELLS = 1 << 31

_SAMPLE = 1000
_MOST_GRADES = 12
_RARE = 0.1
"""A column with a value in fewer of its rows may be one of notes."""
_DOTTED = r"^\s*v?\d+\.\d+(\.\d|-?[a-z]{2})"
"""Versions, dates and addresses."""


def normal_name(name: object) -> str:
    """A column's name without what does not tell columns apart: `User ID` is `userid`."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """The columns that have one of `names`, however it is spelled, in the order of `names`."""
    spelled = [(normal_name(column), column) for column in columns]
    wanted = dict.fromkeys(map(normal_name, names))
    return [column for name in wanted for spelling, column in spelled if spelling == name]


def only_column(path: str | Path, columns: Sequence[str], role: str) -> str:
    """The one column that fits a role. Two are refused."""
    if len(columns) > 1:
        one, other = map(shorten, columns[:2])
        raise FileError(
            path, f"Both '{one}' and '{other}' may be the {role}. Rename or remove one."
        )
    return columns[0]


def check_size(path: str | Path, rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise FileError(path, f"The table passes the limits of {limits}. Keep a part of it.")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows as a file gives them. A value that cannot be read is refused with its line."""

    path: str | Path
    rows: pl.DataFrame
    """Text, and lists of text, unless the source has types, as Parquet has."""
    lines: pl.Series | None = None
    """The line on which each row starts, if the source has lines."""
    separator: str = ","
    decimal: str | None = None
    date_format: str | None = None
    spaced: tuple[str, ...] = ()
    """The columns of text whose items, as lists, have spaces between them."""
    files: pl.Series | None = None
    """The file of each row, if there are several."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: pl.Series) -> Self:
        """The rows with these indices, which keep their lines and files."""
        lines, files = (None if one is None else one[rows] for one in (self.lines, self.files))
        return replace(self, rows=self.rows[rows], lines=lines, files=files)

    def find(self, *names: str) -> str | None:
        """The column with the first of `names` that the table has, however it is spelled."""
        columns = self.rows.columns
        for name in names:
            if found := [name] if name in columns else named(columns, [name]):
                return only_column(self.path, found, name)
        return None

    def need(self, *names: str, setting: str | None = None) -> str:
        """As `find`, for a column that must be there. `setting` is the override that names it."""
        if (column := self.find(*names)) is not None:
            return column
        found = listing(map(shorten, self.rows.columns))
        remedy = "Give the file a header with that name."
        if setting:
            remedy = f"Name the right one with {setting}=NAME."
        raise FileError(self.path, f"There is no column '{names[0]}'. Found: {found}. {remedy}")

    def refuse(self, faulty: pl.Series, column: str, problem: str, remedy: str = "") -> None:
        """Raise the `fault` of the rows that `faulty` marks, if there are any."""
        if faulty.any():
            raise self.fault(faulty, column, problem, remedy)

    def fault(self, faulty: pl.Series, column: str, problem: str, remedy: str) -> FileError:
        """An error with the count of the `faulty` rows, and the first one's line and value."""
        row, count = faulty.arg_true()[0], faulty.sum()
        value = self.rows[column].slice(row, 1).to_list()[0]
        shown = "" if value in (None, "") else f" '{shorten(str(value))}'"
        rows = "1 row" if count == 1 else f"first of {count:,} rows"
        message = f"{shorten(column)}{shown} {problem} ({rows}). {remedy}".strip()
        path = self.path if self.files is None else self.files[row]
        if self.lines is None:
            first = 0 if self.files is None else (self.files == path).arg_true()[0]
            return FileError(path, f"Row {row - first + 1}: {message}")
        return FileError(path, message, self.lines[row])

    def ids(self, column: str) -> pl.Series:
        """A column as `parse_ids` reads it. Every row must have a value."""
        values = self.rows[column]
        if not values.dtype.is_numeric():
            text = self._text(column)
            values = with_nulls(text, certainly_missing(text))
            if self.separator != "," and values.str.ends_with(",0").all():  # A decimal comma.
                values = values.str.replace(r"^(\d+),0$", "${1}.0")
        ids = self._parse_ids(column, values)
        self.refuse(ids.is_null(), column, "is missing", "Fill it in, or remove the row.")
        return ids

    def optional_ids(self, column: str) -> pl.Series:
        """A column as ids, null where it is missing."""
        return self._parse_ids(column, self.texts(column))

    def texts(self, column: str) -> pl.Series:
        """A column as text, null where it is missing. A list has commas between its items.

        A word such as `NA` or `Nan` is a value, unless the table has it in place of numbers.
        """
        is_list = self.rows[column].dtype in (pl.List(pl.String), pl.List(pl.Null))
        text = self.lists(column).list.join(", ") if is_list else self._text(column)
        missing = certainly_missing(text)
        if words := spellings(text, WORDS) - missing:
            missing |= words & self._missing_in_table
        return with_nulls(text, missing)

    def lists(self, column: str) -> pl.Series:
        """A column as lists of text. Cells of text are read by `parse_lists`."""
        values = self.rows[column]
        if isinstance(values.dtype, pl.List | pl.Array) and not values.dtype.inner.is_nested():
            return cleaned(values.cast(pl.List(pl.String)))
        text = self._values(column)
        lists = text.str.extract_all(r"\S+") if column in self.spaced else parse_lists(text)
        remedy = 'Write all its items, as in ["a", "b"] or a|b.'
        self.refuse(lists.is_null() & text.is_not_null(), column, "is not a whole list", remedy)
        return lists

    def numbers(self, column: str) -> pl.Series:
        """A column as finite numbers, null where it is missing."""
        values = self.rows[column]
        if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
            numbers = values.cast(pl.Float64)
        else:
            numbers = self._parse_numbers(column)
        self.refuse(
            numbers.is_infinite(), column, "is infinite", "Leave it empty if it is missing."
        )
        return numbers.fill_nan(None)

    def grades(self, column: str, label_map: Mapping[Any, float] | None) -> pl.Series:
        """A column of labels as numbers. Words need a `label_map`, and match it in any case."""
        if not label_map:
            self._refuse_words(column)
            return self.numbers(column)
        words = self._parse_ids(column, self._text(column))
        exact = {str(word): float(grade) for word, grade in label_map.items()}
        in_any_case = {word.lower(): grade for word, grade in exact.items()}
        grades = words.str.to_lowercase().replace_strict(
            in_any_case, default=None, return_dtype=pl.Float64
        )
        grades = words.replace_strict(exact, default=grades, return_dtype=pl.Float64)
        if not grades.count() and self.is_numeric(column):  # The map is for another file.
            return self.numbers(column)
        unmapped = grades.is_null() & with_nulls(words).is_not_null()
        self.refuse(unmapped, column, "has no grade", "Add it to data.label_map.")
        return grades

    def is_numeric(self, column: str) -> bool:
        """Whether a column holds numbers or vectors.

        It does if all its values can be read as such. It also does if most are plain numbers, so
        that a slip among them is refused, unless the others show it to hold versions or notes.
        """
        values = self.rows[column]
        if values.dtype.is_temporal() or values.dtype in (pl.Struct, pl.Binary, pl.Object):
            return False
        if nested := values.dtype.is_nested():
            values = values.drop_nulls().head(_SAMPLE).explode()
        if values.dtype.is_nested() or values.dtype.is_numeric():
            return values.dtype.is_numeric()
        text = values.cast(pl.String)
        text = text.filter(text != "")
        sample = with_nulls(text.gather_every(1 + len(text) // _SAMPLE).str.strip_chars())
        sample = sample.drop_nulls().str.to_lowercase()
        plain = 2 * sample.str.contains(PLAIN).sum() >= len(sample)
        if nested or (plain and sample.str.starts_with("[").any()):
            return plain
        if plain and len(text) >= _RARE * len(self) and not text.str.contains(_DOTTED).any():
            return True
        if all(read_numbers(sample, mark).has_nulls() for mark in ".,"):
            return False
        try:
            # Not `self`, which may be of a kind that passes over the rows at fault.
            Table(self.path, self.rows, None, self.separator, self.decimal).numbers(column)
        except FileError:
            return False
        return True

    def block(self, column: str) -> tuple[list[str], NDArray[np.floating[Any]]]:
        """A column of numbers in 64 bits, or of vectors of one length in 32, as named columns."""
        matrix: NDArray[np.floating[Any]]
        values = self.rows[column]
        if values.dtype == pl.String and values.str.starts_with("[").any():
            values = self._values(column).str.extract_all(r'[^\s,"\[\]]+')
        if isinstance(values.dtype, pl.List | pl.Array):
            matrix = self._vectors(column, values.cast(pl.List(values.dtype.inner)))
            names = [f"{column}_{i}" for i in range(matrix.shape[1])]
        else:
            names, matrix = [column], self.numbers(column).to_numpy()[:, None]
        beyond = pl.Series(np.asarray((abs(matrix) > np.finfo(np.float32).max).any(axis=1)))
        self.refuse(beyond, column, "is not a finite 32-bit number", "Scale the column down.")
        return names, matrix

    def dates(self, column: str) -> pl.Series:
        """A column as times, null where it is missing. Those with a zone are moved to UTC."""
        values = self.rows[column]
        if values.dtype in (pl.Date, pl.Datetime):
            return without_placeholders(values.cast(pl.Datetime("us")))
        text = self._values(column)
        text = with_nulls(text, {"0", "0.0", "0.00"})
        try:
            dates = parse_dates(text, self.date_format)
        except AmbiguousDateError as error:
            raise self._ambiguous(column, error) from None
        remedy = "Write it like 2024-01-31, or give a data.date_format such as '%d/%m/%Y'."
        self.refuse(dates.is_null() & text.is_not_null(), column, "is not a date", remedy)
        return without_placeholders(dates)

    def times(self, column: str) -> pl.Series:
        """A column as numbers that grow with time, null where it is missing.

        Dates become Unix seconds, also if they are written as digits, and 0 among them is missing.
        A counter, such as a day's number, stays as it is, and so does any number if the
        `date_format` is `%s`.
        """
        if not self.rows[column].dtype.is_temporal() and self.date_format in (None, "%s"):
            text = self._values(column)
            all_numbers = text.cast(pl.Float64, strict=False).count() == text.count()
            try:
                if all_numbers and (self.date_format == "%s" or is_counter(text)):
                    return self.numbers(column)
            except AmbiguousDateError as error:
                raise self._ambiguous(column, error) from None
        return self.dates(column).dt.epoch("us") / 1e6

    def _refuse_words(self, column: str) -> None:
        if self.rows[column].dtype.is_nested() or self.is_numeric(column):
            return
        words = self.texts(column).drop_nulls().unique(maintain_order=True)
        if len(words) <= _MOST_GRADES and read_numbers(words, ".").null_count() > 1:
            pairs = ",".join(f"{shorten(word)}:GRADE" for word in words)
            raise FileError(
                self.path,
                f"The labels in '{shorten(column)}' are words. Write numbers, or give each its "
                f"grade, with 0 for not relevant: 'data.label_map={{{pairs}}}'.",
            )

    def _ambiguous(self, column: str, error: AmbiguousDateError) -> FileError:
        choices = " or ".join(f"\"data.date_format='{one}'\"" for one in error.formats)
        note = " %s keeps the numbers as they are." if "%s" in error.formats else ""
        remedy = f"Write it like 2024-01-31, or give {choices}.{note}"
        return self.fault(error.rows, column, "is an ambiguous date", remedy)

    def _values(self, column: str) -> pl.Series:
        """The text of a column of numbers, dates or lists, where no word such as `NA` is a name."""
        return with_nulls(self._text(column))

    @cached_property
    def _missing_in_table(self) -> set[str]:
        """The spellings of a missing value that some column leaves in no doubt."""
        columns = self.rows.select(pl.col(pl.String))
        return set().union(*(certainly_missing(text.str.strip_chars()) for text in columns))

    def _text(self, column: str) -> pl.Series:
        values = self.rows[column]
        if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object, pl.Duration):
            self.refuse(values.is_not_null(), column, "is not a single number or text")
            return pl.repeat(None, len(self), dtype=pl.String, eager=True).alias(column)
        return values.cast(pl.String).str.strip_chars()

    def _parse_ids(self, column: str, values: pl.Series) -> pl.Series:
        try:
            return parse_ids(values)
        except RoundedIdError as error:
            self.refuse(error.rows, column, ROUNDED, ROUNDED_REMEDY)
            return parse_ids(values.set(error.rows, None))

    def _vectors(self, column: str, values: pl.Series) -> NDArray[np.float32]:
        lengths = values.list.len()
        given = (lengths > 0).fill_null(False)
        length = lengths.filter(given)[0] if given.any() else 0
        remedy = "All vectors must have one length."
        self.refuse(given & (lengths != length), column, f"is not of length {length}", remedy)
        check_size(self.path, len(self), length)
        if not length:
            return np.empty((len(self), 0), np.float32)
        items = values.filter(given).explode()
        numbers = items.cast(pl.Float32, strict=False)
        if numbers.null_count() > items.null_count():
            unread = np.zeros(len(self), bool)
            unread[given] = (
                (numbers.is_null() != items.is_null()).to_numpy().reshape(-1, length).any(1)
            )
            self.refuse(pl.Series(unread), column, "is not a list of numbers")
        vectors = numbers.to_numpy().reshape(-1, length)
        if given.all():
            return vectors
        matrix = np.full((len(self), length), np.nan, np.float32)
        matrix[given] = vectors
        return matrix

    def _parse_numbers(self, column: str) -> pl.Series:
        if self.separator == "," and self.decimal != ",":
            numbers = self._text(column).cast(pl.Float64, strict=False)
            if numbers.null_count() == self.rows[column].null_count():
                return numbers
        text = self._values(column)
        readings = {mark: read_numbers(text, mark) for mark in self.decimal or ".,"}
        mark = min(readings, key=lambda mark: readings[mark].null_count())
        remedy = f"Write it like 12{mark}5, or leave it empty if it is missing."
        self.refuse(
            readings[mark].is_null() & text.is_not_null(), column, "is not a number", remedy
        )
        if len(readings) == 1 or readings["."].null_count() != readings[","].null_count():
            return readings[mark]
        differ = readings["."] != readings[","]
        if not differ.any():
            return readings[mark]
        if len(self._evident_marks) == 1:
            return readings[self._evident_marks[0]]
        if self.separator == ";" or text.str.contains(",", literal=True).any():
            remedy = "Give data.decimal=point or data.decimal=comma."
            raise self.fault(differ, column, "may hold a decimal mark or a thousands mark", remedy)
        return readings["."]

    @cached_property
    def _evident_marks(self) -> list[str]:
        """The marks that some whole column shows to be decimal marks, as 0,25 or 12.5 does."""
        sample = self.rows.head(_SAMPLE)
        marks = set()
        for column in sample.select(pl.col(pl.String)).columns:
            text = with_nulls(sample[column].str.strip_chars()).drop_nulls()
            fitting = [mark for mark in ".," if not read_numbers(text, mark).has_nulls()]
            marks.update(fitting if len(fitting) == 1 else [])
        return sorted(marks)
