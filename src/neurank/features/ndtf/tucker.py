"""Fitting a Tucker model to the observed cells of a tensor, in PyTorch."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from neurank.features._common.arrays import Floats, Ints
from neurank.threads import one_torch_thread


class Side(NamedTuple):
    """The modes that belong to people, or those that belong to venues."""

    members: dict[str, sparse.csr_array]
    """For each mode, the people or venues by the mode's items."""
    observed: Ints
    """Each observation's person or venue."""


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
    bags = {mode: _bag(member) for mode, member in members.items()}

    def joint(side: Side) -> Tensor:
        product = torch.ones(1, 1)
        for mode in side.members:
            items, offsets, shares = bags[mode]
            mean = embedding_bag(
                items, factors[mode], offsets, mode="sum", per_sample_weights=shares
            )
            product = (product[:, :, None] * pad(mean, (1, 0), value=1)[:, None, :]).flatten(1)
        return product

    who, where = torch.tensor(people.observed), torch.tensor(venues.observed)
    wanted, parameters = torch.tensor(targets, dtype=torch.float32), [core, *factors.values()]
    optimiser = torch.optim.Adam(parameters, lr=learning_rate)
    with one_torch_thread():
        for step in range(steps):
            optimiser.zero_grad()
            tastes, loadings = joint(people), joint(venues) @ core.T
            errors = (tastes.index_select(0, who) * loadings.index_select(0, where)).sum(1) - wanted
            # At full weight from the start, the penalty would hold every interaction at zero.
            weight = penalty * min(1, 2 * step / steps)
            loss = errors.square().sum() + weight * sum(p.square().sum() for p in parameters)
            loss.backward()
            optimiser.step()
    return _array(core), {mode: _array(values) for mode, values in factors.items()}


def _bag(member: sparse.csr_array) -> tuple[Tensor, Tensor, Tensor]:
    return (
        torch.tensor(member.indices, dtype=torch.int64),
        torch.tensor(member.indptr[:-1], dtype=torch.int64),
        torch.tensor(member.data, dtype=torch.float32),
    )


def _array(parameter: Tensor) -> Floats:
    return parameter.detach().numpy().astype(np.float64)
