"""Finds the corpus, the queries, each split's qrels and any candidates in a folder."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurank.data.formats.splits import files_by_split
from neurank.data.ranking_set import SPLIT_WORDS, Role
from neurank.data.text.in_memory import is_in_memory, tables_of
from neurank.errors import FileError, NeurankError, listing
from neurank.io.shards import Input, Part, entries, is_one_table, name_of, paths_of, tables_in

_WORDS = {
    "qrels": {"qrels", "qrel", "judgments", "judgements"},
    "queries": {"queries", "topics"},
    "corpus": {"corpus", "collection", "documents", "docs"},
}
"""A file has the first role of which its name has a word."""
_CANDIDATES = re.compile(r"(?i)candidates|(?<![a-z])top[-_]?(ranked|\d+)")
"""The names of MTEB's `top_ranked` and MS MARCO's `top1000`, for a file that has no other role."""


def files_for(role: str, given: Any, folder: Any) -> Sequence[Part]:
    """The tables of `qrels`, `queries`, `corpus` or `candidates`: those `given`, or the folder's.

    Each is a file, or a folder or a pattern of its parts. Frames may be `given` in place of
    files, and a data set in place of the folder.
    """
    if is_in_memory(source := folder if given is None else given):
        return tables_of(role, source)
    if given is not None:
        return [table for path in paths_of(given) for table in _inside(path)]
    if folder is None:
        return []
    if not Path(folder).is_dir():
        raise FileError(
            folder,
            "This is no folder. Give data.path a folder in BEIR's layout, or name the files with "
            "data.corpus=, data.queries= and data.qrels=.",
        )
    found = (entry for entry in entries(Path(folder)) if _role(entry) == role)
    return [table for entry in found for table in _inside(entry)]


def needed(role: str, given: Any, folder: Any) -> Sequence[Part]:
    """As `files_for`, where there must be one at least."""
    if files := files_for(role, given, folder):
        return files
    if is_in_memory(folder if given is None else given):
        setting = "run" if role == "candidates" else role
        raise NeurankError(f"The data set has no {role}. Give {setting}= a frame or a file.")
    if folder is None:
        raise NeurankError(f"data=text needs data.path=FOLDER or data.{role}=FILE.")
    found = listing(sorted(entry.name for entry in Path(folder).iterdir()), 10) or "nothing"
    raise FileError(folder, f"It has no {role} file. Found: {found}. Give data.{role}=FILE.")


def by_split(files: Sequence[Part]) -> dict[Role, Input]:
    """Files of qrels by the split in their names. A single file needs none."""
    if len(files) == 1 and not tables_in(files) and (found := files_by_split(name_of(files))):
        return {SPLIT_WORDS[split]: parts for split, parts in found.items()}
    if len(files) == 1:
        return {Role.TEST: files[0]}
    splits: dict[Role, Input] = {}
    for file in files:
        roles = {SPLIT_WORDS[word] for word in _words(name_of(file)) if word in SPLIT_WORDS}
        if len(roles) != 1 or roles & splits.keys():
            raise FileError(
                name_of(file),
                "Several files of qrels need one each of train, dev and test in their names. "
                "Rename it, or give data.qrels= one file, or a pattern for its parts.",
            )
        splits[roles.pop()] = file
    return splits


def _inside(entry: Path) -> list[Path]:
    return entries(entry) if entry.is_dir() and not is_one_table(entry) else [entry]


def _role(entry: Path) -> str | None:
    roles = (role for role, words in _WORDS.items() if words & _words(entry))
    otherwise = "candidates" if _CANDIDATES.search(entry.name) else None
    return next(roles, otherwise)


def _words(file: Path) -> set[str]:
    return set(re.findall("[a-z]+", file.name.lower()))
