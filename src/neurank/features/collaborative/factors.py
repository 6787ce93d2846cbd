"""Matrix factorisations: of who rated what, and of how they rated it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import Batch, CollaborativeFeature, Learned, Scorer
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.settings import Count, Positive, Seed


@dataclass(kw_only=True, eq=False)
class ImplicitAls(CollaborativeFeature):
    """Factors of who rated what (Hu, Koren and Volinsky, 2008), by the `implicit` library.

        minimise sum of c * (x - person . venue)^2 + regularisation * |factors|^2

    x is 1 and c is `confidence` where a person rated a venue. Elsewhere x is 0 and c is 1. `als` is
    the product of the person's factors and the candidate's, and `als_cosine` their cosine, which
    leaves out how popular the candidate is.

    Args:
        factors: The length of the vectors.
        regularisation: The weight of the penalty.
        confidence: How many unrated pairs a rated one counts as.
        iterations: The number of passes.
        seed: Seeds the first factors.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(ImplicitAls().fit(venues).transform(venues))
        ['als', 'als_cosine']
    """

    factors: Count = 32
    regularisation: Positive = 50
    confidence: Positive = 8
    iterations: Count = 10
    seed: Seed = 0

    names = ("als", "als_cosine")

    def learn(self, ratings: RatingMatrix) -> Learned:
        model = self._library_model()
        model.fit(ratings.sparse(), show_progress=False)
        return {"venues": model.item_factors}

    def scorer(self, learned: Learned) -> Scorer:
        model, venues = self._library_model(), learned["venues"]
        model.item_factors = venues
        lengths = np.linalg.norm(venues, axis=1).clip(min=1e-30)

        def score(batch: Batch) -> tuple[Floats, ...]:
            own = batch.histories
            scores = model.recalculate_user(np.arange(len(own)), own.sparse()) @ venues.T
            return batch.standardised(scores), batch.standardised(scores / lengths)

        return score

    def _library_model(self) -> Any:
        from implicit.cpu.als import AlternatingLeastSquares

        return AlternatingLeastSquares(
            self.factors,
            self.regularisation,
            self.confidence,
            iterations=self.iterations,
            num_threads=1,
            random_state=self.seed,
        )


@dataclass(kw_only=True, eq=False)
class BiasedFactors(CollaborativeFeature):
    """The rating that the person would give, by alternating least squares.

        rating = mean + person's bias + venue's bias + person . venue

    Ratings run from 0 to 1 here. `mf_rating` is the prediction, and `mf_taste` its last term.

    Args:
        factors: The length of the vectors.
        regularisation: The weight of the penalty on biases and factors.
        iterations: The number of passes.
        seed: Seeds the first factors.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(BiasedFactors().fit(venues).transform(venues))
        ['mf_rating', 'mf_taste']
    """

    factors: Count = 8
    regularisation: Positive = 3
    iterations: Count = 10
    seed: Seed = 0

    names = ("mf_rating", "mf_taste")

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.graded else dict.fromkeys(self.names, "visits have no ratings")

    def learn(self, ratings: RatingMatrix) -> Learned:
        # The first column of each side is its bias.
        mean = float(ratings.ratings.mean(dtype=np.float64))
        venues = np.random.default_rng(self.seed).normal(
            0, 0.1, (len(ratings.venues), self.factors + 1)
        )
        rated, excess = ratings.sparse(), ratings.sparse(ratings.ratings - mean)
        for _ in range(self.iterations):
            venues = self._solved(rated.T, excess.T, self._solved(rated, excess, venues))
        return {"mean": mean, "venues": venues}

    def scorer(self, learned: Learned) -> Scorer:
        mean, venues = learned["mean"], learned["venues"]

        def score(batch: Batch) -> tuple[Floats, ...]:
            own = batch.histories
            used = np.unique(own.columns)
            rated, excess = own.sparse()[:, used], own.sparse(own.ratings - mean)[:, used]
            person = self._solved(rated, excess, venues[used])[batch.rows]
            venue = venues[batch.columns]
            taste = np.einsum("ij,ij->i", person[:, 1:], venue[:, 1:])
            return mean + person[:, 0] + venue[:, 0] + taste, taste

        return score

    def _solved(self, rated: csr_matrix, excess: csr_matrix, others: Floats) -> Floats:
        """Each row's ridge regression of its ratings on the other side's factors."""
        inputs, size = np.column_stack([np.ones(len(others)), others[:, 1:]]), others.shape[1]
        products = (inputs[:, :, None] * inputs[:, None, :]).reshape(len(others), -1)
        grams = (rated @ products).reshape(-1, size, size) + self.regularisation * np.eye(size)
        targets = excess @ inputs - rated @ (others[:, :1] * inputs)
        return np.linalg.solve(grams, targets[:, :, None])[:, :, 0]
