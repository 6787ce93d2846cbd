"""Whether a candidate is as well known, and as new, as the venues that the person chooses."""

from dataclasses import dataclass

import numpy as np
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
from neurank.settings import Positive


@dataclass(kw_only=True, eq=False)
class Habits(CollaborativeFeature):
    """How far a candidate is from the person's latest venues in popularity and in time.

        popularity_gap(v) = ln(1 + ratings of v) - its mean over the person's venues

    That mean is `mainstream`, and `history_size` is the log of the number of their venues.
    `debut_gap` and `heyday_gap` are the same difference for the time of a venue's first rating and
    the mean time of its ratings. A time is measured by the share of all ratings that precede it.

    `lateness` and `finality` tell new venues from old ones without dates. They are means over a
    venue's ratings: of the share of the rater's history that precedes it, and of 2^(-the number of
    the rater's later ratings). Both are shrunk toward a fixed value, and each has its `_gap`.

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
        *("lateness_gap", "finality_gap", "lateness", "finality"),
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
        preceding = 1 - (ages + 0.5) / ratings.sizes[ratings.rows]
        lateness = (np.bincount(venues, preceding) + 2 * 0.5) / (counts + 2)
        finality = (np.bincount(venues, 0.5**ages) + 3 * 0.1) / (counts + 3)
        return {"traits": np.column_stack([np.log1p(counts), debut, heyday, lateness, finality])}

    def scorer(self, learned: Learned) -> Scorer:
        traits = learned["traits"]

        def score(batch: Batch) -> tuple[Floats, ...]:
            own, theirs = batch.histories, traits[batch.columns]
            weights = own.sparse(own.recency(self.half_life))
            usual = ratio(weights @ traits, np.asarray(weights.sum(axis=1)))[batch.rows]
            size = np.log(own.sizes[batch.rows])
            return size, usual[:, 0], *(theirs - usual).T, *theirs[:, 3:].T

        return score
