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
from neurank.features.collaborative.kernels import Table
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
BEST_OF = 8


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


def weighted(histories: RatingMatrix, stretch: str) -> csr_matrix:
    """The histories with the weights that a column's last word names."""
    if stretch in HALF_LIVES:
        return histories.decayed(HALF_LIVES[stretch])
    return histories.of_age(AGES[stretch])


@dataclass(kw_only=True, eq=False)
class Transitions(Retriever):
    """How often people rated a candidate just after the person's venues, or just before them.

        soon(u, v) = sum of 2^(-(gap - 1) / 2) / sqrt(n(u) + shrinkage)
        soon_latest(v) = sum of 2^(-later(u)) * soon(u, v) over the person's venues u

    The first sum is over the people who rated v up to ten steps after u, and gap counts those
    steps. n counts a venue's raters, and later(u) the venues that the person rated after u. `next`
    counts only a gap of one, and `before` looks ten steps back. These columns hold the square root.
    `lift` rewards a venue that follows many of the person's venues more often than by chance:

        lift(u, v) = ln(1 + that first sum * all ratings / (n(u) + shrinkage) / (n(v) + shrinkage))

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

    kept: Count = 1000
    shrinkage: Amount = 3

    names = (
        *("next_last", "next_recent"),
        *("soon_last", "soon_previous", "soon_latest"),
        *("before_last", "before_recent"),
        *("lift_latest", "lift_recent", "lift_long"),
    )
    rankings = ("soon_latest",)

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.ordered else dict.fromkeys(self.names, UNORDERED)

    def learn(self, ratings: RatingMatrix) -> Learned:
        scales = (ratings.counts + self.shrinkage).astype(np.float32) ** -0.5
        learned: Learned = {"scales": scales, "ratings": len(ratings.columns)}
        for kind, gaps in {"next": NEXT, "soon": SOON, "before": BEFORE}.items():
            counts = pair_counts(ratings, gaps, self.kept)
            learned[kind] = packed((sparse.diags(scales) @ counts).tocsr())
        return learned

    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        soon = unpacked(learned["soon"])
        return lambda histories: [(weighted(histories, "latest") @ soon).toarray()]

    def scorer(self, learned: Learned) -> Scorer:
        weights = {kind: unpacked(learned[kind]) for kind in ("next", "soon", "before")}
        scales = learned["scales"]
        lifts = sparse.diags(scales) @ weights["soon"] @ sparse.diags(scales**2)
        weights["lift"] = (lifts.tocsr() * np.float32(learned["ratings"])).log1p()

        def score(batch: Batch) -> Iterator[Floats]:
            for kind, stretch in (name.split("_") for name in self.names):
                sums = batch.summed(weighted(batch.histories, stretch), weights[kind])
                yield sums if kind == "lift" else np.sqrt(sums)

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
    `cosine_best` is the highest cosine with one of the person's last eight venues. `coherence` is
    the cosine with which their last venue followed the previous one, which says how far to trust
    it. `factors_latest` and `cosine_recent` propose candidates.

    Args:
        factors: The length of the vectors.
        kept: How many of each venue's largest counts enter the SVD.
        seed: Seeds the randomised SVD.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(TransitionFactors().fit(venues).transform(venues))[:2]
        ['factors_latest', 'cosine_last']
    """

    factors: Count = 256
    kept: Count = 500
    seed: Seed = 0

    names = (
        *("factors_latest", "cosine_last", "cosine_previous", "cosine_recent"),
        *("coarse_last", "coarse_recent", "cosine_best", "coherence"),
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
                yield (weighted(histories, stretch) @ lead) @ follow.T

        return score

    def scorer(self, learned: Learned) -> Scorer:
        vectors = _vectors(learned)

        def score(batch: Batch) -> Iterator[Floats]:
            own = batch.histories
            for kind, stretch in (name.split("_") for name in self.names[:-2]):
                lead, follow = vectors[kind]
                yield batch.products(weighted(own, stretch) @ lead, follow)
            lead, follow = vectors["cosine"]
            latest = [own.of_age(age) for age in range(BEST_OF)]
            yield np.max([batch.products(one @ lead, follow) for one in latest], axis=0)
            yield ((latest[1] @ lead) * (latest[0] @ follow)).sum(axis=1)[batch.rows]

        return score


def _vectors(learned: Learned) -> dict[str, list[NDArray[np.float32]]]:
    """The vectors to lead and to follow, by a column's first word."""
    sides = [np.ascontiguousarray(learned[side], np.float32) for side in ("lead", "follow")]
    return {
        "factors": sides,
        "cosine": [normalize(side) for side in sides],
        "coarse": [normalize(side[:, :48].copy()) for side in sides],
    }
