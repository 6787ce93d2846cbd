"""What training minimises: a loss over a batch's lists, for all members of an ensemble."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from neurank.errors import NeurankError
from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.compiled import suits
from neurank.rankers.neural.compiled.losses import MEAN_OF_PAIRS, PAIRS_BY_GAP, SOFTMAX, TotalLoss
from neurank.rankers.neural.losses import Loss, gain_pairs, listnet, normalised_gains, ranknet

COMPILED = {ranknet: MEAN_OF_PAIRS, gain_pairs: PAIRS_BY_GAP, listnet: SOFTMAX}
"""The losses with a compiled form. Their plain form takes all members' scores at once."""


@dataclass(frozen=True)
class Objective:
    """It is no `Module`, as half precision would round the labels."""

    loss: Loss
    labels: Tensor
    shares: Tensor
    """Members by training queries: each query's weight in the member's loss."""

    @cached_property
    def kind(self) -> int | None:
        """Which compiled loss this is, if any."""
        return next((kind for loss, kind in COMPILED.items() if loss is self.loss), None)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """On a device, in at least single precision."""
        wide = torch.promote_types(dtype, torch.float32)
        labels, shares = (x.to(wide).to(device) for x in (self.labels, self.shares))
        return replace(self, labels=labels, shares=shares)

    def __call__(self, scores: Tensor, batch: Batch) -> Tensor:
        """The batch's part of each member's mean loss, summed. `scores` is members by rows."""
        scores = scores.to(self.labels.dtype)
        if self.kind is not None and suits(scores):
            return TotalLoss.apply(scores, self.lists(batch))
        labels, mask = self.labels[batch.rows], batch.mask
        shares = self.shares.index_select(1, batch.queries)
        scores = scores.gather(1, batch.places.expand(len(scores), -1)).view(-1, *mask.shape)
        if self.kind is not None:
            return (self.loss(scores, labels, mask) * shares).sum()
        labels, mask = (x.repeat(len(scores), 1) for x in (labels, mask))
        losses = self.loss(scores.flatten(0, 1), labels, mask)
        if losses.shape != (len(mask),):
            raise NeurankError(
                f"A loss must give one value per query, shape ({len(mask)},), not "
                f"{tuple(losses.shape)}. Reduce over the candidates only."
            )
        return (losses * shares.flatten()).sum()

    def lists(self, batch: Batch) -> tuple[Any, ...]:
        """The arguments of `total_and_slopes` after the scores."""
        kind, labels, offsets = self.kind, self.labels.numpy(), batch.offsets.numpy()
        shares = self.shares.numpy().take(batch.queries.numpy(), 1)
        if kind != PAIRS_BY_GAP:
            return kind, labels.take(batch.packed.numpy()), offsets, shares
        gains = normalised_gains(self.labels[batch.rows], batch.mask).take(batch.cells)
        return kind, gains.numpy(), offsets, shares * (2 / np.diff(offsets)).astype(np.float32)
