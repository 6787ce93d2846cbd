"""The project's metrics behind torchmetrics' interface."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics import Metric

from neurank.evaluation.metrics import Measure


class RankingMetric(Metric):
    """Collects each member's scores batch by batch, and gives its mean over its own queries.

    torchmetrics' retrieval metrics take a score of 0 or less as irrelevant, and would differ from
    what reports print. `watched` is members by queries.
    """

    higher_is_better = True
    full_state_update = False
    scores: Tensor
    seen: Tensor
    """The queries that were scored: all, unless the Trainer limits its validation batches."""

    def __init__(self, measure: Measure, watched: NDArray[np.bool_]) -> None:
        super().__init__(sync_on_compute=False)
        self.measure, self.watched = measure, watched
        self.add_state("scores", torch.zeros(len(watched), len(measure.gains)), "sum")
        self.add_state("seen", torch.zeros(watched.shape[1], dtype=torch.bool), "max")

    def update(self, scores: Tensor, rows: Tensor, queries: Tensor) -> None:
        if self.scores.dtype.itemsize < 4:  # Half precision converts every state.
            self.scores = self.scores.float()
        self.scores[:, rows] = scores.to(self.scores.dtype)
        self.seen[queries] = True

    def compute(self) -> Tensor:
        members = zip(
            self.scores.cpu().numpy(), self.watched & self.seen.cpu().numpy(), strict=True
        )
        means = [self.measure(scores)[own].mean() if own.any() else 0 for scores, own in members]
        return torch.from_numpy(np.array(means, np.float64))
