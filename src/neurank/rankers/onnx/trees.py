"""The trees of LightGBM and XGBoost as one node.

The converters of onnxmltools 1.16 give other scores. They round LightGBM's thresholds to 32 bits,
so that 0.3 can take the wrong branch of a split between 0.2 and 0.4. They treat XGBoost's ranking
objectives as classifiers, and fail on its DART. Here thresholds are compared in 64 bits.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurank.rankers.onnx.graph import DOUBLE, ML, ML_OPSET, Operators, Value, inexpressible, ir
from neurank.rankers.ranklib.lightgbm_text import (
    CATEGORICAL,
    MISSING_GO_LEFT,
    NAN_IS_MISSING,
    ZERO_IS_MISSING,
    tree_fields,
)


class Split(NamedTuple):
    """A node that goes to `if_true` where its column compares by `mode` with any of `values`."""

    column: int
    mode: str
    values: Sequence[float]
    if_true: int
    if_false: int
    missing_is_true: bool


Tree = list[Split | float]
"""Its splits and the values of its leaves, with the root first."""


def tree_sum(op: Operators, matrix: Value, trees: Iterable[Tree]) -> Value:
    """For each row, the sum of the leaves that it reaches."""
    nodes, leaves = [], []
    for number, tree in enumerate(trees):
        for place, node in enumerate(_with_single_values(tree)):
            if not isinstance(node, Split):
                leaves.append((number, place, node))
                node = Split(0, "LEAF", [0.0], 0, 0, False)
            nodes.append((number, place, *node))
    tree_ids, node_ids, columns, modes, values, if_true, if_false, missing = zip(
        *nodes, strict=True
    )
    leaf_trees, leaf_ids, weights = zip(*leaves, strict=True)
    sums = op.builder.opset(ML, ML_OPSET).TreeEnsembleRegressor(
        op.Cast(matrix, to=DOUBLE),
        n_targets=1,
        nodes_treeids=tree_ids,
        nodes_nodeids=node_ids,
        nodes_featureids=columns,
        nodes_modes=modes,
        nodes_values_as_tensor=ir.tensor(np.array(values, np.float64).ravel()),
        nodes_truenodeids=if_true,
        nodes_falsenodeids=if_false,
        nodes_missing_value_tracks_true=list(map(int, missing)),
        target_treeids=leaf_trees,
        target_nodeids=leaf_ids,
        target_ids=[0] * len(weights),
        target_weights_as_tensor=ir.tensor(np.array(weights, np.float64)),
    )
    return op.Cast(op.Squeeze(sums, [1]), to=DOUBLE)


def _with_single_values(tree: Tree) -> Tree:
    """A split on a set of codes becomes a chain of splits, which share their true branch."""
    nodes = list(tree)
    for place, node in enumerate(tree):
        if isinstance(node, Split) and len(node.values) > 1:
            first, *others = node.values
            if_false = node.if_false
            for value in others:
                nodes.append(node._replace(values=[value], if_false=if_false))
                if_false = len(nodes) - 1
            nodes[place] = node._replace(values=[first], if_false=if_false)
    return nodes


def lightgbm_scores(op: Operators, matrix: Value, ranker: Any) -> Value:
    if ranker._resolved().get("categorical_feature"):
        raise inexpressible("ranker.categorical_feature", "give data.categorical in its place")
    trees = list(map(_lightgbm_tree, tree_fields(ranker.model_)))
    sums = tree_sum(op, matrix, trees)
    return op.Div(sums, float(len(trees))) if ranker.averaged_ else sums


def _lightgbm_tree(fields: dict[str, list[str]]) -> Tree:
    if fields["is_linear"] != ["0"]:
        raise inexpressible("linear leaves", "train without ranker.linear_tree")
    splits = len(fields["threshold"])
    tree: Tree = []
    for node in range(splits):
        column, rule = int(fields["split_feature"][node]), int(fields["decision_type"][node])
        children = (int(fields[side][node]) for side in ("left_child", "right_child"))
        left, right = (child if child >= 0 else splits + ~child for child in children)
        threshold = float(fields["threshold"][node])
        if rule & CATEGORICAL:
            codes = _lightgbm_codes(fields, int(threshold))
            tree.append(Split(column, "BRANCH_EQ", codes, left, right, missing_is_true=False))
        elif rule & ZERO_IS_MISSING:
            raise inexpressible("zeros as missing values", "train without ranker.zero_as_missing")
        else:
            goes_left = bool(rule & MISSING_GO_LEFT) if rule & NAN_IS_MISSING else threshold >= 0
            tree.append(Split(column, "BRANCH_LEQ", [threshold], left, right, goes_left))
    return [*tree, *map(float, fields["leaf_value"])]


def _lightgbm_codes(fields: dict[str, list[str]], number: int) -> list[float]:
    """The codes that go left, which the text holds as the bits of 32-bit words."""
    first, last = map(int, fields["cat_boundaries"][number : number + 2])
    words = np.array(fields["cat_threshold"][first:last], "<u4")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return list(map(float, np.flatnonzero(bits)))


def xgboost_scores(op: Operators, matrix: Value, ranker: Any) -> Value:
    booster = json.loads(ranker._booster.save_raw("json"))["learner"]["gradient_booster"]
    if booster["name"] == "gblinear":
        raise inexpressible("XGBoost's gblinear", "ranker=linear")
    described = booster.get("gbtree", booster)["model"]["trees"]
    weights = booster.get("weight_drop", [1.0] * len(described))
    trees = list(map(_xgboost_tree, described, weights))
    # How the base score becomes a margin depends on the objective, so it is read off one row.
    gaps = np.full((1, ranker._booster.num_features()), np.nan)
    margin = ranker._booster.inplace_predict(gaps, predict_type="margin").item()
    return op.Add(tree_sum(op, matrix, trees), margin - sum(map(_leaf_of_gaps, trees)))


def _xgboost_tree(fields: dict[str, Any], weight: float) -> Tree:
    # The text has the fewest digits that give the 32-bit number.
    conditions = np.array(fields["split_conditions"], np.float32).tolist()
    spans = zip(fields["categories_segments"], fields["categories_sizes"], strict=True)
    sets = (fields["categories"][start : start + size] for start, size in spans)
    codes = dict(zip(fields["categories_nodes"], sets, strict=True))
    tree: Tree = []
    for node, condition in enumerate(conditions):
        left, right = fields["left_children"][node], fields["right_children"][node]
        column, goes_left = fields["split_indices"][node], bool(fields["default_left"][node])
        if left < 0:
            tree.append(weight * condition)
        elif node in codes:
            tree.append(Split(column, "BRANCH_EQ", codes[node], right, left, not goes_left))
        else:
            tree.append(Split(column, "BRANCH_LT", [condition], left, right, goes_left))
    return tree


def _leaf_of_gaps(tree: Tree) -> float:
    """The value of a row in which everything is missing."""
    node = tree[0]
    while isinstance(node, Split):
        node = tree[node.if_true if node.missing_is_true else node.if_false]
    return node
