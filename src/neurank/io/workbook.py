"""The table in a spreadsheet's workbook."""

import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

import fastexcel
import polars as pl

from neurank.errors import FileError, listing
from neurank.io.faults import shorten
from neurank.io.files import check_zip, open_bytes
from neurank.io.headers import HEAD, column_names, count_names, header_index
from neurank.io.table import Table, check_size


def read_workbook(path: str | Path, expect: Collection[str], header: Sequence[str] | None) -> Table:
    """The one visible sheet that has most of the expected names. Its lines are its rows."""
    try:
        if zipfile.is_zipfile(path):
            check_zip(path)
        with open_bytes(path) as file:
            book = fastexcel.read_excel(file.read())
        name, head = _sheet(path, book, expect)
        below = 0
        if header is None:
            below, header = head[header_index(path, [row for _, row in head], expect)]
        sheet = book.load_sheet(name, header_row=None, skip_rows=below, schema_sample_rows=None)
        check_size(path, sheet.height, sheet.width)
        cells = sheet.to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError) as error:
        message = f"The workbook is damaged ({shorten(str(error))}). Save the table as CSV."
        raise FileError(path, message) from None
    names = column_names(path, [*header, *[""] * cells.width][: cells.width])
    columns = [
        _typed(column).alias(name)
        for name, column in zip(names, cells, strict=True)
        if column.count() or not name.startswith("Unnamed")
    ]
    rows = pl.DataFrame(columns)
    filled = rows.select(pl.any_horizontal(False, pl.all().is_not_null())).to_series()
    return Table(path, rows.filter(filled), filled.arg_true() + below + 1)


def _sheet(
    path: str | Path, book: fastexcel.ExcelReader, expect: Collection[str]
) -> tuple[str, list[tuple[int, list[str]]]]:
    """A sheet's name, and the number and cells of each of its first rows that holds anything."""
    heads = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD, dtypes="string")
        rows = enumerate(sheet.to_polars().fill_null("").rows(), 1)
        if sheet.visible == "visible" and (head := [(n, list(r)) for n, r in rows if any(r)]):
            heads[name] = head
    if not heads:
        raise FileError(path, "The workbook is empty.")
    matches = {name: max(count_names([r for _, r in head], expect)) for name, head in heads.items()}
    best = [name for name in heads if matches[name] == max(matches.values())]
    if len(best) > 1:
        names = listing(map(shorten, best))
        raise FileError(path, f"Several sheets may be the table: {names}. Save each on its own.")
    return best[0], heads[best[0]]


def _typed(column: pl.Series) -> pl.Series:
    """A spreadsheet has only floats. Whole ones become integers, as they would read in a CSV."""
    if column.dtype.is_float() and ((column == column.floor()) & (column.abs() < 1e15)).all():
        return column.cast(pl.Int64)
    return column
