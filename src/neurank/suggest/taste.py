"""Rank by a person's taste where that is all there is to go by, and the model contradicts it.

A model learns to weigh taste against a place's ratings and popularity. On places that have
neither, what is left of a network's score can be noise: one trained on Yelp puts the categories
that a person never rated above those that they like.
"""

from fnmatch import fnmatchcase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.study.blended_model import plain_name

TASTE_COLUMNS = ("s_cat*", "category_mean", "core_mean")
"""Columns that rise with a person's ratings of a place's categories."""
SPREAD_COLUMNS = ("category_variance", "category_third", "core_variance", "core_third")


def taste_score(data: RankingSet) -> NDArray[np.float64]:
    """The sum of each row's taste columns."""
    return np.nansum(data.matrix[:, _named(data, TASTE_COLUMNS)], axis=1, dtype=np.float64)


def contradicts_taste(data: RankingSet, scores: NDArray[np.float64]) -> bool:
    """Whether only the profile tells one request's places apart, and `scores` go against it.

    They go against it if a place fits the profile better than another by one taste column, and
    no worse by any, yet does not score higher.
    """
    taste = _named(data, TASTE_COLUMNS)
    others = data.matrix[:, ~(taste | _named(data, SPREAD_COLUMNS))]
    lacking = np.isnan(others).all(axis=0).any()
    if not (taste.any() and lacking) or (np.fmin.reduce(others) < np.fmax.reduce(others)).any():
        return False
    fits = pl.DataFrame({"fit": np.nan_to_num(data.matrix[:, taste]), "score": scores})
    groups = fits.group_by("fit").agg(low=pl.min("score"), high=pl.max("score"))
    fit, low, high = (column.to_numpy() for column in groups)
    return any(
        ((one >= fit).all(axis=1) & (one > fit).any(axis=1) & (score <= high)).any()
        for one, score in zip(fit, low, strict=True)
    )


def _named(data: RankingSet, patterns: tuple[str, ...]) -> NDArray[np.bool_]:
    names = map(plain_name, data.columns)
    return np.array([any(fnmatchcase(name, one) for one in patterns) for name in names])
