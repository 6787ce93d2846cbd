"""What a network is fed: columns squashed and standardised, with flags for missing values."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Transform = Literal["asinh", "log1p", "quantile", "standard"]
LEVELS = np.linspace(0, 1, 101)
CLIP = 5.0
CHUNK_VALUES = 2**20

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class InputTransform:
    """Statistics of a training matrix. Calling it maps any matrix to small, finite values."""

    kind: str
    quantiles: Floats
    """Columns by `LEVELS`."""
    centres: Floats
    factors: Floats
    flagged: NDArray[np.int64]
    """The columns that get a flag. Of those that are always missing together, only the first."""

    @classmethod
    def fit(cls, matrix: NDArray[np.float32], kind: str) -> Self:
        width = matrix.shape[1]
        quantiles, (centres, factors) = np.zeros((width, len(LEVELS))), np.zeros((2, width))
        patterns: dict[bytes, int] = {}
        for index, column in enumerate(matrix.T):
            missing = np.isnan(column)
            if missing.any() and not missing.all():
                patterns.setdefault(np.packbits(missing).tobytes(), index)
            values = np.sort(column[~missing]).astype(np.float64)
            distinct = 1 + np.count_nonzero(np.diff(values))
            if distinct == 1:
                continue
            quantiles[index] = np.quantile(values, LEVELS, method="nearest")
            squashed = _squash(kind, values, quantiles[index])
            centres[index] = squashed.mean()
            # Dividing a rare flag by its tiny deviation would make it the loudest input.
            spread = np.ptp(squashed) if distinct == 2 else squashed.std()
            factors[index] = 1 / spread if spread else 0
        return cls(kind, quantiles, centres, factors, np.array([*patterns.values()], np.int64))

    @property
    def width(self) -> int:
        return len(self.centres) + len(self.flagged)

    def __call__(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        inputs = np.empty((len(matrix), self.width), np.float32)
        step = max(1024, CHUNK_VALUES // self.width)
        for start in range(0, len(matrix), step):
            columns = matrix[start : start + step].T.astype(np.float64, order="C")
            squashed = np.stack(
                [_squash(self.kind, *pair) for pair in zip(columns, self.quantiles, strict=True)],
                axis=1,
            )
            standard = np.nan_to_num((squashed - self.centres) * self.factors).clip(-CLIP, CLIP)
            inputs[start : start + step] = np.hstack([standard, np.isnan(columns[self.flagged]).T])
        return inputs


def _squash(kind: str, values: Floats, quantiles: Floats) -> Floats:
    """One column with its tails drawn in."""
    match kind:
        case "asinh":  # Linear near the median and logarithmic far from it, in any unit.
            median = quantiles[len(quantiles) // 2]
            distances = np.abs(quantiles[quantiles != median] - median)
            return np.arcsinh((values - median) / (np.median(distances) if len(distances) else 1))
        case "log1p":
            return np.sign(values) * np.log1p(np.abs(values))
        case "quantile":  # To a normal distribution; equal values share their middle rank.
            knots, first, count = np.unique(quantiles, return_index=True, return_counts=True)
            normal = np.interp(values, knots, ndtri((first + count / 2) / len(quantiles)))
            return np.where(np.isnan(values), np.nan, normal)
    return values
