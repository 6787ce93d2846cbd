"""LETOR data sets: a file, or a folder of parts or folds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.doubts import Answers, ask_about_columns
from neurank.data.formats.trec_files import escaped, label_text
from neurank.data.groups import with_copies_together
from neurank.data.labelling import ranking_set, refuse_long_lists
from neurank.data.letor.features import SharedFeatures
from neurank.data.letor.folders import FoldFiles, find_folds, letor_files, parse_apart, parse_once
from neurank.data.letor.parsing import (
    LetorRows,
    check_matrix_size,
    name_unused_files,
    parse,
    widened,
)
from neurank.data.missing_queries import with_missing_queries
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.files import BLOCK, create
from neurank.io.mapped import row_blocks
from neurank.io.shards import name_of, root_of
from neurank.io.spill import lengthened
from neurank.settings import InputFile, InputFiles, Names, Positive, checked, listed


@checked("data")
def read_letor(
    path: InputFiles,
    relevant_from: Positive | None = None,
    max_label: Positive | None = None,
    qrels: InputFile | None = None,
    model_columns: ModelColumns | None = None,
    subset: str | None = None,
    ids_per_file: bool = False,
    skip_missing: bool = False,
    ignore: Names = (),
    features: Names = (),
) -> RankingSet:
    """Read lines of the form `LABEL qid:ID 1:VALUE 2:VALUE ... # docid = ID`.

    Args:
        path: A file, a pattern or a list of files, or a folder with the folds that its layout
            implies.
        relevant_from: The lowest label that P@k, MRR and MAP count as relevant. By default 1,
            unless that would make every row relevant, or none.
        max_label: The top of the label scale. By default, the highest label.
        qrels: TREC judgements. Their documents count in the ideal ranking, candidates or not.
        model_columns: The columns of the model that will score the rows. `neurank score` gives it.
        subset: A word in the names of the files to read, such as `set1` in Yahoo's folder.
        ids_per_file: Whether each file of a folder numbers its own queries, so that one id in two
            files means two queries.
        skip_missing: Leave out the queries of `qrels` that have no rows. By default they count 0.
        ignore: Features to leave out, by number or name.
        features: Features to use although they seem to be made from the labels.

    Returns:
        The rows, with a column per feature number or name.

    Example:
        >>> data = read_letor("MQ2008")  # doctest: +SKIP
    """
    shared, folds = SharedFeatures(model_columns), find_folds(path, subset)
    sets = folds or [dict.fromkeys(letor_files(path), Role.TRAIN)]
    root, path = root_of(path), name_of(path)
    if list(sets[0]) != [path]:
        parts, queries = (parse_apart if ids_per_file else parse_once)(root, sets, shared)
    elif ids_per_file:
        raise FileError(path, "data.ids_per_file is for a folder. Leave it out.")
    else:
        parts, queries = {path: parse(path, shared)}, {}
    for file in queries or parts:
        name_unused_files(file)
    files = pl.Enum([str(file) for file in parts])
    rows = pl.concat(
        part.ids.with_columns(file=pl.lit(str(file), files)) for file, part in parts.items()
    )
    refuse_long_lists(path, rows)
    if qrels is None and model_columns is None and rows["label"].count():
        refuse(path, rows.filter(pl.col("label").is_null()), "The row has no label, but others do.")
    lowest = 0 if any(part.from_zero for part in parts.values()) else 1
    has_ids = any(part.has_ids for part in parts.values())
    matrix = _without_first(_stacked(path, parts), lowest)
    columns = list(shared.numbers) or [str(lowest + place) for place in range(matrix.shape[1])]
    data = ranking_set(
        path,
        rows,
        matrix,
        columns,
        relevant_from,
        max_label,
        qrels,
        scoring=model_columns is not None,
        skip_missing=skip_missing,
        id_columns={"document": None}
        if not has_ids
        else {"document": "docid"}
        if shared.used
        else {},
        overwrite=True,
    )
    roles = _roles(data, folds, queries) if folds else None
    info = {
        shared.name(str(number)): ColumnInfo(rescaling=rescaling)
        for number, rescaling in sorted(shared.rescalings.items())
        if rescaling is not None
    }
    data = replace(data, sparse=not shared.used, roles=roles, info=info)
    if model_columns is not None:
        return data
    data = data.ablate(drop=listed(ignore)) if ignore else data
    ask_about_columns(path, data, Answers(listed(ignore), listed(features)))
    return with_missing_queries(with_copies_together(data), qrels)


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
    rescaled = {
        number: data.given_values(name)
        for number, name in zip(numbers, data.columns, strict=True)
        if data.about(name).rescaling
    }
    order, step = np.argsort(data.positions), max(BLOCK // (len(numbers) + 1), 1)
    with create(path) as file:
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            values = pl.from_numpy(data.matrix[rows], numbers, orient="row")
            values = values.with_columns(**{n: own[rows] for n, own in rescaled.items()})
            line = pl.concat_str(heads.gather(rows), *pairs, comments.gather(rows), separator=" ")
            file.write(values.select((line + "\n").str.join()).item().encode())


def _stacked(path: Path, parts: dict[Path, LetorRows]) -> NDArray[np.float32]:
    """One matrix. It empties `parts` as it goes, so that their memory is free again."""
    if len(parts) == 1:
        return parts.popitem()[1].matrix
    heights, widths = zip(*(part.matrix.shape for part in parts.values()), strict=True)
    check_matrix_size(path, sum(heights), max(widths), sum(part.values for part in parts.values()))
    first, *others = parts
    matrix = parts.pop(first).matrix
    if matrix.shape[1] < max(widths):
        matrix = widened(matrix, max(widths))
    for file, height, width in zip(others, heights[1:], widths[1:], strict=True):
        matrix = lengthened(matrix, len(matrix) + height)
        matrix[len(matrix) - height :, :width] = parts.pop(file).matrix
    return matrix


def _without_first(matrix: NDArray[np.float32], columns: int) -> NDArray[np.float32]:
    """`matrix[:, columns:]` in one piece, moved together within the memory of `matrix`."""
    cells, done = matrix.reshape(-1), 0
    for block in row_blocks(matrix[:, columns:]):
        cells[done : done + block.size] = block.ravel()
        done += block.size
    return cells[:done].reshape(len(matrix), matrix.shape[1] - columns)


def _roles(
    data: RankingSet, folds: list[FoldFiles], queries: dict[Path, set[str]]
) -> NDArray[np.int8]:
    roles = np.zeros((len(data), len(folds)), np.int8)
    for number, fold in enumerate(folds):
        for file, role in fold.items():
            roles[data.queries.is_in(list(queries[file])).to_numpy(), number] = role
    return roles
