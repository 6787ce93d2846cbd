"""Random numbers for corrupting inputs, drawn once and read at random places."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

POOL = 2**16
"""The number of places at which a window can start."""
STRIDE = 67
"""How far apart a window's lines start. They overlap, so that the pool fits in a CPU's cache."""


class Draws:
    """Gives windows on a pool of random numbers, which is far faster than drawing new ones.

    The cells of any one row or column of a window are distinct draws.

    Args:
        draw: Gives new random numbers in the shape, type and device of a tensor.
        reuse: With False, every call draws new numbers.
        stream: With PyTorch's seed, it decides where the windows start.
    """

    def __init__(self, draw: Callable[[Tensor], Tensor], reuse: bool, stream: int) -> None:
        self.draw, self.reuse, self.pool = draw, reuse, torch.empty(0)
        self.rng = np.random.default_rng([torch.initial_seed(), stream])

    def like(self, matrix: Tensor) -> Tensor:
        """Numbers to combine with `matrix`, in its shape and order in memory."""
        if not self.reuse:
            return self.draw(matrix.contiguous())
        strides = (1, STRIDE) if matrix.stride(0) == 1 else (STRIDE, 1)
        needed = POOL + matrix.shape[0] * strides[0] + matrix.shape[1] * strides[1]
        if self.pool.shape[0] < needed:
            self.pool = self.draw(matrix.new_empty(2 * needed))
        start = int(self.rng.random() * (self.pool.shape[0] - needed + POOL))
        return self.pool.as_strided(matrix.shape, strides, start)
