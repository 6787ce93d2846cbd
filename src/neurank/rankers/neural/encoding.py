"""From a RankingSet to a network's inputs: values, ranks and codes per row, and bins per batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from neurank.data.ranking_set import RankingSet
from neurank.rankers._categories import effects
from neurank.rankers.neural.batches import Batches
from neurank.rankers.neural.inputs import InputTransform
from neurank.rankers.neural.recipe import Recipe

SAMPLE = 20_000
"""The rows that the bins are fitted on."""
RANK_UNIT = 127
"""A rank is held in one byte, and this is the top of a list."""


class Rows(NamedTuple):
    """What is held for each row."""

    values: Tensor
    """The transformed columns, then their flags. A category stands here as its mean effect."""
    ranks: Tensor
    codes: Tensor


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """What training fixed about the inputs. Columns are given by their places."""

    transform: InputTransform
    ranked: Sequence[int] = ()
    categories: Sequence[int] = ()
    effects: Sequence[NDArray[np.float64]] = ()
    """For each category, the effect of each code. The last two are rare and missing values."""
    query_blocks: Sequence[Sequence[int]] = ()
    document_blocks: Sequence[Sequence[int]] = ()
    bins: NDArray[np.float64] = field(default_factory=partial(np.zeros, (0, 4)))
    """For each bin: its column, lower edge, width and mean."""

    @classmethod
    def fit(cls, train: RankingSet, kind: str, *, bins: int, ranks: bool) -> tuple[Self, Rows]:
        """The encoding, and the training rows, whose effects owe nothing to their own labels."""
        categories = [train.columns.index(name) for name in train.categories]
        matrix, tables = train.matrix.copy() if categories else train.matrix, []
        for name, place in zip(train.categories, categories, strict=True):
            count = len(train.about(name).vocabulary or ())
            table, matrix[:, place] = effects(train, train.matrix[:, place], count)
            tables.append(table)
        blocks: dict[str | None, list[int]] = {None: []}
        for place, name in enumerate(train.columns):
            blocks.setdefault(train.about(name).block, []).append(place)
        single, varies = blocks.pop(None), _varies_within_queries(matrix, train.offsets)
        transform = InputTransform.fit(matrix, kind)
        sample = transform(matrix[np.random.default_rng(0).permutation(len(matrix))[:SAMPLE]])
        self = cls(
            transform=transform,
            ranked=[place for place in single if ranks and varies[place]],
            categories=categories,
            effects=tables,
            query_blocks=[block for block in blocks.values() if not varies[block].any()],
            document_blocks=[block for block in blocks.values() if varies[block].any()],
            bins=_quantile_bins(sample, single, bins),
        )
        return self, self.rows(train, matrix)

    def rows(self, data: RankingSet, matrix: NDArray[np.float32] | None = None) -> Rows:
        """`matrix` is that of `data` with effects in place of codes, if those are known."""
        cells = data.matrix[:, list(self.categories)]
        missing = [len(table) - 1 for table in self.effects]
        codes = np.where(np.isnan(cells), missing, cells).astype(np.int64)
        if matrix is None:
            matrix = data.matrix.copy() if self.categories else data.matrix
            for place, table, column in zip(self.categories, self.effects, codes.T, strict=True):
                matrix[:, place] = table[column]
        ranks = list_ranks(matrix, data.offsets, self.ranked)
        return Rows(torch.from_numpy(self.transform(matrix)), ranks, torch.from_numpy(codes))


class Encoder(nn.Module):
    """Turns a batch of `Rows` into inputs and codes, which it corrupts in training.

    It learns nothing, and the members of an ensemble share what it gives.
    """

    binned: Tensor
    bins: Tensor
    sources: Tensor
    blank: Tensor
    missing: Tensor

    def __init__(self, encoding: Encoding, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, transform = recipe, encoding.transform
        self.columns = len(transform.centres)
        sources = [*range(self.columns), *transform.flagged, *encoding.ranked, *encoding.categories]
        blank = [0] * self.columns + [1] * len(transform.flagged) + [0] * len(encoding.ranked)
        self.marked = self.columns if recipe.column_dropout else 0
        self.width = len(blank) + self.marked + len(encoding.bins)
        buffers = {
            "binned": torch.tensor(encoding.bins[:, 0]).long(),
            "bins": torch.tensor(encoding.bins[:, 1:].T).float().contiguous(),
            "sources": torch.tensor(sources).long(),
            "blank": torch.tensor(blank).float(),
            "missing": torch.tensor([len(table) - 1 for table in encoding.effects]).long(),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, rows: Rows, lists: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """In training, `lists` numbers each row's list within the batch."""
        values, ranks, codes = rows
        inputs, recipe = torch.cat([values, ranks.to(values.dtype) / RANK_UNIT], -1), self.recipe
        if lists is not None and recipe.column_dropout:
            inputs, codes = self._without_some_columns(inputs, codes, lists)
        # A missing value is exactly the mean. The network must know it from a middling one.
        parts = [inputs, (inputs[..., : self.marked] == 0).to(inputs.dtype)]
        if lists is not None and recipe.noise:
            inputs += recipe.noise * torch.randn_like(inputs)
        lows, widths, means = self.bins
        picked = inputs.gather(-1, self.binned.expand(*inputs.shape[:-1], -1))
        inputs = torch.cat([*parts, picked.sub_(lows).div_(widths).clamp_(0, 1).sub_(means)], -1)
        if lists is not None and (chance := recipe.input_dropout):
            inputs *= torch.rand_like(inputs).ge_(chance).div_(1 - chance)  # Faster than `dropout`.
            unseen = torch.rand(codes.shape, device=codes.device) < chance
            codes = torch.where(unseen, self.missing - 1, codes)
        return inputs, codes

    def _without_some_columns(
        self, inputs: Tensor, codes: Tensor, lists: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Some lists lose a random share of their columns, as if those were missing."""
        draws = torch.rand(int(lists.max()) + 1, self.columns + 2, device=lists.device)
        lost = (draws[:, :1] < self.recipe.column_dropout) & (draws[:, 2:] < draws[:, 1:2])
        of_inputs, of_codes = lost[:, self.sources][lists].tensor_split([len(self.blank)], -1)
        return torch.where(of_inputs, self.blank, inputs), torch.where(
            of_codes, self.missing, codes
        )


def list_ranks(
    matrix: NDArray[np.float32], offsets: NDArray[np.int64], columns: Sequence[int]
) -> Tensor:
    """Each value's mid-rank in its list, between -RANK_UNIT and RANK_UNIT. A missing one gets 0."""
    ranks = torch.zeros(len(matrix), len(columns), dtype=torch.int8)
    for _, rows, mask in Batches(offsets) if columns else ():
        values = torch.from_numpy(matrix[rows.numpy()][..., columns]).mT.contiguous()
        absent = values.isnan() | ~mask[:, None]
        order = values.masked_fill_(absent, torch.inf).sort().values
        twice = torch.searchsorted(order, values) + torch.searchsorted(order, values, right=True)
        centred = (twice / (~absent).sum(-1, keepdim=True) - 1).masked_fill_(absent, 0)
        ranks[rows[mask]] = (centred * RANK_UNIT).round().to(torch.int8).mT[mask]
    return ranks


def _varies_within_queries(
    matrix: NDArray[np.float32], offsets: NDArray[np.int64]
) -> NDArray[np.bool_]:
    highest, lowest = (extreme.reduceat(matrix, offsets[:-1]) for extreme in (np.fmax, np.fmin))
    return np.asarray((highest > lowest).any(0))


def _quantile_bins(
    sample: NDArray[np.float32], columns: Sequence[int], count: int
) -> NDArray[np.float64]:
    """A value fills the bins below it and part of its own (Gorishniy et al., 2022)."""
    bins = []
    for place in columns if count else ():
        values = sample[:, place].copy()
        edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1), method="nearest"))
        if len(edges) > 2:  # A single bin would repeat the column.
            for low, width in zip(edges[:-1], np.diff(edges).clip(1e-4), strict=True):
                bins.append([place, low, width, ((values - low) / width).clip(0, 1).mean()])
    return np.array(bins, np.float64).reshape(-1, 4)
