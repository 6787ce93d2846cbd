"""EASE (Steck, 2019): a ridge regression of each venue on the others."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import UNDATED, Batch, CollaborativeFeature, Scorer
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.settings import Count, Positive

MAX_WEIGHTS = 1 << 28
BLOCK = 32
"""The weights of this many inputs are computed at once, so that they stay in the cache."""


@dataclass(kw_only=True, eq=False)
class Ease(CollaborativeFeature):
    """Predicts whether the person rates a candidate from which other venues they rated.

        B = argmin |X - X B|^2 + regularisation * |B|^2, with a diagonal of 0
        ease(v) = sum of B[u, v] over the person's venues u

    X is 1 where a person rated a venue. Only the most rated venues are inputs, which keeps B small
    in any catalogue. Every venue is predicted. In `ease_latest`, a venue's weight halves with each
    `half_life` venues that the person rated after it.

    Args:
        regularisation: The weight of the penalty.
        inputs: How many venues are inputs. It is lowered to keep B within 2^28 weights.
        half_life: For `ease_latest`, which needs dates.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Ease().fit(venues).transform(venues))[0]
        'ease'
    """

    regularisation: Positive = 500
    inputs: Count = 2000
    half_life: Positive = 10

    names = ("ease", "ease_latest")

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.dated else {"ease_latest": UNDATED}

    def learn(self, ratings: RatingMatrix) -> Scorer:
        count = min(self.inputs, MAX_WEIGHTS // len(ratings.venues))
        inputs = np.sort(np.argsort(-ratings.counts, kind="stable")[:count])
        rated = ratings.sparse()
        given = rated[:, inputs].T
        gram = (given @ given.T + self.regularisation * sparse.eye_array(len(inputs))).toarray()
        inverse = linalg.inv(gram, overwrite_a=True).astype(np.float32)
        weights = np.empty((len(inputs), len(ratings.venues)), np.float32)
        for start in range(0, len(inputs), BLOCK):
            block = slice(start, start + BLOCK)
            weights[block] = (inverse[block] @ given) @ rated
        # An input may not predict itself, which has a closed form of its own.
        weights[:, inputs] = inverse / -inverse.diagonal()
        weights[np.arange(len(inputs)), inputs] = 0

        def score(batch: Batch) -> tuple[Floats, ...]:
            own = batch.histories
            both = own.sparse(), own.sparse(own.recency(self.half_life))
            return tuple(batch.standardised(history[:, inputs] @ weights) for history in both)

        return score
