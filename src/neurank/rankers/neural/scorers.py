"""Scorers: modules that give each candidate a score.

A scorer is built from the number of inputs. Its `forward` takes `features`, which is queries by
candidates by inputs, and `mask`, which is false where a list is padded.
"""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend

Scorer = Callable[..., nn.Module]

ATTENTION_ROWS = 2048
"""How many candidates attend at a time, which bounds the memory for a very long list."""


class Perceptron(nn.Module):
    """Scores each candidate on its own."""

    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.hidden = hidden_layers(inputs, width, layers, dropout)
        self.head = zero_head(width)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.hidden(features)).squeeze(-1)


class WeightedSum(nn.Module):
    """A linear score."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.head = zero_head(inputs)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.head(features).squeeze(-1)


class Attention(nn.Module):
    """Scores each candidate in the light of the others, whatever their order."""

    def __init__(self, inputs: int, width: int, layers: int, dropout: float, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.hidden = hidden_layers(inputs, width, layers, dropout)
        self.head = zero_head(width)
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        own = self.hidden(features)
        projected = self.project(self.norm(own)).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        visible = mask[:, None, None]
        # An exported graph has a fixed number of parts, and must take a list of any length.
        queries = [query] if torch.onnx.is_in_onnx_export() else query.split(ATTENTION_ROWS, 2)
        # CUDA's fused kernels add gradients in no fixed order, so a seed would not repeat.
        with sdpa_kernel(SDPBackend.MATH) if query.is_cuda else nullcontext():
            parts = [attend(part, key, value, visible) for part in queries]
        context = self.mix(torch.cat(parts, 2).transpose(1, 2).flatten(2))
        # A product, as in Qin et al.'s latent cross: adding a context would move all alike.
        return self.head(own * (1 + context)).squeeze(-1)


SCORERS: dict[str, Scorer] = {"mlp": Perceptron, "linear": WeightedSum, "attention": Attention}


def hidden_layers(inputs: int, width: int, layers: int, dropout: float) -> nn.Sequential:
    """So many layers of `width` units."""
    modules: list[nn.Module] = []
    for size in [inputs] + [width] * (layers - 1):
        modules += [nn.Linear(size, width), nn.SiLU(), nn.Dropout(dropout)]
    return nn.Sequential(*modules)


def zero_head(width: int) -> nn.Linear:
    """It starts at zero, so there is no random ranking that a small training set must undo."""
    head = nn.Linear(width, 1, bias=False)
    nn.init.zeros_(head.weight)
    return head
