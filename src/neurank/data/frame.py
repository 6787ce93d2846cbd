"""Feature tables with one row per candidate, from a file or a pandas or polars frame."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.feature_columns import FeatureFinder, Use, categorical_columns, forced_columns
from neurank.data.frame_roles import FrameRoles, people_of
from neurank.data.labelling import ranking_set, refuse_long_lists
from neurank.data.leaks import Evidence
from neurank.data.ranking_set import SPLIT_WORDS, RankingSet, Role
from neurank.data.roles import FRAME_NAMES, all_names
from neurank.data.text.collection import Language
from neurank.data.text.frame import FrameTexts
from neurank.data.text.text_data import TextData
from neurank.errors import FileError, NeurankError, listing
from neurank.io.frames import as_table
from neurank.io.splits import SPLIT_COLUMN, read_splits
from neurank.io.table import Table
from neurank.io.table_file import read_table
from neurank.io.trec_files import read_qrels, refuse_repeats
from neurank.settings import InputFile, Name, Names, Positive, checked, listed

ColumnSetting = Name | Literal[False] | None
"""A column's name. None finds it by its usual names, and False says that there is none."""

log = logging.getLogger(__name__)


@checked("data")
def read_frame(
    path: InputFile,
    query: Name | None = None,
    document: ColumnSetting = None,
    label: ColumnSetting = None,
    split: ColumnSetting = None,
    person: ColumnSetting = None,
    ignore: Names = (),
    relevant_from: Positive | None = None,
    max_label: Positive | None = None,
    qrels: InputFile | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    features: Names = (),
    categorical: Names = (),
    weight: Name | None = None,
    time: Name | None = None,
    date_format: str | None = None,
    query_text: Name | None = None,
    document_text: Names = None,
    queries: InputFile | None = None,
    corpus: InputFile | None = None,
    language: Language = "english",
    subset: str | None = None,
    model_columns: ModelColumns | None = None,
) -> RankingSet | TextData:
    """Read a feature table from a CSV, TSV, JSON or Parquet file, or from a workbook.

    Args:
        path: The file, which may be gzipped; or a folder of `train`, `test` and perhaps
            `validation` files, which make one fold.
        subset: A word in the names of the files to read, if the folder holds several sets.
        encoding: The encoding of a text file, and of `queries` and `corpus`.
        decimal: `point` or `comma`, where the numbers leave it open.
        date_format: A format for `strptime`, where the dates leave it open.

    The other arguments are those of `from_frame`.

    Returns:
        The table's rows, grouped into queries.

    Example:
        >>> data = read_frame("clicks.csv", query="search_id", label="clicked")  # doctest: +SKIP
    """
    expect = [name for names in FRAME_NAMES.values() for name in all_names(names)]
    expect += [str(name) for name in (query, document, label, split, person) if name]
    read = partial(
        read_table, expect=expect, encoding=encoding, decimal=decimal, date_format=date_format
    )
    if Path(path).is_dir():
        table = read_splits(Path(path), read, subset)
        if split is None and model_columns is None:
            split = SPLIT_COLUMN
        else:
            table = replace(table, rows=table.rows.drop(SPLIT_COLUMN))
    elif subset is None:
        table = read(path)
    else:
        raise FileError(path, "data.subset is for a folder. Leave it out.")
    return from_frame(
        table,
        query=query,
        document=document,
        label=label,
        split=split,
        person=person,
        ignore=ignore,
        features=features,
        relevant_from=relevant_from,
        max_label=max_label,
        qrels=qrels,
        categorical=categorical,
        weight=weight,
        time=time,
        query_text=query_text,
        document_text=document_text,
        queries=queries,
        corpus=corpus,
        language=language,
        encoding=encoding,
        model_columns=model_columns,
    )


