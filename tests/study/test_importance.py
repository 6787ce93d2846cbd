from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurank import LambdaMart, Linear, cross_validate
from neurank.data.columns import ColumnInfo
from neurank.testing.samples import branded, lists, planted


class Squared(Linear):
    def predict(self, data):
        return super().predict(data) ** 2


@pytest.mark.parametrize("data", [planted(20, gaps=True), branded(20)], ids=["gaps", "category"])
@pytest.mark.parametrize("ranker", [Squared(), LambdaMart(num_iterations=4)], ids=["own", "trees"])
@pytest.mark.parametrize("groups", [None, [["noise", "s_cat"], ["price"]]])
def test_shuffled_scores_are_those_of_a_shuffled_matrix(ranker, data, groups):
    fitted = ranker.clone().fit(data)
    keys = np.random.default_rng(0).random((2, len(data.labels)))
    orders = np.array([np.lexsort((key, data.query_index)) for key in keys])
    shuffled = fitted.predict_shuffled(data, orders, groups)
    for group, scores in zip(groups or zip(data.columns), shuffled, strict=True):
        for order, found in zip(orders, scores, strict=True):
            matrix = np.where(np.isin(data.columns, group), data.matrix[order], data.matrix)
            assert_allclose(found, fitted.predict(replace(data, matrix=matrix)), atol=1e-9)


def test_a_vector_has_one_importance_which_is_all_that_the_model_knows():
    rows = np.random.default_rng(0).normal(size=(1000, 5))
    names = ["v_0", "v_1", "v_2", "v_3", "noise"]
    data = lists(rows, rows[:, :4].sum(axis=1) > 1, [10] * 100, names)
    data = replace(data, info=dict.fromkeys(names[:4], ColumnInfo(block="v")))
    result = cross_validate(Linear(), data, importance=True)
    gain = result.test["ndcg@5"] - result.baselines["random"]["ndcg@5"]
    assert list(result.folds[0].importance) == ["@v", "noise"]
    vector, noise = np.mean([list(fold.importance.values()) for fold in result.folds], axis=0)
    assert (vector, noise) == pytest.approx((gain, 0), abs=0.04)
