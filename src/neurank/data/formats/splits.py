"""The training, validation and test files of a folder, found by their names."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.errors import FileError, listing
from neurank.io.shards import (
    Source,
    entries,
    files_of,
    files_under,
    is_folder,
    is_one_table,
    name_of,
    plain_name,
    root_of,
    stacked,
)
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
_LAYOUT = (
    "Name a table, a pattern such as 'FOLDER/*.csv' for its parts, or a folder with tables named "
    "train, test and perhaps validation."
)
SPLIT_COLUMN = "file's split"


def data_files(folder: Path, subset: str | None = None) -> list[Path]:
    """The `entries` that may hold data; with `subset`, only those with that word in their names."""
    return [
        entry
        for entry in entries(folder)
        if entry.suffix not in _NOT_DATA
        and (subset is None or re.search(rf"(?i)(^|[._-]){re.escape(subset)}($|[._-])", entry.name))
    ]


def split_files(folder: Path, layout: str, subset: str | None = None) -> dict[str, Path]:
    """The entry of each of the `SPLITS`, of which `validation` may lack. `layout` is the remedy."""
    files, found = data_files(folder, subset), dict[str, Path]()
    for split, words in SPLITS.items():
        file = find_part(files, f"({'|'.join(words)})")
        if file is not None and file not in found.values():
            found[split] = file
        elif split != "validation":
            names = listing((entry.name for entry in files), 10) or "nothing"
            raise FileError(folder, f"There is no {split} file. {layout} Found: {names}.")
    return found


def find_splits(source: Source, layout: str, subset: str | None = None) -> Mapping[str, Source]:
    """The files of each split, or nothing if the source is one table."""
    if is_folder(source):
        folder = name_of(source)
        return {} if not subset and is_one_table(folder) else split_files(folder, layout, subset)
    if subset is not None:
        raise FileError(name_of(source), "data.subset is for a folder. Leave it out.")
    return files_by_split(source)


def read_splits(
    source: Source, read: Callable[[Source], Table], subset: str | None = None
) -> Table:
    """A table. If its files are named after splits, each row has its split in `SPLIT_COLUMN`."""
    splits = find_splits(source, _LAYOUT, subset)
    if not splits:
        return read(source)
    tables = []
    for split, files in splits.items():
        table = read(files)
        rows = table.rows.with_columns(pl.lit(split).alias(SPLIT_COLUMN))
        tables.append(replace(table, rows=rows))
    return stacked(name_of(source), tables)


def files_by_split(source: Source) -> dict[str, list[Path]]:
    """The files of a list or a pattern, if they are named after several splits. Else nothing."""
    root, found = root_of(source), dict[str | None, list[Path]]()
    for file in files_of(source):
        words = set(re.findall("[a-z]+", os.path.relpath(file, root).lower()))
        named = [split for split in SPLITS if words.intersection(SPLITS[split])]
        found.setdefault(named[0] if len(named) == 1 else None, []).append(file)
    if len(found.keys() - {None}) < 2:
        return {}
    if None in found:
        message = "Other files are named after splits. Name it so too, or leave it out."
        raise FileError(found[None][0], message)
    return {split: found[split] for split in SPLITS if split in found}


def possible_files(folder: Path) -> list[Path]:
    """The files that a folder's data may come from. Other subfolders may hold results."""
    if is_one_table(folder):
        return files_under(folder)
    words = "|".join([*(word for words in SPLITS.values() for word in words), r"s\d", "fold.*"])
    return [
        file
        for entry in entries(folder)
        if not entry.is_dir() or re.fullmatch(rf"({words})(\.\w+)?", entry.name.lower())
        for file in files_under(entry)
    ]


def find_part(files: Sequence[Path], word: str) -> Path | None:
    """The file that is named `word` or has it as a word of its name, or else such a subfolder."""
    folders = [entry for entry in files if entry.is_dir()]
    others = [entry for entry in files if entry not in folders]
    for among, pattern in (
        (others, rf"{word}(\.txt)?(\.gz)?"),
        (others, rf"(.*[._-])?{word}(\.\w+)?(\.gz)?"),
        (folders, rf"{word}(\.\w+)?"),
    ):
        found = [entry for entry in among if re.fullmatch(pattern, plain_name(entry))]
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
