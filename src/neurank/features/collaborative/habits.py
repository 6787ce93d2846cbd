"""Whether a candidate is as well known, and as new, as the venues that the person chooses."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from neurank.features._common.arrays import Floats, ratio
from neurank.features.collaborative.base import (
    UNDATED,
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

    Args:
        half_life: In the means, a venue counts half if the person rated this many after it.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Habits().fit(venues).transform(venues))[:3]
        ['history_size', 'mainstream', 'popularity_gap']
    """

    half_life: Positive = 8

    names = ("history_size", "mainstream", "popularity_gap", "debut_gap", "heyday_gap")

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.dated else dict.fromkeys(self.names[3:], UNDATED)

    def learn(self, ratings: RatingMatrix) -> Learned:
        times = rankdata(np.nan_to_num(ratings.days, nan=-np.inf)) / len(ratings.days)
        debut = np.ones(len(ratings.venues))
        np.minimum.at(debut, ratings.columns, times)
        heyday = np.bincount(ratings.columns, times) / ratings.counts
        return {"traits": np.column_stack([np.log1p(ratings.counts), debut, heyday])}

    def scorer(self, learned: Learned) -> Scorer:
        traits = learned["traits"]

        def score(batch: Batch) -> tuple[Floats, ...]:
            own = batch.histories
            weights = own.sparse(own.recency(self.half_life))
            usual = ratio(weights @ traits, weights @ np.ones_like(traits))[batch.rows]
            gaps = traits[batch.columns] - usual
            return np.log(own.sizes[batch.rows]), usual[:, 0], *gaps.T

        return score
