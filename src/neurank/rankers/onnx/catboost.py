"""CatBoost's trees, from its JSON. The library's own converter refuses a model with categories.

A split may be on a counter ("CTR"): a statistic of the training rows that share some categories
and sides of other splits. CatBoost finds it in a table, by a hash of those.
"""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurank.rankers.catboost import CatBoost, catboost, model_file
from neurank.rankers.onnx.graph import (
    ML,
    ML_OPSET,
    Operators,
    Value,
    constant,
    inexpressible,
    ir,
    take_columns,
)
from neurank.rankers.onnx.trees import Split, Tree, tree_sum

MULTIPLIER = 0x4906BA494954CB65
"""CatBoost adds `x` to the hash `h` as `MULTIPLIER * (h + MULTIPLIER * x)`, modulo 2^64."""
MISSING_CODE = -1

Json = dict[str, Any]


def catboost_scores(op: Operators, matrix: Value, ranker: CatBoost) -> Value:
    if not ranker.model_:
        return tree_sum(op, matrix, [[0.0]])
    model = _described(ranker)
    features = _Features(model["features_info"])
    if features.categories:
        is_category = np.isin(np.arange(features.width), features.categories)
        gaps = op.And(op.IsNaN(matrix), constant(op, is_category, bool))
        matrix = op.Where(gaps, float(MISSING_CODE), matrix)
    if features.counters:
        matrix = op.Concat(matrix, features.counter_columns(op, matrix, model["ctr_data"]), axis=1)
    splits = features.splits()
    roots = model.get("trees") or map(_nested, model["oblivious_trees"])
    sums = tree_sum(op, matrix, [_flattened(root, splits, []) for root in roots])
    scale, (bias,) = model["scale_and_bias"]
    return op.Add(op.Mul(sums, float(scale)), float(bias))


def _described(ranker: CatBoost) -> Json:
    """The model as JSON, which lists the hashes of those codes that it is shown."""
    columns, known = ranker.feature_names_in_.tolist(), ranker.vocabularies_
    codes = np.arange(MISSING_CODE, max(map(len, known.values()), default=0) + 1)
    rows = np.zeros((len(codes), len(columns) + len(ranker._schema().ranked)), np.int32)
    places = [columns.index(name) for name in known]
    rows[:, places] = codes[:, None]
    pool = catboost.Pool(rows, cat_features=places)
    return dict(json.loads(model_file(ranker._model, "json", pool=pool)))


