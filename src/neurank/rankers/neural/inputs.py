"""What a network is fed: columns squashed and standardised, with flags for missing values."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from neurank.io.checksums import digest
from neurank.io.mapped import derived, is_mapped, release
from neurank.threads import each

Transform = Literal["asinh", "log1p", "quantile", "standard"]
LEVELS = np.linspace(0, 1, 101)
CLIP = 5.0
CHUNK_VALUES = 2**20

Floats = NDArray[np.float64]
StandIns = Mapping[int, NDArray[np.float32]]
"""Columns to use in place of some of a matrix's, which spares a copy of the matrix."""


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
    def fit(cls, matrix: NDArray[np.float32], kind: str, stand_ins: StandIns | None = None) -> Self:
        width = matrix.shape[1]
        quantiles, (centres, factors) = np.zeros((width, len(LEVELS))), np.zeros((2, width))

        def describe(index: int) -> bytes | None:
            """Fill in a column's statistics, and give the pattern of its gaps if it has any."""
            column = np.ascontiguousarray((stand_ins or {}).get(index, matrix[:, index]))
            missing = np.isnan(column)
            values = np.sort(column[~missing]).astype(np.float64)
            if (distinct := 1 + np.count_nonzero(np.diff(values))) > 1:
                quantiles[index] = quantiles_of(values, LEVELS)
                squashed = _squash(kind, values, quantiles[index])
                centres[index] = squashed.mean()
                # Dividing a rare flag by its tiny deviation would make it the loudest input.
                spread = np.ptp(squashed) if distinct == 2 else squashed.std()
                factors[index] = 1 / spread if spread else 0
            return np.packbits(missing).tobytes() if 0 < len(values) < len(column) else None

        def describe_all(columns: NDArray[np.int64]) -> list[bytes | None]:
            return [describe(index) for index in columns.tolist()]

        parts = np.array_split(np.arange(width), min(width, matrix.size // CHUNK_VALUES) or 1)
        patterns: dict[bytes, int] = {}
        for index, gaps in enumerate(chain(*each(describe_all, parts))):
            if gaps:
                patterns.setdefault(gaps, index)
        return cls(kind, quantiles, centres, factors, np.array([*patterns.values()], np.int64))

    @property
    def width(self) -> int:
        return len(self.centres) + len(self.flagged)

    def shared(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        """As calling it, but the inputs of a mapped matrix are mapped too, for workers to share."""
        if not is_mapped(matrix):
            return self(matrix)
        release(matrix)
        return derived(matrix, digest(self, Path(__file__)), partial(self, matrix))

    def __call__(
        self, matrix: NDArray[np.float32], stand_ins: StandIns | None = None
    ) -> NDArray[np.float32]:
        inputs = np.empty((len(matrix), self.width), np.float32)
        step = max(1024, CHUNK_VALUES // self.width)

        def fill(start: int) -> None:
            columns = matrix[start : start + step].T.astype(np.float64, order="C")
            release(matrix)
            for index, column in (stand_ins or {}).items():
                columns[index] = column[start : start + step]
            values, flags = np.hsplit(inputs[start : start + step], [len(columns)])
            flags[:] = np.isnan(columns[self.flagged]).T
            for column, quantiles in zip(columns, self.quantiles, strict=True):
                column[:] = _squash(self.kind, column, quantiles)
            columns -= self.centres[:, None]
            columns *= self.factors[:, None]
            columns[np.isnan(columns)] = 0
            values[:] = columns.clip(-CLIP, CLIP, out=columns).T

        each(fill, range(0, len(matrix), step))
        return inputs


def quantiles_of(ascending: NDArray[np.floating], levels: Floats) -> NDArray[np.floating]:
    """The values nearest to these quantiles."""
    return ascending[np.rint(levels * (len(ascending) - 1)).astype(np.int64)]


def _squash(kind: str, values: Floats, quantiles: Floats) -> Floats:
    """One column with its tails drawn in."""
    match kind:
        case "asinh":  # Linear near the median and logarithmic far from it, in any unit.
            median = quantiles[len(quantiles) // 2]
            distances = np.abs(quantiles[quantiles != median] - median).tolist()
            return np.arcsinh((values - median) / statistics.median(distances or [1]))
        case "log1p":
            return np.sign(values) * np.log1p(np.abs(values))
        case "quantile":  # To a normal distribution; equal values share their middle rank.
            knots, first, count = np.unique(quantiles, return_index=True, return_counts=True)
            normal = np.interp(values, knots, ndtri((first + count / 2) / len(quantiles)))
            return np.where(np.isnan(values), np.nan, normal)
    return values
