"""Several scorers of one shape, run as a single batched module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.network import Extended
from neurank.rankers.neural.scorers import Attention


class Ensemble(nn.Module):
    """Holds its members' weights stacked on a first axis, and gives their scores likewise."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.size, self.stacked = len(members), members[0]
        parameters, buffers = stack_module_state(members)
        own = self._weights()
        for name, weights in (parameters | buffers).items():
            own[name].data = weights.detach()

    def forward(self, features: Tensor, mask: Tensor, codes: Tensor | None = None) -> Tensor:
        """Score padded lists with any scorer."""
        given = (features, mask, codes) if isinstance(self.stacked, Extended) else (features, mask)

        def member(weights: dict[str, Tensor]) -> Tensor:
            return functional_call(self.stacked, weights, given, tie_weights=False)

        weights = self._weights()
        if isinstance(getattr(self.stacked, "scorer", self.stacked), Attention):
            # One by one, as the fused attention kernels cannot be vmapped.
            members = zip(*(stacked.unbind() for stacked in weights.values()), strict=True)
            return torch.stack([member(dict(zip(weights, own, strict=True))) for own in members])
        with sdpa_kernel(SDPBackend.MATH):
            return vmap(member, randomness="different")(weights)

    def scores(self, batch: Batch, inputs: Tensor | Sequence[Tensor], codes: Tensor) -> Tensor:
        """Members by rows, from the batch's padded lists or from the blocks of its packed rows."""
        if isinstance(inputs, Tensor):
            return self(inputs, batch.mask, codes).flatten(1).index_select(1, batch.cells)
        given = (inputs, codes) if isinstance(self.stacked, Extended) else (inputs,)
        return self.stacked.together(*given)  # type: ignore[operator]

    def _weights(self) -> dict[str, Tensor]:
        return {**dict(self.stacked.named_parameters()), **dict(self.stacked.named_buffers())}
