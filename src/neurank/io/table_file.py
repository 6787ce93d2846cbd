"""The one reader of tables: CSV, TSV, JSON Lines or Parquet, gzipped or not."""

import codecs
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from neurank.errors import FileError, NeurankError, unknown
from neurank.io.delimited import read_delimited
from neurank.io.faults import shorten
from neurank.io.files import Blocks, blocks, open_bytes
from neurank.io.table import Table, check_size

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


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

    `expect` holds likely column names, which tell the header from a title above it. `header`
    names the columns of a file that has no header. `decimal` is `point` or `comma`.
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
        if first[1].lstrip().startswith(b"{"):
            rows, lines = _json_lines(path, chain([first], text))
        elif first[1].lstrip().startswith(b"[") and first[1].lstrip(b"[ \t\n").startswith(b"{"):
            rows = _json_array(path, chain([first], text))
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
    try:
        table = pl.scan_parquet(Path(path).absolute(), glob=False)
        check_size(path, table.select(pl.len()).collect().item(), len(table.collect_schema()))
        return table.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FileError(path, f"The Parquet file is damaged: {shorten(str(error))}") from None


def _json(path: str | Path, text: str, line: int) -> Any:
    """A JSON value with its numbers as text, so that long ids keep all their digits."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        raise FileError(path, f"This is not valid JSON: {error.msg}.", line) from None
    except RecursionError:
        raise FileError(path, "The JSON is nested too deeply.", line) from None


def _json_lines(path: str | Path, text: Blocks) -> tuple[pl.DataFrame, pl.Series]:
    parts, lines = [], []
    for first, block in text:
        records = []
        for at, line in enumerate(block.splitlines(), first):
            record = _json(path, line.decode(), at) if line.strip() else {}
            if not isinstance(record, dict):
                raise FileError(path, "Each line must hold one JSON object.", at)
            if record:
                records.append(record)
                lines.append(at)
        parts.append(_records(path, records))
    check_size(path, len(lines), len({name for part in parts for name in part.columns}))
    return pl.concat(parts, how="diagonal_relaxed"), pl.Series(lines)


def _json_array(path: str | Path, text: Blocks) -> pl.DataFrame:
    records = _json(path, b"".join(block for _, block in text).decode(), 1)
    if not all(isinstance(record, dict) for record in records):
        raise FileError(path, "Each item of the array must be a JSON object.")
    return _records(path, records)


def _records(path: str | Path, records: list[dict[str, Any]]) -> pl.DataFrame:
    def cell(value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    columns, names = [], dict.fromkeys(name for record in records for name in record)
    check_size(path, len(records), len(names))
    if len(records) * len(names) > (1 << 20) + 100 * sum(map(len, records)):
        raise FileError(path, "The objects share almost no keys. Give each the same ones.")
    for name in names:
        values = [record.get(name) for record in records]
        try:
            if any(isinstance(value, list) for value in values):
                values = [v if v is None or isinstance(v, list) else [v] for v in values]
                lists = [value and [cell(item) for item in value] for value in values]
                columns.append(pl.Series(name, lists, pl.List(pl.String)))
            else:
                columns.append(pl.Series(name, [cell(value) for value in values], pl.String))
        except UnicodeError:
            raise FileError(path, f"{shorten(name)} holds half of an escaped character.") from None
    return pl.DataFrame(columns)
