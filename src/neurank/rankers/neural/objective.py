"""What training minimises: a loss over a batch's lists, for all members of an ensemble."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from neurank.data.ranking_set import LabelScale
from neurank.errors import NeurankError
from neurank.evaluation.kernels import SUM
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.compiled import losses as compiled
from neurank.rankers.neural.compiled import suits
from neurank.rankers.neural.losses import (
    Loss,
    gain_pairs,
    lambdarank,
    listnet,
    normalised_gains,
    ranknet,
)

FOR_ENSEMBLES = {
    ranknet: compiled.MEAN_OF_PAIRS,
    gain_pairs: compiled.PAIRS_BY_GAP,
    listnet: compiled.SOFTMAX,
}
"""The losses that take all members' scores at once, and their compiled forms."""
NO_DISCOUNTS = np.empty(0, np.float32)


@dataclass(frozen=True)
class LambdaRank:
    """`lambdarank` for one metric."""

    metric: str
    scale: LabelScale

    def __call__(self, scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        return lambdarank(scores, labels, mask, self.metric, self.scale)

    def measure(self, labels: ArrayLike, offsets: ArrayLike) -> Measure:
        return Measure(self.metric, labels, offsets, self.scale)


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
        if isinstance(self.loss, LambdaRank):
            return compiled.PAIRS_BY_SWAP if self.loss.measure([1], [0, 1]).kind == SUM else None
        return next((kind for loss, kind in FOR_ENSEMBLES.items() if loss is self.loss), None)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """On a device, in at least single precision."""
        wide = torch.promote_types(dtype, torch.float32)
        labels, shares = (x.to(wide).to(device) for x in (self.labels, self.shares))
        return replace(self, labels=labels, shares=shares)

    def __call__(self, scores: Tensor, batch: Batch) -> Tensor:
        """The batch's part of each member's mean loss, summed. `scores` is members by rows."""
        scores = scores.to(self.labels.dtype)
        if self.kind is not None and suits(scores):
            return compiled.TotalLoss.apply(scores, self.lists(batch))
        labels, mask = self.labels[batch.rows], batch.mask
        shares = self.shares.index_select(1, batch.queries)
        scores = scores.gather(1, batch.places.expand(len(scores), -1)).view(-1, *mask.shape)
        if self.kind in FOR_ENSEMBLES.values():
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
        offsets, discounts = batch.offsets.numpy(), NO_DISCOUNTS
        values = self.labels.numpy().take(batch.packed.numpy())
        shares = self.shares.numpy().take(batch.queries.numpy(), 1)
        if self.loss is gain_pairs:
            values = normalised_gains(self.labels[batch.rows], batch.mask).take(batch.cells).numpy()
            shares *= 2 / np.diff(offsets)
        elif isinstance(self.loss, LambdaRank):
            measure = self.loss.measure(values[: offsets[-1]], offsets)
            values = (measure.gains * measure.norms.repeat(np.diff(offsets))).astype(np.float32)
            discounts = measure.weights.astype(np.float32)
        return self.kind, values, offsets, shares, discounts
