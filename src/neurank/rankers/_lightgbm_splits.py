"""Which values of a column a LightGBM model tells apart, read from its text."""

import re

import numpy as np
from numpy.typing import NDArray

from neurank.evaluation.kernels import Floats


class Splits:
    """The column and the threshold of every split."""

    def __init__(self, model: str) -> None:
        self.columns, self.thresholds, kinds = (
            np.array(" ".join(re.findall(rf"(?m)^{name}=(.*)", model)).split(), float)
            for name in ("split_feature", "threshold", "decision_type")
        )
        # Bit 0 marks a split on categories, and bit 2 one that takes 0 for a missing value.
        self.unordered = kinds.astype(int) & 0b101 > 0
        self.is_linear = "\nis_linear=1" in model

    def classes(self, column: int, values: NDArray[np.float32]) -> Floats:
        """A number per value. Swapping values of equal numbers changes no score."""
        own = self.columns == column
        if self.is_linear or self.unordered[own].any():
            return values.astype(np.float64)
        below = np.searchsorted(np.sort(self.thresholds[own]), values.astype(np.float64))
        return np.where(np.isnan(values) & own.any(), -1.0, below)
