"""CSV, TSV and columns between spaces: finding the separator, and keeping each row's line."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io import quotes, recbole
from neurank.io.files import BLOCK, MAX_LINE, Blocks, blocks, lines_of
from neurank.io.headers import HEAD, column_names, header_index
from neurank.io.table import Table, check_size

COLONS = "::"
"""The separator of MovieLens' `.dat` files, which have no quotes and seldom a header."""

CsvRow = tuple[int, int, list[str]]
"""The line on which a row starts, the line after its end, and its fields."""

_NUL = "\0"
_MARKS = re.compile(r"[;|,]|::")
_TRAILING_SPACES = re.compile(rb"(?m)(?<! ) +$")

log = logging.getLogger(__name__)


def read_delimited(
    path: str | Path,
    encoding: str,
    first: tuple[int, bytes],
    expect: Collection[str],
    header: Sequence[str] | None,
    default_header: Sequence[str] = (),
    strict: bool = True,
) -> Table:
    """The rows as text. `first` is the file's first block that is not blank."""
    separator, head = _head(path, first)
    start, _, opening = head[0] if head else (1, 1, [])
    if header is None and separator == COLONS and any(map(str.isdecimal, opening)):
        if not default_header:
            raise FileError(path, "The file has no header. Add a line of column names.")
        header = [*default_header, *[""] * len(opening)][: len(opening)]
    if header is None:
        _, start, header = head[header_index(path, [row for *_, row in head], expect)]
        if header[0] == "#" and separator == " " and len(header) == len(head[-1][2]) + 1:
            header = header[1:]  # As NumPy's savetxt writes it.
    names = column_names(path, header)
    named = max(i + 1 for i, name in enumerate(header) if name.strip())
    body = _Body(path, encoding, start, separator, named, len(header), strict)
    lines, *cells = body.read()
    if body.skipped:
        message = "%s: left out %d rows with too many or too few fields, the first on line %d."
        log.warning(message, path, len(body.skipped), body.skipped[0])
    columns = [column.alias(name) for name, column in zip(names, cells, strict=True)]
    unnamed = [c for c in columns[named:] if (c.str.strip_chars() != "").any()]
    table = Table(path, pl.DataFrame(columns[:named] + unnamed), lines, separator)
    return recbole.with_types(table) if recbole.is_typed(header[:named]) else table


def read_plain_csv(path: str | Path) -> list[tuple[int, list[str]]]:
    """The line and the fields of each row of a file with commas, in a layout of its own."""
    rows = list(_read_rows(path, blocks(path), ",", strict=False))
    spans = [
        quotes.Span.of(line, below - 1, row, ",", range(len(row), len(row) + 1))
        for line, below, row in rows
        if below > line + 1
    ]
    quotes.refuse_hidden_rows(path, spans, ",")
    return [(line, row) for line, _, row in rows]


