"""EASE (Steck, 2019): a ridge regression of each venue on the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import linalg
from scipy.sparse import csr_matrix

from neurank.features._common.arrays import Ints
from neurank.features.collaborative.base import (
    UNORDERED,
    CatalogueScorer,
    Learned,
    Retriever,
    Scorer,
)
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.features.collaborative.weights import packed, stacked, strongest, unpacked
from neurank.settings import Count, Positive

MAX_WEIGHTS = 1 << 28
BLOCK = 32
"""The weights of this many inputs are computed at once, so that they stay in the cache."""


@dataclass(kw_only=True, eq=False)
class Ease(Retriever):
    """Predicts whether the person rates a candidate from which other venues they rated.

        B = argmin |X - X B|^2 + regularisation * |B|^2, with a diagonal of 0
        ease(v) = sum of B[u, v] over the person's venues u

    X is 1 where a person rated a venue. Every venue is predicted. The most rated venues are the
    inputs of one regression. Each other venue u is regressed on alone, which is nearly the same for
    a rare one: B[u, v] = raters of both / (raters of u + regularisation).

    In `ease_latest`, a venue's weight halves with each `half_life` venues that the person rated
    after it. That score proposes candidates, and is the baseline `ease`.

    Args:
        regularisation: The weight of the penalty.
        inputs: How many venues are inputs. It is lowered to keep their weights within 2^28.
        half_life: For `ease_latest`, which needs dates or an order.
        kept: How many of each venue's largest weights are kept. None keeps all weights of the
            inputs, and gives the other venues none.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Ease().fit(venues).transform(venues))[0]
        'ease'
    """

    regularisation: Positive = 500
    inputs: Count = 4000
    half_life: Positive = 3
    kept: Count | None = 300

    names = ("ease", "ease_latest")
    rankings = ("ease_latest",)
    baselines: ClassVar[Mapping[str, str]] = {"ease": "ease_latest"}

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.ordered else {"ease_latest": UNORDERED}

    def learn(self, ratings: RatingMatrix) -> Learned:
        size, rated = len(ratings.venues), ratings.sparse()
        by_count = np.argsort(-ratings.counts, kind="stable")
        inputs, others = np.split(by_count, [min(self.inputs, MAX_WEIGHTS // size)])
        weights = [self._together(rated, inputs), self._alone(rated, others)]
        return packed(stacked(weights, size)[np.argsort(by_count)])

    def _together(self, rated: csr_matrix, inputs: Ints) -> csr_matrix:
        size, given = rated.shape[1], rated[:, inputs].T.tocsr()
        gram = (given @ given.T).toarray()
        gram[np.diag_indices_from(gram)] += self.regularisation
        inverse = linalg.inv(gram, overwrite_a=True)
        others = np.setdiff1d(np.arange(size), inputs)
        predicted = rated[:, others]

        def weights(block: slice) -> np.ndarray:
            rows = np.empty((len(inputs[block]), size), np.float32)
            if len(others):
                rows[:, others] = (inverse[block] @ given) @ predicted
            # An input may not predict itself, which has a closed form of its own.
            rows[:, inputs] = inverse[block] / -inverse.diagonal()
            rows[np.arange(len(rows)), inputs[block]] = 0
            return rows

        return strongest(weights, (len(inputs), size), self.kept or size, BLOCK)

    def _alone(self, rated: csr_matrix, others: Ints) -> csr_matrix:
        shape, given = (len(others), rated.shape[1]), rated[:, others].T.tocsr()
        if self.kept is None:
            return csr_matrix(shape, dtype=np.float32)
        counts = np.diff(given.indptr)
        given.data /= (counts + self.regularisation).repeat(counts)
        return strongest(lambda block: given[block] @ rated, shape, self.kept)

    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        weights = unpacked(learned)
        return lambda own: [(own.decayed(self.half_life) @ weights).toarray()]

    def scorer(self, learned: Learned) -> Scorer:
        weights, latest = unpacked(learned), super().scorer(learned)
        return lambda batch: (
            batch.standardised((batch.histories.sparse() @ weights).toarray()),
            *latest(batch),
        )

    def set_state(self, state: dict[str, Any]) -> None:
        if "ratings_" in state:  # A model of format 2 has all weights of its inputs.
            self.kept = None
        super().set_state(state)
