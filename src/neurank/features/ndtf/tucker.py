"""Fitting a Tucker model to the observed cells of a tensor, in PyTorch."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import pad

from neurank.features._common.arrays import Floats, Ints
from neurank.threads import one_torch_thread


class Side(NamedTuple):
    """The modes that belong to people, or those that belong to venues."""

    members: dict[str, sparse.csr_array]
    """For each mode, the people or venues by the mode's items."""
    observed: Ints
    """Each observation's person or venue."""

    @property
    def size(self) -> int:
        return next(iter(self.members.values())).shape[0]


def fit_tucker(
    people: Side,
    venues: Side,
    targets: Floats,
    *,
    ranks: dict[str, int],
    penalty: float,
    steps: int,
    learning_rate: float,
    seed: int,
) -> tuple[Floats, dict[str, Floats]]:
    """The core, unfolded as the people's modes by the venues', and each mode's factors.

    Every factor vector follows a constant 1, so the core also holds each mode's own effect and
    the interactions of fewer modes. Without that, a product of many small factors never starts.
    """
    generator = torch.Generator().manual_seed(seed)

    def start(*shape: int) -> Tensor:
        return (0.1 * torch.randn(shape, generator=generator)).requires_grad_()

    members = people.members | venues.members
    factors = {mode: start(member.shape[1], ranks[mode]) for mode, member in members.items()}
    core = start(*(math.prod(ranks[m] + 1 for m in side.members) for side in (people, venues)))
    means = {mode: _multiplier(member) for mode, member in members.items()}

    def joint(modes: Iterable[str]) -> Tensor:
        """A column for each person or venue. With rows this long, the products vectorise."""
        product = torch.ones(1, 1)
        for mode in modes:
            led = pad(means[mode](factors[mode]).T, (0, 0, 1, 0), value=1)
            product = (product[:, None] * led).flatten(0, 1)
        return product

    def loadings() -> Tensor:
        """The core times the venues' `joint`, in two parts that are far smaller than that."""
        first, last = joint(list(venues.members)[:-2]), joint(list(venues.members)[-2:])
        parts = core.view(len(core), len(first), len(last)).transpose(1, 2).flatten(0, 1) @ first
        return (parts.view(len(core), len(last), -1) * last).sum(1)

    who, where = (
        _multiplier(sparse.eye_array(side.size, format="csr")[side.observed])
        for side in (people, venues)
    )
    wanted, parameters = torch.tensor(targets, dtype=torch.float32), [core, *factors.values()]
    optimiser = torch.optim.Adam(parameters, lr=learning_rate)
    with one_torch_thread():
        for step in range(steps):
            optimiser.zero_grad()
            errors = (who(joint(people.members).T) * where(loadings().T)).sum(1) - wanted
            # At full weight from the start, the penalty would hold every interaction at zero.
            weight = penalty * min(1, 2 * step / steps)
            loss = errors.square().sum() + weight * sum(p.square().sum() for p in parameters)
            loss.backward()
            optimiser.step()
    return _array(core), {mode: _array(values) for mode, values in factors.items()}


class _SparseProduct(torch.autograd.Function):
    """SciPy's product of a fixed sparse matrix and a tensor. Torch's own sorts in each gradient."""

    @staticmethod
    def forward(context: Any, matrix: sparse.csr_array, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return torch.from_numpy(matrix @ dense.detach().numpy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.matrix.T @ gradient.numpy())


def _multiplier(matrix: sparse.csr_array) -> Callable[[Tensor], Tensor]:
    return partial(_SparseProduct.apply, matrix.astype(np.float32))


def _array(parameter: Tensor) -> Floats:
    return parameter.detach().numpy().astype(np.float64)
