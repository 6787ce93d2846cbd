"""The training, validation and test files of a folder, found by their names."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.table import Table

SPLITS = {
    split: [word + ending for word in words.split() for ending in ("", "set")]
    for split, words in {
        "train": "train training",
        "validation": "val vali valid validation dev",
        "test": "test testing",
    }.items()
}
"""The words for each split, in the names of files and in a column of splits."""
PART_WORDS = {
    "train": [*SPLITS["train"], "base"],
    "validation": [*SPLITS["validation"], "tune"],
    "test": SPLITS["test"],
}
"""With the further words that ratings use, as MovieLens does in `u1.base`."""
_NOT_DATA = (".query", ".group", ".weight", ".init", ".position", ".conf", ".bin", ".qrels")
SPLIT_COLUMN = "file's split"


def data_files(folder: Path, subset: str | None = None) -> list[Path]:
    """The files that may hold data; with `subset`, only those with that word in their names."""
    return [
        file
        for file in sorted(folder.iterdir())
        if file.is_file()
        and file.suffix not in _NOT_DATA
        and not file.name.startswith((".", "~$"))
        and (subset is None or re.search(rf"(?i)(^|[._-]){re.escape(subset)}($|[._-])", file.name))
    ]


def split_files(folder: Path, layout: str, subset: str | None = None) -> dict[str, Path]:
    """The file of each of the `SPLITS`, of which `validation` may lack. `layout` is the remedy."""
    files, found = data_files(folder, subset), dict[str, Path]()
    for split, words in SPLITS.items():
        file = find_part(files, f"({'|'.join(words)})")
        if file is not None and file not in found.values():
            found[split] = file
        elif split != "validation":
            raise FileError(folder, f"There is no {split} file. {layout}")
    return found


def read_splits(folder: Path, read: Callable[[Path], Table], subset: str | None = None) -> Table:
    """The tables of a folder's splits as one, with each row's split in `SPLIT_COLUMN`."""
    layout = "Name a table, or a folder with tables named train, test and perhaps validation."
    tables = {split: read(file) for split, file in split_files(folder, layout, subset).items()}
    first, *others = tables.values()
    for table in others:
        for one, other in ((first, table), (table, first)):
            if lacking := [name for name in one.rows.columns if name not in other.rows.columns]:
                message = f"It lacks the column '{shorten(lacking[0])}' of {Path(one.path).name}."
                raise FileError(other.path, f"{message} Give the files the same columns.")
    parts = [t.rows.with_columns(pl.lit(split).alias(SPLIT_COLUMN)) for split, t in tables.items()]
    try:
        rows = pl.concat(parts, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        message = f"A column has different types in its files ({shorten(str(error))})."
        raise FileError(folder, f"{message} Save them alike.") from None
    lines = [table.lines.cast(pl.Int64) for table in tables.values() if table.lines is not None]
    paths = {split: str(table.path) for split, table in tables.items()}
    return replace(
        first,
        path=folder,
        rows=rows,
        lines=pl.concat(lines) if len(lines) == len(tables) else None,
        files=rows[SPLIT_COLUMN].replace(paths).cast(pl.Categorical),
    )


def find_part(files: Iterable[Path], word: str) -> Path | None:
    """The file that is named `word`, or else has it as a word of its name."""
    files = list(files)
    for pattern in (rf"{word}(\.txt)?(\.gz)?", rf"(.*[._-])?{word}(\.\w+)?(\.gz)?"):
        found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
        if len(found) > 1:
            names = " and ".join(file.name for file in found)
            words = [re.split(r"[._-]", file.name) for file in found]
            own = [word for word in words[0] if word not in words[1]]
            choice = f", or choose as with data.subset={own[0]}" if own else ""
            message = f"{names} are named as the same part. Keep one of them here{choice}."
            raise FileError(found[0].parent, message)
        if found:
            return found[0]
    return None
