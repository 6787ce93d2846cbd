"""Which of a folder's files is which table, by its name."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from neurank.data.formats.splits import PART_WORDS
from neurank.errors import FileError
from neurank.io.shards import entries, files_under, is_one_table, plain_name

KINDS = ("ratings", "venues", "reviews", "people", "friends", "categories")
SUFFIXES = ("csv", "tsv", "txt", "jsonl", "ndjson", "json", "parquet")
OTHER_SUFFIXES = ("dat", "xlsx", "xls", "ods")
OTHER_NAMES = {"ratings": ("interactions",), "venues": ("items", "places", "movies", "products")}
"""Other names and suffixes count only where no file has a table's own."""
ATOMIC = {"ratings": ".inter", "venues": ".item", "people": ".user"}
"""The suffixes of RecBole's files."""
RATING_SUFFIXES = (*SUFFIXES, *OTHER_SUFFIXES, "inter", "rating", "base", "train", "test")
"""Those of any file that may hold ratings, such as MovieLens's `u1.base` and `u1.test`."""
PART_SETTINGS = {"train": "ratings", "validation": "validation", "test": "test"}
"""The setting under `data.files` that names each part of a split."""
_FOLDER_NAMES = {*KINDS, *chain(*OTHER_NAMES.values(), *PART_WORDS.values())}


def rating_files(folder: Path, given: dict[str, list[Path]]) -> dict[Path, str]:
    """Each file of ratings with its part of the split, which is `train` if there is none.

    `given` has the files that the settings name, by part.
    """
    parts = dict(given)
    if not parts["train"]:
        split = _split_files(folder)
        in_split = [file for files in split.values() for file in files]
        parts["train"] = named_files(folder, "ratings", in_split)
        if split and not parts["train"]:
            parts = {part: parts[part] or _one(folder, part, split[part]) for part in split}
    if not parts["train"]:
        return {}
    return {file: part for part, files in parts.items() for file in files}


def named_files(folder: Path, kind: str, taken: Sequence[Path] = ()) -> list[Path]:
    """The file, or the parts of one, named after one of the `KINDS`, unless it is `taken`."""

    def files(stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
        names = {f"{s}.{suffix}{gz}" for s in stems for suffix in suffixes for gz in ("", ".gz")}
        return [file for file in present if _file_name(file) in names]

    present = [file for file in entries(folder) if file not in taken]
    found = (
        files([kind], SUFFIXES)
        or files([kind, *OTHER_NAMES.get(kind, ())], SUFFIXES + OTHER_SUFFIXES)
        or [file for file in present if file.suffix == ATOMIC.get(kind)]
    )
    if len(found) > 1:
        both = " and ".join(file.name for file in found)
        raise FileError(folder, f"It holds {both}. Choose with data.files.{kind}=NAME.")
    return found


def table_files(folder: Path) -> list[Path]:
    """The files that may hold ratings or another table, to judge by their suffixes."""
    return [
        file
        for file in entries(folder)
        if not file.is_dir() or part_of(file)
        if _file_name(file).removesuffix(".gz").rpartition(".")[2] in RATING_SUFFIXES
    ]


def words_of(file: Path) -> set[str]:
    """The words of a file's name, in lower case."""
    return set(re.findall(r"[a-z]+", file.name.lower()))


def part_of(file: Path) -> str | None:
    """The part of a split that a file is named after. `base_test.csv` tests."""
    words = words_of(file)
    named = [part for part in PART_WORDS if words.intersection(PART_WORDS[part])]
    return named[-1] if named else None


def _file_name(entry: Path) -> str:
    """The name that a table in many files would have as one file, in lower case."""
    if not entry.is_dir():
        return plain_name(entry)
    if entry.suffix or entry.name.lower() not in _FOLDER_NAMES or not is_one_table(entry):
        return entry.name.lower()
    return entry.name.lower() + Path(files_under(entry)[0].name.removesuffix(".gz")).suffix


def _split_files(folder: Path) -> dict[str, list[Path]]:
    """The files that are named after each part, if some train and some test."""
    files = table_files(folder)
    split = {part: [file for file in files if part_of(file) == part] for part in PART_WORDS}
    return split if split["train"] and split["test"] else {}


def _one(folder: Path, part: str, files: list[Path]) -> list[Path]:
    if len(files) > 1:
        raise FileError(
            folder,
            f"{files[0].name} and {files[1].name} may each hold the {part} ratings. Name one "
            "split's files with data.files.ratings=NAME data.files.test=NAME, and "
            "data.files.validation=NAME if it has one.",
        )
    return files
