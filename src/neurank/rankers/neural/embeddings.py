"""What a network learns beside its scorer: embeddings of categories, and products of vectors."""

from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor, nn

FEW_VALUES = 10


class CategoryEmbeddings(nn.Module):
    """One table for all category columns, which have `sizes` codes each."""

    starts: Tensor

    def __init__(self, sizes: Sequence[int], dimensions: int) -> None:
        super().__init__()
        # Few values start apart, or two categories could never begin to act together.
        tables = [torch.randn(size, dimensions) * min(1, FEW_VALUES / size) for size in sizes]
        self.weight = nn.Parameter(torch.cat(tables))
        self.register_buffer("starts", torch.tensor([0, *accumulate(sizes[:-1])]), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        """Each row's embeddings side by side."""
        # On a GPU, plain indexing adds gradients in a fixed order, so that a seed repeats.
        return self.weight[codes + self.starts].flatten(-2)


class Interaction(nn.Module):
    """(Uq) . (Vd) for the query's vectors q and the document's d, with U and V of low rank.

    Two blocks of one size may share a space, so their plain dot product gets a weight too.
    """

    def __init__(
        self, queries: Sequence[Sequence[int]], documents: Sequence[Sequence[int]], rank: int
    ) -> None:
        super().__init__()
        query_columns, document_columns = list(chain(*queries)), list(chain(*documents))
        self.query_columns = _index(query_columns)
        self.document_columns = _index(document_columns)
        self.pairs = [
            (_index(q), _index(d)) for q in queries for d in documents if len(q) == len(d)
        ]
        self.query = nn.Linear(len(query_columns), rank, bias=False)
        self.document = nn.Linear(len(document_columns), rank, bias=False)
        self.dots = nn.Parameter(torch.zeros(len(self.pairs)))
        self.query.weight.detach().div_(4)  # A small start is soon turned the right way.
        nn.init.zeros_(self.document.weight)

    def forward(self, features: Tensor) -> Tensor:
        query = self.query(features[..., self.query_columns])
        document = self.document(features[..., self.document_columns])
        scores = (query * document).sum(-1)
        for weight, (q, d) in zip(self.dots, self.pairs, strict=True):
            scores = scores + weight * (features[..., q] * features[..., d]).sum(-1)
        return scores


def _index(columns: Sequence[int]) -> slice | list[int]:
    """A slice where the columns are adjacent, as that needs no copy."""
    span = range(columns[0], columns[-1] + 1)
    return slice(span.start, span.stop) if list(span) == list(columns) else list(columns)
