"""Which of a LightGBM model's trees and thresholds concern a column, read from its text."""

import re

import numpy as np
from numpy.typing import NDArray

from neurank.evaluation.kernels import Floats


class Splits:
    """The tree, the column and the threshold of every split."""

    def __init__(self, model: str) -> None:
        head, *self.trees, self.tail = re.split(r"(?m)^(?=Tree=|end of trees)", model)
        self.head = re.sub(r"(?m)^tree_sizes=.*\n", "", head)
        columns, thresholds, kinds = (
            re.findall(rf"(?m)^{name}=(.*)", model)
            for name in ("split_feature", "threshold", "decision_type")
        )
        self.owners = np.repeat(np.arange(len(columns)), [len(line.split()) for line in columns])
        self.columns, self.thresholds = _numbers(columns), _numbers(thresholds)
        # Bit 0 marks a split on categories, and bit 2 one that takes 0 for a missing value.
        self.unordered = _numbers(kinds).astype(int) & 0b101 > 0
        self.is_linear = "\nis_linear=1" in model

    def classes(self, column: int, values: NDArray[np.float32]) -> Floats:
        """A number per value. Swapping values of equal numbers changes no score."""
        own = self.columns == column
        if own.any() and (self.is_linear or self.unordered[own].any()):
            return values.astype(np.float64)
        below = np.searchsorted(np.sort(self.thresholds[own]), values.astype(np.float64))
        return np.where(np.isnan(values) & own.any(), -1.0, below)

    def part(self, column: int) -> str | None:
        """A model of just the trees that split on the column. None if most trees do."""
        own = np.unique(self.owners[self.columns == column])
        if 2 * len(own) > len(self.trees):
            return None
        return "".join([self.head, *(self.trees[tree] for tree in own), self.tail])


def _numbers(lines: list[str]) -> Floats:
    return np.array(" ".join(lines).split(), float)
