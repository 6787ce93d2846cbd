"""A random forest of regression trees on binned columns.

LightGBM measures every column at every node, also those that the node did not draw. A forest
draws few, so measuring only these is up to four times as fast.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers._lightgbm_text import as_lightgbm_reads
from neurank.rankers._tree_shuffles import NODE, Nodes
from neurank.rankers.linear.weighted import Matrix
from neurank.threads import in_threads

SETTINGS = frozenset(
    {"num_iterations", "num_leaves", "bagging_fraction", "feature_fraction_bynode"}
    | {"max_bin", "min_data_in_leaf"}
)
"""The settings of LightGBM's that `grow_forest` follows."""
MISSING = 255
"""The bin of a missing value, and so the most bins for the others."""
MOST_ROWS = 100_000
"""With more, LightGBM saves as much by deriving a node's counts from its parent and sibling."""
ABOVE_ALL = 1e300
"""The threshold that parts missing values from all others, as LightGBM writes it."""
LARGEST = float(np.finfo(np.float32).max)
"""An infinite value is binned as this one, so that a threshold fits below it."""

Bins = NDArray[np.uint8]
Rows = NDArray[np.uint32]

GROWING_NODE = np.dtype(
    [("gain", np.float64), *((name, np.int64) for name in ("start", "count", "bin")), *NODE],
    align=True,
)
"""It has `count` rows from `start` on, and sends those up to the column's `bin` left."""


class Shape(NamedTuple):
    """What all trees have in common."""

    leaves: int
    least_rows: int
    row_share: float
    columns_drawn: int


def can_grow(settings: dict[str, Any], train: RankingSet) -> bool:
    """Whether `grow_forest` takes these settings and this data. LightGBM refuses the senseless."""
    if train.categories or train.weights is not None or len(train.labels) > MOST_ROWS:
        return False
    return (
        settings.keys() == SETTINGS
        and 1 < settings["max_bin"] <= MISSING
        and settings["num_leaves"] > 1
        and settings["feature_fraction_bynode"] > 0
        and round(settings["bagging_fraction"] * len(train.labels)) > 0
    )


def grow_forest(
    matrix: Matrix, labels: Floats, settings: dict[str, Any], seed: int, threads: int
) -> Iterator[Nodes]:
    """The nodes of each tree. A tree has a seed of its own, so threads change nothing."""
    bins = np.empty(matrix.shape, np.uint8)

    def bin_column(column: int) -> Floats:
        values = as_lightgbm_reads(matrix[:, column]).clip(-LARGEST, LARGEST)
        own = _cuts(values, int(settings["max_bin"]))
        bins[:, column] = np.where(np.isnan(values), MISSING, own.searchsorted(values))
        return own

    cuts = list(in_threads(bin_column, range(matrix.shape[1]), threads))
    varying = np.flatnonzero(bins.min(axis=0) < bins.max(axis=0)).astype(np.uint32)
    drawn = max(int(len(varying) * settings["feature_fraction_bynode"] + 0.5), 1)
    shape = Shape(
        int(min(settings["num_leaves"], len(labels))),
        int(min(max(settings["min_data_in_leaf"], 1), len(labels))),
        float(settings["bagging_fraction"]),
        min(drawn, len(varying)),
    )
    widths, thresholds = np.array([len(own) for own in cuts]), np.concatenate(cuts)
    starts, complete = widths.cumsum() - widths, bins.max(axis=0) < MISSING

    def tree(own_seed: int) -> Nodes:
        nodes = _grow(bins, widths, varying.copy(), labels, shape, own_seed)
        nodes["threshold"] = thresholds[starts[nodes["column"]] + nodes["bin"]]
        # As in LightGBM, a missing value is read as 0 in a column that had no gaps.
        nodes["missing_left"] |= complete[nodes["column"]] & (nodes["threshold"] >= 0)
        return nodes

    seeds = np.random.SeedSequence(seed).generate_state(settings["num_iterations"])
    return in_threads(tree, seeds.tolist(), threads)


