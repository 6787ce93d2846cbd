"""The trees of a LightGBM model, read from its text."""

from collections.abc import Iterator

import numpy as np

from neurank.rankers._tree_shuffles import NODE, Forest, Matrix

LIGHTGBM_ZERO = float(np.float32(1e-35))
"""LightGBM reads a value of at most this size as 0."""
CATEGORICAL, MISSING_GO_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
"""The bits of a split's `decision_type`. With neither of the last two, NaN is read as 0."""
HAS_MISSING = ZERO_IS_MISSING | NAN_IS_MISSING


def as_lightgbm_reads(values: Matrix) -> Matrix:
    """A copy with the tiniest values at 0."""
    return np.where(abs(values) <= LIGHTGBM_ZERO, 0, values)


def tree_fields(model: str) -> Iterator[dict[str, list[str]]]:
    """The lists that describe each tree, by name. A negative child n is the leaf -n - 1."""
    for tree in model.partition("\nend of trees")[0].split("\nTree=")[1:]:
        entries = (line.partition("=") for line in tree.splitlines())
        yield {name: values.split() for name, _, values in entries}


def forest_of(model: str, divisor: int) -> Forest:
    """The trees of a model with constant leaves, whose sum over `divisor` is its score."""
    trees, words = [], list[str]()
    for fields in tree_fields(model):
        kinds, count = np.array(fields["decision_type"], int), len(fields["threshold"])
        nodes = np.zeros(2 * count + 1, NODE)
        splits, leaves = nodes[:count], nodes[count:]
        leaves["value"] = np.array(fields["leaf_value"], float) / divisor
        splits["column"], splits["threshold"] = fields["split_feature"], fields["threshold"]
        for side in ("left", "right"):
            children = np.array(fields[f"{side}_child"], int)
            splits[side] = np.where(children < 0, count + ~children, children)
        splits["zero_is_missing"] = kinds & ZERO_IS_MISSING
        splits["missing_left"] = np.where(
            kinds & HAS_MISSING, kinds & MISSING_GO_LEFT, splits["threshold"] >= 0
        )
        # A split on a category has, for its threshold, the number of a set of bits.
        bounds = 32 * np.array(fields.get("cat_boundaries", []), int)
        sets = splits["threshold"][by_code := kinds & CATEGORICAL > 0].astype(int)
        splits["first_code"][by_code] = 32 * len(words) + bounds[sets]
        splits["codes"][by_code] = np.diff(bounds)[sets]
        words += fields.get("cat_threshold", [])
        trees.append(nodes)
    bits = np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little")
    return Forest(trees, bits.astype(bool))
