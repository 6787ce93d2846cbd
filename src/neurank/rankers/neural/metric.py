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
    what reports print. `watched` is members by queries, and `parts` is parts by queries.
    """

    higher_is_better = True
    full_state_update = False
    scores: Tensor
    seen: Tensor
    """The queries that were scored: all, unless the Trainer limits its validation batches."""

    def __init__(
        self, measure: Measure, watched: NDArray[np.bool_], parts: NDArray[np.bool_]
    ) -> None:
        super().__init__(sync_on_compute=False)
        self.measure, self.watched = measure, watched
        self.parts = np.vstack([np.ones(watched.shape[1], bool), parts])
        self.add_state("scores", torch.zeros(len(watched), len(measure.gains)), "sum")
        self.add_state("seen", torch.zeros(watched.shape[1], dtype=torch.bool), "max")

    def update(self, scores: Tensor, rows: Tensor, queries: Tensor) -> None:
        if self.scores.dtype.itemsize < 4:  # Half precision converts every state.
            self.scores = self.scores.float()
        self.scores[:, rows] = scores.to(self.scores.dtype)
        self.seen[queries] = True

    def compute(self) -> Tensor:
        """For all the watched queries, and then for each part of them: a mean per member."""
        values = np.array([self.measure(scores) for scores in self.scores.cpu().numpy()])
        counted = self.parts[:, None] & self.watched & self.seen.cpu().numpy()
        means = (counted * values).sum(-1) / counted.sum(-1).clip(min=1)
        return torch.from_numpy(means)