def _cuts(values: Matrix, most: int) -> Floats:
    """The upper ends of up to `most` bins of about equal size. A common value fills only one."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    middles = (distinct[:-1].astype(np.float64) + distinct[1:]) / 2
    if len(distinct) > most:
        size = counts.sum() / most
        for _ in range(most.bit_length()):
            size = np.minimum(counts, size).sum() / most
        filled = np.minimum(counts, size).cumsum()
        ends = filled.searchsorted(np.arange(1, most) * filled[-1] / most - 1e-6)
        middles = middles[np.unique(ends.clip(max=len(middles) - 1))]
    return np.append(middles, ABOVE_ALL)


@njit(cache=True, nogil=True)
def _grow(
    bins: Bins, widths: Ints, columns: Rows, labels: Floats, shape: Shape, seed: int
) -> Nodes:
    """One tree on a sample of the rows. It always splits the leaf that gains most."""
    np.random.seed(seed)  # noqa: NPY002  numba keeps a generator per thread.
    rows = np.flatnonzero(np.random.random(len(labels)) < shape.row_share)  # noqa: NPY002
    rows = (rows if len(rows) else np.arange(len(labels))).astype(np.uint32)
    nodes, waiting = np.zeros(2 * shape.leaves - 1, GROWING_NODE), np.zeros(2 * shape.leaves - 1)
    counts = np.zeros((shape.columns_drawn, MISSING + 1), np.int32)
    sums, spare = np.zeros(counts.shape), np.empty_like(rows)
    nodes[0].count, seen, made = len(rows), 0, 1
    while True:
        for index in range(seen, made):
            node = nodes[index]
            own = rows[node.start : node.start + node.count]
            total, mixed = 0.0, False
            for row in own:
                total, mixed = total + labels[row], mixed | (labels[row] != labels[own[0]])
            node.value = total / node.count
            if mixed and node.count >= 2 * shape.least_rows:
                drawn = _draw(columns, shape.columns_drawn)
                _tally(bins, labels, own, drawn, counts, sums)
                _choose_split(node, total, drawn, widths, counts, sums, shape.least_rows)
            waiting[index] = node.gain
        best = waiting[:made].argmax()
        if made == len(nodes) or not waiting[best]:
            return nodes[:made]
        node, left, right = nodes[best], nodes[made], nodes[made + 1]
        left.count = _partition(node, bins, rows[node.start : node.start + node.count], spare)
        left.start, right.start = node.start, node.start + left.count
        right.count, waiting[best] = node.count - left.count, 0
        node.left, node.right = made, made + 1
        seen, made = made, made + 2


@njit(cache=True)
def _draw(columns: Rows, count: int) -> Rows:
    """Shuffle so many columns to the front."""
    for place in range(count):
        other = place + int(np.random.random() * (len(columns) - place))  # noqa: NPY002
        columns[place], columns[other] = columns[other], columns[place]
    return columns[:count]


@njit(cache=True)
def _tally(bins: Bins, labels: Floats, rows: Rows, drawn: Rows, counts: Ints, sums: Floats) -> None:
    """Add the rows and their labels to the bins of each drawn column."""
    for row in rows:
        label = labels[row]
        for place in range(len(drawn)):
            own = bins[row, drawn[place]]
            counts[place, own] += 1
            if label:
                sums[place, own] += label


@njit(cache=True, error_model="numpy")
def _choose_split(
    node: Any, total: float, drawn: Rows, widths: Ints, counts: Ints, sums: Floats, least: int
) -> None:
    """Give the node the split that lowers the squared error most, and empty the bins."""
    rows, best = float(node.count), 0.0
    for place, column in enumerate(drawn):
        for missing_left in range(1 + (counts[place, MISSING] > 0)):
            count = float(missing_left * counts[place, MISSING])
            mass = missing_left * sums[place, MISSING]
            for end in range(widths[column]):
                count, mass = count + counts[place, end], mass + sums[place, end]
                excess, balance = mass * rows - total * count, count * (rows - count)
                if excess * excess > best * balance and least <= count <= rows - least:
                    best = excess * excess / balance * (1 + 1e-12)  # Of equal splits, the first.
                    node.column, node.bin, node.missing_left = column, end, missing_left
        counts[place, : widths[column]] = counts[place, MISSING] = 0
        sums[place, : widths[column]] = sums[place, MISSING] = 0
    node.gain = best / rows


@njit(cache=True)
def _partition(node: Any, bins: Bins, rows: Rows, spare: Rows) -> int:
    """Move the rows that go left to the front, in their order, and count them."""
    left = right = 0
    column, last, missing_left = np.uint32(node.column), node.bin, node.missing_left
    for row in rows:
        goes_left = (bins[row, column] <= last) | (missing_left & (bins[row, column] == MISSING))
        rows[np.uint32(left)] = spare[np.uint32(right)] = row
        left, right = left + goes_left, right + 1 - goes_left
    for place in range(right):
        rows[np.uint32(left + place)] = spare[place]
    return left
