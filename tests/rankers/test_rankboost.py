from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.ranklib.reading import read_model
from neurank.testing.samples import lists, planted


def test_the_first_stump_of_a_worked_example():
    # Of four pairs, "above 2" orders two rightly and none wrongly, so r = 1/2.
    data = lists([3, 1, 2, 1], [1, 1, 0, 0], [4])
    ranker = RankBoost(rounds=1, thresholds=2, quantiles=0).fit(data)
    assert ranker.thresholds_.tolist() == [2]
    assert ranker.alphas_ == pytest.approx([np.log(1.5 / 0.5) / 2])


def test_running_sums_give_the_stumps_of_an_explicit_list_of_pairs():
    data = planted(12, gaps=True)
    data = replace(data, labels=data.labels + data.positions % 2 / 2)
    ranker = RankBoost(rounds=25, thresholds=1, quantiles=len(data.labels)).fit(data)
    same_query = data.query_index[:, None] == data.query_index
    better, worse = np.nonzero(same_query & (data.labels[:, None] > data.labels))
    every = np.hstack([c[:, None] > np.r_[c, -np.inf] for c in data.matrix.T]).astype(float)
    weights = np.full(len(better), 1 / len(better))
    assert len(ranker.alphas_) == 25
    for column, threshold, alpha in zip(
        ranker.columns_, ranker.thresholds_, ranker.alphas_, strict=True
    ):
        marked = (data.matrix[:, column] > threshold).astype(float)
        edge = weights @ (marked[better] - marked[worse])
        assert abs(edge) == pytest.approx(np.abs(weights @ (every[better] - every[worse])).max())
        assert alpha == pytest.approx(np.log((1 + edge) / (1 - edge)) / 2)
        weights *= np.exp(alpha * (marked[worse] - marked[better]))
        weights /= weights.sum()


def test_validation_keeps_the_earliest_best_prefix():
    train, valid = planted(30), planted(10, seed=1)
    ranker = RankBoost(rounds=60).fit(train, valid)
    curve = ranker.curves_["validation"]
    assert len(ranker.alphas_) == np.argmax(curve) + 1 < 60
    assert Measure.of(valid, "ndcg@5").mean(ranker.predict(valid)) == pytest.approx(max(curve))


def test_quantiles_reach_into_a_column_that_one_outlier_stretches():
    data = lists([*range(19), 1e6], [0] * 10 + [1] * 10, [20])
    assert 9 <= RankBoost(rounds=1).fit(data).thresholds_[0] <= 10


def test_with_ranklibs_settings_it_finds_ranklibs_stumps(shared):
    data = read_letor(shared / "data/mq2008")
    train = data.take(data.roles[:, 0] == Role.TRAIN)
    ranker = RankBoost(rounds=50, quantiles=0, signed=False).fit(train)
    golden = read_model(shared / "ranklib/golden/rankboost.model")
    assert_array_equal(ranker.columns_ + 1, golden.features)
    assert_allclose(ranker.thresholds_, golden.thresholds, atol=1e-12)
    assert_allclose(ranker.alphas_, golden.alphas, atol=1e-10)
