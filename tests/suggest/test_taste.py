import numpy as np
import pytest

from neurank.data.ranking_set import RankingSet
from neurank.suggest.taste import contradicts_taste

COLUMNS = ["s_cat", "category_mean", "category_variance", "rating_unit", "popularity_quantile"]
NAN = np.nan


def contradicts(scores, ratings=(NAN, NAN, NAN)):
    """The places are of a liked, an unrated and a disliked category."""
    tastes = [(0.5, 0.2, 0), (0, 0, NAN), (-0.25, -0.1, 0)]
    rows = [[*taste, rating, NAN] for taste, rating in zip(tastes, ratings, strict=True)]
    data = RankingSet.from_rows(rows, COLUMNS, ["q"] * 3, ["liked", "unrated", "disliked"])
    by_place = dict(zip(["liked", "unrated", "disliked"], scores, strict=True))
    return contradicts_taste(data, np.array([by_place[place] for place in data.documents]))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((3, 2, 1), False), ((2, 3, 1), True), ((3, 1, 2), True), ((1, 1, 1), True)],
)
def test_scores_must_follow_the_taste_where_nothing_else_is_known(scores, expected):
    assert contradicts(scores) is expected


def test_a_model_may_prefer_a_better_rated_place():
    assert not contradicts((1, 3, 2), ratings=(0.1, 0.9, 0.5))
