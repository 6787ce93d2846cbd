"""Tells a value of several lines from rows that lie between two stray quotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from neurank.errors import FileError


@dataclass(frozen=True)
class Span:
    """A row that takes several lines, if its quotes are read as CSV's."""

    first: int
    last: int
    rows: int
    """How many rows its lines would give without quotes; 0 if they have too few or many fields."""
    alike: bool
    """Whether those rows have a column of numbers, or of ids such as `d7` and `d12`."""

    @classmethod
    def of(cls, first: int, last: int, fields: list[str], separator: str, widths: range) -> Self:
        lines = [line for line in separator.join(fields).split("\n") if line.strip()]
        rows = [cells for line in lines if len(cells := line.split(separator)) in widths]
        if len(rows) < 2 or 2 * len(rows) <= len(lines) or max(widths) == 1:
            return cls(first, last, 0, False)
        return cls(first, last, len(rows), any(map(_are_numbered, zip(*rows, strict=False))))


def are_stray(spans: Sequence[Span]) -> bool:
    """Whether these, all the spans of a TSV, are certainly rows, so that its quotes are text."""
    return all(span.rows for span in spans) and any(span.alike for span in spans)


def refuse_hidden_rows(path: str | Path, spans: Sequence[Span], separator: str) -> None:
    """Ask about the first of a file's spans that may be rows.

    Many programs write tabs without any quoting, and text seldom holds a tab. Other separators
    are common in text, so there two lines raise a doubt only if they are alike.
    """
    fewest_rows = 2 if separator == "\t" else 3
    if all(span.alike or span.rows >= fewest_rows for span in spans):
        doubtful = spans
    else:  # The file has real values of several lines, so two lines may be alike by chance.
        doubtful = [span for span in spans if span.alike and span.rows > 2]
    if doubtful:
        span = doubtful[0]
        raise FileError(
            path,
            f"A quote opens here and closes on line {span.last}, but these lines look like "
            f"{span.rows} rows. If they are, remove the two quotes. If they are one value, remove "
            "its line breaks, or save the table as Parquet or JSON.",
            span.first,
        )


def unquoted(cell: pl.Expr) -> pl.Expr:
    """In a file whose quotes are text, only a cell that is quoted from end to end loses them."""
    inside = cell.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
    return pl.when(cell.str.contains(r'^"(?:[^"]|"")*"$')).then(inside).otherwise(cell)


def _are_numbered(cells: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[^\s\d]*\d\S*", cell.strip()) for cell in cells)
