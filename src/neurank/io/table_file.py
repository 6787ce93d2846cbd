"""The one reader of tables: CSV, TSV, JSON Lines or Parquet, gzipped or not."""

import codecs
import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from neurank.errors import FileError, NeurankError, unknown
from neurank.io.delimited import read_delimited
from neurank.io.faults import shorten
from neurank.io.files import Blocks, blocks, open_bytes
from neurank.io.json_file import read_objects
from neurank.io.lists import Texts
from neurank.io.table import Table, check_size

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
_OBJECTS_AT_ONCE = 4096
_JSON_START = re.compile(rb"[\s\[]*\{")


def read_table(
    path: str | Path,
    *,
    expect: Iterable[str] = (),
    header: Sequence[str] | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    date_format: str | None = None,
) -> Table:
    """Read a table, whose format is told by its content.

    Args:
        path: The file.
        expect: Likely column names, which tell the header from a title above it.
        header: The column names of a file that has no header.
        encoding: The encoding of a text file.
        decimal: `point` or `comma`, where the numbers leave it open.
        date_format: A format for `strptime`, where the dates leave it open.

    Returns:
        The rows, whose columns can then be read as ids, numbers, dates or lists.
    """
    if decimal not in _MARKS:
        raise unknown("decimal mark", decimal, ["point", "comma"])
    with open_bytes(path) as file:
        magic = file.read(4)
    if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        raise FileError(path, "This is a workbook or an archive. Save the table in it as CSV.")
    separator, lines = ",", None
    if magic == b"PAR1":
        rows = _parquet(path)
    else:
        remedy = "Give its encoding, as with data.encoding=cp1252 or utf-16, or save it as UTF-8."
        text = blocks(path, _codec(encoding), remedy)
        first = next((block for block in text if block[1].strip()), None)
        if first is None:
            raise FileError(path, "The file is empty.")
        if _JSON_START.match(first[1]):
            rows, lines = _json(path, chain([first], text))
        else:
            rows, lines, separator = read_delimited(path, first, text, expect, header)
    return Table(path, rows, lines, separator, _MARKS[decimal], date_format)


def _codec(encoding: str) -> str:
    try:
        "".encode(name := codecs.lookup(encoding).name)
    except (LookupError, UnicodeError):
        raise NeurankError(
            f"There is no encoding '{encoding}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None
    return "utf-8-sig" if name == "utf-8" else name


def _parquet(path: str | Path) -> pl.DataFrame:
    """Through pyarrow, because polars does not verify the checksums of pages."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            check_size(path, file.metadata.num_rows, len(file.schema_arrow))
            table = file.read()
            if len(table) != file.metadata.num_rows:
                raise ValueError("rows are missing")
        table.validate(full=True)  # polars trusts the offsets and the text that it is given.
        return pl.DataFrame(table)
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError) as error:
        message = f"The Parquet file is damaged: {shorten(str(error))}. Copy it again."
        raise FileError(path, message) from None


def _json(path: str | Path, text: Blocks) -> tuple[pl.DataFrame, pl.Series | None]:
    """The rows, and their lines unless several start on one."""
    objects = (one for one in read_objects(path, text) if one[1])
    parts, lines = [], list[int]()
    while batch := list(islice(objects, _OBJECTS_AT_ONCE)):
        parts.append(_columns(path, [fields for _, fields in batch]))
        lines += (line for line, _ in batch)
    if not parts:
        raise FileError(path, "The file is empty.")
    check_size(path, len(lines), len({name for part in parts for name in part.columns}))
    texts = {column.name for part in parts for column in part.select(pl.col(pl.String))}
    parts = [
        part.with_columns(
            _column(column.name, column.to_list(), as_text=True)
            for column in part.select(pl.col(Texts))
            if column.name in texts
        )
        for part in parts
    ]
    starts = pl.Series(lines)
    return pl.concat(parts, how="diagonal_relaxed"), starts if starts.is_unique().all() else None


def _columns(path: str | Path, records: list[dict[str, Any]]) -> pl.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    check_size(path, len(records), len(names))
    if len(records) * len(names) > (1 << 20) + 100 * sum(map(len, records)):
        raise FileError(path, "The objects share almost no keys. Give each the same ones.")
    columns = []
    for name in names:
        try:
            columns.append(_column(name, [record.get(name) for record in records]))
        except UnicodeError:
            raise FileError(path, f"{shorten(name)} holds half of an escaped character.") from None
    return pl.DataFrame(columns)


def _column(name: str, values: list[Any], as_text: bool = False) -> pl.Series:
    """Lists of text if every value is a list, and else text, with any other value as JSON."""

    def cell(value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    kinds = set(map(type, values)) - {NoneType}
    if kinds == {list} and not as_text:
        lists = [value and [cell(item) for item in value] for value in values]
        return pl.Series(name, lists, Texts)
    texts = values if kinds <= {str} else [cell(value) for value in values]
    return pl.Series(name, texts, pl.String if kinds else pl.Null)
