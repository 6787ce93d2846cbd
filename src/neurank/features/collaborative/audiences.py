"""How alike venues are in who rated them, by a truncated SVD."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import diags
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import (
    UNORDERED,
    Batch,
    CollaborativeFeature,
    Learned,
    Scorer,
)
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.settings import Count, Seed

HALF_LIVES = {"all": np.inf, "recent": 4, "last": 0.5}
COARSE = 16


@dataclass(kw_only=True, eq=False)
class Audiences(CollaborativeFeature):
    """Whether a candidate is rated by the same kind of people as the person's venues are.

        X[p, v] = 1 / sqrt((p's ratings + 2) * (v's ratings + 5)) where the person p rated v
        audience_all(v) = cosine of vector(v) and the sum of vector(u) over the person's venues u

    A venue's vector comes from the SVD of X, and has length 1. It lacks the first component, which
    is mere popularity. `genre` uses only the first 16 components. In the sum, a venue's weight
    halves with every four later venues for `_recent`, and quarters with each for `_last`.

    Args:
        factors: The number of components.
        seed: Seeds the randomised SVD.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Audiences().fit(venues).transform(venues))[:2]
        ['audience_all', 'audience_recent']
    """

    factors: Count = 96
    seed: Seed = 0

    names = tuple(f"{kind}_{stretch}" for kind in ("audience", "genre") for stretch in HALF_LIVES)

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        need_order = (name for name in self.names if not name.endswith("all"))
        return {} if ratings.ordered else dict.fromkeys(need_order, UNORDERED)

    def learn(self, ratings: RatingMatrix) -> Learned:
        people = diags((ratings.sizes + 2).astype(np.float32) ** -0.5)
        venues = diags((ratings.counts + 5).astype(np.float32) ** -0.5)
        rated = people @ ratings.sparse() @ venues
        factors = min(self.factors, *rated.shape)
        _, values, right = randomized_svd(rated, factors, n_iter=3, random_state=self.seed % 2**32)
        return {"vectors": (right.T * values).astype(np.float32)}

    def scorer(self, learned: Learned) -> Scorer:
        vectors = learned["vectors"].copy()
        vectors[:, 0] = 0
        kinds = [normalize(np.ascontiguousarray(one)) for one in (vectors, vectors[:, :COARSE])]

        def score(batch: Batch) -> Iterator[Floats]:
            histories = [batch.histories.decayed(steps) for steps in HALF_LIVES.values()]
            for venues in kinds:
                for weights in histories:
                    yield batch.products(normalize(weights @ venues), venues)

        return score
