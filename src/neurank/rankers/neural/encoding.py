"""From a RankingSet to what a network holds for each row: values, ranks and codes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neurank.data.ranking_set import RankingSet
from neurank.rankers._categories import effects
from neurank.rankers.neural.inputs import InputTransform, quantiles_of
from neurank.rankers.neural.ranks import list_ranks
from neurank.rankers.reuse import reused

SAMPLE = 20_000
"""The rows that the bins are fitted on."""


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
    """The columns whose ranks are inputs: numbers, and then categories."""
    categories: Sequence[int] = ()
    effects: Sequence[NDArray[np.float64]] = ()
    """For each category, the effect of each code. The last two are rare and missing values."""
    query_blocks: Sequence[Sequence[int]] = ()
    document_blocks: Sequence[Sequence[int]] = ()
    bins: NDArray[np.float64] = field(default_factory=partial(np.zeros, (0, 4)))
    """For each bin: its column, lower edge, width and mean."""

    @classmethod
    def fit(cls, train: RankingSet, kind: str, ranks: bool) -> tuple[Self, Rows]:
        """The encoding, and the training rows, whose effects owe nothing to their own labels."""
        categories = [train.columns.index(name) for name in train.categories]
        stand_ins, tables = np.empty((len(train.matrix), len(categories)), np.float32), []
        for index, (name, place) in enumerate(zip(train.categories, categories, strict=True)):
            count = len(train.about(name).vocabulary or ())
            table, stand_ins[:, index] = effects(train, train.matrix[:, place], count)
            tables.append(table)
        blocks: dict[str | None, list[int]] = {None: []}
        for place, name in enumerate(train.columns):
            blocks.setdefault(train.about(name).block, []).append(place)
        single, varies = blocks.pop(None), np.zeros(len(train.columns), bool)
        if ranks or blocks:
            varies = _varies_within_queries(train.matrix, train.offsets)
        self = cls(
            transform=InputTransform.fit(
                train.matrix, kind, dict(zip(categories, stand_ins.T, strict=True))
            ),
            ranked=sorted((p for p in single if ranks and varies[p]), key=categories.__contains__),
            categories=categories,
            effects=tables,
            query_blocks=[block for block in blocks.values() if not varies[block].any()],
            document_blocks=[block for block in blocks.values() if varies[block].any()],
        )
        return self, self.rows(train, stand_ins, shared=True)

    def with_bins(self, train: Rows, count: int) -> Self:
        """With up to `count` bins for each column that is no part of a vector."""
        blocks = set(chain(*self.query_blocks, *self.document_blocks))
        single = [place for place in range(len(self.transform.centres)) if place not in blocks]
        return replace(self, bins=_quantile_bins(train.values.numpy(), single, count))

    def rows(
        self, data: RankingSet, stand_ins: NDArray[np.float32] | None = None, shared: bool = False
    ) -> Rows:
        """`stand_ins` has each row's effect for each category, if those are known.

        `shared` is for rows that other jobs will need too.
        """
        categories = list(self.categories)
        cells, missing = data.matrix[:, categories], [len(table) - 1 for table in self.effects]
        codes = np.where(np.isnan(cells), missing, cells).astype(np.int64)
        if stand_ins is None:
            stand_ins = np.empty(codes.shape, np.float32)
            for index, table in enumerate(self.effects):
                stand_ins[:, index] = table[codes[:, index]]
        numbers = [place for place in self.ranked if place not in categories]
        ranks = list_ranks(data.matrix, data.offsets, numbers)
        if others := [categories.index(place) for place in self.ranked[len(numbers) :]]:
            ranks = np.hstack([ranks, list_ranks(stand_ins, data.offsets, others)])
        if shared and not categories:
            values = self.transform.shared(data.matrix)
        else:
            values = self.transform(data.matrix, dict(zip(categories, stand_ins.T, strict=True)))
        return Rows(*map(torch.from_numpy, (values, ranks, codes)))


@reused
def encode(
    train: RankingSet, valid: RankingSet | None, kind: str, ranks: bool
) -> tuple[Encoding, Rows, Rows]:
    """The encoding without bins, and the rows to train and to validate on."""
    encoding, rows = Encoding.fit(train, kind, ranks)
    return encoding, rows, encoding.rows(valid, shared=True) if valid else rows


def _varies_within_queries(
    matrix: NDArray[np.float32], offsets: NDArray[np.int64]
) -> NDArray[np.bool_]:
    varies = np.zeros(matrix.shape[1], bool)
    for start in range(0, len(offsets) - 1, 256):
        bounds = offsets[start : start + 257]
        rows = matrix[bounds[0] : bounds[-1], ~varies]
        highest, lowest = (f.reduceat(rows, bounds[:-1] - bounds[0]) for f in (np.fmax, np.fmin))
        varies[~varies] = (highest > lowest).any(0)
    return varies


def _quantile_bins(
    inputs: NDArray[np.float32], columns: Sequence[int], count: int
) -> NDArray[np.float64]:
    """A value fills the bins below it and part of its own (Gorishniy et al., 2022)."""
    bins = [np.zeros((0, 4))]
    if count and columns:
        sample = np.random.default_rng(0).choice(len(inputs), min(SAMPLE, len(inputs)), False)
        for place, values in zip(columns, inputs[sample].T[columns], strict=True):
            values.sort()
            edges = np.unique(quantiles_of(values, np.linspace(0, 1, count + 1)))
            if len(edges) > 2:  # A single bin would repeat the column.
                lows, widths = edges[:-1], np.diff(edges).clip(1e-4)
                means = ((values - lows[:, None]) / widths[:, None]).clip(0, 1).mean(1)
                bins.append(np.column_stack([np.full(len(lows), place), lows, widths, means]))
    return np.concatenate(bins)
