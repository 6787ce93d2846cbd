"""A metric for scores that change a little at a time: each list's order is repaired, not sorted."""

import inspect
import zlib

import numpy as np

from neurank.compiled import allow_in_kernels, compiled
from neurank.data.ranking_set import RankingSet
from neurank.evaluation import kernels
from neurank.evaluation.kernels import SUM, Floats, Ints, chance_to_pass, list_value
from neurank.evaluation.metrics import Measure
from neurank.rankers.blocks import map_blocks
from neurank.rankers.linear.weighted import Matrix

DEEPEST_INSERTION = 200
"""Insertion costs up to the depth for each row, so a list that is read further is sorted."""
KERNELS = zlib.crc32(inspect.getsource(kernels).encode())
"""numba's cache misses an edit to a callee in another file, but notices a changed default."""
FRACTION_BITS, EXPONENT_OF_ONE = 52, 1023
"""The layout of a 64-bit float."""

allow_in_kernels(list_value, chance_to_pass)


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
        self.order_matters = np.minimum.reduceat(gains, starts) < np.maximum.reduceat(gains, starts)
        """The queries whose order matters."""

    def rank(self, scores: Floats | Matrix) -> float:
        """Take new scores, and return the mean of the metric."""
        self.scores = np.array(scores, np.float64)
        measure = self.measure
        arrays = (measure.weights, measure.gains, measure.norms, self.offsets, self.order_matters)
        state = (self.scores, self.order, self.values)
        map_blocks(
            lambda first, last: _rank(measure.kind, arrays, state, first, last),
            self.offsets,
            self.threads,
        )
        return float(self.values.mean())

    def gains_along(self, direction: Matrix, first_step: float, count: int) -> Floats:
        """How much the mean would rise with `scores + step * direction`, for `doubling` steps."""
        measure, steps = self.measure, doubling(first_step, count)
        arrays = (measure.weights, measure.gains, measure.norms, self.offsets, self.order_matters)
        state = (self.scores, self.order, self.values)
        parts = map_blocks(
            lambda first, last: _search(measure.kind, arrays, state, direction, steps, first, last),
            self.offsets,
            self.threads,
        )
        return np.sum(parts, axis=0) / len(self.values)


def doubling(first_step: float, count: int) -> Floats:
    """The first step times 1, 3, 7, 15 and so on."""
    return first_step * (np.exp2(np.arange(1, count + 1)) - 1)


@compiled(nogil=True)
def _rank(
    kind: int, arrays: tuple, state: tuple, first: int, last: int, _kernels: int = KERNELS
) -> None:
    (weights, gains, norms, offsets, order_matters), (scores, order, values) = arrays, state
    for query in range(first, last):
        if order_matters[query]:
            rows = slice(offsets[query], offsets[query + 1])
            _repair(scores[rows], order[rows], len(weights))
            value = list_value(kind, weights, scores[rows], gains[rows], order[rows])
            values[query] = value * norms[query]


@compiled(nogil=True)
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
    (weights, gains, norms, offsets, order_matters), (scores, order, values) = arrays, state
    rises = np.zeros(len(steps))
    rows = offsets[last] - offsets[first]
    all_tried, all_ranks = np.empty(rows), np.empty(rows, np.uint32)
    passes, sums = np.empty(len(steps) + 2, np.int64), np.empty(len(steps))
    totals = np.zeros(rows + 1)
    for rank in range(rows):
        totals[rank + 1] = totals[rank] + (weights[rank] if rank < len(weights) else 0)
    for query in range(first, last):
        if not order_matters[query]:
            continue
        start, size = offsets[query], offsets[query + 1] - offsets[query]
        base, directions = scores[start : start + size], direction[start : start + size]
        tried, ranks, grades = all_tried[:size], all_ranks[:size], gains[start : start + size]
        if (
            kind == SUM
            and np.count_nonzero(grades) < len(steps)
            and _by_crossings(totals, base, directions, grades, steps[0], ranks, passes, sums)
        ):
            for i in range(len(steps)):
                rises[i] += sums[i] * norms[query] - values[query]
            continue
        for row in range(size):
            tried[row], ranks[row] = base[row], order[start + row]
        rise, slack = 0.0, _slack(tried, directions, ranks, len(weights), steps[0])
        for i, step in enumerate(steps):
            if abs(step) >= slack:
                for row in range(size):
                    tried[row] = base[row] + step * directions[row]
                _repair(tried, ranks, len(weights))
                value = list_value(kind, weights, tried, grades, ranks)
                before, rise = rise, value * norms[query] - values[query]
                if rise == before:  # A list that has just changed seldom stays as it is.
                    slack = abs(step) + _slack(tried, directions, ranks, len(weights), step)
            rises[i] += rise
    return rises