class _Features:
    """What the trees can split on: numbers, categories and counters."""

    def __init__(self, info: Json) -> None:
        self.numbers = info.get("float_features", [])
        self.coded = info.get("categorical_features", [])
        self.counters = info.get("ctrs", [])
        self.categories = [feature["flat_feature_index"] for feature in self.coded]
        self.width = len(self.numbers) + len(self.coded)
        listed = info.get("cat_features_hash", [])
        signed = np.array([one["hash"] for one in listed], np.int64).astype(np.int32)
        self.codes = dict(
            zip(signed.tolist(), (float(one["value"]) for one in listed), strict=True)
        )

    def splits(self) -> list[Split]:
        """Every split, without its branches, in the order of CatBoost's `split_index`."""
        splits = [
            self._above(number, border)
            for number, feature in enumerate(self.numbers)
            for border in feature["borders"] or ()
        ]
        for column, feature in zip(self.categories, self.coded, strict=True):
            codes = (self.codes[value] for value in feature.get("values", ()))
            splits += [Split(column, "BRANCH_EQ", [code], 0, 0, False) for code in codes]
        for column, counter in enumerate(self.counters, self.width):
            borders = np.array(counter["borders"], np.float32).tolist()
            splits += [Split(column, "BRANCH_GT", [border], 0, 0, False) for border in borders]
        return splits

    def _above(self, number: int, border: float) -> Split:
        feature = self.numbers[number]
        column, gaps = feature["flat_feature_index"], feature["nan_value_treatment"]
        return Split(column, "BRANCH_GT", [float(np.float32(border))], 0, 0, gaps == "AsTrue")

    def counter_columns(self, op: Operators, matrix: Value, tables: Json) -> Value:
        """A column for each counter.

        The hash is linear, so one product gives those of all counters. Each counter's number is
        added to its hashes, so that one table serves them all.
        """
        terms: dict[str, Value] = {}
        factors: list[dict[str, int]] = []
        for counter in self.counters:
            factors.append({})
            for power, element in enumerate(reversed(counter["elements"]), 2):
                if (name := str(element)) not in terms:
                    terms[name] = self._term(op, matrix, element)
                factors[-1][name] = pow(MULTIPLIER, power, 2**64)
        weights = constant(op, [[own.get(name, 0) for own in factors] for name in terms], np.uint64)
        inputs = op.Cast(op.Concat(*terms.values(), axis=1), to=ir.DataType.UINT64)
        hashes = op.Cast(op.MatMul(inputs, weights), to=ir.DataType.INT64)

        keys, values, unseen = zip(*(_table(one, tables) for one in self.counters), strict=True)
        found = op.builder.opset(ML, ML_OPSET).LabelEncoder(
            op.Add(hashes, constant(op, range(len(keys)), np.int64)),
            keys_int64s=np.concatenate([own + number for number, own in enumerate(keys)]).tolist(),
            values_floats=np.concatenate(values).tolist(),
            default_float=np.nan,
        )
        return op.Where(op.IsNaN(found), constant(op, unseen, np.float32), found)

    def _term(self, op: Operators, matrix: Value, element: Json) -> Value:
        """One input of a hash: a category's own hash, or the side of a split as 0 or 1."""
        if element["combination_element"] == "float_feature":
            split = self._above(element["float_feature_index"], element["border"])
            values = take_columns(op, matrix, [split.column])
            side = op.Greater(values, split.values[0])
            side = op.Or(side, op.IsNaN(values)) if split.missing_is_true else side
            return op.Cast(side, to=ir.DataType.INT64)
        codes = take_columns(op, matrix, [self.categories[element["cat_feature_index"]]])
        if element["combination_element"] == "cat_feature_exact_value":
            return op.Cast(op.Equal(codes, self.codes[element["value"]]), to=ir.DataType.INT64)
        return op.builder.opset(ML, ML_OPSET).LabelEncoder(
            codes, keys_floats=list(self.codes.values()), values_int64s=list(self.codes)
        )


def _table(counter: Json, tables: Json) -> tuple[NDArray[np.int64], NDArray[np.float32], float]:
    """A counter's hashes, its value for each, and its value for any other."""
    if counter["ctr_type"] not in ("Borders", "Counter"):
        raise inexpressible(f"CatBoost's counters of the type {counter['ctr_type']}")
    table = tables[counter["identifier"]]
    entries = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
    entries = entries[entries[:, 0] != str(2**64 - 1)]  # That marks an empty slot.
    counts = entries[:, 1:].astype(np.float32)
    if counter["ctr_type"] == "Counter":
        hits, totals = counts[:, 0], np.full(len(counts), table["counter_denominator"])
    else:
        hits, totals = counts[:, counter["target_border_idx"] + 1 :].sum(1), counts.sum(1)
    hits, totals = (np.append(part, 0).astype(np.float32) for part in (hits, totals))
    shares = (hits + counter["prior_numerator"]) / (totals + counter["prior_denomerator"])
    values = (shares + counter["shift"]) * counter["scale"]
    return entries[:, 0].astype(np.uint64).view(np.int64), values[:-1], values[-1]


def _nested(symmetric: Json) -> Json:
    """A symmetric tree, which has one split per level, in the form of CatBoost's other trees."""
    nodes = [{"value": value} for value in symmetric["leaf_values"]]
    for split in symmetric["splits"] or ():
        pairs = zip(nodes[::2], nodes[1::2], strict=True)
        nodes = [{"split": split, "left": left, "right": right} for left, right in pairs]
    return nodes[0]


def _flattened(node: Json, splits: list[Split], tree: Tree) -> Tree:
    """`tree` with the node and those below it appended."""
    place = len(tree)
    tree.append(float(node.get("value", 0)))
    if "split" in node:
        right = len(_flattened(node["left"], splits, tree))
        _flattened(node["right"], splits, tree)
        split = splits[node["split"]["split_index"]]
        tree[place] = split._replace(if_true=right, if_false=place + 1)
    return tree
