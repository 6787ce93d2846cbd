"""The compiled core of every metric: one ranked list, with ties averaged over their orders."""

import numpy as np
from numpy.typing import NDArray

from neurank.compiled import compiled_for_many_rows

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

SUM, PRECISIONS, CASCADE = range(3)
"""How a metric adds up a list: weighted gains (nDCG, P), the precision at each relevant row
(MAP), or the chance that a reader stops at each rank (ERR, MRR)."""
SHALLOW = 50
"""Up to this depth, picking a list's top rows one by one is faster than sorting it."""


def list_value(kind: int, weights: Floats, scores: Floats, gains: Floats, order: Ints) -> float:
    """One list's metric before normalising. `order` lists its rows by descending score.

    `weights` holds a weight a rank, and its length is the metric's depth.
    """
    depth = min(len(weights), len(order))
    value, found, reach, start = 0.0, 0.0, 1.0, 0
    while start < depth and reach > 0:
        end, mass = start + 1, gains[order[start]]
        while end < len(order) and scores[order[end]] == scores[order[start]]:
            mass += gains[order[end]]
            end += 1
        size, stop = end - start, min(end, depth)
        if mass == 0:
            pass
        elif kind == SUM:
            for rank in range(start, stop):
                value += weights[rank] * mass / size
        elif kind == PRECISIONS:
            others = (mass - 1) / max(size - 1, 1)
            for rank in range(start, stop):
                value += weights[rank] * mass / size * (found + 1 + (rank - start) * others)
            found += mass
        elif size == 1:
            value += weights[start] * reach * mass
            reach *= 1 - mass
        else:
            passing = chance_to_pass(gains[order[start:end]], stop - start)
            for rank in range(start, stop):
                value += weights[rank] * reach * (passing[rank - start] - passing[rank - start + 1])
            reach *= passing[-1]
        start = end
    return value


def chance_to_pass(stops: Floats, most: int) -> Floats:
    """For j up to `most`: the chance of reading past the first j of these rows, once shuffled."""
    passing = np.zeros(most + 1)
    passing[0] = 1.0
    for seen in range(1, len(stops) + 1):
        for j in range(min(seen, most), 0, -1):
            among = j / seen
            passing[j] = (1 - among) * passing[j] + among * (1 - stops[seen - 1]) * passing[j - 1]
    return passing


def _top(scores: Floats, depth: int) -> Ints:
    """The start of `_order`, down to `depth` and to the end of the tie there."""
    if not 0 < depth < min(len(scores) // 3, SHALLOW) or np.isnan(scores).any():
        return _order(scores)
    best = np.full(depth, -np.inf)
    for score in scores:
        if score > best[-1]:
            place = depth - 1
            while place and score > best[place - 1]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = score
    rows = np.flatnonzero(scores >= best[-1])
    return rows[_order(scores[rows])]


def _order(scores: Floats) -> Ints:
    """A run file is in order already."""
    for row in range(1, len(scores)):
        if scores[row] > scores[row - 1]:
            return np.argsort(-scores, kind="mergesort")
    return np.arange(len(scores))


@compiled_for_many_rows(list_value, chance_to_pass, _top, _order)
def list_values(kind: int, weights: Floats, scores: Floats, gains: Floats, offsets: Ints) -> Floats:
    """`list_value` of each query."""
    values = np.zeros(len(offsets) - 1)
    for query in range(len(values)):
        rows = slice(offsets[query], offsets[query + 1])
        if gains[rows].any():
            order = _top(scores[rows], len(weights))
            values[query] = list_value(kind, weights, scores[rows], gains[rows], order)
    return values


@compiled_for_many_rows(_order)
def descending(scores: Floats, labels: Floats, offsets: Ints) -> tuple[Ints, Ints, Ints]:
    """Each query's rows by descending score, with ties in input order.

    Also the places in that order of the ties that hold a label, and where each one's tie starts.
    """
    order, starts = np.empty(len(scores), np.int64), np.empty(len(scores), np.int64)
    telling = np.zeros(len(scores), np.bool_)
    for query in range(len(offsets) - 1):
        start, last = offsets[query], offsets[query + 1]
        for rank, row in enumerate(_order(scores[start:last])):  # A slice is slow to compile.
            order[start + rank] = start + row
        while start < last:
            end, judged = start + 1, not np.isnan(labels[order[start]])
            while end < last and scores[order[end]] == scores[order[start]]:
                end, judged = end + 1, judged or not np.isnan(labels[order[end]])
            if judged and end > start + 1:
                telling[start:end], starts[start:end] = True, start
            start = end
    places = np.flatnonzero(telling)
    return order, places, starts[places]
