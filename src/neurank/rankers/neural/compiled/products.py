"""Matrix products for a whole ensemble, by the fastest library that PyTorch has for them."""

import numpy as np
import torch

from neurank.rankers.neural.compiled import Singles

HAS_ONEDNN = torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
SMALL = 2**21
"""With fewer multiplications, the cost of calling oneDNN outweighs its gain."""


def product(left: Singles, right: Singles) -> Singles:
    """`left @ right` for each member, which is the first axis. All share a `right` without one.

    PyTorch's default on x86 is MKL, which runs at half of oneDNN's speed on AMD's processors.
    Each matrix of `right` must be contiguous or the transpose of one, or oneDNN is very slow.
    """
    if right.ndim == 2:
        return _product(left.reshape(-1, len(right)), right).reshape(*left.shape[:2], -1)
    if len(left) == 1:
        return _product(left[0], right[0])[None]
    return np.stack([_product(*own) for own in zip(left, right, strict=True)])


def _product(left: Singles, right: Singles) -> Singles:
    a, b = torch.from_numpy(left), torch.from_numpy(right.T)
    if HAS_ONEDNN and len(left) * right.size >= SMALL:
        return torch.ops.mkldnn._linear_pointwise.default(a, b, None, "none", [], "").numpy()
    return torch.nn.functional.linear(a, b).numpy()
