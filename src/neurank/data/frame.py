"""Feature tables: a row a candidate, from a file or from a pandas or polars frame."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.labelling import ranking_set, refuse_long_lists
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import FileError
from neurank.io.table import Table, normal_name
from neurank.io.table_file import read_table
from neurank.io.trec_files import refuse_repeats

NAMES = {
    "query": ("query_id", "qid", "query", "topic_id", "topic", "request_id"),
    "document": (
        *("document_id", "doc_id", "docno", "venue_id", "item_id", "place_id", "business_id"),
        *("document", "doc", "venue", "item"),
    ),
    "label": ("label", "relevance", "rel", "grade", "judgement", "judgment", "target", "y"),
    "split": ("split", "fold"),
}
"""The names under which a column is found without a setting. The first that is there counts."""

_ROLES = {
    **dict.fromkeys(["train", "training"], Role.TRAIN),
    **dict.fromkeys(["val", "vali", "valid", "validation", "dev"], Role.VALIDATION),
    **dict.fromkeys(["test", "testing"], Role.TEST),
}
_BOOKKEEPING = re.compile(
    r"(?i:(.*[ _.-])?id|[qu]id|(query|doc|document|user|item|place|venue|person)(id)?|docno"
    r"|label|relevance|rel|grade|judge?ment|target|split|fold"
    r"|index|level_0|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]"
)

log = logging.getLogger(__name__)


def read_frame(
    path: str | Path,
    query: str | None = None,
    document: str | None = None,
    label: str | None = None,
    split: str | None = None,
    person: str | None = None,
    ignore: Sequence[str] = (),
    relevant_from: float = 1,
    max_label: float | None = None,
    qrels: str | Path | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> RankingSet:
    """Read a feature table. Its columns of numbers or vectors are the features.

    `query`, `document`, `label` and `split` name columns that have none of their `NAMES`.
    `person` names a column whose queries stay together in folds, and `ignore` those to leave out.
    """
    given = {"query": query, "document": document, "label": label, "split": split, "person": person}
    expect = [name for key in NAMES for name in _names(key, given[key])]
    table = read_table(path, expect=expect, encoding=encoding, decimal=decimal)
    return _ranking_set(table, given, ignore, relevant_from, max_label, qrels)


def from_frame(
    frame: Any,
    *,
    query: str | None = None,
    document: str | None = None,
    label: str | None = None,
    split: str | None = None,
    person: str | None = None,
    ignore: Sequence[str] = (),
    relevant_from: float = 1,
    max_label: float | None = None,
    qrels: str | Path | None = None,
) -> RankingSet:
    """As `read_frame`, from pandas or polars. `in_input_order` puts scores in the frame's order."""
    given = {"query": query, "document": document, "label": label, "split": split, "person": person}
    rows = frame.lazy().collect() if hasattr(type(frame), "lazy") else _from_pandas(frame)
    return _ranking_set(Table("The frame", rows), given, ignore, relevant_from, max_label, qrels)


