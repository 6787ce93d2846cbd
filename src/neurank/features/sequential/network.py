"""The network: item embeddings, causal attention, and the same embeddings to score with."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn


class CausalTransformer(nn.Module):
    """Gives each step of a history a state, from which it scores the item that comes next.

    Example:
        >>> network = CausalTransformer(items=50, width=8, layers=1, heads=2, dropout=0.1)
        >>> items, people = torch.tensor([[7, 3, 9, 4, 7]]), torch.tensor([[0, 0, 0, 1, 1]])
        >>> network.scores(network(items, people)).shape
        torch.Size([1, 5, 50])
    """

    prior: Tensor
    """A fixed part of each item's score."""

    def __init__(self, items: int, width: int, layers: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.embedding = nn.Embedding(items, width)
        self.entry = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout))
        self.blocks = nn.ModuleList(Block(width, heads, dropout / 2) for _ in range(layers))
        self.exit = nn.LayerNorm(width)
        self.register_buffer("prior", torch.zeros(items))

    def forward(self, items: Tensor, people: Tensor) -> Tensor:
        """Rows by steps by width. A row may hold several histories, which `people` tells apart."""
        bias = attention_bias(people, self.heads)
        states = self.entry(self.embedding(items))
        for block in self.blocks:
            states = block(states, bias)
        return self.exit(states)

    def scores(self, states: Tensor, candidates: Tensor | None = None) -> Tensor:
        """Each state's score for each of the candidates, or else for every item."""
        if candidates is None:
            return nn.functional.linear(states, self.embedding.weight, self.prior)
        return nn.functional.linear(states, self.embedding(candidates), self.prior[candidates])

    @torch.no_grad()
    def start_from(self, embeddings: ArrayLike, prior: ArrayLike) -> None:
        """Set each item's first embedding, and its prior."""
        self.embedding.weight.copy_(torch.tensor(embeddings))
        self.prior.copy_(torch.tensor(prior))


def attention_bias(people: Tensor, heads: int) -> Tensor:
    """Rows by heads by steps by steps. A step attends to itself and to its person's earlier ones.

    It takes the place of position embeddings: each head weights a step by a power of its distance,
    so it does not matter where in a row a history starts.
    """
    steps = torch.arange(people.shape[1], device=people.device)
    distances = steps[:, None] - steps
    is_visible = (distances >= 0) & (people[:, :, None] == people[:, None, :])
    powers = 2 / 4 ** torch.arange(heads, device=people.device)
    decay = -powers[:, None, None] * distances.abs().log1p()
    return decay + torch.where(is_visible, 0, -torch.inf)[:, None]


class Block(nn.Module):
    """Self-attention and a feed-forward layer, each normalised first and added to the states."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.merge = nn.Sequential(nn.Linear(width, width, bias=False), nn.Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width, bias=False),
            nn.ReLU(),
            nn.Linear(2 * width, width, bias=False),
            nn.Dropout(dropout),
        )

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        states = states + self.attention(states, bias)
        return states + self.feed_forward(states)

    def attention(self, states: Tensor, bias: Tensor) -> Tensor:
        """For each step, a weighted mean of the steps that `bias` lets it see."""
        by_head = self.project(states).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4)  # Rows, heads, steps, width.
        weights = (queries @ keys.mT / keys.shape[-1] ** 0.5 + bias).softmax(-1)
        return self.merge((weights @ values).transpose(1, 2).flatten(2))
