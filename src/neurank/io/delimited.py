"""CSV and TSV: finding the separator, and keeping each row's line."""

import csv
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io import recbole
from neurank.io.files import MAX_LINE, Blocks, numbered
from neurank.io.headers import HEAD, column_names, header_index
from neurank.io.table import Table, check_size

COLONS = "::"
"""The separator of MovieLens' `.dat` files, which have no quotes and seldom a header."""

CsvRow = tuple[int, int, list[str]]
"""The line on which a row starts, the line after its end, and its fields."""

log = logging.getLogger(__name__)


def read_delimited(
    path: str | Path,
    first: tuple[int, bytes],
    others: Blocks,
    expect: Collection[str],
    header: Sequence[str] | None,
    default_header: Sequence[str] = (),
    strict: bool = True,
) -> Table:
    """The rows as text. `first` is the file's first block."""
    separator, head = _head(path, first)
    if header is None and separator == COLONS and any(map(str.isdecimal, head[0][2])):
        if not default_header:
            raise FileError(path, "The file has no header. Add a line of column names.")
        header = [*default_header, *[""] * len(head[0][2])][: len(head[0][2])]
    opens_with_quote = first[1].lstrip().startswith(b'"')
    if header is None:
        _, below, header = head[header_index(path, [row for *_, row in head], expect)]
        first = below, b"".join(first[1].split(b"\n", below - first[0])[below - first[0] :])
    names = column_names(path, header)
    named = max(i + 1 for i, name in enumerate(header) if name.strip())
    typed = recbole.is_typed(header[:named])
    # In RecBole's own files a quote is text, as in a title.
    quoting = separator != COLONS and (opens_with_quote or not typed or separator != "\t")
    body = _Body(path, separator, named, len(header), quoting, strict)
    parts, height = [pl.DataFrame(schema=body.schema)], 0
    for part in body.parts(chain([first], others)):
        parts.append(part)
        check_size(path, height := height + len(part), named)
    if body.skipped:
        message = "%s: left out %d rows with too many or too few fields, the first on line %d."
        log.warning(message, path, len(body.skipped), body.skipped[0])
    lines, *cells = pl.concat(parts)
    columns = [column.alias(name) for name, column in zip(names, cells, strict=True)]
    unnamed = [c for c in columns[named:] if (c.str.strip_chars() != "").any()]
    table = Table(path, pl.DataFrame(columns[:named] + unnamed), lines, separator)
    return recbole.with_types(table) if typed else table


def _head(path: str | Path, first: tuple[int, bytes]) -> tuple[str, list[CsvRow]]:
    """The separator that gives the first rows the most regular shape, and those rows."""
    lines = numbered(first[1], first[0]).head(HEAD).rows()
    heads = {COLONS: [(line, line + 1, text.split(COLONS)) for line, text in lines]}
    for mark in "\t;|,":
        heads[mark] = list(islice(read_rows(path, iter([first]), mark, strict=False), HEAD))
    separator = max(heads, key=lambda mark: _regularity(heads[mark]))
    separator = separator if _regularity(heads[separator]) else ","
    return separator, heads[separator]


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


@dataclass(frozen=True)
class _Body:
    """The rows below a header. Its `named` columns may be followed by others, up to `width`.

    A row may end before those. One that is too long has nothing in them or beyond, as a separator
    inside a value may have moved its fields.
    """

    path: str | Path
    separator: str
    named: int
    width: int
    quoting: bool
    strict: bool
    skipped: list[int] = field(default_factory=list)
    """The lines of the ragged rows that have been left out."""

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {"line": pl.Int64(), **{f"field_{i}": pl.String() for i in range(self.width)}}

    def parts(self, text: Blocks) -> Iterator[pl.DataFrame]:
        """Each row that holds anything, with its `line`."""
        for first, block in text:
            if self.quoting and b'"' in block:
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
        moved = (total > self.width) & (used > self.named)
        ragged = (total < self.named) | moved
        for line, count in lines.filter(ragged).select("line", total).iter_rows():
            self._skip(line, count)
        if self.skipped:
            lines = lines.filter(~ragged)
        cells = lines.select("line", text.str.split_exact(self.separator, self.width - 1))
        return cells.unnest("text").cast({"line": pl.Int64})

    def _quoted(self, text: Blocks) -> Iterator[pl.DataFrame]:
        rows = []
        for line, _, row in read_rows(self.path, text, self.separator):
            moved = len(row) > self.width and "".join(row[self.named :]).strip()
            if len(row) < self.named or moved:
                self._skip(line, len(row))
                continue
            rows.append((line, *row[: self.width], *[""] * (self.width - len(row))))
            if len(rows) * self.width > 1 << 18:
                yield pl.DataFrame(rows, self.schema, orient="row")
                rows = []
        yield pl.DataFrame(rows, self.schema, orient="row")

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
