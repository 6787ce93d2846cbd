"""One member of an ensemble: any scorer, with embeddings before it and an interaction beside it."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor, nn

from neurank.rankers.neural.encoding import Encoding

PULLS = {"embeddings.weight": 2.0, "interaction.document.weight": 1.0}
"""The weights that `sparsity` also acts on, and how many times as strongly."""
FEW_VALUES = 10


def network(
    scorer: Callable[[int], nn.Module],
    encoding: Encoding,
    inputs: int,
    embedding: int,
    interaction: int,
) -> nn.Module:
    """The bare scorer, unless the data has categories, or vectors of queries and of documents."""
    sizes = [len(table) for table in encoding.effects if embedding]
    blocks = encoding.query_blocks, encoding.document_blocks
    crossed = Interaction(*blocks, interaction) if interaction and all(blocks) else None
    core = scorer(inputs + embedding * len(sizes))
    return Extended(core, sizes, embedding, crossed) if sizes or crossed else core


class Extended(nn.Module):
    """Gives a scorer each category's embedding as further inputs, and adds an interaction."""

    def __init__(
        self, scorer: nn.Module, sizes: Sequence[int], embedding: int, crossed: nn.Module | None
    ) -> None:
        super().__init__()
        self.scorer, self.interaction, self.starts = scorer, crossed, [0, *accumulate(sizes)][:-1]
        self.embeddings = nn.Embedding(sum(sizes), embedding) if sizes else None
        if self.embeddings:
            # Few values start apart, or two categories could never begin to act together.
            for table in self.embeddings.weight.detach().split(list(sizes)):
                table *= min(1, FEW_VALUES / len(table))

    def forward(self, features: Tensor, mask: Tensor, codes: Tensor) -> Tensor:
        added = self.interaction(features) if self.interaction else 0
        if (embedded := self.embedded(codes)) is not None:
            features = torch.cat([features, embedded], -1)
        return self.scorer(features, mask) + added

    def together(self, blocks: Sequence[Tensor], codes: Tensor) -> Tensor:
        """As `Perceptron.together`."""
        scores: Tensor = self.scorer.together(blocks, self.embedded(codes))  # type: ignore[operator]
        if not self.interaction:
            return scores
        return scores + torch.cat([self.interaction(block) for block in blocks], -1)

    def embedded(self, codes: Tensor) -> Tensor | None:
        """Each row's embeddings side by side. Stacked weights give them for each member."""
        if not self.embeddings:
            return None
        table, places = self.embeddings.weight, (codes + codes.new_tensor(self.starts)).flatten()
        # On a GPU, `index_select` adds gradients in no fixed order, so a seed would not repeat.
        entries = table.index_select(-2, places) if table.is_cpu else table[..., places, :]
        return entries.unflatten(-2, codes.shape).flatten(-2)


class Interaction(nn.Module):
    """(Uq) . (Vd) for the query's vectors q and the document's d, with U and V of low rank.

    Two blocks of one size may share a space, so their plain dot product gets a weight too.
    """

    def __init__(
        self, queries: Sequence[Sequence[int]], documents: Sequence[Sequence[int]], rank: int
    ) -> None:
        super().__init__()
        sides = [list(chain(*blocks)) for blocks in (queries, documents)]
        self.sides = [_places(side) for side in sides]
        self.pairs = [
            (_places(q), _places(d)) for q in queries for d in documents if len(q) == len(d)
        ]
        self.query, self.document = (nn.Linear(len(s), rank, bias=False) for s in sides)
        self.dots = nn.Parameter(torch.zeros(len(self.pairs)))
        self.query.weight.detach().div_(4)  # A small start is soon turned the right way.
        nn.init.zeros_(self.document.weight)

    def forward(self, features: Tensor) -> Tensor:
        """It also takes rows by inputs where the weights are stacked, and gives members by rows."""
        query, document = (features[..., side] for side in self.sides)
        scores = ((query @ self.query.weight.mT) * (document @ self.document.weight.mT)).sum(-1)
        for index, (q, d) in enumerate(self.pairs):
            dot = (features[..., q] * features[..., d]).sum(-1)
            scores = scores + self.dots[..., index, None] * dot
        return scores


def _places(columns: Sequence[int]) -> slice | list[int]:
    """A slice where the columns are adjacent, as that needs no copy."""
    span = range(columns[0], columns[-1] + 1)
    return slice(span.start, span.stop) if list(span) == list(columns) else list(columns)
