"""The validation metric of each member of an ensemble."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics import Metric

from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.batches import Batch


class RankingMetric(Metric):
    """Collects each member's scores batch by batch, and gives its mean over its own queries.

    torchmetrics' own retrieval metrics take a score of 0 or less as irrelevant, and would differ
    from what reports print. `watched` is members by queries, and `parts` is parts by queries.
    """

    higher_is_better = True
    full_state_update = False

    def __init__(
        self, measure: Measure, watched: NDArray[np.bool_], parts: NDArray[np.bool_]
    ) -> None:
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self.measure, self.watched = measure, watched
        self.parts = np.vstack([np.ones(watched.shape[1], bool), parts])
        self.reset()

    def reset(self) -> None:
        super().reset()
        # Arrays, as Lightning would round registered states to the precision of training.
        self.scores = np.zeros((len(self.watched), len(self.measure.gains)), np.float32)
        self.seen = np.zeros(self.watched.shape[1], bool)
        """The queries that were scored: all, unless the Trainer limits its validation batches."""

    def update(self, scores: Tensor, batch: Batch) -> None:
        """`scores` is members by the batch's packed rows."""
        rows = batch.packed.numpy(force=True)[: int(batch.offsets[-1])]
        for own, given in zip(self.scores, scores.float().numpy(force=True), strict=True):
            own[rows] = given[: len(rows)]
        self.seen[batch.queries.numpy(force=True)] = True

    def compute(self) -> NDArray[np.float64]:
        """For all the watched queries, and then for each part of them: a mean per member."""
        values = np.array([self.measure(scores) for scores in self.scores])
        counted = self.parts[:, None] & self.watched & self.seen
        return np.asarray((counted * values).sum(-1) / counted.sum(-1).clip(min=1))
