"""A linear layer for a whole ensemble, by the fastest library that PyTorch has for it."""

from typing import Any

import torch
from torch import Tensor

HAS_ONEDNN = torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
SMALL = 2**21
"""With fewer multiplications per member, the cost of calling oneDNN outweighs its gain."""


def linear(inputs: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Each member's outputs, as members by outputs by rows.

    PyTorch's default on x86 is MKL, which runs at half of oneDNN's speed on AMD's processors.

    Args:
        inputs: Members by inputs by rows. Inputs that all share have 1 for the members, and need
            no gradient.
        weights: Members by outputs by inputs.
        bias: Members by outputs.
    """
    suits = HAS_ONEDNN and inputs.is_cpu and inputs.dtype == weights.dtype == torch.float32
    large = weights.shape[1] * weights.shape[2] * inputs.shape[2] >= SMALL
    if suits and large and not torch.is_autocast_enabled("cpu"):
        return _OneDnnLinear.apply(inputs, weights, bias)
    inputs = inputs.expand(len(weights), -1, -1) if len(inputs) < len(weights) else inputs
    return weights.bmm(inputs) if bias is None else bias.unsqueeze(-1).baddbmm(weights, inputs)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weights)
        outputs = _product(weights, inputs)
        return outputs if bias is None else outputs.add_(bias.unsqueeze(-1))

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        (inputs, weights), (of_inputs, _, of_bias) = context.saved_tensors, context.needs_input_grad
        return (
            _product(weights.mT, slopes) if of_inputs else None,
            _product(slopes, inputs.mT),
            slopes.sum(-1) if of_bias else None,
        )


def _product(left: Tensor, right: Tensor) -> Tensor:
    multiply = torch.ops.mkldnn._linear_pointwise.default
    if right.shape[0] == 1:  # One product serves all members.
        return multiply(left, right[0].T, None, "none", [], "")
    pairs = zip(left, right.mT, strict=True)
    return torch.stack([multiply(a, b, None, "none", [], "") for a, b in pairs])
