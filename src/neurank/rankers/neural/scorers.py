"""Scorers: modules that turn padded lists of feature vectors into a score per candidate.

Each is called with `features` (queries by candidates by columns) and `mask`.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import dropout
from torch.nn.functional import scaled_dot_product_attention as attend

from neurank.rankers.neural.compiled import suits
from neurank.rankers.neural.compiled.layers import Layers

ATTENTION_ROWS = 2048
"""How many candidates attend at a time, which bounds the memory for a very long list."""


class Layered(nn.Module):
    """Hidden layers of SiLU units, and a head that weighs the last of them."""

    def __init__(self, columns: int, hidden: Sequence[int] = (), dropout: float = 0.0) -> None:
        super().__init__()
        widths = [columns, *hidden]
        self.encoder, self.head = _encoder(widths, dropout), _head(widths[-1])
        self.hidden, self.dropout = hidden, dropout

    @property
    def weights(self) -> list[Tensor]:
        """Each hidden layer's weights and bias, and then the head's weights."""
        linear = (layer for layer in self.encoder if isinstance(layer, nn.Linear))
        return [*(x for layer in linear for x in (layer.weight, layer.bias)), self.head.weight]

    def first_layer(self, inputs: Tensor, own: Tensor | None) -> Tensor:
        """The first layer's sums, as members by units by rows, once the weights are stacked."""
        first = next(iter(self.encoder), self.head)
        assert isinstance(first, nn.Linear)
        weights, added = _split(first.weight, own)
        units = (weights.flatten(0, 1) @ inputs.T).unflatten(0, weights.shape[:2])
        units = units if first.bias is None else units + first.bias.unsqueeze(-1)
        return units if added is None else units + added


class Perceptron(Layered):
    """Scores each candidate on its own. With no hidden layer it is linear."""

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.encoder(features)).squeeze(-1)

    def together(self, blocks: Sequence[Tensor], own: Tensor | None = None) -> Tensor:
        """Members by rows, once an `Ensemble` has stacked the weights. It is faster than `vmap`.

        Args:
            blocks: The rows in blocks, each rows by the inputs that all members share.
            own: Members by rows by the inputs that follow those.
        """
        if not (self.hidden and suits(blocks[0])):
            inputs = blocks[0] if len(blocks) == 1 else torch.cat(list(blocks))
            return self.later_layers(self.first_layer(inputs, own))
        first, *later = self.weights
        first, added = _split(first, own)
        kept = []
        if self.training and self.dropout:
            shapes = ((len(first), width, sum(map(len, blocks))) for width in self.hidden)
            kept = [dropout(torch.ones(shape), self.dropout) for shape in shapes]
        return Layers.apply(blocks, kept, added, first, *later)

    def later_layers(self, units: Tensor) -> Tensor:
        """From what `first_layer` gives to what `together` does."""
        for layer in (*self.encoder, self.head)[1:]:
            if not isinstance(layer, nn.Linear):
                units = layer.forward(units)
            elif layer.bias is None:
                units = layer.weight.bmm(units)
            else:
                units = layer.bias.unsqueeze(-1).baddbmm(layer.weight, units)
        return units.squeeze(1)


def _split(weights: Tensor, own: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """A first layer's weights for the shared inputs, and what the members' own inputs add."""
    if own is None:
        return weights, None
    of_shared, of_own = weights.tensor_split([weights.shape[-1] - own.shape[-1]], -1)
    return of_shared, of_own.bmm(own.mT)


class Attention(Layered):
    """Scores each candidate in the light of the others, whatever their order."""

    def __init__(
        self, columns: int, hidden: Sequence[int], dropout: float = 0.0, heads: int = 2
    ) -> None:
        super().__init__(columns, hidden, dropout)
        width = hidden[-1]
        self.norm = nn.LayerNorm(width)
        self.project, self.heads = nn.Linear(width, 3 * width), heads
        self.mix = nn.Linear(width, width)

    def forward(self, features: Tensor, mask: Tensor, sums: bool = False) -> Tensor:
        """With `sums`, the features have been through the first layer's weights already."""
        own = (self.encoder[1:] if sums else self.encoder)(features)
        projected = self.project(self.norm(own)).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        # CUDA's fused kernels add gradients in no fixed order, so a seed would not repeat.
        with sdpa_kernel(SDPBackend.MATH) if query.is_cuda else nullcontext():
            seen = key, value, mask[:, None, None]
            others = torch.cat([attend(part, *seen) for part in query.split(ATTENTION_ROWS, 2)], 2)
        context = self.mix(others.transpose(1, 2).flatten(2))
        # A product, as in Qin et al.'s latent cross: adding a context would move all alike.
        return self.head(own * (1 + context)).squeeze(-1)


def _encoder(widths: Sequence[int], dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers)


def _head(width: int) -> nn.Linear:
    """It starts at zero, so there is no random ranking that a small training set must undo."""
    head = nn.Linear(width, 1, bias=False)
    nn.init.zeros_(head.weight)
    return head
