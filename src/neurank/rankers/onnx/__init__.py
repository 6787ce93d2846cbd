"""A fitted ranker as nodes of an ONNX graph, from one query's raw columns to 64-bit scores."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurank.rankers.column import LAST
from neurank.rankers.onnx import trees
from neurank.rankers.onnx.columns import Numbering, prepared
from neurank.rankers.onnx.graph import (
    DOUBLE,
    Operators,
    Value,
    constant,
    inexpressible,
    mean,
    take_columns,
)
from neurank.rankers.onnx.trees import Split, tree_sum
from neurank.rankers.ranker import Ranker

Converter = Callable[[Operators, Value, Any], Value]
"""Gives the scores of a ranker's prepared columns."""


def ranker_scores(op: Operators, matrix: Value, ranker: Ranker, numbering: Numbering) -> Value:
    """The ranker's scores of a matrix that has its columns of training."""
    convert, schema = converter_of(ranker), ranker._schema()
    matrix = prepared(op, matrix, schema, numbering)
    return mean(op, [convert(op, matrix, member) for member in ranker.ensemble_members()])


def converter_of(ranker: Ranker) -> Converter:
    """Classes go by name, so that a model loads only its own library."""
    for kind in type(ranker).__mro__:
        if kind.__module__.startswith("neurank.") and kind.__name__ in CONVERTERS:
            return CONVERTERS[kind.__name__]
    raise inexpressible(
        f"a {type(ranker).__name__}", "export a network on columns, trees or a linear ranker"
    )


def column_scores(op: Operators, matrix: Value, place: int, sign: float = 1.0) -> Value:
    """A column as scores, with missing values last."""
    values = op.Mul(op.Cast(take_columns(op, matrix, place), to=DOUBLE), sign)
    return op.Where(op.IsNaN(values), LAST, values)


def _column(op: Operators, matrix: Value, ranker: Any) -> Value:
    return column_scores(op, matrix, ranker.feature_names_in_.tolist().index(ranker.name_))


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
    "Column": _column,
    "NeuralRanker": _network,
    "RankBoost": _stumps,
    "Trees": trees.lightgbm_scores,
    "WeightedSum": _weighted_sum,
    "XGBoost": trees.xgboost_scores,
}
