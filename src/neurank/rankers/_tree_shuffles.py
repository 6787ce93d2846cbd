"""The scores of a sum of trees with one column shuffled, without walking every tree again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurank.evaluation.kernels import Floats, Ints

Matrix = NDArray[np.floating]
Flags = NDArray[np.bool_]
Scorer = Callable[[Matrix], Floats]

ROUNDING = 1e-10
"""Well above the relative error of adding up trees in another order."""


@dataclass
class Splits:
    """The tree, the column and the threshold of every split. A value at a threshold goes left."""

    trees: Ints
    columns: Ints
    thresholds: Floats
    """NaN where the score depends on the value in another way, as for a category."""

    def classes(self, column: int, values: Matrix) -> Floats:
        """A number per value. Swapping values of equal numbers changes no score."""
        own, exact = self.thresholds[self.columns == column], values.astype(np.float64)
        if np.isnan(own).any():
            return exact
        return np.where(np.isnan(exact) & bool(len(own)), -1.0, np.sort(own).searchsorted(exact))


def shuffled_scores(
    splits: Splits, matrix: Matrix, orders: Ints, whole: Scorer, part: Callable[[Ints], Scorer]
) -> Iterator[Floats]:
    """For each column, the scores under each of `orders`. `part` scores with some of the trees.

    Only the rows whose value moves past a threshold are scored again, and only by the trees that
    split on the column. Rounding must not make or break a tie, so all trees score the rows that
    come near one.
    """
    intact = whole(matrix)
    for column, values in enumerate(matrix.T):
        classes, scores = splits.classes(column, values), np.tile(intact, (len(orders), 1))
        moved = classes[orders] != classes
        trees = np.unique(splits.trees[splits.columns == column])
        if moved.any() and 2 * len(trees) <= splits.trees.max() + 1:
            own, rest, ever = part(trees), intact.copy(), moved.any(axis=0)
            rest[ever] -= own(matrix[ever])
            for shuffled, order, rows in zip(scores, orders, moved, strict=True):
                shuffled[rows] = rest[rows] + _rescored(own, matrix, rows, column, order)
                rows &= _nearly_tied(shuffled)
        for shuffled, order, rows in zip(scores, orders, moved, strict=True):
            shuffled[rows] = _rescored(whole, matrix, rows, column, order)
        yield scores


def _rescored(score: Scorer, matrix: Matrix, rows: Flags, column: int, order: Ints) -> Floats:
    """The scores of these rows, with the values that `order` gives them in one column."""
    changed = matrix[rows]
    changed[:, column] = matrix[order[rows], column]
    return score(changed) if len(changed) else np.empty(0)


def _nearly_tied(scores: Floats) -> Flags:
    """Whether each score is equal to another, up to rounding."""
    order, tied = np.argsort(scores), np.empty(len(scores), bool)
    gaps = np.diff(scores[order], prepend=-np.inf, append=np.inf)
    tied[order] = np.minimum(gaps[:-1], gaps[1:]) <= ROUNDING * abs(scores).max(initial=1)
    return tied
