"""Rank by a person's taste where that is all there is to go by, and the model contradicts it.

A model learns to weigh taste against a place's ratings and popularity. On places that have
neither, what is left of a network's score can be noise: one trained on Yelp puts the categories
that a person never rated above those that they like.
"""

import logging
import re
from fnmatch import fnmatchcase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.features.feature import PERSONAL

TASTE_COLUMNS = ("s_cat*", "category_mean", "core_mean")
"""Columns that rise with a person's ratings of a place's categories."""
SPREAD_COLUMNS = ("category_variance", "category_third", "core_variance", "core_third")

log = logging.getLogger(__name__)


def plain_name(column: str) -> str:
    """A column of `BlendedModel.matrix`, without the number of its member."""
    return re.sub(r"#\d+$", "", column)


def taste_score(data: RankingSet) -> NDArray[np.float64]:
    """The sum of each row's taste columns."""
    return np.nansum(data.matrix[:, _named(data, TASTE_COLUMNS)], axis=1, dtype=np.float64)


def against_taste(data: RankingSet, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The rows of the requests whose places only the profile tells apart, and `scores` defy it.

    Such a request has no value at all in some column about the places alone, such as their rating.
    The scores defy the profile if a place fits it better than another by one taste column, and
    no worse by any, yet does not score higher. No label plays a part.
    """
    against, taste = np.zeros(len(scores), bool), _named(data, TASTE_COLUMNS)
    if not taste.any():
        return against
    others = ~(taste | _named(data, SPREAD_COLUMNS))
    of_places = others & [PERSONAL not in data.about(name).tags for name in data.columns]
    lacking = np.logical_and.reduceat(np.isnan(data.matrix[:, of_places]), data.offsets[:-1])
    for query in np.flatnonzero(lacking.any(axis=1)):
        rows = slice(*data.offsets[query : query + 2])
        rest = data.matrix[rows, others]
        if not (np.fmin.reduce(rest) < np.fmax.reduce(rest)).any():
            against[rows] = _defies(data.matrix[rows, taste], scores[rows])
    if count := against[data.offsets[:-1]].sum():
        log.warning(
            "Where only the profile tells the candidates apart and the model contradicts it, the "
            "profile alone ranks. That is so in %d of the requests.",
            count,
        )
    return against


def _defies(tastes: NDArray[np.float32], scores: NDArray[np.float64]) -> bool:
    fits = pl.DataFrame({"fit": np.nan_to_num(tastes), "score": scores})
    groups = fits.group_by("fit").agg(low=pl.min("score"), high=pl.max("score"))
    fit, low, high = (column.to_numpy() for column in groups)
    return any(
        ((one >= fit).all(axis=1) & (one > fit).any(axis=1) & (score <= high)).any()
        for one, score in zip(fit, low, strict=True)
    )


def _named(data: RankingSet, patterns: tuple[str, ...]) -> NDArray[np.bool_]:
    """The columns of these names that a feature computed. A table's own mean what they like."""
    names = (plain_name(name) if data.about(name).feature else "" for name in data.columns)
    return np.array([any(fnmatchcase(name, one) for one in patterns) for name in names], bool)
