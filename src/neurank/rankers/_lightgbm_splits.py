"""The splits and the single trees of a LightGBM model, read from its text."""

import re
from collections.abc import Callable

import numpy as np

from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers._tree_shuffles import Splits


def splits_of(model: str) -> Splits:
    """Every split of the model."""
    columns, thresholds, kinds = (
        re.findall(rf"(?m)^{name}=(.*)", model)
        for name in ("split_feature", "threshold", "decision_type")
    )
    trees = np.repeat(np.arange(len(columns)), [len(line.split()) for line in columns])
    # Bit 0 marks a split on categories, and bit 2 one that takes 0 for a missing value.
    unordered = (_numbers(kinds).astype(int) & 0b101 > 0) | ("\nis_linear=1" in model)
    return Splits(
        trees, _numbers(columns).astype(int), np.where(unordered, np.nan, _numbers(thresholds))
    )


def parts_of(model: str) -> Callable[[Ints], str]:
    """A function that gives the text of a model with only some of the trees."""
    head, *trees, tail = re.split(r"(?m)^(?=Tree=|end of trees)", model)
    head = re.sub(r"(?m)^tree_sizes=.*\n", "", head)
    return lambda chosen: "".join([head, *(trees[tree] for tree in chosen), tail])


def _numbers(lines: list[str]) -> Floats:
    return np.array(" ".join(lines).split(), float)
