"""The frames, arrays and groups that `fit` and `predict` take, as RankingSets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from neurank.data.columns import ColumnInfo, ModelColumns, narrowed
from neurank.data.frame import from_frame
from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError, unknown
from neurank.io.table import Table
from neurank.rankers.frames import NamedMatrix, model_features, table_with
from neurank.rankers.teacher import teacher_column
from neurank.settings import Name, declared

ROWS_AT_ONCE = 1000
"""Rows without queries are scored in lists of this length."""


class FrameLayout(NamedTuple):
    """What a fitted model expects of a frame or an array to score."""

    columns: ModelColumns | None
    query: str | None
    """The query column of the training data, if that was a table."""
    rows_alone: bool
    """Whether the model can do without the queries."""
    reads_ids: bool
    """Whether it may read the ids of queries and documents, which take longer to find."""


def training_sets(
    train: Any, valid: Any, teacher: Name | None, /, **arguments: Any
) -> tuple[RankingSet, RankingSet | None]:
    """The training and validation queries of any of the calls that `Ranker.fit` describes.

    A frame of validation queries need not have the column of the ranker's `teacher`.
    """
    train = arguments.pop("X", train)
    known = {*declared(_labelled_arrays), *declared(from_frame)} - {"rows", "frame"}
    for name in sorted(arguments.keys() - known):
        raise unknown("argument of fit called", name, sorted(known))
    # For a frame, `group` may also name the column whose values folds keep together.
    has_sizes = "group" in arguments and not isinstance(arguments["group"], str | bool)
    if valid is not None and not (isinstance(valid, RankingSet) or _is_frame(valid)):
        valid, arguments = None, arguments | {"y": valid}
    elif (has_sizes or "qid" in arguments) and "y" not in arguments:
        valid, arguments = None, arguments | {"y": valid}  # Labels as a frame of one column.
    if "y" in arguments:
        return _labelled_arrays(train, **arguments)
    if _is_frame(train):
        train = from_frame(train, **arguments)
    elif not isinstance(train, RankingSet) or (arguments and not _is_frame(valid)):
        raise NeurankError("Call fit with a RankingSet, a frame, or as fit(X, y, group=sizes).")
    if _is_frame(valid):
        unread = None if teacher is None else teacher_column(teacher)
        features = [name for name in _sources(train) if name != unread]
        arguments |= {"features": features, "categorical": train.categories, "weight": None}
        valid = from_frame(valid, **arguments)
    if not all(part.judged for part in (train, valid) if part):
        raise NeurankError("This data has no labels to train on. Name their column with label=.")
    return train, valid


def scoring_set(
    data: Any,
    layout: FrameLayout,
    *,
    group: ArrayLike | None = None,
    qid: ArrayLike | None = None,
    query: str | None = None,
) -> RankingSet:
    """What the `predict` of a ranker or a model was given."""
    if isinstance(data, RankingSet):
        return data
    if group is None and qid is None and not layout.rows_alone:
        if not (_is_frame(data) and (query := query or layout.query)):
            raise NeurankError(
                "This model compares the candidates of a query. Give group=sizes, qid=ids or, "
                "for a frame, query=COLUMN."
            )
        if layout.reads_ids:
            return from_frame(data, query=query, model_columns=layout.columns)
        table = table_with(data, query)
        if (column := table.find(query)) is None:
            raise NeurankError(
                f"This model compares the candidates of a query, and the frame has no column "
                f"'{query}'. Give query=COLUMN, or group=[len(frame)] for a single query."
            )
        return _to_score(model_features(data, layout.columns), _query_ranks(table, column))
    features = _features(data, layout.columns)
    rows = len(features[1])
    if group is None and qid is None:
        return _to_score(features, np.arange(rows) // ROWS_AT_ONCE)
    return _to_score(features, _query_numbers(rows, group, qid))


def is_from_array(data: RankingSet) -> bool:
    """Whether the columns came without names, so that only their positions tell them apart."""
    return not data.id_columns and list(data.columns) == _numbered(len(data.columns))


def _labelled_arrays(
    rows: Any,
    *,
    y: ArrayLike,
    group: ArrayLike | None = None,
    qid: ArrayLike | None = None,
    eval_set: Sequence[tuple[Any, ArrayLike]] = (),
    eval_group: Sequence[ArrayLike | None] = (None,),
    eval_qid: Sequence[ArrayLike | None] = (None,),
    sample_weight: ArrayLike | Mapping[Any, float] | None = None,
    relevant_from: float = 1,
) -> tuple[RankingSet, RankingSet | None]:
    train = _grouped(_features(rows), y, group, qid)
    if sample_weight is not None:
        train = replace(train, weights=_query_weights(train, sample_weight, qid))
    scale = LabelScale(relevant_from, train.scale.max_label)
    if not eval_set:
        return replace(train, scale=scale), None
    if len(eval_set) != 1:
        raise NeurankError("Training stops on one validation set. Give eval_set=[(X, y)].")
    ((rows, labels),), kinds = eval_set, {name: train.about(name).kind for name in train.columns}
    valid = _grouped(_features(rows, kinds), labels, eval_group[0], eval_qid[0], "eval_")
    return replace(train, scale=scale), replace(valid, scale=scale)


def _query_weights(data: RankingSet, given: Any, qid: ArrayLike | None) -> NDArray[np.float64]:
    """A weight for each query of `data`, from weights by query id, by row or by query."""
    first_rows = np.minimum.reduceat(data.positions, data.offsets[:-1])
    if qid is not None and hasattr(given, "keys") and len(given) == len(data):
        ids = np.asarray(qid)[first_rows].tolist()
        if set(given.keys()) == set(ids):
            return _weights([given[query] for query in ids])
    if isinstance(given, Mapping):
        raise NeurankError("sample_weight as a dict needs one weight for each id in qid.")
    weights = _weights(given)
    if weights.shape == data.labels.shape:
        if np.array_equal(weights[first_rows].repeat(data.sizes), weights[data.positions]):
            return weights[first_rows]
    elif weights.shape == (len(data),):
        last_rows = np.maximum.reduceat(data.positions, data.offsets[:-1])
        appearance = first_rows.argsort().argsort()
        by_id = data.queries.cast(pl.Int64).to_numpy().argsort().argsort()
        is_interleaved = (last_rows - first_rows >= data.sizes).any()
        if is_interleaved and not np.array_equal(appearance, by_id):
            raise NeurankError(
                "The rows of the queries are mixed, so it is unclear which weight is whose. Give "
                "sample_weight as a dict by query id, or with a weight for each row."
            )
        return weights[appearance]
    raise NeurankError("sample_weight must hold one weight per query, or repeat it for each row.")


def _weights(given: ArrayLike) -> NDArray[np.float64]:
    weights = np.asarray(given, np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise NeurankError("sample_weight must hold finite numbers from 0 up.")
    return weights


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and not isinstance(value, RankingSet)


def _sources(data: RankingSet) -> list[str]:
    """The frame's columns that became features."""
    return list(dict.fromkeys(data.about(name).block or name for name in data.columns))


