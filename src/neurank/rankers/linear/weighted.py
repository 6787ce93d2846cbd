"""What every linear ranker shares: standardised columns in, weights on the raw columns out."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from neurank.compiled import compiled
from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.rankers.ranker import Ranker, require_width
from neurank.rankers.reuse import reused
from neurank.threads import one_blas_thread

Matrix = NDArray[np.float32]


@dataclass(kw_only=True, eq=False)
class WeightedSum(Ranker):
    """Scores a row as `intercept_ + weights_ @ row`, a missing value being its column's mean.

    `means_` and `spreads_` describe the training columns; `missing_` marks those that had gaps.
    """

    family: ClassVar[str] = "linear"

    @property
    def scores_rows_alone(self) -> bool:
        return True

    @abstractmethod
    def solve(self, train: RankingSet, valid: RankingSet | None) -> tuple[Floats, float]:
        """The weights of the `standardised` columns, and the intercept."""

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        self.means_, self.spreads_, self.missing_ = _described(train)
        with one_blas_thread():
            weights, intercept = self.solve(train, valid or None)
        self.weights_ = weights * self._scales()
        self.intercept_ = float(intercept - (self.weights_ * self.means_).sum())
        return self

    def predict(self, data: RankingSet) -> Floats:
        require_width(data, len(self.weights_))
        return weighted_sum(data.matrix, self.weights_, self.means_) + self.intercept_

    def standardised(self, data: RankingSet, rows: slice = slice(None)) -> Matrix:
        """Columns by rows, with mean 0 and variance 1 in training. Constant or missing is 0."""
        return _standardise(data.matrix[rows], self.means_, self._scales())

    def _scales(self) -> Floats:
        return np.divide(1, self.spreads_, np.zeros_like(self.spreads_), where=self.spreads_ > 0)


@reused
def _described(train: RankingSet) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    return _moments(train.matrix)


@compiled()
def weighted_sum(matrix: Matrix, weights: Floats, fills: Floats) -> Floats:
    """`matrix @ weights` with `fills` for NaN. Unlike BLAS, it gives equal rows equal scores."""
    scores = np.zeros(len(matrix))
    for row in range(len(matrix)):
        for column in range(len(weights)):
            value = matrix[row, column]
            scores[row] += weights[column] * (fills[column] if np.isnan(value) else value)
    return scores


@compiled()
def combine(columns: Matrix, weights: Floats) -> Floats:
    """`weights @ columns` in 64 bits, for `standardised` columns."""
    scores = np.zeros(columns.shape[1])
    for column, weight in enumerate(weights):
        if weight:
            for row in range(len(scores)):
                scores[row] += weight * columns[column, row]
    return scores


@compiled()
def _moments(matrix: Matrix) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Welford's running mean and deviation, which are exact for a constant column."""
    rows, columns = matrix.shape
    counts, means, squares = np.zeros(columns), np.zeros(columns), np.zeros(columns)
    for row in range(rows):
        for column in range(columns):
            value = matrix[row, column]
            if not np.isnan(value):
                counts[column] += 1
                gap = value - means[column]
                means[column] += gap / counts[column]
                squares[column] += gap * (value - means[column])
    return means, np.sqrt(squares / np.maximum(counts, 1)), counts < rows


@compiled(nogil=True)
def _standardise(matrix: Matrix, means: Floats, scales: Floats) -> Matrix:
    rows, columns = matrix.shape
    result = np.zeros((columns, rows), np.float32)
    for row in range(rows):
        for column in range(columns):
            if not np.isnan(matrix[row, column]):
                result[column, row] = (matrix[row, column] - means[column]) * scales[column]
    return result
