"""Error messages that quote a user's file."""

from pathlib import Path

import polars as pl

from neurank.errors import FileError


def refuse(path: str | Path, faulty: pl.DataFrame, message: str) -> None:
    """Raise at the first row of `faulty`, if it has any. Its values fill `message`'s fields."""
    if len(faulty):
        row = faulty.row(0, named=True)
        shown = {name: shorten(str(value)) for name, value in row.items()}
        count = f" ({len(faulty):,} such rows)" if len(faulty) > 1 else ""
        raise FileError(row.get("file", path), message.format_map(shown) + count, row.get("line"))


def shorten(text: str) -> str:
    """A piece of a user's file, short and printable enough for a message."""
    return "".join(c if c.isprintable() else " " for c in text[:80]) + "..." * (len(text) > 80)
