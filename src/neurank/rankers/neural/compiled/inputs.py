"""What `Encoder.forward` gives for some of a batch's rows, in one pass.

`noise` and `kept` are runs of `Draws`, and are empty where nothing is corrupted.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from neurank.evaluation.kernels import Ints
from neurank.rankers.neural.compiled import Singles
from neurank.rankers.neural.compiled.arithmetic import ONE, ZERO, Single, kernel, span
from neurank.rankers.neural.draws import STRIDE
from neurank.rankers.neural.ranks import RANK_UNIT

TILE = 16
"""The rows that are turned into columns at a time: one line of the processor's cache."""


@kernel(STRIDE, RANK_UNIT, fastmath={"contract"})
def without_bins(
    values: Singles,
    ranks: NDArray[np.int8],
    rows: Ints,
    noise: Singles,
    spread: np.float32,
    kept: Singles,
    inputs: Singles,
) -> None:
    """Fill `inputs`, which is rows by inputs."""
    columns, width = np.uint64(values.shape[1]), np.uint64(inputs.shape[1])
    for place, row in enumerate(rows):
        for column in range(columns):
            inputs[place, column] = values[row, column]
        for column in range(columns, width):
            inputs[place, column] = Single(ranks[row, column - columns]) / Single(RANK_UNIT)
        start = np.uint64(place * STRIDE)
        for column in span(0, width * (len(noise) > 0)):
            inputs[place, column] += spread * noise[start + column]
        for column in span(0, width * (len(kept) > 0)):
            inputs[place, column] *= kept[start + column]


@kernel(STRIDE, RANK_UNIT, fastmath={"contract"})
def with_bins(
    values: Singles,
    ranks: NDArray[np.int8],
    rows: Ints,
    noise: Singles,
    spread: np.float32,
    kept: Singles,
    binned: Ints,
    bins: Singles,
    inputs: Singles,
) -> None:
    """Fill `inputs`, which is inputs by rows, so that a bin's column lies whole in memory."""
    own = len(inputs) - len(binned)
    tile, nothing = np.empty((TILE, own), np.float32), noise[:0]
    for start in range(0, len(rows), TILE):
        without_bins(values, ranks, rows[start : start + TILE], nothing, spread, nothing, tile)
        for column in range(own):
            line = inputs[column, start : start + TILE]
            for place in range(len(line)):
                line[place] = tile[place, column]
    for column in range(own if len(noise) else 0):
        line, drawn = inputs[column], noise[column * STRIDE :]
        for place in range(len(line)):
            line[place] += spread * drawn[place]
    for index, column in enumerate(binned):
        line, given = inputs[own + index], inputs[column]
        low, slope, mean = bins[0, index], bins[1, index], bins[2, index]
        for place in range(len(line)):
            line[place] = min(max((given[place] - low) * slope, ZERO), ONE) - mean
        if len(kept):
            _multiply(line, kept[(own + index) * STRIDE :])
    for column in range(own if len(kept) else 0):
        _multiply(inputs[column], kept[column * STRIDE :])


@njit(inline="always")
def _multiply(line: Singles, factors: Singles) -> None:
    for place in range(len(line)):
        line[place] *= factors[place]
