from dataclasses import replace

import numpy as np
import pytest

from neurank import feature_set
from neurank.data.demo import simulate
from neurank.data.ranking_set import RankingSet
from neurank.suggest.reasons import main_reasons

COLUMNS = ["rating_mean", "rating_count", "mine_0", "season_is_summer"]


def reasons(rows, weights):
    data = RankingSet.from_rows(rows, COLUMNS, ["q"] * len(rows), list("abcde")[: len(rows)])
    found = main_reasons(data, lambda data: np.nan_to_num(data.matrix) @ np.array(weights))
    return dict(zip(data.documents, found, strict=True))


def test_a_linear_models_reasons_are_its_largest_terms_above_the_median():
    # Against the medians (3, 20, 0), a gains 2, 0.8 and 0.1, and c gains nothing.
    found = reasons([[5, 100, 1, 1], [3, 20, 0, 0], [1, 0, 0, 0]], [1, 0.01, 0.1, 9])
    assert (found["a"], found["c"]) == (["well rated", "popular"], [])


def test_a_place_that_gains_by_being_obscure_or_unrated_is_not_called_popular_or_well_rated():
    found = reasons([[np.nan, 0, 1, 0], [3, 20, 0, 0], [3, 100, 0, 0]], [-1, -1, 1, 0])
    assert found["a"] == ["high mine"]


@pytest.mark.parametrize("features", ["embeddings", "portable"])
def test_no_built_in_column_is_named_to_a_traveller(features):
    data = feature_set(features).fit_transform(simulate(people=8, venues=60))
    for lifted in np.eye(len(data.columns), dtype=np.float32):
        matrix = np.zeros_like(data.matrix)
        matrix[0] = lifted
        found = main_reasons(replace(data, matrix=matrix), lambda data: data.matrix.sum(axis=1))
        assert not [reason for reason in found[0] if reason.startswith("high ")]
