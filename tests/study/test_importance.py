from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor as Boosted
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from neurank.rankers.linear import Linear
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.regressor import Regressor
from neurank.rankers.trees import LambdaMart, RandomForest
from neurank.testing.samples import branded, planted


class Squared(Linear):
    def predict(self, data):
        return super().predict(data) ** 2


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
        Regressor(estimator=Boosted(max_iter=12, max_leaf_nodes=2, learning_rate=1)),
        Regressor(estimator=Boosted(max_iter=3), standardise=False),
        Regressor(estimator=Boosted(max_iter=12, max_leaf_nodes=2, loss="poisson")),
        Regressor(estimator=Boosted(max_iter=2, min_samples_leaf=1000)),
        Regressor(estimator=make_pipeline(StandardScaler(copy=False, with_std=False), Ridge())),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_shuffled_scores_are_those_of_a_shuffled_matrix(ranker, data):
    fitted, random = ranker.clone().fit(data), np.random.default_rng(0)
    keys = random.random((2, len(data.labels)))
    orders = np.array([np.lexsort((key, data.query_index)) for key in keys])
    shuffled = fitted.predict_shuffled(data, orders)
    for column, scores in zip(range(len(data.columns)), shuffled, strict=True):
        for order, found in zip(orders, scores, strict=True):
            matrix = data.matrix.copy()
            matrix[:, column] = matrix[order, column]
            expected = fitted.predict(replace(data, matrix=matrix))
            assert_allclose(found, expected, atol=1e-9)
            if ranker.family == "trees":
                assert_array_equal(rankdata(found), rankdata(expected))
