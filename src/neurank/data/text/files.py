"""Files of documents or queries: tables, tab-separated lines without a header, and TREC's SGML."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from neurank.data.roles import is_id_name
from neurank.data.text.sgml import read_sgml
from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.files import blocks, lines_of
from neurank.io.quotes import unquoted
from neurank.io.shards import Input, read_as_one
from neurank.io.table import Table, named
from neurank.io.table_file import is_binary, read_table

HEAD = 10
"""The lines in which a header is looked for."""

_ID_IN_BRACKETS = re.compile(
    r"(?i)<(?!(doc|top|topics?)\b[ >])[^<>\t]+> *\t *[^\s<]|<\w+:[^<>\s]+> *\t"
)
"""A line such as DBpedia's `<dbpedia:Paris>`, a tab and a text."""


def read_texts(source: Input, names: Sequence[str], encoding: str = "utf-8") -> Table:
    """A file of texts as a table. `names` are likely column names, which tell a header.

    Without a header, the first column is `id`, and the others are `text` or else `field2` and on.
    """
    table = read_as_one(source, lambda file: _read_file(file, names, encoding))
    if not len(table):
        raise FileError(table.path, "It has a header and no rows. Give it an id and a text a row.")
    return table


def _read_file(path: Path, names: Sequence[str], encoding: str) -> Table:
    head = [] if is_binary(path) else _first_lines(path, encoding)
    first = head[0] if head else ""
    if first.startswith("<") and not _ID_IN_BRACKETS.match(first):
        content = "".join(block.decode() for _, block in blocks(path, encoding))
        return read_sgml(path, content)
    cells = [[cell.strip('" ') for cell in line.split("\t")] for line in head]
    below_a_title = any(len(named(row, names)) > 1 for row in cells[1:])
    if "\t" in first and not first.startswith(("{", "[")) and not below_a_title:
        has_header = bool(named(cells[0], names)) or is_id_name(cells[0][0])
        if table := _tab_separated(path, encoding, cells[0] if has_header else None):
            return table
    return read_table(path, expect=names, encoding=encoding)


def _first_lines(path: str | Path, encoding: str) -> list[str]:
    filled = (block.strip() for _, block in blocks(path, encoding))
    return [line.decode() for line in next(filter(None, filled), b"").splitlines()[:HEAD]]


def _tab_separated(path: str | Path, encoding: str, header: list[str] | None) -> Table | None:
    """One record per line, in which a quote is just a character, as in MS MARCO's files.

    None leaves a file with a header and records of several lines to the reader of CSV.
    """
    lines = pl.concat(lines_of(block, first) for first, block in blocks(path, encoding))
    lines = lines.filter(pl.col("text").str.contains(r"\S"))
    counts = lines["text"].str.count_matches("\t", literal=True) + 1
    used = lines["text"].head(HEAD).str.strip_chars_end().str.count_matches("\t", literal=True)
    width = len(header) if header else max(2, *(used + 1))
    if header and ((counts != width).any() or len(set(header)) < width or not all(header)):
        return None
    names = header or [
        "id",
        *([f"field{n + 1}" for n in range(1, width)] if width > 2 else ["text"]),
    ]
    message = "The line has no tab between an id and a text. Write each text on one line."
    refuse(path, lines.filter(counts == 1), message)
    lines = lines[bool(header) :]
    rows = lines["text"].str.splitn("\t", width).struct.rename_fields(names).struct.unnest()
    if not header and width == 2:
        _check_order(path, rows)
    return Table(path, rows.select(unquoted(pl.all())), lines["line"], "\t")


def _check_order(path: str | Path, rows: pl.DataFrame) -> None:
    """Refuse lines of a text and then an id, which no header tells apart."""
    has_words = pl.all().str.contains(r"\S\s+\S")
    first, second = rows.head(1000).select(has_words.mean()).row(0)
    if first > 0.5 and second == 0:
        raise FileError(
            path,
            "Its lines seem to hold a text and then an id. Put the id first, or add a header that "
            "names the columns text and id.",
        )
