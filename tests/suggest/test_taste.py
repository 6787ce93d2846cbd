from dataclasses import replace

import numpy as np
import pytest

from neurank.data.columns import ColumnInfo
from neurank.data.ranking_set import RankingSet
from neurank.rankers.column import Column
from neurank.study.model import Model
from neurank.suggest.taste import against_taste, taste_score

COLUMNS = ["s_cat", "category_mean", "category_variance", "rating_unit", "popularity_quantile"]
PLACES = ["liked", "unrated", "disliked"]
NAN = np.nan


def places(*requests):
    """For each request's ratings, places of a liked, an unrated and a disliked category."""
    tastes = [(0.5, 0.2, 0), (0, 0, NAN), (-0.25, -0.1, 0.1)]
    rows = [[*taste, r, NAN] for one in requests for taste, r in zip(tastes, one, strict=True)]
    queries = [f"q{row // 3}" for row in range(len(rows))]
    labels = [1, 0, 0] * len(requests)
    data = RankingSet.from_rows(rows, COLUMNS, queries, PLACES * len(requests), labels)
    tags = {name: ["personal"] * (name != "rating_unit") for name in COLUMNS}
    return replace(data, info={name: ColumnInfo("feature", tags[name]) for name in COLUMNS})


def contradicts(scores, ratings=(NAN, NAN, NAN)):
    data, by_place = places(ratings), dict(zip(PLACES, scores, strict=True))
    return bool(against_taste(data, np.array([by_place[p] for p in data.documents])).any())


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((3, 2, 1), False), ((2, 3, 1), True), ((3, 1, 2), True), ((1, 1, 1), True)],
)
def test_scores_must_follow_the_taste_where_nothing_else_is_known(scores, expected):
    assert contradicts(scores) is expected


def test_a_model_may_prefer_a_better_rated_place():
    assert not contradicts((1, 3, 2), ratings=(0.1, 0.9, 0.5))


def test_only_the_request_without_ratings_is_against_the_taste():
    data = places((0.1, 0.9, 0.5), (NAN, NAN, NAN))
    model = Model([Column(column="category_variance").fit(data)], COLUMNS, None, {})
    scores = model.predict(data)
    for request in data.in_input_order(scores).reshape(2, 3):
        assert request.argmax() == PLACES.index("disliked")
    assert data.in_input_order(against_taste(data, scores)).tolist() == [False] * 3 + [True] * 3
    np.testing.assert_allclose(data.in_input_order(taste_score(data))[3:], [0.7, 0, -0.35], 1e-6)
    assert not against_taste(replace(data, info={}), scores).any()