def feature_matrix(
    table: Table, used: Sequence[str | None]
) -> tuple[list[str], NDArray[np.float32]]:
    """The numbers and vectors of a table, less the `used` columns and those named like ids."""
    others = [column for column in table.rows.columns if column not in used]
    if ids := [column for column in others if _BOOKKEEPING.fullmatch(column)]:
        log.info("%s: ids, labels and splits are not features: %s.", table.path, ", ".join(ids))
    if texts := [column for column in others if column not in ids and not table.is_numeric(column)]:
        log.warning("%s: left out, as they hold no numbers: %s.", table.path, ", ".join(texts))
    blocks = [table.block(column) for column in others if column not in {*ids, *texts}]
    names = [name for block, _ in blocks for name in block]
    if not names or not len(table):
        raise FileError(table.path, "The table has no features. Give it rows with numbers.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise FileError(table.path, f"A column and a vector's item are both named '{twice}'.")
    return names, np.hstack([matrix for _, matrix in blocks])


def _names(key: str, given: str | None) -> Sequence[str]:
    return NAMES.get(key, ()) if given is None else [str(given)]


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, because polars' own conversion needs pyarrow."""
    if any(frame.index.names):
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    columns = []
    for name, values in frame.items():
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
            columns.append(pl.Series(str(name), values.to_numpy()))
        else:
            cells = zip(values.tolist(), values.isna(), strict=True)
            texts = [None if absent else _cell(value) for value, absent in cells]
            columns.append(pl.Series(str(name), texts, pl.String))
    return pl.DataFrame(columns)


def _cell(value: Any) -> str:
    return str(np.asarray(value).tolist() if isinstance(value, np.ndarray | list) else value)


def _ranking_set(
    table: Table,
    given: dict[str, str | None],
    ignore: Sequence[str],
    relevant_from: float,
    max_label: float | None,
    qrels: str | Path | None,
) -> RankingSet:
    found: dict[str, str] = {}
    for key, name in given.items():
        if key == "query" or name is not None:
            found[key] = table.need(*_names(key, name), setting=f"data.{key}")
    ignored = [table.need(str(name)) for name in ([ignore] if isinstance(ignore, str) else ignore)]
    taken = {normal_name(column) for column in [*found.values(), *ignored]}
    for key in NAMES.keys() - found.keys():
        if column := table.find(*(name for name in NAMES[key] if normal_name(name) not in taken)):
            found[key] = column
    ids = {key: table.ids(found[key]) for key in ("query", "document", "person") if key in found}
    refuse_long_lists(table.path, pl.DataFrame(ids))
    rows = pl.DataFrame(ids).with_columns(
        line=pl.lit(table.lines),
        label=table.numbers(found["label"]) if "label" in found else pl.lit(None, pl.Float64),
    )
    if "document" not in found:
        log.info("%s: no data.document column, so rows are named by position.", table.path)
        rows = rows.with_columns(document=pl.int_range(pl.len()).over("query").cast(pl.String))
    if "label" not in found and qrels is None:
        log.warning("%s: no label column. If there is one, give data.label=NAME.", table.path)
    if "person" in found:
        _refuse_divided(table, found["query"], rows["person"], "belongs to two people")
    refuse_repeats(table.path, rows)
    columns, matrix = feature_matrix(table, [*found.values(), *ignored])
    data = ranking_set(table.path, rows, matrix, columns, relevant_from, max_label, qrels)
    if "split" not in found or not data.judged:
        return data
    roles = _roles(table, found["query"], found["split"])
    return replace(data, roles=roles[data.positions[data.offsets[:-1]]])


def _roles(table: Table, query: str, split: str) -> NDArray[np.int8]:
    """Rows by folds, from a column of roles, or of the numbers of the folds that test them."""
    values = table.ids(split).str.to_lowercase()
    numbers = values.str.strip_prefix("fold").str.strip_chars(" _").cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        _refuse_divided(table, query, numbers, "is in two folds")
        if not 3 <= (count := numbers.n_unique()) <= 100:
            message = f"'{split}' numbers {count} folds. Give 3 to 100, or data.ignore=[{split}]."
            raise FileError(table.path, message)
        after = (
            numbers.rank("dense").to_numpy().astype(int)[:, None] - 1 - np.arange(count)
        ) % count
        return np.select([after == 0, after == 1], [Role.TEST, Role.VALIDATION], Role.TRAIN).astype(
            np.int8
        )
    roles = values.replace_strict({word: int(role) for word, role in _ROLES.items()}, default=None)
    table.refuse(roles.is_null(), split, "is not train, validation or test")
    _refuse_divided(table, query, roles, "is in two splits")
    return roles.to_numpy().astype(np.int8)[:, None]


def _refuse_divided(table: Table, query: str, values: pl.Series, problem: str) -> None:
    rows = pl.DataFrame({"query": table.ids(query), "value": values})
    differs = rows.select(pl.col("value") != pl.col("value").first().over("query")).to_series()
    table.refuse(differs, query, problem, f"Give all its rows the same {values.name}.")
