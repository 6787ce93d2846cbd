"""CSV that a spreadsheet can open without running any of its text."""

import csv
import io
from collections.abc import Container, Mapping, Sequence
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@")


def inert(text: str) -> str:
    """`text` as a cell. One that begins like a formula is run, unless an apostrophe comes first."""
    risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(FORMULA_STARTS)
    return f"'{text}" if risky else text


def csv_text(rows: Sequence[Mapping[str, Any]], verbatim: Container[str] = ()) -> str:
    """Rows under a header of all their keys. Text is made `inert`, except in `verbatim` columns."""
    if not rows:
        return ""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(
        {
            name: inert(cell) if isinstance(cell, str) and name not in verbatim else cell
            for name, cell in row.items()
        }
        for row in rows
    )
    # Told to end lines with a line feed, the writer would leave a carriage return unquoted.
    return text.getvalue().replace("\r\n", "\n")
