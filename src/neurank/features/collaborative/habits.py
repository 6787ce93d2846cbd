"""Whether a candidate is as well known, and as new, as the venues that the person chooses."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import diags
from scipy.sparse.linalg import LinearOperator, cg
from scipy.stats import rankdata

from neurank.features._common.arrays import Floats, ratio
from neurank.features.collaborative.base import (
    UNDATED,
    UNORDERED,
    Batch,
    CollaborativeFeature,
    Learned,
    Scorer,
)
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.features.collaborative.transitions import SOON, pair_counts
from neurank.settings import Positive


@dataclass(kw_only=True, eq=False)
class Habits(CollaborativeFeature):
    """How far a candidate is from the person's latest venues in popularity and in time.

        popularity_gap(v) = ln(1 + ratings of v) - its mean over the person's venues

    That mean is `mainstream`, and `history_size` is the log of the number of their venues.
    `debut_gap` and `heyday_gap` are the same difference for the time of a venue's first rating and
    the mean time of its ratings. A time is measured by the share of all ratings that precede it.

    `stage` and `finality` tell new venues from old ones without dates, and each has its `_gap`.
    `stage` is the least-squares fit of stage(v) - stage(u) = 1 wherever v was rated soon after u
    (HodgeRank). `finality` is the shrunk mean, over a venue's raters, of 2^(-their later ratings).
    `popularity_step` and `stage_step` are differences from the person's last venue alone, and
    `stage_distance` is the log of the latter's size.

    Args:
        half_life: In the means, a venue counts half if the person rated this many after it.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Habits().fit(venues).transform(venues))[:3]
        ['history_size', 'mainstream', 'popularity_gap']
    """

    half_life: Positive = 8

    names = (
        *("history_size", "mainstream", "popularity_gap", "debut_gap", "heyday_gap"),
        *("stage_gap", "finality_gap", "stage", "finality"),
        *("popularity_step", "stage_step", "stage_distance"),
    )

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        undated = {} if ratings.dated else dict.fromkeys(self.names[3:5], UNDATED)
        return undated | ({} if ratings.ordered else dict.fromkeys(self.names[5:], UNORDERED))

    def learn(self, ratings: RatingMatrix) -> Learned:
        venues, counts, ages = ratings.columns, ratings.counts, ratings.ages
        times = rankdata(np.nan_to_num(ratings.days, nan=-np.inf)) / len(ratings.days)
        debut = np.ones(len(ratings.venues))
        np.minimum.at(debut, venues, times)
        heyday = np.bincount(venues, times) / counts
        finality = (np.bincount(venues, 0.5**ages) + 3 * 0.1) / (counts + 3)
        traits = np.log1p(counts), debut, heyday, _stages(ratings), finality
        return {"traits": np.column_stack(traits)}

    def scorer(self, learned: Learned) -> Scorer:
        traits = learned["traits"]

        def score(batch: Batch) -> tuple[Floats, ...]:
            own, theirs = batch.histories, traits[batch.columns]
            weights = own.sparse(own.recency(self.half_life))
            usual = ratio(weights @ traits, np.asarray(weights.sum(axis=1)))[batch.rows]
            size, last = np.log(own.sizes[batch.rows]), own.of_age(0)
            steps = theirs - ratio(last @ traits, np.asarray(last.sum(axis=1)))[batch.rows]
            from_last = steps[:, 0], steps[:, 3], np.log(abs(steps[:, 3]) + 0.01)
            return size, usual[:, 0], *(theirs - usual).T, *theirs[:, 3:].T, *from_last

        return score


def _stages(ratings: RatingMatrix) -> Floats:
    """Solves the normal equations of the fit, which has a small ridge penalty."""
    pairs = pair_counts(ratings, SOON, len(ratings.venues)).astype(np.float64)
    as_later, as_earlier = (np.asarray(pairs.sum(axis=axis)).ravel() for axis in (0, 1))
    diagonal = as_later + as_earlier + 0.3

    def laplacian(stages: Floats) -> Floats:
        return diagonal * stages - pairs @ stages - pairs.T @ stages

    system = LinearOperator(pairs.shape, laplacian, dtype=np.float64)
    return cg(system, as_later - as_earlier, maxiter=200, M=diags(1 / diagonal))[0]
