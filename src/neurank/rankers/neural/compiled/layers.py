"""A perceptron's scores and gradients, for blocks of rows that threads can share.

Arrays are members by units by rows. The blocks do not depend on the number of threads, and their
gradients are added in order, so neither do the results.
"""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neurank.rankers.neural.compiled import Singles, refuse_second_order
from neurank.rankers.neural.compiled.arithmetic import ONE, ZERO, exp, kernel
from neurank.rankers.neural.compiled.products import product
from neurank.threads import each


class Passes:
    """A batch's way through hidden layers of SiLU units and a head, and back.

    Args:
        blocks: Each is rows by the inputs that all members share.
        weights: Each hidden layer's weights and bias, and then the head's weights.
        kept: For each hidden layer, the factors of its dropout, or nothing.
        added: What to add to the first layer's sums. It gets a gradient after the weights.
    """

    def __init__(
        self,
        blocks: Iterable[Tensor],
        weights: Sequence[Singles],
        kept: Sequence[Singles] = (),
        added: Singles | None = None,
    ) -> None:
        self.weights, self.kept, self.added = weights, kept, added
        self.blocks, end = list[_Block](), 0
        for block in blocks:
            inputs = block.numpy().T
            self.blocks.append(_Block(slice(end, end := end + inputs.shape[1]), [inputs], []))

    def forward(self) -> Singles:
        """The scores, as members by rows."""
        return _joined(each(self._forward, self.blocks))

    def backward(self, gradient: Singles) -> list[Singles]:
        """From the gradient of the scores, those of the weights."""
        parts = [np.ascontiguousarray(gradient[:, block.rows]) for block in self.blocks]
        *of_weights, of_sums = zip(*each(self._backward, self.blocks, parts), strict=True)
        totals = [reduce(operator.iadd, terms) for terms in of_weights]
        return totals if self.added is None else [*totals, _joined(of_sums)]

    def _forward(self, block: "_Block") -> Singles:
        rows, units, derivatives = block
        for layer in range(len(self.weights) // 2):
            sums = product(self.weights[2 * layer], units[-1])
            if layer == 0 and self.added is not None:
                sums += self.added[..., rows]
            units.append(_silu(sums, self.weights[2 * layer + 1]))
            derivatives.append(sums)
            if self.kept:
                units[-1] *= self.kept[layer][..., rows]
                derivatives[-1] *= self.kept[layer][..., rows]
        return _head(units[-1], self.weights[-1])

    def _backward(self, block: "_Block", gradient: Singles) -> list[Singles]:
        slopes, *found = _through_head(gradient, block.units[-1], self.weights[-1])
        for layer in reversed(range(len(block.derivatives))):
            of_bias = _through_silu(slopes, block.derivatives[layer])
            found = [product(slopes, block.units[layer].mT), of_bias, *found]
            if layer:
                slopes = product(self.weights[2 * layer].mT, slopes)
        return [*found, slopes]


class Layers(torch.autograd.Function):
    """`Passes` as a node of the graph."""

    @staticmethod
    def forward(
        context: Any,
        blocks: Sequence[Tensor],
        kept: Sequence[Tensor],
        added: Tensor | None,
        *weights: Tensor,
    ) -> Tensor:
        arrays, factors = ([x.numpy(force=True) for x in some] for some in (weights, kept))
        sums = None if added is None else added.numpy(force=True)
        context.passes = Passes(blocks, arrays, factors, sums)
        return torch.from_numpy(context.passes.forward())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        found = [*map(torch.from_numpy, context.passes.backward(gradient.numpy()))]
        of_added = None if context.passes.added is None else found.pop()
        return None, None, of_added, *found


class _Block(NamedTuple):
    rows: slice
    units: list[Singles]
    """The inputs, and then each hidden layer's units."""
    derivatives: list[Singles]


def _joined(parts: Sequence[Singles]) -> Singles:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)


@kernel()
def _silu(sums: Singles, bias: Singles) -> Singles:
    """The units, SiLU(sums + bias). Their derivatives take the place of `sums`."""
    units = np.empty_like(sums)
    for member, unit in np.ndindex(bias.shape):
        given, own, shift = sums[member, unit], units[member, unit], bias[member, unit]
        for row in range(len(given)):
            total = given[row] + shift
            sigmoid = ONE / (ONE + exp(-total))
            own[row], given[row] = total * sigmoid, sigmoid * (ONE + total * (ONE - sigmoid))
    return units


@kernel()
def _through_silu(slopes: Singles, derivatives: Singles) -> Singles:
    """Multiply `slopes` by the derivatives, and give the gradient of the bias."""
    of_bias = np.empty(slopes.shape[:2], np.float32)
    for member, unit in np.ndindex(of_bias.shape):
        own, factors, total = slopes[member, unit], derivatives[member, unit], ZERO
        for row in range(len(own)):
            own[row] *= factors[row]
            total += own[row]
        of_bias[member, unit] = total
    return of_bias


@kernel()
def _head(units: Singles, head: Singles) -> Singles:
    scores = np.zeros((len(units), units.shape[2]), np.float32)
    for member, unit in np.ndindex(units.shape[:2]):
        own, given, weight = scores[member], units[member, unit], head[member, 0, unit]
        for row in range(len(own)):
            own[row] += weight * given[row]
    return scores


@kernel()
def _through_head(gradient: Singles, units: Singles, head: Singles) -> tuple[Singles, Singles]:
    """The gradients of the last units and of the head."""
    slopes, of_head = np.empty_like(units), np.empty_like(head)
    for member, unit in np.ndindex(units.shape[:2]):
        own, given, pulls = slopes[member, unit], units[member, unit], gradient[member]
        weight, total = head[member, 0, unit], ZERO
        for row in range(len(own)):
            own[row] = weight * pulls[row]
            total += given[row] * pulls[row]
        of_head[member, 0, unit] = total
    return slopes, of_head