@overload
def from_frame(
    frame: Any, *, query_text: Name | None, **settings: Any
) -> RankingSet | TextData: ...
@overload
def from_frame(frame: Any, **settings: Any) -> RankingSet: ...
@checked("data")  # type: ignore[misc]
def from_frame(
    frame: Any,
    *,
    query: Name | None = None,
    document: ColumnSetting = None,
    label: ColumnSetting = None,
    split: ColumnSetting = None,
    person: ColumnSetting = None,
    ignore: Names = (),
    features: Names = (),
    relevant_from: Positive | None = None,
    max_label: Positive | None = None,
    qrels: InputFile | None = None,
    categorical: Names = (),
    weight: Name | None = None,
    time: Name | None = None,
    query_text: Name | None = None,
    document_text: Names = None,
    queries: InputFile | None = None,
    corpus: InputFile | None = None,
    language: Language = "english",
    encoding: str = "utf-8",
    model_columns: ModelColumns | None = None,
) -> RankingSet | TextData:
    """Make a `RankingSet` from a pandas or polars frame with one row per candidate.

    Columns with the usual names are found without an argument, and `False` says that the frame has
    no such column. Every other column of numbers or vectors is a feature, and one of repeated
    text a category, except ids, row numbers, time stamps and copies of the label.

    Args:
        frame: A pandas `DataFrame`, or a polars `DataFrame` or `LazyFrame`.
        query: The column of query ids.
        document: The column of document ids. Without one, rows are named by position.
        label: The column of relevance labels. Without one, the rows can only be scored.
        split: A column of `train`, `validation` and `test`, or of fold numbers.
        person: The column of users. A user's queries stay together in folds and tests.
        ignore: Columns to leave out.
        features: Columns that are features although they look like ids or the like.
        relevant_from: The lowest label that P@k, MRR and MAP count as relevant. By default 1. It
            must be given if no label is below 1, or if all are.
        max_label: The top of the label scale. By default the highest label.
        qrels: A file of judgements, which win over the frame's labels.
        categorical: Columns of numbers or ids that are categories.
        weight: A column that says how much each query counts in training. It is a number from 0 up,
            and the same in all rows of a query.
        time: A column of dates or numbers that says when each query was asked, for folds in time.
        query_text: The column of the queries' text, in the frame or in `queries`.
        document_text: The columns of the documents' text, in the frame or in `corpus`.
        queries: A file with the text of each query id.
        corpus: A file with the text of each document id. Its other fields become columns.
        language: Whose stemmer and stop words the text features use, or "none".
        encoding: The encoding of `queries` and `corpus`.
        model_columns: The columns of a fitted model that is to score the frame. They are features
            whatever their names and values, and no label, split or person is asked for.

    Returns:
        The rows, grouped into queries. Its `in_input_order` puts scores in the frame's order.
        With texts it is `TextData`, which a `FeatureSet` turns into a `RankingSet`.

    Example:
        >>> import polars as pl
        >>> frame = pl.DataFrame(
        ...     {"qid": [1, 1, 2], "user_id": [7, 7, 8], "bm25": [2.5, 0.1, 1], "label": [1, 0, 1]}
        ... )
        >>> data = from_frame(frame)
        >>> data.columns, data.people.to_list()
        (('bm25',), ['7', '8'])
    """
    given = {"query": query, "document": document, "label": label, "split": split, "person": person}
    table = as_table(frame)
    scoring = model_columns is not None
    texts = FrameTexts(table, query_text, document_text, queries, corpus, language, encoding)
    ignored = [*map(table.need, listed(ignore)), *texts.fields]
    forced = forced_columns(table, features, model_columns)
    categories = categorical_columns(table, categorical, model_columns)
    declared = {
        role: table.need(str(name), setting=f"data.{role}")
        for role, name in (("weight", weight), ("time", time))
        if name is not None
    }
    judgements = None if qrels is None else read_qrels(qrels)
    # An id that is also a category keeps its role.
    reserved = [*ignored, *declared.values(), *(set(forced) - set(categories) if scoring else ())]
    found = FrameRoles(table, given, reserved, judgements, scoring).find() | declared
    for setting, names in (("features", forced), ("categorical", categories)):
        both = [name for name in names if name in (*ignored, found.get("label"))]
        if both and not scoring:
            raise NeurankError(f"data.{setting} names '{both[0]}', which is the label or ignored.")

    rows = _rows(table, found)
    labels = [rows["label"]] if "label" in found else []
    if judgements is not None:
        pair = ["query", "document"]
        judged = rows.select(pair).join(judgements, on=pair, how="left", maintain_order="left")
        labels.append(judged["label"].fill_null(0))
    if not labels and not scoring:
        log.warning("%s: no label column. If there is one, give data.label=NAME.", table.path)
    evidence = Evidence(
        labels=[column.to_numpy() for column in labels],
        queries=rows["query"],
        ids=[rows[role] for role in ("query", "document", "person") if role in found],
    )
    finder = FeatureFinder(
        table=table,
        found=found,
        forced=set(forced),
        categorical=categories,
        ignored=[*ignored, *texts.query_columns],
        may_be_empty=bool(texts),
        evidence=evidence,
    )
    columns = finder.read()
    columns.without(texts.columns).log(
        table, found | texts.roles, None if scoring else "data.features"
    )

    id_columns: dict[str, str | None] = {"document": None}
    id_columns |= {role: found[role] for role in ("query", "document", "person") if role in found}
    id_columns |= {f"unused {name}": name for name, use in columns.uses.items() if use is Use.ID}
    data = ranking_set(
        table.path,
        rows,
        columns.matrix,
        list(columns.info),
        relevant_from,
        max_label,
        qrels,
        scoring=scoring,
        id_columns=id_columns,
        judgements=judgements,
    )
    data = replace(
        data,
        info={name: info for name, info in columns.info.items() if info != ColumnInfo()},
        weights=_weights(table, found)[_first_rows(data)] if "weight" in found else None,
        times=_times(table, found)[_first_rows(data)] if "time" in found else None,
    )
    if "split" in found and data.judged:
        data = _with_split(data, table, found)
    return texts.added_to(data, model_columns) if texts else data


