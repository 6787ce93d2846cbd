"""The scores of a sum of trees with one column shuffled, without walking every tree again."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from neurank.evaluation.kernels import Floats, Ints

Matrix = NDArray[np.floating]
Flags = NDArray[np.bool_]
Nodes = NDArray[np.void]
Scorer = Callable[[Matrix], Floats]

NODE = [
    *((name, np.float64) for name in ("threshold", "value")),
    *((name, np.int32) for name in ("column", "left", "right", "first_code", "codes")),
    *((name, np.bool_) for name in ("missing_left", "zero_is_missing")),
]
"""The fields of a node. `left` and `right` count on from its tree's root, and are 0 in a leaf. A
value at the threshold goes left. A split with `codes` is on a category."""
ROUNDING = 1e-10
"""Well above the relative error of adding up trees in another order."""
SCORES_AT_ONCE = 2**24
"""So many shuffled scores are held at once. Each further batch of columns walks the trees again."""


class Forest(NamedTuple):
    """Any library's trees, whose leaves add up to the score, apart from a constant."""

    trees: list[Nodes]
    left_codes: Flags = np.zeros(0, bool)
    """Whether each code goes left, from a split's `first_code` on."""


def shuffled_scores(
    forest: Forest, matrix: Matrix, orders: Ints, score: Scorer
) -> Iterator[Floats]:
    """For each column, the scores under each of `orders`. `score` is the library's own.

    A score changes only where the row's path meets the column and takes the other branch. Rounding
    must not make or break a tie, so the library scores the changed rows that come near one.
    """
    nodes, ends = np.concatenate(forest.trees), np.cumsum([0, *map(len, forest.trees)])
    intact, width = score(matrix), max(SCORES_AT_ONCE // orders.size, 1)
    for first in range(0, matrix.shape[1], width):
        last = min(first + width, matrix.shape[1])
        changes, moved = _changes(nodes, ends, forest.left_codes, matrix, orders, first, last)
        for column in range(first, last):
            scores = intact + changes[column - first]
            for shuffled, order, rows in zip(scores, orders, moved[column - first], strict=True):
                if rows.any() and (doubtful := rows & _nearly_tied(shuffled)).any():
                    changed = matrix[doubtful]
                    changed[:, column] = matrix[order[doubtful], column]
                    shuffled[doubtful] = score(changed)
            yield scores


def _nearly_tied(scores: Floats) -> Flags:
    """Whether each score is equal to another, up to rounding."""
    order, tied = np.argsort(scores), np.empty(len(scores), bool)
    gaps = np.diff(scores[order], prepend=-np.inf, append=np.inf)
    tied[order] = np.minimum(gaps[:-1], gaps[1:]) <= ROUNDING * abs(scores).max(initial=1)
    return tied


@njit(cache=True)
def _changes(
    nodes: Nodes, ends: Ints, codes: Flags, matrix: Matrix, orders: Ints, first: int, last: int
) -> tuple[Floats, Flags]:
    """By column, order and row: how far the score moves, and whether any leaf is another."""
    changes = np.zeros((last - first, *orders.shape))
    moved, parted = np.zeros(changes.shape, np.bool_), np.full(changes.shape[:2], -1)
    for row in range(len(matrix)):
        cells = matrix[row].copy()
        for number in range(len(ends) - 1):
            tree, walk = nodes[ends[number] : ends[number + 1]], row * len(ends) + number
            node, intact = tree[0], _leaf_value(tree, 0, cells, codes)
            while node.left:
                column, own = node.column, cells[node.column]
                taken = _child(node, own, codes)
                for shuffle in range(len(orders) if first <= column < last else 0):
                    place = (column - first, shuffle)
                    cells[column] = matrix[orders[shuffle, row], column]
                    other = _child(node, cells[column], codes)
                    if other != taken and parted[place] != walk:  # A path parts only once.
                        changes[place][row] += _leaf_value(tree, other, cells, codes) - intact
                        moved[place][row], parted[place] = True, walk
                cells[column], node = own, tree[taken]
    return changes, moved


@njit(cache=True)
def tree_values(tree: Nodes, matrix: Matrix) -> Floats:
    """The value of each row's leaf, in a tree without categories."""
    values, codes = np.empty(len(matrix)), np.zeros(0, np.bool_)
    for row in range(len(matrix)):
        values[row] = _leaf_value(tree, 0, matrix[row], codes)
    return values


@njit(cache=True, inline="always")
def _leaf_value(tree: Nodes, start: int, cells: Matrix, codes: Flags) -> float:
    """The value of the leaf that a row reaches from the node `start`."""
    node = tree[start]
    while node.left:
        node = tree[_child(node, cells[node.column], codes)]
    return node.value


@njit(cache=True, inline="always")
def _child(node: Any, value: float, codes: Flags) -> int:
    if node.codes:
        goes_left = -1 < value < node.codes and codes[node.first_code + int(value)]
    elif np.isnan(value) or (node.zero_is_missing and value == 0):
        goes_left = node.missing_left
    else:
        goes_left = value <= node.threshold
    return node.left if goes_left else node.right
