"""Several scorers of one shape, run as a single batched module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.network import Extended
from neurank.rankers.neural.scorers import Attention, Perceptron


class Ensemble(nn.Module):
    """Holds its members' weights stacked on a first axis, and gives their scores likewise."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.size, self.stacked = len(members), members[0]
        parameters, buffers = stack_module_state(members)
        own = _weights(self.stacked)
        for name, weights in (parameters | buffers).items():
            own[name].data = weights.detach()

    @property
    def scorer(self) -> nn.Module:
        """The stacked scorers, without embeddings and interaction."""
        return self.stacked.scorer if isinstance(self.stacked, Extended) else self.stacked

    def forward(self, features: Tensor, mask: Tensor, codes: Tensor | None = None) -> Tensor:
        """Score padded lists with any scorer."""
        given = (features, mask, codes) if isinstance(self.stacked, Extended) else (features, mask)

        def member(weights: dict[str, Tensor]) -> Tensor:
            return functional_call(self.stacked, weights, given, tie_weights=False)

        if isinstance(self.scorer, Attention):  # Its fused kernels cannot be vmapped.
            return torch.stack([member(weights) for weights in _of_members(self.stacked)])
        with sdpa_kernel(SDPBackend.MATH):
            return vmap(member, randomness="different")(_weights(self.stacked))

    def scores(self, batch: Batch, inputs: Tensor | Sequence[Tensor], codes: Tensor) -> Tensor:
        """Members by rows, from the batch's padded lists or from the blocks of its packed rows."""
        if isinstance(inputs, Tensor):
            return self(inputs, batch.mask, codes).flatten(1).index_select(1, batch.cells)
        given = (inputs, codes) if isinstance(self.stacked, Extended) else (inputs,)
        return self.stacked.together(*given)  # type: ignore[operator]

    def from_sums(self, batch: Batch, sums: Tensor) -> Tensor:
        """What a `Layered` scorer makes of its `first_layer` for the batch's packed rows."""
        if isinstance(self.scorer, Perceptron):
            return self.scorer.later_layers(sums)
        lists = sums.mT.index_select(1, batch.places).unflatten(1, batch.mask.shape)
        scores = [
            functional_call(self.scorer, weights, (own, batch.mask, True), tie_weights=False)
            for weights, own in zip(_of_members(self.scorer), lists, strict=True)
        ]
        return torch.stack(scores).flatten(1).index_select(1, batch.cells)


def _weights(module: nn.Module) -> dict[str, Tensor]:
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


def _of_members(stacked: nn.Module) -> list[dict[str, Tensor]]:
    """Each member's own weights."""
    weights = _weights(stacked)
    members = zip(*(each.unbind() for each in weights.values()), strict=True)
    return [dict(zip(weights, own, strict=True)) for own in members]
