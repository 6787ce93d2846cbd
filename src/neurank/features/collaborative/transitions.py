"""What people rate soon after a venue, or before it: as counts, and smoothed by their factors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_matrix
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import (
    UNORDERED,
    Batch,
    CatalogueScorer,
    Learned,
    Retriever,
    Scorer,
)
from neurank.features.collaborative.kernels import Table, dense_products
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.features.collaborative.weights import packed, strongest, unpacked
from neurank.settings import Amount, Count, Seed

Gaps = Mapping[int, float]
"""The weight of a pair of one person's ratings, by how many steps later the second is."""

NEXT: Gaps = {1: 1}
SOON: Gaps = {gap: 0.5 ** ((gap - 1) / 2) for gap in range(1, 11)}
BEFORE: Gaps = {-gap: weight for gap, weight in SOON.items()}
AROUND: Gaps = {**SOON, **{gap: weight / 2 for gap, weight in BEFORE.items()}}

HALF_LIVES = {"latest": 1, "recent": 4, "long": 16}
AGES = {"last": 0, "previous": 1}


def pair_counts(ratings: RatingMatrix, gaps: Gaps, kept: int) -> csr_matrix:
    """Venues by venues: the sum of `gaps` over all pairs of ratings. A row keeps `kept` sums."""
    size, rows = len(ratings.venues), ratings.rows
    entries = np.flatnonzero(ratings.has_order[rows])
    entries = entries[np.argsort(ratings.columns[entries], kind="stable")]
    starts = np.searchsorted(ratings.columns[entries], np.arange(size + 1))
    steps, weights = np.array(list(gaps)), np.array(list(gaps.values()), np.float32)

    def counts(block: slice) -> csr_matrix:
        first, last = block.start, min(block.stop, size)
        own = entries[starts[first] : starts[last]]
        others, people = own[:, None] + steps, rows[own, None]
        is_pair = (ratings.offsets[people] <= others) & (others < ratings.offsets[people + 1])
        entry, step = np.nonzero(is_pair)
        cells = ratings.columns[own[entry]] - first, ratings.columns[others[is_pair]]
        return csr_matrix((weights[step], cells), (last - first, size))

    return strongest(counts, (size, size), kept)


def _weighted(histories: RatingMatrix, stretch: str) -> csr_matrix:
    """The histories with the weights that a column's last word names."""
    if stretch in HALF_LIVES:
        return histories.decayed(HALF_LIVES[stretch])
    is_chosen = (histories.ages == AGES[stretch]) & histories.has_order[histories.rows]
    chosen = histories.sparse(is_chosen)
    chosen.eliminate_zeros()
    return chosen


@dataclass(kw_only=True, eq=False)
class Transitions(Retriever):
    """How often people rated a candidate just after the person's venues, or just before them.

        soon(u, v) = sum of 2^(-(gap - 1) / 2) / sqrt(n(u) + shrinkage)
        soon_recent(v) = sum of 2^(-later(u) / 4) * soon(u, v) over the person's venues u

    The first sum is over the people who rated v up to ten steps after u, and gap counts those
    steps. n counts a venue's raters, and later(u) the venues that the person rated after u. `next`
    counts only a gap of one, and `before` looks ten steps back.

    A column's last word says which of the person's venues count: the `last` or the `previous` one
    alone, or all with a half-life of 1 (`latest`), 4 (`recent`) or 16 (`long`) venues.
    `soon_latest` proposes candidates.

    Args:
        kept: How many of each venue's largest counts are kept.
        shrinkage: Lowers the weight of a venue with few ratings.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Transitions().fit(venues).transform(venues))[:2]
        ['next_last', 'next_recent']
    """

    kept: Count = 200
    shrinkage: Amount = 3

    names = (
        *("next_last", "next_recent"),
        *("soon_last", "soon_previous", "soon_latest", "soon_recent", "soon_long"),
        *("before_last", "before_recent"),
    )
    rankings = ("soon_latest",)

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.ordered else dict.fromkeys(self.names, UNORDERED)

    def learn(self, ratings: RatingMatrix) -> Learned:
        scales = sparse.diags((ratings.counts + self.shrinkage).astype(np.float32) ** -0.5)
        kinds = {"next": NEXT, "soon": SOON, "before": BEFORE}
        return {
            kind: packed((scales @ pair_counts(ratings, gaps, self.kept)).tocsr())
            for kind, gaps in kinds.items()
        }

    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        soon = unpacked(learned["soon"])
        return lambda histories: [(_weighted(histories, "latest") @ soon).toarray()]

    def scorer(self, learned: Learned) -> Scorer:
        counts = {kind: unpacked(arrays) for kind, arrays in learned.items()}

        def score(batch: Batch) -> Iterator[Floats]:
            for kind, stretch in (name.split("_") for name in self.names):
                yield np.sqrt(batch.summed(_weighted(batch.histories, stretch), counts[kind]))

        return score


