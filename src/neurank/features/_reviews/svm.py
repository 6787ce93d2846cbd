"""The linear SVM of scikit-learn's `LinearSVC(random_state=0)`, on some rows of a matrix.

    minimise (|w|² + b²) / 2 + sum over the rows x of max(0, 1 - sign(x) * (w · x + b))²

A collection needs an SVM per person. `LinearSVC` checks and copies each person's rows, and on many
rows needs more passes. The speed benchmark's case `features.svm` sets the two side by side.
"""

import random
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurank.compiled import compiled
from neurank.features._common.arrays import Floats, Ints

TOLERANCE = 1e-4
MOST_PASSES = 1000
SEED = 209_652_396
"""The seed that `random_state=0` gives."""
FEW_ROWS = 128
"""Up to this many rows, the steps are those of `LinearSVC`, and so are the values to rounding."""
RIDGE = 0.5
"""1 / (2 C), with C = 1: what the squared hinge loss adds to the diagonal of the dual."""

ReviewVectors: TypeAlias = sparse.csr_array | NDArray[np.floating]
Columns: TypeAlias = NDArray[np.unsignedinteger] | None
"""The column of each value of a sparse matrix. A dense one needs none."""
Values: TypeAlias = NDArray[np.floating]


def fit_svm(vectors: ReviewVectors, positive: Ints, negative: Ints) -> Callable[[Ints], Floats]:
    """The decision function, which takes rows of `vectors` too."""
    signs = np.repeat([-1.0, 1.0], [len(negative), len(positive)])
    weights = np.zeros(vectors.shape[1], np.float32)
    bias = _solve(*_rows(vectors, np.concatenate([negative, positive])), signs, weights)
    return lambda rows: _products(*_rows(vectors, rows), weights) + bias


def _rows(vectors: ReviewVectors, rows: Ints) -> tuple[Values, Columns, Ints, Ints]:
    """All values and their columns, and where those of each of `rows` start and end."""
    if isinstance(vectors, np.ndarray):
        return vectors.ravel(), None, rows * vectors.shape[1], (rows + 1) * vectors.shape[1]
    columns = vectors.indices.view(f"u{vectors.indices.itemsize}")
    return vectors.data, columns, vectors.indptr[rows], vectors.indptr[1:][rows]


@compiled()
def _solve(
    values: Values, columns: Columns, starts: Ints, ends: Ints, signs: Floats, weights: Values
) -> float:
    """Fill `weights` and return the bias, by dual coordinate descent (Hsieh et al., 2008).

    The bias is the sum of all signed steps, so it ties every row to every other and keeps the
    steps short. With many rows it follows only a share of each step, and closes that share of the
    gap after each pass. This is the proximal point method on the bias, and has the same optimum.
    """
    count = len(signs)
    share, rates = min(1, FEW_ROWS / count), np.empty(count)
    for i in range(count):
        rates[i] = 1 / (_square(values, starts[i], ends[i]) + RIDGE + share)
    alphas, order, bias, total = np.zeros(count), np.arange(count), 0.0, 0.0
    active, ceiling = count, np.inf
    random.seed(SEED)  # numba has a generator of its own.
    for _ in range(MOST_PASSES):
        for place in range(active):
            other = place + (np.int64(random.getrandbits(32)) * (active - place) >> 32)
            order[place], order[other] = order[other], order[place]
        lowest, highest, place = np.inf, -np.inf, 0
        while place < active:
            i = order[place]
            margin = signs[i] * (_product(values, columns, starts[i], ends[i], weights) + bias)
            gradient = margin - 1 + RIDGE * alphas[i]
            if alphas[i] == 0 and gradient > ceiling:  # Far beyond the margin: set it aside.
                active -= 1
                order[place], order[active] = order[active], i
                continue
            gradient = gradient if alphas[i] else min(gradient, 0)
            lowest, highest, place = min(lowest, gradient), max(highest, gradient), place + 1
            if gradient:
                step = max(-gradient * rates[i], -alphas[i])
                alphas[i] += step
                step *= signs[i]
                bias, total = bias + share * step, total + step
                _add(values, columns, starts[i], ends[i], weights, np.float32(step))
        ceiling, move = highest if highest > 0 else np.inf, share * (total - bias)
        if max(highest - lowest, abs(move)) > TOLERANCE:
            bias += move
        elif active < count:
            active, ceiling = count, np.inf
        else:
            break
    return bias


@compiled()
def _products(
    values: Values, columns: Columns, starts: Ints, ends: Ints, weights: Values
) -> Floats:
    products = np.empty(len(starts))
    for i in range(len(starts)):
        products[i] = _product(values, columns, starts[i], ends[i], weights)
    return products


# With unsigned indices, numba need not test each for counting from the end.
@compiled(fastmath={"reassoc"})
def _product(
    values: Values, columns: Columns, start: int, end: int, weights: Values
) -> np.floating:
    total, first = np.float32(0), np.uint64(start)
    for at in range(first, np.uint64(end)):
        total += values[at] * weights[at - first if columns is None else columns[at]]
    return total


@compiled()
def _add(
    values: Values, columns: Columns, start: int, end: int, weights: Values, factor: float
) -> None:
    first = np.uint64(start)
    for at in range(first, np.uint64(end)):
        weights[at - first if columns is None else columns[at]] += factor * values[at]


@compiled(fastmath={"reassoc"})
def _square(values: Values, start: int, end: int) -> float:
    total = 0.0
    for at in range(np.uint64(start), np.uint64(end)):
        total += values[at] ** 2
    return total