def _numbered(count: int) -> list[str]:
    """The names of an array's columns, as scikit-learn gives them."""
    return [f"x{number}" for number in range(count)]


def _features(rows: Any, names: ModelColumns | None = None) -> NamedMatrix:
    """Columns by name where both sides have names, and otherwise by position."""
    if _is_frame(rows):
        unnamed = names is not None and list(names) == _numbered(len(names))
        if not unnamed or set(names or ()) <= set(rows.columns):
            return model_features(rows, names)
    try:
        matrix = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
        if matrix.dtype != np.float32:
            matrix = matrix.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise NeurankError(f"X must hold numbers, or be a frame ({error}).") from error
    if matrix.ndim != 2 or (names is not None and matrix.shape[1] != len(names)):
        wanted = "rows by columns" if names is None else f"rows by {len(names)} columns"
        raise NeurankError(f"X must be {wanted}, and its shape is {matrix.shape}.")
    columns = list(names or _numbered(matrix.shape[1]))
    narrow, info = narrowed(matrix, dict.fromkeys(columns, ColumnInfo()), names)
    if np.isinf(narrow).any():
        raise NeurankError("X holds a value that is not a finite 32-bit number. Use NaN for none.")
    return columns, narrow, info


def _grouped(
    features: NamedMatrix,
    labels: ArrayLike | None,
    group: ArrayLike | None,
    qid: ArrayLike | None,
    prefix: str = "",
) -> RankingSet:
    names, matrix, info = features
    queries = _query_numbers(len(matrix), group, qid, prefix)
    if labels is not None:
        labels = np.asarray(labels, np.float64).ravel()
        if len(labels) != len(matrix) or not np.isfinite(labels).all():
            raise NeurankError(f"y must hold a finite label for each of {len(matrix):,} rows.")
    documents = pl.int_range(len(matrix), eager=True)
    data = RankingSet.from_rows(matrix, names, pl.Series(queries), documents, labels)
    return replace(data, info=info)


def _query_numbers(
    rows: int, group: ArrayLike | None, qid: ArrayLike | None, prefix: str = ""
) -> NDArray[np.int64]:
    if (group is None) == (qid is None):
        raise NeurankError(
            f"Give either {prefix}group=, the size of each query, or {prefix}qid=, the query of "
            "each row."
        )
    if group is None:
        queries = np.unique(np.asarray(qid), return_inverse=True)[1]
    else:
        sizes = np.asarray(group).astype(np.int64).clip(min=0)
        queries = np.repeat(np.arange(len(sizes)), sizes)
    if queries.shape != (rows,):
        name = prefix + ("qid" if group is None else "group")
        raise NeurankError(f"{name} covers {queries.size:,} rows, and X has {rows:,}.")
    return queries


def _query_ranks(table: Table, column: str) -> pl.Series:
    """A number for each row's query. Only floats and gaps need the checks of `Table.ids`."""
    values = table.rows[column]
    is_plain = values.dtype.is_integer() or values.dtype == pl.String
    return (values if is_plain and not values.has_nulls() else table.ids(column)).rank("dense")


def _to_score(features: NamedMatrix, query_numbers: ArrayLike) -> RankingSet:
    """Rows without ids or labels. As nothing is learned from them, they need no shuffling."""
    names, matrix, info = features
    numbers = np.asarray(query_numbers)
    rows = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[rows], return_index=True)
    queries = pl.Series("query", distinct).cast(pl.String)
    return RankingSet(
        matrix=matrix[rows],
        columns=tuple(names),
        offsets=np.append(starts, len(rows)),
        queries=queries,
        people=queries,
        documents=pl.Series("document", rows).cast(pl.String),
        labels=np.zeros(len(rows)),
        positions=rows,
        judged=False,
        info=info,
        id_columns={"document": None},
    )