def frame_features(
    frame: Any, model_columns: ModelColumns | None = None
) -> tuple[list[str], NDArray[np.float32], dict[str, ColumnInfo]]:
    """The names, matrix and info of a frame that holds only features, in its row order.

    Every column of numbers, vectors or categories counts, whatever its name, or else those of
    `model_columns` that the frame has. A pandas index does not.
    """
    table = as_table(frame, index=False)
    columns = table.rows.columns
    if model_columns is None:
        forced = [column for column in columns if table.is_numeric(column)]
        categories = [column for column in columns if column not in forced]
    else:
        forced = forced_columns(table, (), model_columns)
        categories = categorical_columns(table, (), model_columns)
    found = FeatureFinder(
        table=table, found={}, forced=set(forced), categorical=categories, ignored=set(columns)
    ).read()
    if others := [column for column in columns if found.uses[column] is Use.TEXT]:
        log.warning("%s: left out as %s: %s.", table.path, Use.TEXT, listing(others))
    return list(found.info), found.matrix, found.info


def _with_split(data: RankingSet, table: Table, found: Mapping[str, str]) -> RankingSet:
    roles = _fold_roles(table, found["query"], found["split"])[_first_rows(data)]
    tested, trained = (data.people.filter(roles[:, 0] == role) for role in (Role.TEST, Role.TRAIN))
    if shared := len(set(tested) & set(trained)):
        log.warning(
            "%s: '%s' both trains and tests on %d people. To test on new people only, "
            "give data.split=false.",
            *(table.path, found["split"], shared),
        )
    return replace(data, roles=roles)


def _first_rows(data: RankingSet) -> NDArray[np.int64]:
    """For each query, one of its rows in the table."""
    return data.positions[data.offsets[:-1]]


def _rows(table: Table, found: Mapping[str, str]) -> pl.DataFrame:
    """Each row's `line`, `query`, `document` and `label`, and its `person` if there are people."""
    rows = pl.DataFrame(
        {key: table.ids(found[key]) for key in ("query", "document") if key in found}
    )
    refuse_long_lists(table.path, rows)
    rows = rows.with_columns(
        line=pl.lit(table.lines),
        label=table.numbers(found["label"]) if "label" in found else pl.lit(None, pl.Float64),
    )
    if table.files is not None:
        rows = rows.with_columns(file=table.files)
    if "document" not in found:
        log.info("%s: no data.document column, so rows are named by position.", table.path)
        rows = rows.with_columns(document=pl.int_range(pl.len()).over("query").cast(pl.String))
    if "person" in found:
        rows = rows.with_columns(person=people_of(table, found["person"], found["query"]))
    refuse_repeats(table.path, rows)
    return rows


def _weights(table: Table, found: Mapping[str, str]) -> NDArray[np.float64]:
    column = found["weight"]
    weights = table.numbers(column)
    table.refuse((weights < 0).fill_null(True), column, "is not a weight", "Give 0 or more.")
    _refuse_divided(table, found["query"], weights, "has two weights")
    return weights.to_numpy()


def _times(table: Table, found: Mapping[str, str]) -> NDArray[np.float64]:
    """For each row, the time of its query's last row, so that no later label trains early."""
    column = found["time"]
    counted = not table.rows[column].dtype.is_temporal() and table.date_format is None
    if counted and not table.texts(column).drop_nulls().cast(float, strict=False).has_nulls():
        times = table.numbers(column)
    else:
        times = table.dates(column).dt.epoch("us") / 1e6
    table.refuse(times.is_null(), column, "is missing", "Give each row its time.")
    rows = pl.DataFrame({"query": table.ids(found["query"]), "time": times})
    return rows.select(pl.max("time").over("query")).to_series().to_numpy()


def _fold_roles(table: Table, query: str, split: str) -> NDArray[np.int8]:
    """Each row's `Role` in each fold, from split names or the number of its test fold."""
    values = table.ids(split).str.to_lowercase()
    numbers = values.str.strip_prefix("fold").str.strip_chars(" _").cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        _refuse_divided(table, query, numbers, "is in two folds")
        if not 3 <= (count := numbers.n_unique()) <= 100:
            message = f"'{split}' numbers {count} folds. Give 3 to 100, or data.split=false."
            raise FileError(table.path, message)
        test_fold = numbers.rank("dense").to_numpy().astype(int) - 1
        after = (test_fold[:, None] - np.arange(count)) % count
        by_fold = np.select([after == 0, after == 1], [Role.TEST, Role.VALIDATION], Role.TRAIN)
        return by_fold.astype(np.int8)
    roles = values.replace_strict(
        {word: int(role) for word, role in SPLIT_WORDS.items()}, default=None
    )
    table.refuse(roles.is_null(), split, "is not train, validation or test")
    _refuse_divided(table, query, roles, "is in two splits")
    return roles.to_numpy().astype(np.int8)[:, None]


def _refuse_divided(table: Table, query: str, values: pl.Series, problem: str) -> None:
    rows = pl.DataFrame({"query": table.ids(query), "value": values})
    differs = rows.select(pl.col("value") != pl.col("value").first().over("query")).to_series()
    table.refuse(differs, query, problem, f"Give all its rows the same {values.name}.")
