"""The commonest losses and their gradients, on lists that lie one after another without padding."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from neurank.evaluation.kernels import Ints
from neurank.rankers.neural.compiled import Singles, refuse_second_order
from neurank.rankers.neural.compiled.arithmetic import ONE, ZERO, exp, kernel, log1p, span

MEAN_OF_PAIRS, PAIRS_BY_GAP, PAIRS_BY_SWAP, SOFTMAX = range(4)
"""A list's loss, from its scores s and values v: the mean of log(1 + exp(s_j - s_i)) over the pairs
with v_i > v_j; the sum of those terms, each times v_i - v_j; that, with each term also times the
difference of its ranks' discounts; or the cross-entropy of the softmaxes of v and s."""


class TotalLoss(torch.autograd.Function):
    """`total_and_slopes` as a node of the graph."""

    @staticmethod
    def forward(context: Any, scores: Tensor, lists: tuple[Any, ...]) -> Tensor:
        total, context.slopes = total_and_slopes(scores.numpy(force=True), *lists)
        return torch.from_numpy(np.array(total, np.float32))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        refuse_second_order()
        return torch.from_numpy(context.slopes * gradient.item()), None


@kernel()
def total_and_slopes(
    scores: Singles, kind: int, values: Singles, offsets: Ints, shares: Singles, discounts: Singles
) -> tuple[float, Singles]:
    """The sum over members and lists of the list's loss times its share, and its gradient.

    Args:
        scores: Members by rows.
        kind: One of the four above.
        values: One per row.
        offsets: Where each list starts, and the last one ends. Their lengths must not fall.
        shares: Members by lists.
        discounts: One for each of the top ranks. The other ranks have 0.
    """
    total, slopes, values = 0.0, np.zeros_like(scores), values[: offsets[-1]]
    targets = _softmax(values, offsets)[0] if kind == SOFTMAX else values
    for member in range(len(scores)):
        own, pulls = scores[member, : len(values)], slopes[member, : len(values)]
        if kind == SOFTMAX:
            chances, logs = _softmax(own, offsets)
            terms, pairs = logs, targets
            for row in range(len(pulls)):
                terms[row], pulls[row] = -targets[row] * logs[row], chances[row] - targets[row]
        else:
            levers = _of_ranks(own, offsets, discounts) if kind == PAIRS_BY_SWAP else own
            terms, pairs = _pairs(own, values, levers, offsets, kind, pulls)
        for query, share in enumerate(shares[member]):
            rows, loss, count = span(offsets[query], offsets[query + 1]), ZERO, ZERO
            for row in rows:
                loss, count = loss + terms[row], count + pairs[row]
            share /= max(count, ONE) if kind == MEAN_OF_PAIRS else ONE
            total += loss * share
            for row in rows:
                pulls[row] *= share
    return total, slopes


@kernel()
def _softmax(values: Singles, offsets: Ints) -> tuple[Singles, Singles]:
    """Each list's softmax, and its logarithm."""
    chances, logs = np.empty_like(values), np.empty_like(values)
    for query in range(len(offsets) - 1):
        rows, top = span(offsets[query], offsets[query + 1]), values[offsets[query]]
        for row in rows:
            top = max(top, values[row])
        for row in rows:
            logs[row] = values[row] - top
    for row in range(len(values)):
        chances[row] = exp(logs[row])
    for query in range(len(offsets) - 1):
        rows, total = span(offsets[query], offsets[query + 1]), ZERO
        for row in rows:
            total += chances[row]
        scale, shift = ONE / total, np.log(total)
        for row in rows:
            chances[row], logs[row] = chances[row] * scale, logs[row] - shift
    return chances, logs


@kernel(fastmath=False)
def _of_ranks(scores: Singles, offsets: Ints, discounts: Singles) -> Singles:
    """Each row's discount. Of equal scores, the earlier row ranks higher."""
    found = np.zeros_like(scores)
    for query in range(len(offsets) - 1):
        rows = span(offsets[query], offsets[query + 1])
        for row in rows:
            own, rank = scores[row], 0
            for other in rows:
                rank += (scores[other] > own) | ((scores[other] == own) & (other < row))
            found[row] = discounts[rank] if rank < len(discounts) else ZERO
    return found


@kernel()
def _pairs(
    scores: Singles, values: Singles, levers: Singles, offsets: Ints, kind: int, pulls: Singles
) -> tuple[Singles, Singles]:
    """For each row, the sums of the terms and of the weights of its pairs with later rows.

    `pulls` gets the terms' gradient. All pairs that are one distance apart are taken in one long
    loop, across the lists, so that SIMD works however short those are.
    """
    terms, pairs, pushes = np.zeros_like(scores), np.zeros_like(scores), np.empty_like(scores)
    later = np.empty(len(scores), np.int32)
    for query in range(len(offsets) - 1):
        for row in range(offsets[query], offsets[query + 1]):
            later[row] = offsets[query + 1] - row - 1
    first = 0
    for apart in range(1, offsets[-1] - offsets[-2]):
        while later[offsets[first]] < apart:
            first += 1
        rows, step = span(offsets[first], len(scores) - apart), np.uint64(apart)
        for row in rows:
            gap, lead = values[row] - values[row + step], scores[row] - scores[row + step]
            lever = abs(levers[row] - levers[row + step])
            weight = (ONE if gap else ZERO) if kind == MEAN_OF_PAIRS else abs(gap)
            weight *= lever if kind == PAIRS_BY_SWAP else ONE
            weight = weight if later[row] >= np.int32(apart) else ZERO
            lead, odds = lead if gap > 0 else -lead, exp(-abs(lead))
            slope = weight * (odds if lead > 0 else ONE) / (ONE + odds)
            terms[row] += weight * (log1p(odds) - (ZERO if lead > 0 else lead))
            pairs[row] += weight
            pushes[row] = slope if gap > 0 else -slope
        for row in rows:
            pulls[row] -= pushes[row]
        for row in rows:
            pulls[row + step] += pushes[row]
    return terms, pairs