@compiled(error_model="numpy")
def _by_crossings(
    totals: Floats,
    scores: Floats,
    directions: Matrix,
    gains: Floats,
    first_step: float,
    codes: Ints,
    passes: Ints,
    sums: Floats,
) -> bool:
    """Fill `sums` with one list's weighted gains at each step, or fail if a step lands on a tie.

    Only the ranks of rows with a gain count, and two rows cross at most once. The steps double, so
    the binary exponent of that distance tells the step. With few such rows, this beats ranking
    the list at every step. `totals` has the running sum of the ranks' weights, and `codes` and
    `passes` are room to work in.
    """
    sums[:] = 0
    for row in range(len(scores)):
        if not gains[row]:
            continue
        score, direction = scores[row], np.float64(directions[row])
        above, tied, landed = 0, 0, False
        for other in range(len(scores)):  # It has no branch, so that it runs in vectors.
            lead, closing = scores[other] - score, first_step * (direction - directions[other])
            distance = lead / closing
            bits = int(np.float64(distance + 1 if distance > 0 else np.inf).view(np.int64))
            step = min((bits >> FRACTION_BITS) - EXPONENT_OF_ONE, len(sums) + 1)
            above += (lead > 0) | ((lead == 0) & (closing < 0))
            tied += (lead == 0) & (closing == 0)
            landed |= (bits % 2**FRACTION_BITS == 0) & (step > 0) & (step <= len(sums))
            codes[other] = 2 * step + (lead < 0)
        if landed:
            return False
        passes[:] = 0
        for code in codes:
            passes[np.uint32(code >> 1)] += 2 * (code & 1) - 1
        gain_per_place = gains[row] / tied
        for step in range(len(sums)):
            above += passes[step]
            discounts = totals[np.uint64(above + tied)] - totals[np.uint64(above)]
            sums[step] += gain_per_place * discounts
    return True


@compiled(inline="always")
def _repair(scores: Floats, order: Ints, depth: int) -> None:
    """Sort the first `depth` places, and bring the rows that tie with the last of them next."""
    depth = min(depth, len(order))
    if depth > DEEPEST_INSERTION:
        for place, row in enumerate(np.argsort(-scores)):
            order[place] = row
        return
    for place in range(1, depth):
        _insert(scores, order, order[place], place)
    bar, tied = scores[order[depth - 1]], False
    for place in range(depth, len(order)):
        row = order[np.uint32(place)]
        if scores[row] >= bar:
            if scores[row] > bar:
                order[place] = order[depth - 1]
                _insert(scores, order, row, depth - 1)
                bar = scores[order[depth - 1]]
            tied |= scores[order[place]] == bar
    if tied:
        end = depth
        for place in range(depth, len(order)):
            if scores[order[place]] == bar:
                order[end], order[place] = order[place], order[end]
                end += 1


@compiled(inline="always")
def _insert(scores: Floats, order: Ints, row: int, place: int) -> None:
    """Put a row at this free place, or as far above it as its score reaches."""
    while place > 0 and scores[row] > scores[order[np.uint32(place - 1)]]:
        order[np.uint32(place)] = order[np.uint32(place - 1)]
        place -= 1
    order[np.uint32(place)] = row


@compiled(inline="always", error_model="numpy")
def _slack(scores: Floats, directions: Matrix, order: Ints, depth: int, heading: float) -> float:
    """How far the scores can move, with `heading`'s sign, before the first places can change."""
    slack, sign = np.inf, np.sign(heading)
    for place in range(1, len(order)):
        above, row = order[min(place, depth) - 1], order[place]
        gap = scores[above] - scores[row]
        closing = sign * (np.float64(directions[row]) - directions[above])
        if closing * slack > gap:
            slack = gap / closing
        elif gap == 0 and closing < 0:  # Tied rows part whichever way they move.
            slack = 0.0
    return slack * (1 - 1e-9)  # The margin is for rounding.
