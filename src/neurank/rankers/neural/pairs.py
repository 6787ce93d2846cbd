"""The pairwise logistic loss and its gradient in one compiled pass, for training on a CPU."""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

Singles = NDArray[np.float32]


class PairLoss(torch.autograd.Function):
    """Each list's loss log(1 + exp(s_j - s_i)) over the pairs whose values have v_i > v_j.

    That is the mean, or with `by_gap` the sum of each term times v_i - v_j. Scores are members by
    queries by candidates, and each list's padding is at its end.
    """

    @staticmethod
    def forward(context: Any, scores: Tensor, values: Tensor, mask: Tensor, by_gap: bool) -> Tensor:
        arrays = scores.detach().numpy(), values.numpy(), mask.numpy()
        losses, context.slopes = map(torch.from_numpy, _losses_and_slopes(*arrays, by_gap))
        return losses

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return context.slopes * gradient.unsqueeze(-1), None, None, None


@njit(cache=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
def _losses_and_slopes(
    scores: Singles, values: Singles, mask: NDArray[np.bool_], by_gap: bool
) -> tuple[Singles, Singles]:
    """It takes one exponential per candidate, and the loop over pairs has no call and no branch."""
    members, queries, length = scores.shape
    losses, slopes = np.empty((members, queries), np.float32), np.zeros(scores.shape, np.float32)
    room = -(-length // 8) * 8
    own, powers, levels, pulls = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    for query in range(queries):
        size, lowest = 0, np.inf
        while size < length and mask[query, size]:
            levels[size] = values[query, size]
            size, lowest = size + 1, min(lowest, levels[size])
        span = -(-size // 8) * 8  # Whole SIMD vectors, filled with levels that lose no pair.
        for j in range(size, span):
            own[j], powers[j], levels[j] = 0.0, 1.0, 1e300
        for member in range(members):
            top, total, pairs = -np.inf, 0.0, 0.0
            for j in range(size):
                own[j], pulls[j] = scores[member, query, j], 0.0
                top = max(top, own[j])
            for j in range(size):
                powers[j] = np.exp(max(own[j] - top, -700.0))
            for i in range(size):
                level, score, power, push = levels[i], own[i], powers[i], 0.0
                for j in range(span if level > lowest else 0):
                    gap = max(level - levels[j], 0.0)
                    weight = gap if by_gap else np.float64(gap > 0)
                    less, more = min(power, powers[j]), max(power, powers[j])
                    term = max(own[j] - score, 0.0) + _twice_atanh(less / (less + 2 * more))
                    slope = weight * powers[j] / (less + more)
                    total, pairs, push = total + weight * term, pairs + weight, push + slope
                    pulls[j] += slope
                pulls[i] -= push
            scale = 1.0 if by_gap else 1 / max(pairs, 1.0)
            losses[member, query] = total * scale
            for j in range(size):
                slopes[member, query, j] = pulls[j] * scale
    return losses, slopes


@njit(inline="always")
def _twice_atanh(z: float) -> float:
    """log(1 + r) for z = r / (r + 2), by a series that is good to single precision up to r = 1."""
    s = z * z
    return z * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s / 6))))))
