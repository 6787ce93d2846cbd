"""The fitted preprocessing: raw columns become small, finite values, flags, ranks and codes.

The default transform is asinh((x - median) / d), where d is a typical distance from the median, so
a column's unit does not matter. The column is then standardised and clipped to 5. One with only two
values is centred and given a range of 1, which keeps rare flags quiet. A missing value becomes the
mean, and sets a flag if the column had gaps in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from neurank.evaluation.kernels import Floats
from neurank.rankers.ranks import list_ranks

Transform = Literal["asinh", "log1p", "quantile", "standard"]
CLIP = 5.0


@dataclass(frozen=True, kw_only=True)
class ColumnStatistics:
    """What the training fold says about the columns, which are given by their places."""

    transform: Transform
    quantiles: Floats
    """Each column's 101 percentiles."""
    centres: Floats
    factors: Floats
    """A transformed column is standardised as (x - centre) * factor."""
    flagged: NDArray[np.int64]
    """The columns that get a flag. Of those that are always missing together, only the first."""
    ranked: Sequence[int] = ()
    """The columns whose ranks are inputs."""
    categories: Sequence[int] = ()
    effects: Sequence[Floats] = ()
    """For each category, the effect of each code. The last two are rare and missing values."""
    query_blocks: Sequence[Sequence[int]] = ()
    document_blocks: Sequence[Sequence[int]] = ()

    @property
    def category_sizes(self) -> list[int]:
        """The number of codes of each category."""
        return [len(table) for table in self.effects]


class Preprocessed(NamedTuple):
    """What `Preprocess` makes of each row. It is hardly larger than the raw row."""

    values: Tensor
    """The standardised columns, then their flags. A category stands here as its mean effect."""
    ranks: Tensor
    codes: Tensor


class Preprocess(nn.Module):
    """Works on the CPU in double precision.

    Its tensors are no buffers, so that a Trainer's device and precision leave them as they are.
    """

    def __init__(self, statistics: ColumnStatistics) -> None:
        super().__init__()
        self.squash = Squash(statistics.transform, statistics.quantiles)
        self.centres = torch.tensor(statistics.centres)
        self.factors = torch.tensor(statistics.factors)
        self.flagged = torch.tensor(statistics.flagged).long()
        self.ranked = torch.tensor(statistics.ranked).long()
        self.categories = torch.tensor(statistics.categories).long()
        sizes = statistics.category_sizes
        self.effects = torch.tensor(np.concatenate([[], *statistics.effects])).float()
        self.first_effects = torch.tensor([0, *accumulate(sizes)][:-1]).long()
        self.missing_codes = torch.tensor(sizes).long() - 1

    def forward(self, columns: Tensor, mask: Tensor, effects: Tensor | None = None) -> Preprocessed:
        """`columns` is queries by candidates by raw columns.

        Training rows bring `effects` for their categories, worked out without their own labels.
        """
        cells = columns[..., self.categories]
        codes = torch.where(cells.isnan(), self.missing_codes, cells.long())
        if effects is None:
            effects = self.effects[self.first_effects + codes]
        columns = columns.index_copy(-1, self.categories, effects)

        standardised = (self.squash(columns.double()) - self.centres) * self.factors
        values = standardised.nan_to_num(0).clamp(-CLIP, CLIP).float()
        flags = columns[..., self.flagged].isnan()
        ranks = list_ranks(columns[..., self.ranked], mask, torch)
        return Preprocessed(torch.cat([values, flags], -1), ranks, codes)


class Squash(nn.Module):
    """Draws in the tails of columns that have these percentiles. A missing value stays missing."""

    def __init__(self, transform: Transform, quantiles: Floats) -> None:
        super().__init__()
        self.transform = transform
        self.quantiles = torch.tensor(quantiles)
        levels = quantiles.shape[1]
        self.medians = self.quantiles[:, levels // 2]
        distances = (self.quantiles - self.medians[:, None]).abs()
        self.typical_distances = distances.where(distances > 0, torch.nan).nanquantile(0.5, 1)
        # Equal percentiles share their middle rank.
        lower = torch.searchsorted(self.quantiles, self.quantiles)
        upper = torch.searchsorted(self.quantiles, self.quantiles, right=True)
        self.deviates = torch.special.ndtri((lower + upper).double() / (2 * levels))

    def forward(self, values: Tensor) -> Tensor:
        match self.transform:
            case "asinh":  # Linear near the median and logarithmic far from it, in any unit.
                return torch.asinh((values - self.medians) / self.typical_distances.nan_to_num(1))
            case "log1p":
                return values.sign() * values.abs().log1p()
            case "quantile":
                return self._normal_deviates(values)
        return values

    def _normal_deviates(self, values: Tensor) -> Tensor:
        """Interpolates between the deviates of the percentiles on either side of each value."""
        by_column = values.flatten(0, -2).T.contiguous()
        above = torch.searchsorted(self.quantiles, by_column).clamp(1, self.quantiles.shape[1] - 1)
        below = above - 1
        low, high = self.quantiles.gather(1, below), self.quantiles.gather(1, above)
        share = ((by_column - low) / (high - low)).nan_to_num(0).clamp(0, 1)
        deviates = torch.lerp(self.deviates.gather(1, below), self.deviates.gather(1, above), share)
        return deviates.T.reshape(values.shape).masked_fill(values.isnan(), torch.nan)
