from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor as Boosted
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from neurank.rankers import _tree_shuffles
from neurank.rankers.linear import Linear
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.regressor import Regressor
from neurank.rankers.trees import LambdaMart, Mart, RandomForest
from neurank.testing.samples import branded, planted


class Squared(Linear):
    def predict(self, data):
        return super().predict(data) ** 2


def odd_values():
    """Zeros, values that LightGBM reads as 0, and 70 codes, all of which tell the label."""
    data, random = planted(60), np.random.default_rng(1)
    matrix = random.choice(np.float32([-1, -1e-35, 0, 1e-40, 2, 3]), data.matrix.shape)
    matrix[:, 0] = codes = random.integers(70, size=len(matrix))
    return replace(data, matrix=matrix, labels=(codes % 3 == 0) + (matrix[:, 1:3] < 0).sum(1) * 1.0)


@pytest.mark.parametrize("data", [planted(20, gaps=True), branded(20)], ids=["gaps", "category"])
@pytest.mark.parametrize(
    "ranker",
    [
        Linear(),
        Squared(),
        RankBoost(rounds=9),
        LambdaMart(num_iterations=4, num_leaves=3),
        LambdaMart(num_iterations=12, num_leaves=2),
        LambdaMart(num_iterations=9, num_leaves=2, linear_tree=True),
        RandomForest(num_iterations=9, num_leaves=2),
        LambdaMart(num_iterations=4, linear_tree=True),
        LambdaMart(num_iterations=4, zero_as_missing=True),
        RandomForest(num_iterations=3),
        Mart(num_iterations=3, min_data_in_leaf=1000),
        Regressor(estimator=Boosted(max_iter=12, max_leaf_nodes=2, learning_rate=1)),
        Regressor(estimator=Boosted(max_iter=30, min_samples_leaf=2), standardise=False),
        Regressor(estimator=Boosted(max_iter=12, max_leaf_nodes=2, loss="poisson")),
        Regressor(estimator=Boosted(max_iter=2, min_samples_leaf=1000)),
        Regressor(estimator=make_pipeline(StandardScaler(copy=False, with_std=False), Ridge())),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_shuffled_scores_are_those_of_a_shuffled_matrix(ranker, data):
    assert_plain_shuffles(ranker.clone().fit(data), data)


@pytest.mark.parametrize("settings", [{}, {"zero_as_missing": True}, {"categorical_feature": [0]}])
def test_lightgbms_branches_are_followed_for_any_value(settings, monkeypatch):
    data = odd_values()
    fitted = Mart(
        preset="ranklib", num_iterations=30, cat_smooth=1, feature_fraction=0.6, **settings
    ).fit(data)
    assert ("cat_threshold=" in fitted.model_) == ("categorical_feature" in settings)
    data.matrix[::7], data.matrix[3::11, 0], data.matrix[5::13, 0] = np.nan, 500, -0.5
    # Two columns at a time, and no help from LightGBM with ties.
    monkeypatch.setattr(_tree_shuffles, "SCORES_AT_ONCE", 4 * len(data.labels))
    monkeypatch.setattr(_tree_shuffles, "ROUNDING", -1)
    assert_plain_shuffles(fitted, data, ties=False)


def assert_plain_shuffles(fitted, data, ties=True):
    keys = np.random.default_rng(0).random((2, len(data.labels)))
    orders = np.array([np.lexsort((key, data.query_index)) for key in keys])
    shuffled = fitted.predict_shuffled(data, orders)
    for column, scores in zip(range(len(data.columns)), shuffled, strict=True):
        for order, found in zip(orders, scores, strict=True):
            matrix = data.matrix.copy()
            matrix[:, column] = matrix[order, column]
            expected = fitted.predict(replace(data, matrix=matrix))
            assert_allclose(found, expected, atol=1e-9)
            if ties and fitted.family == "trees":
                assert_array_equal(rankdata(found), rankdata(expected))
