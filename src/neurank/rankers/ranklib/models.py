"""The four kinds of model that RankLib saves, scoring as RankLib scores."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from neurank.compiled import compiled
from neurank.data.ranking_set import RankingSet
from neurank.errors import UnsupportedError
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.linear.weighted import Matrix, weighted_sum
from neurank.rankers.rankboost import stump_sum

LEAF = 0
"""The feature id of a tree's leaf. Real ids start at 1."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class RankLibModel(ABC):
    """A model read from a RankLib file."""

    features: Ints
    """The feature id of each term, node or input."""
    names: list[str] | None = field(default=None, kw_only=True)
    """The column behind each id, which our own exports state."""
    trained: dict[str, list] | None = field(default=None, kw_only=True)
    """A sample of the training rows, which our own exports hold."""

    def predict(self, data: RankingSet) -> Floats:
        """A score for each row. Id n is LETOR's feature n, or else the n-th column. NaN is 0."""
        if self.names and not data.sparse:
            data = data.select(self.names)
        elif not data.sparse:
            data = data.ablate(drop=data.categories)
            log.info("The model's features 1, 2, ... are taken as %s.", ", ".join(data.columns))
        ids = np.setdiff1d(self.features, [LEAF])
        numbers = [int(name) for name in data.columns if name.isdecimal()]
        last = max(numbers, default=0) if data.sparse else len(data.columns)
        # A sparse file may never mention its last few features, which are then 0.
        if (ids > last).sum() > (len(ids) / 2 if data.sparse else 0):
            raise UnsupportedError(
                f"The model needs feature {ids[-1]}, and this data's features end at {last}. "
                "Score data with the features that the model was trained on."
            )
        names = [str(n) if data.sparse else data.columns[n - 1] for n in ids]
        matrix = np.nan_to_num(data.select(names).matrix)
        scores = self._score(matrix, np.searchsorted(ids, self.features))
        if not np.isfinite(scores).all():
            raise UnsupportedError("The model's scores overflow on this data. Check its weights.")
        return scores

    @abstractmethod
    def _score(self, matrix: Matrix, columns: Ints) -> Floats:
        """`columns` says where each of `features` is in `matrix`."""


@dataclass(eq=False)
class Weights(RankLibModel):
    """Coordinate Ascent, AdaRank and Linear Regression."""

    weights: Floats
    intercept: float

    def _score(self, matrix: Matrix, columns: Ints) -> Floats:
        weights = np.bincount(columns, self.weights, matrix.shape[1]).astype(np.float64)
        return weighted_sum(matrix, weights, np.zeros_like(weights)) + self.intercept


@dataclass(eq=False)
class Stumps(RankLibModel):
    """RankBoost."""

    thresholds: Floats
    alphas: Floats

    def _score(self, matrix: Matrix, columns: Ints) -> Floats:
        return stump_sum(matrix, columns, self.thresholds, self.alphas)


@dataclass(eq=False)
class Network(RankLibModel):
    """RankNet, LambdaRank and ListNet: logistic units throughout."""

    layers: list[tuple[Floats, Floats]]
    """For each layer after the input: its units by their weights, and their biases."""

    def _score(self, matrix: Matrix, columns: Ints) -> Floats:
        signals = matrix.take(columns, axis=1)
        for weights, biases in self.layers:
            sums = [weighted_sum(signals, unit, np.zeros_like(unit)) for unit in weights]
            signals = expit(np.column_stack(sums) + biases)
        return signals[:, 0].astype(np.float64)


@dataclass(eq=False)
class Ensembles(RankLibModel):
    """MART, LambdaMART and Random Forests. A node's left child is the next node."""

    values: NDArray[np.float32]
    """A split's threshold, or a leaf's output."""
    rights: Ints
    roots: Ints
    weights: NDArray[np.float32]
    """A weight a tree."""
    ends: Ints
    """How many trees have come by the end of each ensemble."""

    def _score(self, matrix: Matrix, columns: Ints) -> Floats:
        nodes = (columns, self.values, self.rights)
        return _walk(matrix, *nodes, self.roots, self.weights, self.ends)


@compiled()
def _walk(
    matrix: Matrix,
    columns: Ints,
    values: NDArray[np.float32],
    rights: Ints,
    roots: Ints,
    weights: NDArray[np.float32],
    ends: Ints,
) -> Floats:
    """The mean over ensembles, each summed in 32 bits as RankLib sums it."""
    scores, first = np.zeros(len(matrix)), 0
    for end in ends:
        sums = np.zeros(len(matrix), np.float32)
        for tree in range(first, end):
            for row in range(len(matrix)):
                node = roots[tree]
                while rights[node]:
                    node = node + 1 if matrix[row, columns[node]] <= values[node] else rights[node]
                sums[row] += np.float64(values[node]) * weights[tree]
        scores += sums
        first = end
    return scores / len(ends)
