"""LETOR data sets: a file, or a folder of parts or folds."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ModelColumns
from neurank.data.labelling import ranking_set, refuse_long_lists
from neurank.data.letor.parsing import (
    LetorRows,
    check_matrix_size,
    group_file,
    name_unused_files,
    parse,
    widened,
)
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import FileError
from neurank.io.files import BLOCK, create
from neurank.io.trec_files import escaped, label_text
from neurank.settings import InputFile, Positive, checked

FoldFiles = dict[Path, Role]

_SPLITS = {
    Role.TRAIN: "train(ing)?(set)?",
    Role.VALIDATION: "(val|vali|valid|validation|dev)(set)?",
    Role.TEST: "test(set)?",
}
_NOT_DATA = (".query", ".group", ".weight", ".init", ".position", ".conf", ".bin", ".qrels")
_LAYOUTS = "A LETOR folder holds S1 to S5, Fold1 to Fold5, or train.txt, vali.txt and test.txt."


@checked("data")
def read_letor(
    path: InputFile,
    relevant_from: Positive | None = None,
    max_label: Positive | None = None,
    qrels: InputFile | None = None,
    model_columns: ModelColumns | None = None,
) -> RankingSet:
    """Read lines of the form `LABEL qid:ID 1:VALUE 2:VALUE ... # docid = ID`.

    Args:
        path: A file, or a folder with the folds that its layout implies.
        relevant_from: The lowest label that P@k, MRR and MAP count as relevant. By default 1,
            unless that would make every row relevant, or none.
        max_label: The top of the label scale. By default, the highest label.
        qrels: TREC judgements. Their documents count in the ideal ranking, candidates or not.
        model_columns: The columns of the model that will score the rows. `neurank score` gives it.

    Returns:
        The rows, with a column per feature number.

    Example:
        >>> data = read_letor("MQ2008")  # doctest: +SKIP
    """
    path = Path(path)
    if path.is_dir():
        folds = _folds(path)
        parts, queries = _parse_once(path, folds)
    else:
        folds, parts, queries = [], {path: parse(path)}, {}
    for file in queries or parts:
        name_unused_files(file)
    files = pl.Enum([str(file) for file in parts])
    rows = pl.concat(
        part.ids.with_columns(file=pl.lit(str(file), files)) for file, part in parts.items()
    )
    refuse_long_lists(path, rows)
    lowest = 0 if any(part.from_zero for part in parts.values()) else 1
    has_ids = any(part.has_ids for part in parts.values())
    matrix = _stacked(path, parts)
    columns = [str(number) for number in range(lowest, matrix.shape[1])]
    data = ranking_set(
        path,
        rows,
        matrix[:, lowest:],
        columns,
        relevant_from,
        max_label,
        qrels,
        scoring=model_columns is not None,
        id_columns={} if has_ids else {"document": None},
    )
    return replace(data, sparse=True, roles=_roles(data, folds, queries) if folds else None)


def write_letor(data: RankingSet, path: str | Path) -> None:
    """Write the rows as a LETOR file, in input order.

    Args:
        data: The rows. Columns are numbered from 1, unless LETOR numbers already name them.
        path: The file, which is gzipped if its name ends in `.gz`.
    """
    numbers = [str(number) for number in range(1, len(data.columns) + 1)]
    if data.sparse and all(name.isdecimal() and int(name) for name in data.columns):
        numbers = list(data.columns)
    ids = data.ids()
    heads = label_text(pl.Series(data.labels)) + " qid:" + escaped(ids["query"])
    comments = "# docid = " + escaped(ids["document"], '"')
    pairs = [
        f"{number}:" + pl.col(number).fill_nan(None).cast(pl.String).fill_null("nan")
        for number in numbers
    ]
    order, step = np.argsort(data.positions), max(BLOCK // (len(numbers) + 1), 1)
    with create(path) as file:
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            values = pl.from_numpy(data.matrix[rows], numbers, orient="row")
            line = pl.concat_str(heads.gather(rows), *pairs, comments.gather(rows), separator=" ")
            file.write(values.select((line + "\n").str.join()).item().encode())


def _folds(folder: Path) -> list[FoldFiles]:
    parts = [_find(folder, f"s{number}") for number in range(1, 6)]
    if files := [part for part in parts if part]:
        if len(files) == len(parts):
            roles = [Role.TRAIN] * 3 + [Role.VALIDATION, Role.TEST]
            return [dict(zip(files[i:] + files[:i], roles, strict=True)) for i in range(5)]
        raise FileError(folder, f"S{parts.index(None) + 1} is missing. {_LAYOUTS}")
    numbered = {
        int(found[1]): child
        for child in folder.iterdir()
        if child.is_dir() and (found := re.fullmatch(r"fold[ _-]?(\d+)", child.name.lower()))
    }
    for number in range(min(numbered, default=1), max(numbered, default=0)):
        if number not in numbered:
            raise FileError(folder, f"Fold{number} is missing. {_LAYOUTS}")
    return [_split(numbered[number]) for number in sorted(numbered)] or [_split(folder)]


def _split(folder: Path) -> FoldFiles:
    fold = {}
    for role, pattern in _SPLITS.items():
        file = _find(folder, pattern)
        if file is not None and file not in fold:
            fold[file] = role
        elif role != Role.VALIDATION:
            raise FileError(folder, f"There is no {role.name.lower()} file. {_LAYOUTS}")
    return fold


def _find(folder: Path, word: str) -> Path | None:
    """The data file that is named `word`, or else has it as a word of its name."""
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.is_file() and file.suffix not in _NOT_DATA and not file.name.startswith(".")
    ]
    for pattern in (rf"{word}(\.txt)?(\.gz)?", rf"(.*[._-])?{word}(\.\w+)?(\.gz)?"):
        found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
        if len(found) > 1:
            names = " and ".join(file.name for file in found)
            raise FileError(folder, f"{names} are named as the same part. Keep one of them here.")
        if found:
            return found[0]
    return None


def _parse_once(
    folder: Path, folds: list[FoldFiles]
) -> tuple[dict[Path, LetorRows], dict[Path, set[str]]]:
    """Rows that hold each query once, and the queries of every file."""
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
            rows = parse(file, prefix=f"{file.relative_to(folder).as_posix()}:")
            queries[file] = set(rows.ids["query"].unique())
        for group in (*folds, tests):
            if file in group:
                _refuse_shared(file, [other for other in group if other in queries], queries)
        if not pieces:
            for other, earlier in parts.items():
                rows = _without_repeats(file, rows, other, earlier)
            parts[file] = rows
    return parts, queries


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
                "Keep each query in one of them, or give different queries different ids.",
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


def _stacked(path: Path, parts: dict[Path, LetorRows]) -> NDArray[np.float32]:
    """One matrix. It empties `parts` as it goes, so that their memory is free again."""
    if len(parts) == 1:
        return parts.popitem()[1].matrix
    heights, widths = zip(*(part.matrix.shape for part in parts.values()), strict=True)
    check_matrix_size(path, sum(heights), max(widths), sum(part.values for part in parts.values()))
    matrix = np.zeros((sum(heights), max(widths)), np.float32)
    for file, end, height, width in zip(
        list(parts), np.cumsum(heights), heights, widths, strict=True
    ):
        matrix[end - height : end, :width] = parts.pop(file).matrix
    return matrix


def _roles(
    data: RankingSet, folds: list[FoldFiles], queries: dict[Path, set[str]]
) -> NDArray[np.int8]:
    roles = np.zeros((len(data), len(folds)), np.int8)
    for number, fold in enumerate(folds):
        for file, role in fold.items():
            roles[data.queries.is_in(list(queries[file])).to_numpy(), number] = role
    return roles
