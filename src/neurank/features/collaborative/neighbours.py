"""Nearest neighbours among venues and among people, by who rated what."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import (
    Batch,
    CatalogueScorer,
    Learned,
    MemoryBased,
    Retriever,
    Scorer,
)
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.features.collaborative.weights import packed, unpacked
from neurank.settings import Amount, Count


@dataclass(kw_only=True, eq=False)
class ItemNeighbours(Retriever):
    """How similar a candidate is to the person's venues, by the raters that they share.

        similarity(u, v) = raters of both / sqrt((n(u) + shrinkage) * (n(v) + shrinkage))
        item_knn(v) = sum of similarity(u, v) over the person's venues u among v's neighbours

    n counts a venue's raters.

    Args:
        neighbours: How many of the most similar venues each candidate has.
        shrinkage: Lowers the similarity of venues with few ratings.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(ItemNeighbours().fit(venues).transform(venues))
        ['item_knn']
    """

    neighbours: Count = 200
    shrinkage: Amount = 20

    names = ("item_knn",)

    def learn(self, ratings: RatingMatrix) -> Learned:
        from implicit.nearest_neighbours import all_pairs_knn

        weighted = ratings.sparse((ratings.counts + self.shrinkage)[ratings.columns] ** -0.5)
        # A venue is among its own neighbours, which never counts for a venue that is new to one.
        nearest = all_pairs_knn(
            weighted.astype(np.float64), self.neighbours + 1, show_progress=False, num_threads=1
        )
        return packed(nearest.T.tocsr())

    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        similar = unpacked(learned)
        return lambda histories: [(histories.sparse() @ similar).toarray()]


@dataclass(kw_only=True, eq=False)
class UserNeighbours(MemoryBased):
    """How many of the people whose venues are most like the person's rated a candidate.

        similarity(p, q) = venues that both rated / sqrt(venues of p * venues of q)
        user_knn(v) = sum of similarity(p, q) over the person p's neighbours q who rated v

    Args:
        neighbours: How many of the most similar other people count. Ties for the last place do too.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(UserNeighbours().fit(venues).transform(venues))
        ['user_knn']
    """

    neighbours: Count = 200

    names = ("user_knn",)

    def scorer_of(self, ratings: RatingMatrix) -> Scorer:
        rated = ratings.sparse()
        raters = ratings.sparse(ratings.sizes[ratings.rows] ** -0.5).T.tocsr()
        place = max(len(ratings) - self.neighbours, 0)

        def score(batch: Batch) -> tuple[Floats, ...]:
            similar = (batch.histories.sparse() @ raters).toarray()
            similar[batch.histories.rows_in(ratings)[:, None] == np.arange(len(ratings))] = 0
            similar[similar < np.partition(similar, place)[:, [place]]] = 0
            return (batch.standardised((csr_matrix(similar) @ rated).toarray()),)

        return score
