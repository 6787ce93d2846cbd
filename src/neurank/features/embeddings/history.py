"""How a candidate compares with the venues that its person rated."""

from dataclasses import dataclass

import numpy as np

from neurank.checks import require_counts, require_positive
from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats
from neurank.features.embeddings.base import HistoryFeature
from neurank.features.feature import NamedArrays


@dataclass(kw_only=True, eq=False)
class Similarity(HistoryFeature):
    """The mean cosine to the liked venues and to the disliked ones, and their difference."""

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

    `emb_neighbours` weights the nearest by their cosine. `emb_taste` is a ridge regression on the
    whole history, which does not count near-twins twice. Both are shrunk toward 0.
    """

    k: int = 10
    """The number of neighbours. Venues that tie with the last one count too."""
    shrinkage: float = 1.0
    """The weight of an imagined neighbour with the mean rating, and the ridge penalty."""

    def check(self, collection: Collection) -> None:
        require_counts(k=self.k)
        require_positive(shrinkage=self.shrinkage)
        super().check(collection)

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
