"""The folds that a folder's files imply, and those files' rows."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from neurank.data.formats.splits import data_files, find_part, find_splits, split_files
from neurank.data.letor.features import SharedFeatures
from neurank.data.letor.parsing import LetorRows, check_matrix_size, group_file, parse, widened
from neurank.data.ranking_set import Role
from neurank.errors import FileError
from neurank.io.files import BLOCK
from neurank.io.shards import Source, files_of, is_folder, name_of

FoldFiles = dict[Path, Role]
Parsed = tuple[dict[Path, LetorRows], dict[Path, set[str]]]
"""Rows that hold each query once, and the queries of every file."""

_LAYOUTS = "A LETOR folder holds S1 to S5, Fold1 to Fold5, or train.txt, vali.txt and test.txt."


def find_folds(source: Source, subset: str | None) -> list[FoldFiles]:
    """Each fold's files with their roles. Nothing if the source gives no folds."""
    folds = _numbered_folds(name_of(source), subset) if is_folder(source) else []
    if not folds and (splits := find_splits(source, _LAYOUTS, subset)):
        return [_with_roles(splits)]
    return folds


def letor_files(source: Source) -> list[Path]:
    """The files of one part, without those of query sizes that a folder has beside them."""
    return files_of(data_files(name_of(source)) or source if is_folder(source) else source)


def _with_roles(splits: Mapping[str, Source]) -> FoldFiles:
    return {file: Role[name.upper()] for name in splits for file in letor_files(splits[name])}


def _numbered_folds(folder: Path, subset: str | None) -> list[FoldFiles]:
    parts = [find_part(data_files(folder, subset), f"s{number}") for number in range(1, 6)]
    if files := [part for part in parts if part]:
        if len(files) < len(parts):
            raise FileError(folder, f"S{parts.index(None) + 1} is missing. {_LAYOUTS}")
        turns = (files[i:] + files[:i] for i in range(5))
        return [_with_roles({"train": t[:3], "validation": t[3], "test": t[4]}) for t in turns]
    numbered = {
        int(found[1]): child
        for child in folder.iterdir()
        if child.is_dir() and (found := re.fullmatch(r"fold[ _-]?(\d+)", child.name.lower()))
    }
    for number in range(min(numbered, default=1), max(numbered, default=0)):
        if number not in numbered:
            raise FileError(folder, f"Fold{number} is missing. {_LAYOUTS}")
    return [_with_roles(split_files(one, _LAYOUTS, subset)) for _, one in sorted(numbered.items())]


def parse_apart(folder: Path, folds: list[FoldFiles], shared: SharedFeatures) -> Parsed:
    """Read files that each number their own queries. A lone test file keeps its ids."""
    parts, contents = {}, {}
    tests = [file for fold in folds for file, role in fold.items() if role == Role.TEST]
    for file in dict.fromkeys(file for fold in folds for file in fold):
        prefix = "" if tests == [file] else _prefix(folder, file)
        rows = parse(file, shared)
        sums = rows.ids.select("query", pl.Series("sum", rows.matrix.sum(axis=1, dtype=float)))
        contents[file] = sums.group_by("query").agg(pl.col("sum").sort().implode().hash())
        parts[file] = replace(rows, ids=rows.ids.with_columns(query=prefix + pl.col("query")))
    for one, other in (pair for fold in folds for pair in combinations(fold, 2)):
        if len(same := contents[one].join(contents[other], on=["query", "sum"])):
            raise FileError(
                other,
                f"Query '{same['query'].sort()[0]}' has the same rows in {one} ({len(same):,} "
                "such queries), so it is one query. Keep it in one of the files.",
            )
    return parts, {file: set(rows.ids["query"].unique()) for file, rows in parts.items()}


def parse_once(folder: Path, folds: list[FoldFiles], shared: SharedFeatures) -> Parsed:
    """Read files in which one id always means one query."""
    tests = [file for fold in folds for file, role in fold.items() if role == Role.TEST]
    files = list(dict.fromkeys(file for fold in folds for file in fold))
    # Fold folders repeat their test files, one after another, as training and validation files.
    repeating = len(folds) > 1 and len(files) == sum(map(len, folds))
    parts: dict[Path, LetorRows] = {}
    queries: dict[Path, set[str]] = {}
    for file in dict.fromkeys(tests + files) if repeating else files:
        pieces = _pieces(file, tests) if repeating and file not in tests else []
        if pieces:
            queries[file] = set().union(*(queries[piece] for piece in pieces))
        else:
            rows = parse(file, shared, _prefix(folder, file))
            queries[file] = set(rows.ids["query"].unique())
        for group in (*folds, tests):
            if file in group:
                _refuse_shared(file, [other for other in group if other in queries], queries)
        if not pieces:
            for other, earlier in parts.items():
                rows = _without_repeats(file, rows, other, earlier)
            parts[file] = rows
    return parts, queries


def _prefix(folder: Path, file: Path) -> str:
    return f"{Path(os.path.relpath(file, folder)).as_posix()}:"


def _pieces(file: Path, candidates: Iterable[Path]) -> list[Path]:
    """The candidates that `file` repeats byte for byte, if it holds nothing else."""
    pieces, unused = [], list(candidates)
    if group_file(file):
        return []
    with file.open("rb") as whole:
        while whole.peek(1):
            start = whole.tell()
            for candidate in unused:
                whole.seek(start)
                with candidate.open("rb") as piece:
                    chunks = iter(lambda: piece.read(BLOCK), b"")
                    if all(whole.read(len(chunk)) == chunk for chunk in chunks):
                        break
            else:
                return []
            unused.remove(candidate)
            pieces.append(candidate)
    return pieces


def _refuse_shared(file: Path, others: list[Path], queries: dict[Path, set[str]]) -> None:
    for other in others:
        if other != file and (shared := queries[file] & queries[other]):
            raise FileError(
                file,
                f"Query '{min(shared)}' is also in {other} ({len(shared):,} such queries). "
                "Keep each query in one of them. If each file numbers its own queries, give "
                "data.ids_per_file=true.",
            )


def _without_repeats(file: Path, rows: LetorRows, other: Path, earlier: LetorRows) -> LetorRows:
    """`rows` less the queries of `earlier`, which must be the same in both."""
    mine, theirs = (
        one.ids.with_row_index().join(two.ids, on="query", how="semi").sort("query", "document")
        for one, two in ((rows, earlier), (earlier, rows))
    )
    if mine.is_empty():
        return rows
    width = max(rows.matrix.shape[1], earlier.matrix.shape[1])
    check_matrix_size(file, len(mine), width, rows.values + earlier.values)
    if not mine.drop("index", "line").equals(theirs.drop("index", "line")) or not np.array_equal(
        widened(rows.matrix[mine["index"].to_numpy()], width),
        widened(earlier.matrix[theirs["index"].to_numpy()], width),
        equal_nan=True,
    ):
        raise FileError(
            file,
            f"It shares queries with {other}, but gives them other rows or values. "
            f"Run each fold on its own, as with data.path={file.parent}.",
        )
    kept = np.setdiff1d(np.arange(len(rows.ids)), mine["index"].to_numpy())
    return replace(rows, ids=rows.ids[kept], matrix=rows.matrix[kept])
