"""A metric for scores that change a little at a time: each list's order is repaired, not sorted."""

import inspect
import zlib

import numpy as np
from numba import njit

from neurank.data.ranking_set import RankingSet
from neurank.evaluation import kernels
from neurank.evaluation.kernels import Floats, Ints, list_value
from neurank.evaluation.metrics import Measure
from neurank.rankers._blocks import map_blocks
from neurank.rankers.linear.weighted import Matrix

DEEPEST_INSERTION = 200
"""Insertion costs up to the depth for each row, so a list that is read further is sorted."""
KERNELS = zlib.crc32(inspect.getsource(kernels).encode())
"""numba's cache misses an edit to a callee in another file, but notices a changed default."""


class RankedLists:
    """Every query's rows in the order of the scores that `rank` was last given."""

    def __init__(self, data: RankingSet, metric: str, threads: int = 1) -> None:
        self.measure, self.offsets, self.threads = Measure.of(data, metric), data.offsets, threads
        if data.weights is not None:
            self.measure.norms = self.measure.norms * data.weights
        self.order = np.arange(len(data.labels)) - data.offsets[:-1].repeat(data.sizes)
        self.order = self.order.astype(np.uint32)  # numba then tests no index for being negative.
        self.scores = np.zeros(len(data.labels))
        self.values = self.measure(self.scores)
        """The metric of each query, times its weight."""
        gains, starts = self.measure.gains, data.offsets[:-1]
        self.open = np.minimum.reduceat(gains, starts) < np.maximum.reduceat(gains, starts)
        """The queries whose order matters."""

    def rank(self, scores: Floats | Matrix) -> float:
        """Take new scores, and return the mean of the metric."""
        self.scores = np.array(scores, np.float64)
        measure = self.measure
        arrays = (measure.weights, measure.gains, measure.norms, self.offsets, self.open)
        state = (self.scores, self.order, self.values)
        map_blocks(
            lambda first, last: _rank(measure.kind, arrays, state, first, last),
            self.offsets,
            self.threads,
        )
        return float(self.values.mean())

    def gains_along(self, direction: Matrix, steps: Floats) -> Floats:
        """How much the mean would rise with `scores + step * direction`, for each step.

        The steps have one sign, and grow in size.
        """
        measure = self.measure
        arrays = (measure.weights, measure.gains, measure.norms, self.offsets, self.open)
        state = (self.scores, self.order, self.values)
        parts = map_blocks(
            lambda first, last: _search(measure.kind, arrays, state, direction, steps, first, last),
            self.offsets,
            self.threads,
        )
        return np.sum(parts, axis=0) / len(self.values)


@njit(cache=True, nogil=True)
def _rank(
    kind: int, arrays: tuple, state: tuple, first: int, last: int, _kernels: int = KERNELS
) -> None:
    (weights, gains, norms, offsets, is_open), (scores, order, values) = arrays, state
    for query in range(first, last):
        if is_open[query]:
            rows = slice(offsets[query], offsets[query + 1])
            _repair(scores[rows], order[rows], len(weights))
            value = list_value(kind, weights, scores[rows], gains[rows], order[rows])
            values[query] = value * norms[query]


@njit(cache=True, nogil=True)
def _search(
    kind: int,
    arrays: tuple,
    state: tuple,
    direction: Matrix,
    steps: Floats,
    first: int,
    last: int,
    _kernels: int = KERNELS,
) -> Floats:
    (weights, gains, norms, offsets, is_open), (scores, order, values) = arrays, state
    rises = np.zeros(len(steps))
    rows = offsets[last] - offsets[first]
    all_tried, all_ranks = np.empty(rows), np.empty(rows, np.uint32)
    for query in range(first, last):
        if not is_open[query]:
            continue
        start, size = offsets[query], offsets[query + 1] - offsets[query]
        base, slopes = scores[start : start + size], direction[start : start + size]
        tried, ranks, grades = all_tried[:size], all_ranks[:size], gains[start : start + size]
        for row in range(size):
            tried[row], ranks[row] = base[row], order[start + row]
        rise, calm = 0.0, _calm(tried, slopes, ranks, len(weights), steps[0])
        for i, step in enumerate(steps):
            if abs(step) >= calm:
                for row in range(size):
                    tried[row] = base[row] + step * slopes[row]
                _repair(tried, ranks, len(weights))
                value = list_value(kind, weights, tried, grades, ranks)
                before, rise = rise, value * norms[query] - values[query]
                if rise == before:  # A list that has just changed seldom stays as it is.
                    calm = abs(step) + _calm(tried, slopes, ranks, len(weights), step)
            rises[i] += rise
    return rises


@njit(cache=True, inline="always")
def _repair(scores: Floats, order: Ints, depth: int) -> None:
    """Sort the first `depth` places, and bring the rows that tie with the last of them next."""
    depth = min(depth, len(order))
    if depth > DEEPEST_INSERTION:
        for place, row in enumerate(np.argsort(-scores)):
            order[place] = row
        return
    tied = False
    for place in range(1, len(order)):
        row, to = order[place], min(place, depth)
        score = scores[row]
        if score > scores[order[to - 1]]:
            order[place] = order[to - 1]
            to -= 1
            while to > 0 and score > scores[order[to - 1]]:
                order[to] = order[to - 1]
                to -= 1
            order[to] = row
        if place >= depth:
            tied |= scores[order[place]] == scores[order[depth - 1]]
    if tied:
        end = depth
        for place in range(depth, len(order)):
            if scores[order[place]] == scores[order[depth - 1]]:
                order[end], order[place] = order[place], order[end]
                end += 1


@njit(cache=True, inline="always", error_model="numpy")
def _calm(scores: Floats, slopes: Matrix, order: Ints, depth: int, heading: float) -> float:
    """How far the scores can move, with `heading`'s sign, before the first places can change."""
    calm, sign = np.inf, np.sign(heading)
    for place in range(1, len(order)):
        above, row = order[min(place, depth) - 1], order[place]
        gap, closing = scores[above] - scores[row], sign * (np.float64(slopes[row]) - slopes[above])
        # Tied rows part whichever way they move. The margin is for rounding.
        calm = min(calm, gap / closing if closing > 0 or (gap == 0 and closing < 0) else np.inf)
    return calm * (1 - 1e-9)
