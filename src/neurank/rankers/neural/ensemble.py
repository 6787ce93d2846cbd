"""Several scorers of one shape, run as a single batched module."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from neurank.rankers.neural.network import arguments


class Ensemble(nn.Module):
    """Holds its members' weights stacked on a first axis, and gives their scores likewise."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.size, self.stacked = len(members), members[0]
        parameters, buffers = stack_module_state(members)
        for name, weights in (parameters | buffers).items():
            self.stacked.state_dict(keep_vars=True)[name].data = weights.detach()

    def forward(self, features: Tensor, mask: Tensor, codes: Tensor | None = None) -> Tensor:
        given = arguments(self.stacked, features, mask, codes)

        def member(weights: dict[str, Tensor]) -> Tensor:
            return functional_call(self.stacked, weights, given, tie_weights=False)

        weights = dict(self.stacked.named_parameters()) | dict(self.stacked.named_buffers())
        with sdpa_kernel(SDPBackend.MATH):  # The fused attention kernels cannot be vmapped.
            return vmap(member, randomness="different")(weights)