def _read_rows(
    path: str | Path, text: Blocks, separator: str, strict: bool = True
) -> Iterator[CsvRow]:
    """The one CSV parser: each row that holds anything. `strict` refuses unpaired quotes."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    first, block = next(text, (1, b""))
    parts = chain([block], (block for _, block in text))
    lines = (line.decode() for part in parts for line in part.splitlines(keepends=True))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for fields in reader:
            start, line = line, first + reader.line_num
            if any(map(str.strip, fields)):
                yield start, line, fields
    except csv.Error as error:
        remedy = "Close each quoted value, and double the quotes inside it."
        raise FileError(path, f"The quotes do not pair up ({error}). {remedy}", line) from None


def _head(path: str | Path, first: tuple[int, bytes]) -> tuple[str, list[CsvRow]]:
    """The separator that gives the first rows the most regular shape, and those rows."""

    def rows(block: tuple[int, bytes], separator: str) -> list[CsvRow]:
        return list(islice(_read_rows(path, iter([block]), separator, strict=False), HEAD))

    filled = lines_of(first[1], first[0]).filter(pl.col("text").str.contains(r"\S"))
    lines = filled.head(HEAD).rows()
    heads = {COLONS: [(line, line + 1, text.strip().split(COLONS)) for line, text in lines]}
    heads |= {separator: rows(first, separator) for separator in "\t;|,"}
    if _regularity(heads["\t"]):  # A stray quote may hide the rows below it.
        by_line = [row for line, text in lines for row in rows((line, text.encode()), "\t")]
        heads["\t"] = max(heads["\t"], by_line, key=_regularity)
    separator = max(heads, key=lambda separator: _regularity(heads[separator]))
    # Values often hold spaces, so those separate fields only where most lines have no other mark.
    marked = sum(bool(_MARKS.search(text)) for _, text in lines)
    if 2 * marked < len(lines) and not _regularity(heads["\t"]):
        spaced = rows((first[0], _TRAILING_SPACES.sub(b"", first[1])), " ")
        if 2 * _regularity(spaced) > len(lines):
            return " ", spaced
    separator = separator if _regularity(heads[separator]) else ","
    return separator, heads[separator]


def _regularity(head: list[CsvRow]) -> int:
    """How many rows have the commonest number of fields above one."""
    return max(Counter(len(row) for *_, row in head if len(row) > 1).values(), default=0)


@dataclass(frozen=True)
class _Body:
    """The rows from line `start` on. The `named` columns may be followed by others, up to `width`.

    A row may end before those. One that is too long has nothing in them or beyond, as a separator
    inside a value may have moved its fields.
    """

    path: str | Path
    encoding: str
    start: int
    separator: str
    named: int
    width: int
    strict: bool
    skipped: list[int] = field(default_factory=list)
    """The lines of the ragged rows that have been left out."""
    spans: list[quotes.Span] = field(default_factory=list)

    def read(self) -> pl.DataFrame:
        """The `line` and the fields of each row that holds anything."""
        if self.separator == COLONS:
            return self._gathered(quoting=False)
        try:
            rows = self._gathered(quoting=True)
        except FileError as fault:
            if self.separator != "\t":
                raise
            try:
                return self._with_quotes_as_text()
            except FileError as other:  # The reading that gets further is the likelier one.
                raise max(fault, other, key=lambda error: error.line or 0) from None
        if self.separator == "\t" and quotes.are_stray(self.spans):
            return self._with_quotes_as_text()
        quotes.refuse_hidden_rows(self.path, self.spans, self.separator)
        return rows

    def _with_quotes_as_text(self) -> pl.DataFrame:
        """Each line is a row."""
        self.skipped.clear()
        return self._gathered(quoting=False).with_columns(quotes.unquoted(pl.col(pl.String)))

    def _gathered(self, quoting: bool) -> pl.DataFrame:
        parts, height = [self._split(_as_lines([], []), self.separator)], 0
        for lines, separator in self._lines(quoting):
            parts.append(self._split(lines, separator))
            height += len(parts[-1])
            check_size(self.path, height, self.named)
        return pl.concat(parts)

    def _lines(self, quoting: bool) -> Iterator[tuple[pl.DataFrame, str]]:
        """The `line` and `text` of the rows in parts, each with the separator in that text."""
        text = self._blocks()
        for first, block in text:
            if quoting and b'"' in block:
                for lines in self._without_quotes(chain([(first, block)], text)):
                    yield lines, _NUL
            elif self.separator == " ":  # Aligned columns have several between them.
                single = pl.col("text").str.strip_chars().str.replace_all("  +", " ")
                yield lines_of(block, first).with_columns(single), " "
            else:
                yield lines_of(block, first), self.separator

    def _blocks(self) -> Blocks:
        for first, block in blocks(self.path, self.encoding):
            above = max(0, self.start - first)
            if rest := block.split(b"\n", above)[-1]:
                yield first + above, rest

    def _without_quotes(self, text: Blocks) -> Iterator[pl.DataFrame]:
        """Parsed rows, with their fields joined again by a character that no text file holds."""
        widths = range(self.named, self.width + 1)
        lines, texts, size = [], [], 0
        for line, below, row in _read_rows(self.path, text, self.separator):
            if below > line + 1:
                self.spans.append(quotes.Span.of(line, below - 1, row, self.separator, widths))
            lines.append(line)
            texts.append(_NUL.join(row))
            size += len(texts[-1])
            if size > BLOCK:
                yield _as_lines(lines, texts)
                lines, texts, size = [], [], 0
        yield _as_lines(lines, texts)

    def _split(self, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
        text = pl.col("text")
        filled = text.str.strip_chars_end(f"{separator} ")
        total = text.str.count_matches(separator, literal=True) + 1
        used = filled.str.count_matches(separator, literal=True) + 1
        lines = lines.filter(filled.str.strip_chars() != "")
        moved = (total > self.width) & (used > self.named)
        ragged = (total < self.named) | moved
        for line, count in lines.filter(ragged).select("line", total).iter_rows():
            self._skip(line, count)
        if self.skipped:
            lines = lines.filter(~ragged)
        cells = lines.select("line", text.str.split_exact(separator, self.width - 1))
        return cells.unnest("text").cast({"line": pl.Int64})

    def _skip(self, line: int, count: int) -> None:
        if not self.strict:
            self.skipped.append(line)
            return
        raise FileError(
            self.path,
            f"The row has {count} field{'s' * (count > 1)}, but the table has {self.named}. "
            f"Give it one for each, and put double quotes around a value with {self.separator!r}.",
            line,
        )


def _as_lines(lines: list[int], texts: list[str]) -> pl.DataFrame:
    return pl.DataFrame([lines, texts], {"line": pl.Int64, "text": pl.String}, orient="col")
