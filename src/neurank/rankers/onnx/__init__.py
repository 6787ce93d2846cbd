"""A fitted ranker as nodes of an ONNX graph, from one query's raw columns to 64-bit scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neurank.rankers.column import LAST, Column
from neurank.rankers.onnx import trees
from neurank.rankers.onnx.columns import Numbering, prepared
from neurank.rankers.onnx.graph import (
    DOUBLE,
    Operators,
    Value,
    constant,
    mean,
    take_columns,
)
from neurank.rankers.onnx.trees import Split, tree_sum
from neurank.rankers.ranker import Ranker

Converter = Callable[[Operators, Value, Any], Value]
"""Gives the scores of a ranker's prepared columns."""


def ranker_scores(
    op: Operators, matrix: Value, columns: Sequence[str], ranker: Ranker, numbering: Numbering
) -> Value:
    """The ranker's scores of a matrix that has the `columns` of its training."""
    matrix = prepared(op, matrix, ranker._schema(), numbering)
    if isinstance(ranker, Column):
        return column_scores(op, matrix, columns.index(ranker.name_))
    convert = _converter_of(ranker)
    assert convert is not None
    return mean(op, [convert(op, matrix, member) for member in ranker.ensemble_members()])


def is_exportable(ranker: Ranker) -> bool:
    """Whether rankers of its class have a converter."""
    return isinstance(ranker, Column) or _converter_of(ranker) is not None


def _converter_of(ranker: Ranker) -> Converter | None:
    """Classes go by name, so that a model loads only its own library."""
    for kind in type(ranker).__mro__:
        if kind.__module__.startswith("neurank.") and kind.__name__ in CONVERTERS:
            return CONVERTERS[kind.__name__]
    return None


def column_scores(op: Operators, matrix: Value, place: int, sign: float = 1.0) -> Value:
    """A column as scores, with missing values last."""
    values = op.Mul(op.Cast(take_columns(op, matrix, place), to=DOUBLE), sign)
    return op.Where(op.IsNaN(values), LAST, values)


def _weighted_sum(op: Operators, matrix: Value, ranker: Any) -> Value:
    values = op.Cast(matrix, to=DOUBLE)
    filled = op.Where(op.IsNaN(values), constant(op, ranker.means_, np.float64), values)
    terms = op.Mul(filled, constant(op, ranker.weights_, np.float64))
    return op.Add(op.ReduceSum(terms, [1], keepdims=0), ranker.intercept_)


def _stumps(op: Operators, matrix: Value, ranker: Any) -> Value:
    stumps = zip(ranker.columns_.tolist(), ranker.thresholds_, ranker.alphas_, strict=True)
    forest: list[trees.Tree] = [
        [Split(column, "BRANCH_GT", [threshold], 1, 2, missing_is_true=False), alpha, 0.0]
        for column, threshold, alpha in stumps
    ]
    return tree_sum(op, matrix, forest or [[0.0]])


def _catboost(op: Operators, matrix: Value, ranker: Any) -> Value:
    from neurank.rankers.onnx.catboost import catboost_scores

    return catboost_scores(op, matrix, ranker)


def _network(op: Operators, matrix: Value, ranker: Any) -> Value:
    from neurank.rankers.onnx.network import network_scores

    return network_scores(op, matrix, ranker)


CONVERTERS: dict[str, Converter] = {
    "CatBoost": _catboost,
    "NeuralRanker": _network,
    "RankBoost": _stumps,
    "Trees": trees.lightgbm_scores,
    "WeightedSum": _weighted_sum,
    "XGBoost": trees.xgboost_scores,
}
