"""A linear SVM on some rows of a sparse matrix with more columns than those rows.

It takes the steps of scikit-learn's `LinearSVC(random_state=0)` in their order, and so gives its
values up to rounding: dual coordinate descent (Hsieh et al., 2008). A collection needs an SVM per
person, and for problems this small `LinearSVC` spends most of its time on checks and copies.
"""

import random
from collections.abc import Callable

import numpy as np
from numba import njit
from scipy import sparse

from neurank.features._common.arrays import Floats, Ints

TOLERANCE = 1e-4
MOST_PASSES = 1000
SEED = 209_652_396
"""The seed that `random_state=0` gives."""
RIDGE = 0.5
"""1 / (2 C), with C = 1: what the squared hinge loss adds to the diagonal of the dual."""


def fit_sparse_svm(
    vectors: sparse.csr_array, positive: Ints, negative: Ints
) -> Callable[[Ints], Floats]:
    """The decision function, which takes rows of `vectors` too."""
    # With unsigned indices, numba need not test each for counting from the end.
    indices, ends = (a.view(f"u{a.itemsize}") for a in (vectors.indices, vectors.indptr))
    matrix, weights = (vectors.data, indices, ends), np.zeros(vectors.shape[1])
    signs = np.repeat([-1.0, 1.0], [len(negative), len(positive)])
    bias = _solve(matrix, np.concatenate([negative, positive]), signs, weights)
    return lambda rows: _products(matrix, rows, weights) + bias


@njit(cache=True)
def _solve(matrix: tuple, rows: Ints, signs: Floats, weights: Floats) -> float:
    """Fill `weights`, and return the bias, which is the weight of a constant column of 1."""
    (values, columns, ends), ridges, width = _compacted(matrix, rows, len(weights))
    curvatures, shared = ridges + 1, np.zeros(width)
    for i in range(len(rows)):
        curvature = curvatures[i]
        for at in range(ends[i], ends[i + 1]):
            curvature += values[at] ** 2
        curvatures[i] = curvature
    alphas, order, bias = np.zeros(len(rows)), np.arange(len(rows)), 0.0
    active, ceiling = len(rows), np.inf
    random.seed(SEED)  # numba has a generator of its own.
    for _ in range(MOST_PASSES):
        _shuffle(order[:active])
        lowest, highest, place = np.inf, -np.inf, 0
        while place < active:
            i = order[place]
            margin = signs[i] * (_product(values, columns, ends[i], ends[i + 1], shared) + bias)
            slope = margin - 1 + ridges[i] * alphas[i]
            if alphas[i] == 0 and slope > ceiling:  # Far beyond the margin: set it aside.
                active -= 1
                order[place], order[active] = order[active], i
                continue
            slope = slope if alphas[i] else min(slope, 0)
            lowest, highest, place = min(lowest, slope), max(highest, slope), place + 1
            if abs(slope) > 1e-12:
                step = max(-slope / curvatures[i], -alphas[i])
                alphas[i] += step
                step *= signs[i]
                bias += step
                for at in range(ends[i], ends[i + 1]):
                    shared[columns[at]] += step * values[at]
        ceiling = highest if highest > 0 else np.inf
        if highest - lowest <= TOLERANCE:
            if active == len(rows):
                break
            active, ceiling = len(rows), np.inf
    values, columns, ends = matrix
    for support in np.flatnonzero(alphas):
        row, factor = rows[support], alphas[support] * signs[support]
        for at in range(ends[row], ends[row + 1]):
            weights[columns[at]] += factor * values[at]
    return bias


@njit(cache=True)
def _shuffle(order: Ints) -> None:
    """Fisher and Yates's shuffle, with Lemire's way to draw below a bound."""
    for place in range(len(order)):
        bound = len(order) - place
        draw = np.int64(random.getrandbits(32)) * bound
        while draw % 2**32 < bound and draw % 2**32 < 2**32 % bound:
            draw = np.int64(random.getrandbits(32)) * bound
        other = place + (draw >> 32)
        order[place], order[other] = order[other], order[place]


@njit(cache=True)
def _compacted(matrix: tuple, rows: Ints, words: int) -> tuple[tuple, Floats, int]:
    """The rows with only the columns that they share, each row's ridge, and the new width.

    A column that one row has to itself adds to the diagonal of the dual, and to nothing else.
    """
    values, columns, ends = matrix
    places, width, size = np.zeros(words, np.int32), 0, 0  # 0 is unseen, and -1 seen once.
    for row in rows:
        for column in columns[ends[row] : ends[row + 1]]:
            seen = places[column]
            width += seen < 0
            places[column] = width if seen < 0 else seen - (seen == 0)
            size += 1
    new_values, new_columns = np.empty(size), np.empty(size, np.uint32)
    new_ends, ridges, size = np.zeros(len(rows) + 1, np.uint32), np.empty(len(rows)), 0
    for i, row in enumerate(rows):
        ridge = RIDGE
        for at in range(ends[row], ends[row + 1]):
            place = places[columns[at]]
            new_values[size], new_columns[size] = values[at], place
            ridge += (place < 0) * values[at] ** 2
            size += place > 0
        new_ends[i + 1], ridges[i] = size, ridge
    return (new_values, new_columns, new_ends), ridges, width + 1


@njit(cache=True)
def _products(matrix: tuple, rows: Ints, weights: Floats) -> Floats:
    values, columns, ends = matrix
    products = np.empty(len(rows))
    for i, row in enumerate(rows):
        products[i] = _product(values, columns, ends[row], ends[row + 1], weights)
    return products


@njit(cache=True, inline="always")
def _product(values: Floats, columns: Ints, start: int, end: int, weights: Floats) -> float:
    total = 0.0
    for at in range(start, end):
        total += values[at] * weights[columns[at]]
    return total
