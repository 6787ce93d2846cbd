"""Why a place ranks where it does: the evidence whose loss would lower its score the most.

Up to three themes are named, if they weigh at least a tenth of the strongest.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import Collection
from neurank.data.ranking_set import RankingSet
from neurank.features.ratings import rating_count, rating_mean
from neurank.suggest.taste import TASTE_COLUMNS, plain_name
from neurank.suggest.venue import Venue, category_key, look_up

TASTE, RATED, POPULAR = "you like", "well rated", "popular"
THEMES = {
    TASTE: " ".join(TASTE_COLUMNS),
    "its keywords match what you liked": "s_key*",
    "its reviews read like those of what you liked": "s_rev*",
    "it is close in meaning to what you liked": "emb_liked emb_contrast emb_neighbours "
    "emb_taste emb_tags emb_s_*",
    "people like this sort": "emb_crowd* *_appeal",
    "fits where you go and what is visited there": "geosoca*",
    "people with your ratings like it": "ndtf* item_knn user_knn ease* als* mf_* latest* "
    "audience_* genre_*",
    "people go there after the places you rated": "next_* soon_* lift_* factors_* cosine_* "
    "coarse_* transformer",
    "popular lately": "popular_* trend_*",
    RATED: "rating_mean rating_unit rating_shrunk rating_liked rating_recent "
    "rating_debiased awards baseline/mean_rating",
    POPULAR: "rating_count* popularity_quantile baseline/popularity",
    "often photographed": "photos",
    "suits this trip": "*_match",
}
"""A reason, and the columns whose high values it puts into words."""
UNEXPLAINED = (
    "*_variance *_third *_is_* metropolis core_idf category_count emb_disliked emb_vector_* "
    "venue_age time_known history_size mainstream *_gap *_step stage stage_distance finality "
    "coherence before_*"
)
"""Columns that make no reason that a traveller could use."""
MAX_REASONS, MIN_SHARE = 3, 0.1
"""A reason is given if it weighs at least this share of the place's strongest."""


def main_reasons(
    data: RankingSet, predict: Callable[[RankingSet], NDArray[np.float64]]
) -> list[list[str]]:
    """For each row, its strongest themes.

    A theme's weight is the fall in the score when its columns take the request's median. It counts
    only where its columns lie above that median, so that the words are true of the place.
    """
    columns = pl.DataFrame(data.matrix, orient="row", nan_to_null=True).fill_nan(None)
    medians = columns.select(pl.all().median().over(pl.Series(data.query_index))).to_numpy()
    scores, weights = predict(data), {}
    for theme, indices in _themes(data.columns).items():
        matrix = data.matrix.copy()
        matrix[:, indices] = medians[:, indices]
        above = np.nansum(np.sign(data.matrix[:, indices] - matrix[:, indices]), axis=1) > 0
        weights[theme] = (scores - predict(replace(data, matrix=matrix))) * above
    reasons = []
    for row in range(len(scores)):
        ranked = sorted(((-weight[row], theme) for theme, weight in weights.items()))
        reasons.append(
            [
                theme
                for lift, theme in ranked[:MAX_REASONS]
                if lift < MIN_SHARE * min(ranked[0][0], 0)
            ]
        )
    return reasons


class Wording:
    """Puts themes into words, with a collection's figures and each person's liked categories."""

    def __init__(self, collection: Collection) -> None:
        venues = collection.candidates["venue"].unique()
        self.figures = {
            RATED: dict(zip(venues, rating_mean(collection, venues), strict=True)),
            POPULAR: dict(zip(venues, rating_count(collection, venues), strict=True)),
        }
        self.likings: defaultdict[tuple[str, str], float] = defaultdict(float)
        """By request and category, how far the ratings add up above the scale's middle."""
        history = collection.history.select("query", "venue", "rating").drop_nulls()
        rated = look_up(collection, history["venue"].unique())
        for query, venue, rating in history.rows():
            for category in rated[venue].categories:
                self.likings[query, category_key(category)] += rating - collection.scale.middle

    def reasons(self, themes: list[str], query: str, venue: Venue) -> Iterator[str]:
        """One place's themes. Taste is a reason only if the person likes one of its categories."""
        for theme in themes:
            if theme == TASTE:
                likings = [(-self.likings[query, category_key(c)], c) for c in venue.categories]
                if liked := [category for dislike, category in sorted(likings)[:2] if dislike < 0]:
                    yield f"{TASTE} {' and '.join(liked)}"
            elif theme in self.figures and not np.isnan(figure := self.figures[theme][venue.id]):
                yield theme + (
                    f" ({figure:.1f})" if theme == RATED else f" ({figure:,.0f} ratings)"
                )
            else:
                yield theme


def _themes(columns: tuple[str, ...]) -> dict[str, list[int]]:
    """The indices of each theme's columns. An unknown column, or vector, is a theme of its own."""
    themes = defaultdict(list)
    for index, column in enumerate(map(plain_name, columns)):
        for theme, patterns in {"": UNEXPLAINED, **THEMES}.items():
            if any(fnmatchcase(column, pattern) for pattern in patterns.split()):
                themes[theme].append(index)
                break
        else:
            themes["high " + re.sub(r"_\d+$", "", column)].append(index)
    return {theme: indices for theme, indices in themes.items() if theme}
