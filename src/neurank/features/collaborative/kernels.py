"""The compiled loops over a table of scores, which has a row per request and a column per venue."""

import numpy as np
from numpy.typing import NDArray

from neurank.compiled import compiled
from neurank.features._common.arrays import Floats, Ints

Table = NDArray[np.float32]
Columns = NDArray[np.int32]
Sparse = tuple[NDArray[np.float32], Columns, Columns]
"""The `data`, `indices` and `indptr` of a CSR matrix."""


@compiled(fastmath={"reassoc"})
def moments_outside(table: Table, offsets: Ints, own: Columns) -> tuple[Floats, Floats]:
    """The sum of each row and that of its squares, without the row's `own` columns."""
    sums, squares = np.zeros(len(table)), np.zeros(len(table))
    for row in range(len(table)):
        scores = table[row].copy()
        scores[own[offsets[row] : offsets[row + 1]]] = 0
        total, square = 0.0, 0.0
        for column in range(len(scores)):
            score = np.float64(scores[column])
            total += score
            square += score * score
        sums[row], squares[row] = total, square
    return sums, squares


@compiled()
def best_outside(
    table: Table, offsets: Ints, own: Columns, since: Floats, until: Floats, depth: int
) -> Columns:
    """Each row's `depth` best columns in order, padded with -1. A tie goes to the earlier column.

    A row gets none of its `own` columns, and only those for which `since[column] <= until[row]`.
    """
    best = np.full((len(table), depth), -1, np.int32)
    kept = np.empty(depth, np.float32)
    barred = np.zeros(table.shape[1], np.bool_)
    for row in range(len(table)):
        scores, history = table[row], own[offsets[row] : offsets[row + 1]]
        barred[history] = True
        kept[:] = -np.inf
        least = kept[-1]
        for column in range(len(scores)):
            if scores[column] > least and not barred[column] and since[column] <= until[row]:
                place = depth - 1
                while place > 0 and kept[place - 1] < scores[column]:
                    kept[place], best[row, place] = kept[place - 1], best[row, place - 1]
                    place -= 1
                kept[place], best[row, place] = scores[column], column
                least = kept[-1]
        barred[history] = False
    return best


@compiled()
def sparse_products(left: Sparse, right: Sparse, rows: Ints, columns: Ints, width: int) -> Floats:
    """`(left @ right)[rows, columns]`, without the rest of the product. `rows` is sorted."""
    (weights, own, offsets), (values, others, starts) = left, right
    products, sums = np.empty(len(rows)), np.zeros(width)
    for cell in range(len(rows)):
        row = rows[cell]
        if cell == 0 or row != rows[cell - 1]:
            end = cell
            while end < len(rows) and rows[end] == row:
                sums[columns[end]] = 0
                end += 1
            for entry in range(offsets[row], offsets[row + 1]):
                for other in range(starts[own[entry]], starts[own[entry] + 1]):
                    sums[others[other]] += weights[entry] * values[other]
        products[cell] = sums[columns[cell]]
    return products


@compiled(fastmath={"reassoc"})
def dense_products(left: Table, right: Table, rows: Ints, columns: Ints) -> Floats:
    """`(left @ right.T)[rows, columns]`, without the rest of the product."""
    products = np.empty(len(rows))
    for cell in range(len(rows)):
        ours, theirs, total = left[rows[cell]], right[columns[cell]], np.float32(0)
        for place in range(len(ours)):
            total += ours[place] * theirs[place]
        products[cell] = total
    return products
