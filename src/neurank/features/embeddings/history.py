"""How a candidate compares with the venues that its person rated."""

from dataclasses import dataclass

import numpy as np

from neurank.features._common.arrays import Floats
from neurank.features.embeddings.base import HistoryFeature
from neurank.features.feature import NamedArrays
from neurank.settings import Count, Positive


@dataclass(kw_only=True, eq=False)
class Similarity(HistoryFeature):
    """The mean cosine to the liked venues and to the disliked ones, and their difference.

        emb_liked(v) = mean over liked venues h of cos(v, h)
        emb_contrast(v) = emb_liked(v) - emb_disliked(v)

    Example:
        >>> candidates, history = np.array([[0.8, 0.6]]), np.eye(2)
        >>> Similarity().score(candidates, history, liking=np.array([1, -1]))["emb_contrast"]
        array([0.2])
    """

    def score(self, candidates: Floats, history: Floats, liking: Floats) -> NamedArrays:
        cosines, none = candidates @ history.T, np.full(len(candidates), np.nan)
        liked, disliked = (
            cosines[:, side].mean(axis=1) if side.any() else none
            for side in (liking > 0, liking < 0)
        )
        return {"emb_liked": liked, "emb_disliked": disliked, "emb_contrast": liked - disliked}


@dataclass(kw_only=True, eq=False)
class Neighbours(HistoryFeature):
    """How far above or below their own mean a person rated the venues nearest to a candidate.

        emb_neighbours(v) = sum of w(h) * (liking(h) - mean liking) / (sum of w(h) + shrinkage)

    w(h) is max(cos(v, h), 0) for the `k` nearest rated venues h. `emb_taste` is a ridge regression
    on the whole history, which does not count near-duplicates twice.

    A liking is a rating rescaled to run from -1 to 1.

    Args:
        k: The number of neighbours. Venues that tie with the last one count too.
        shrinkage: The weight of an imagined neighbour with the mean rating, and the ridge penalty.

    Example:
        >>> candidates, history = np.array([[1.0, 0.0]]), np.eye(2)
        >>> Neighbours(k=1).score(candidates, history, liking=np.array([1, -1]))["emb_neighbours"]
        array([0.5])
    """

    k: Count = 10
    shrinkage: Positive = 1.0

    def score(self, candidates: Floats, history: Floats, liking: Floats) -> NamedArrays:
        cosines, excess = candidates @ history.T, liking - liking.mean()
        last = np.sort(cosines, axis=1)[:, [-min(self.k, len(history))]]
        weights = np.where(cosines >= last - 1e-9, cosines.clip(min=0), 0)
        # A long history is solved in the vectors' dimensions, a short one in its own.
        if len(history) > history.shape[1]:
            taste = np.linalg.solve(self._penalised(history.T), history.T @ excess)
        else:
            taste = history.T @ np.linalg.solve(self._penalised(history), excess)
        return {
            "emb_neighbours": weights @ excess / (weights.sum(axis=1) + self.shrinkage),
            "emb_taste": candidates @ taste,
        }

    def _penalised(self, rows: Floats) -> Floats:
        return rows @ rows.T + self.shrinkage * np.eye(len(rows))
