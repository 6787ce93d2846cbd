"""CSV and TSV: finding the separator and the header, and keeping each row's line."""

import csv
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.files import MAX_LINE, Blocks
from neurank.io.table import check_size, normal_name

HEAD = 50
"""The header must be within this many rows."""

CsvRow = tuple[int, int, list[str]]
"""The line on which a row starts, the line after its end, and its fields."""

log = logging.getLogger(__name__)


def read_delimited(
    path: str | Path,
    first: tuple[int, bytes],
    others: Blocks,
    expect: Iterable[str],
    header: Sequence[str] | None,
) -> tuple[pl.DataFrame, pl.Series, str]:
    """The rows as text, the line of each, and the separator. `first` is the file's first block."""
    heads = {
        mark: list(islice(read_rows(path, iter([first]), mark, strict=False), HEAD))
        for mark in "\t;|,"
    }
    separator = max(heads, key=lambda mark: _regularity(heads[mark]))
    if _regularity(heads[separator]) == 0:
        separator = ","
    if header is None:
        _, below, header = _header(path, heads[separator], expect)
        first = below, b"".join(first[1].split(b"\n", below - first[0])[below - first[0] :])
    check_size(path, 0, len(header))
    names = _names(header)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise FileError(path, f"Two columns are named '{shorten(twice[0])}'. Rename one of them.")
    width = max(i + 1 for i, name in enumerate(header) if name.strip())
    body = _Body(path, separator, width)
    parts, height = [pl.DataFrame(schema=body.schema)], 0
    for part in body.parts(chain([first], others)):
        parts.append(part)
        check_size(path, height := height + len(part), width)
    rows = pl.concat(parts)
    cells = rows.drop("line")
    cells.columns = names[:width]
    return cells, rows["line"], separator


def _names(header: Sequence[str]) -> list[str]:
    """A column without a name is called as in pandas, but never as another one already is."""
    names = [name.strip() for name in header]
    taken = set(names)
    for i, name in enumerate(names):
        if not name:
            names[i] = next(made for n in count(i) if (made := f"Unnamed: {n}") not in taken)
            taken.add(names[i])
    return names


def read_rows(
    path: str | Path, text: Blocks, separator: str = ",", strict: bool = True
) -> Iterator[CsvRow]:
    """The one CSV parser: each row that holds anything. `strict` refuses unpaired quotes."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    first, block = next(text, (1, b""))
    blocks = chain([block], (block for _, block in text))
    lines = (line.decode() for block in blocks for line in block.splitlines(keepends=True))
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


def _regularity(head: list[CsvRow]) -> int:
    """How many rows have the commonest number of fields above one."""
    return max(Counter(len(row) for *_, row in head if len(row) > 1).values(), default=0)


def _header(path: str | Path, head: list[CsvRow], expect: Iterable[str]) -> CsvRow:
    """The first row with most of the expected names, or else the first that is nearly full."""
    if not head:
        raise FileError(path, "The file is empty.")
    expected = {normal_name(name) for name in expect}
    matches = [len(expected.intersection(map(normal_name, row))) for *_, row in head]
    # pandas gives its index no name, so an empty first cell before a full row counts as filled.
    filled = [sum(bool(cell.strip()) for cell in row) for *_, row in head]
    filled = [len(row) if all(row[1:]) else n for n, (*_, row) in zip(filled, head, strict=True)]
    enough = max(sorted(filled)[len(filled) // 2] - 1, min(max(filled), 2))
    full = next(i for i, count in enumerate(filled) if count >= enough)
    index = max(range(len(head)), key=lambda i: (matches[i], i == full))
    if index:
        log.info("%s: the header is on line %d; what is above is ignored.", path, head[index][0])
    return head[index]


@dataclass(frozen=True)
class _Body:
    """The rows below a header. Past its `width` columns, a row may have only empty fields."""

    path: str | Path
    separator: str
    width: int

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {"line": pl.Int64(), **{f"field_{i}": pl.String() for i in range(self.width)}}

    def parts(self, text: Blocks) -> Iterator[pl.DataFrame]:
        """Each row that holds anything, with its `line`."""
        for first, block in text:
            if b'"' in block:
                yield from self._quoted(chain([(first, block)], text))
            elif block:
                yield self._unquoted(first, block)

    def _unquoted(self, first: int, block: bytes) -> pl.DataFrame:
        """Without quotes there is nothing to parse, and polars splits the lines much faster."""
        lines = pl.read_lines(block, name="text", row_index_name="line", row_index_offset=first)
        text = pl.col("text")
        filled = text.str.strip_chars_end(f"{self.separator} ")
        total, used = (
            t.str.count_matches(self.separator, literal=True) + 1 for t in (text, filled)
        )
        lines = lines.filter(filled.str.strip_chars() != "")
        ragged = lines.filter((total < self.width) | (used > self.width)).select("line", total)
        if len(ragged):
            raise self._ragged(*ragged.row(0))
        cells = lines.select("line", text.str.split_exact(self.separator, self.width - 1))
        return cells.unnest("text").cast({"line": pl.Int64})

    def _quoted(self, text: Blocks) -> Iterator[pl.DataFrame]:
        rows = []
        for line, _, row in read_rows(self.path, text, self.separator):
            if len(row) < self.width or "".join(row[self.width :]).strip():
                raise self._ragged(line, len(row))
            rows.append((line, *row[: self.width]))
            if len(rows) * self.width > 1 << 18:
                yield pl.DataFrame(rows, self.schema, orient="row")
                rows = []
        yield pl.DataFrame(rows, self.schema, orient="row")

    def _ragged(self, line: int, count: int) -> FileError:
        return FileError(
            self.path,
            f"The row has {count} field{'s' * (count > 1)}, but the table has {self.width}. "
            f"Give it one for each, and put double quotes around a value with {self.separator!r}.",
            line,
        )