@dataclass(kw_only=True, eq=False)
class TransitionFactors(Retriever):
    """How well a candidate follows the person's venues, also where nobody ever rated both.

    C[u, v] counts v after u as `soon` of `Transitions` does, and v before u at half the weight.
    Each count is divided by the square roots of its row's and its column's sums, which are raised
    by 0.3 times their mean. The truncated SVD of that gives each venue a vector to lead and one to
    follow.

        factors_latest(v) = sum of 2^(-later(u)) * lead(u) . follow(v) over the person's venues u

    `cosine` scales both vectors to length 1, which leaves out how popular the venues are, and
    `coarse` is the cosine of their first 48 values. The last words are those of `Transitions`.
    `factors_latest` and `cosine_recent` propose candidates.

    Args:
        factors: The length of the vectors.
        kept: How many of each venue's largest counts enter the SVD.
        seed: Seeds the randomised SVD.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(TransitionFactors().fit(venues).transform(venues))[:2]
        ['factors_latest', 'factors_long']
    """

    factors: Count = 256
    kept: Count = 500
    seed: Seed = 0

    names = (
        *("factors_latest", "factors_long"),
        *("cosine_last", "cosine_recent", "cosine_long"),
        *("coarse_last", "coarse_recent"),
    )
    rankings = ("factors_latest", "cosine_recent")

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.ordered else dict.fromkeys(self.names, UNORDERED)

    def learn(self, ratings: RatingMatrix) -> Learned:
        counts = pair_counts(ratings, AROUND, self.kept)
        sums = (np.asarray(counts.sum(axis=axis)).ravel() for axis in (1, 0))
        rows, columns = (sparse.diags((s + 0.3 * s.mean() + 1e-9) ** -0.5) for s in sums)
        factors = min(self.factors, len(ratings.venues))
        left, values, right = randomized_svd(
            rows @ counts @ columns, factors, n_iter=3, random_state=self.seed % 2**32
        )
        sides = {"lead": left, "follow": right.T}
        return {name: (side * np.sqrt(values)).astype(np.float16) for name, side in sides.items()}

    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        vectors = _vectors(learned)

        def score(histories: RatingMatrix) -> Iterator[Table]:
            for kind, stretch in (name.split("_") for name in self.rankings):
                lead, follow = vectors[kind]
                yield (_weighted(histories, stretch) @ lead) @ follow.T

        return score

    def scorer(self, learned: Learned) -> Scorer:
        vectors = _vectors(learned)

        def score(batch: Batch) -> Iterator[Floats]:
            for kind, stretch in (name.split("_") for name in self.names):
                lead, follow = vectors[kind]
                person = _weighted(batch.histories, stretch) @ lead
                yield dense_products(person, follow, batch.rows, batch.columns)

        return score


def _vectors(learned: Learned) -> dict[str, list[NDArray[np.float32]]]:
    """The vectors to lead and to follow, by a column's first word."""
    sides = [np.ascontiguousarray(learned[side], np.float32) for side in ("lead", "follow")]
    return {
        "factors": sides,
        "cosine": [normalize(side) for side in sides],
        "coarse": [normalize(side[:, :48].copy()) for side in sides],
    }
