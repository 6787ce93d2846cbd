"""The one reader of tables: CSV, TSV, JSON, Parquet or a workbook."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException, PolarsError

from neurank.errors import FileError, unknown
from neurank.io.delimited import read_delimited
from neurank.io.faults import shorten
from neurank.io.files import blocks, open_bytes
from neurank.io.json_file import as_columns, is_json, read_objects
from neurank.io.nested import with_named_fields
from neurank.io.shards import Input, read_as_one
from neurank.io.table import Table, check_size

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
JSON_LINES = {".jsonl", ".ndjson"}
PARQUET = {".parquet", ".parq", ".pq"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_table(
    path: Input,
    *,
    expect: Iterable[str] = (),
    header: Sequence[str] | None = None,
    default_header: Sequence[str] = (),
    encoding: str = "utf-8",
    decimal: str | None = None,
    date_format: str | None = None,
    strict: bool = True,
) -> Table:
    """Read a table, which is text unless its name is that of a Parquet file or a workbook.

    Args:
        path: The file; or a folder, a pattern or a list of files with the same columns. A frame's
            `Table` passes through.
        expect: Likely column names, which tell the header from a title above it. One that is the
            path of a nested field, such as `user.age`, becomes a column.
        header: The column names of a file that has no header.
        default_header: The names, by position, for a file with `::` between fields and no header.
        encoding: The encoding of a text file.
        decimal: `point` or `comma`, where the numbers leave it open.
        date_format: A format for `strptime`, where the dates leave it open.
        strict: Refuse a row with too many or too few fields. Otherwise it is left out.

    Returns:
        The rows, whose columns can then be read as ids, numbers, dates or lists.
    """
    if decimal not in _MARKS:
        raise unknown("decimal mark", decimal, ["point", "comma"])
    expect = tuple(expect)

    def read(file: Path) -> Table:
        if _is_named(file, PARQUET):
            return Table(file, _parquet(file))
        if _is_named(file, WORKBOOKS):
            from neurank.io.workbook import read_workbook

            return read_workbook(file, expect, header)
        first = next((block for block in blocks(file, encoding) if block[1].strip()), None)
        if first is None:
            raise FileError(file, "The file is empty.")
        has_later_objects = _is_named(file, JSON_LINES) and b'\n{"' in first[1]
        if is_json(first[1]) or has_later_objects:
            return Table(file, *as_columns(file, read_objects(file, blocks(file, encoding))))
        return read_delimited(file, encoding, first, expect, header, default_header, strict)

    table = with_named_fields(read_as_one(path, read), expect)
    return replace(table, decimal=_MARKS[decimal], date_format=date_format)


def is_binary(path: str | Path) -> bool:
    """Whether the file is a table that is not text."""
    return _is_named(path, PARQUET | WORKBOOKS)


def _is_named(path: str | Path, suffixes: set[str]) -> bool:
    """pandas calls a Parquet file whose pages are compressed `NAME.parquet.gzip`."""
    name = Path(path).name.lower().removesuffix(".gzip").removesuffix(".gz")
    return Path(name).suffix in suffixes


def _parquet(path: str | Path) -> pl.DataFrame:
    """Through pyarrow, because polars does not verify the checksums of pages."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with (
            open_bytes(path) as source,
            pq.ParquetFile(source, page_checksum_verification=True) as file,
        ):
            check_size(path, file.metadata.num_rows, len(file.schema_arrow))
            table = file.read()
            if len(table) != file.metadata.num_rows:
                raise ValueError("rows are missing")
        table.validate(full=True)  # polars trusts the offsets and the text that it is given.
        return pl.DataFrame(table)
    except pa.ArrowNotImplementedError as error:
        message = f"The Parquet file is damaged, or has an unusual type: {shorten(str(error))}."
        raise FileError(path, f"{message} Save such a column as text.") from None
    except (pa.ArrowException, PolarsError, PanicException, OSError, ValueError) as error:
        message = f"The Parquet file is damaged: {shorten(str(error))}. Copy it again."
        raise FileError(path, message) from None
