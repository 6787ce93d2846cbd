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
        by_columns = matrix.stride(0) == 1
        lines, cells = (matrix.T if by_columns else matrix).shape
        run = self.run(lines, cells, matrix)
        return run.as_strided(matrix.shape, (1, STRIDE) if by_columns else (STRIDE, 1))

    def run(self, lines: int, cells: int, like: Tensor) -> Tensor:
        """A window as one run of the pool, in which line i starts at i * STRIDE."""
        needed, size = POOL + lines * STRIDE + cells, self.pool.shape[0]
        if size < needed:
            self.pool = self.draw(like.new_empty(size := 2 * needed))
        return self.pool[int(self.rng.random() * (size - needed + POOL)) :]
