"""Random numbers for corrupting inputs, drawn once and read at random places."""

from collections.abc import Callable

import torch
from torch import Tensor

STARTS = 2**16
"""The least number of places at which a window can start."""
STRIDE = 67
"""How far apart a window's rows start. They overlap, so that the pool fits in a CPU's cache."""


class NoisePool:
    """Gives windows on a pool of random numbers, as drawing new ones would take a third of a step.

    The cells of any one row or column of a window are distinct draws.

    Args:
        draw: Gives new random numbers in the shape, type and device of a tensor.
    """

    def __init__(self, draw: Callable[[Tensor], Tensor]) -> None:
        self.draw = draw
        self.pool = torch.empty(0)

    def like(self, lists: Tensor) -> Tensor:
        """A number for each cell of `lists`, which is queries by candidates by inputs."""
        queries, candidates, inputs = lists.shape
        span = queries * candidates * STRIDE + inputs
        if len(self.pool) < STARTS + span:
            self.pool = self.draw(lists.new_empty(2 * (STARTS + span)))
        start = int(torch.randint(len(self.pool) - span, ()))
        return self.pool.as_strided(lists.shape, (candidates * STRIDE, STRIDE, 1), start)
