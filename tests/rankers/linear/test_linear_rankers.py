"""Worked examples for the rankers that score with a weighted sum, and for `column`."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import NuSVR

from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.metrics import Measure
from neurank.rankers.column import Column
from neurank.rankers.linear import Linear
from neurank.rankers.linear.adarank import AdaRank
from neurank.rankers.linear.coordinate_ascent import CoordinateAscent
from neurank.rankers.linear.interpolation import Interpolation
from neurank.rankers.linear.svr import Svr
from neurank.rankers.rankboost import RankBoost
from neurank.testing.samples import lists, planted


def quality(ranker, data):
    return Measure.of(data, ranker.metric).mean(ranker.predict(data))


def test_linear_is_least_squares_on_the_pairs_within_queries(monkeypatch):
    monkeypatch.setattr("neurank.rankers.linear.QUERIES_AT_ONCE", 3)
    data = planted(10).ablate(drop=["constant"])
    table = np.c_[data.matrix, data.labels]
    pairs = np.array(
        [
            (table[i] - table[j]) / np.sqrt(size)
            for start, size in zip(data.offsets, data.sizes, strict=False)
            for i, j in combinations(range(start, start + size), 2)
        ]
    )
    expected = np.linalg.lstsq(pairs[:, :-1], pairs[:, -1])[0]
    assert_allclose(Linear(l2=0).fit(data).weights_, expected, rtol=1e-4)


def test_linear_ignores_what_sets_whole_queries_apart():
    # Across queries the column rises with the label; within each, it falls.
    data = lists([1, 0, 11, 10], [0, 1, 3, 4], [2, 2])
    assert Linear(l2=0).fit(data).weights_ == pytest.approx([-1])


def test_a_missing_value_scores_as_the_training_mean():
    ranker = Linear().fit(lists([1, 2, 6, np.nan], [0, 1, 2, 0], [4]))
    scores = ranker.predict(lists([3, np.nan], [0, 0], [2]))
    assert scores[0] == scores[1]


def test_data_of_another_width_is_refused():
    with pytest.raises(NeurankError, match="lacks: s_cat, s_rev"):
        Linear().fit(planted(5)).predict(planted(5).ablate(keep=["price"]))


@pytest.mark.parametrize("column", ["b", 2, "2"])
def test_column_is_found_by_name_or_number_and_ranks_missing_values_last(column):
    data = lists([[0, -3e38], [0, np.nan], [0, 5]], [0, 0, 1], [3], ["a", "b"])
    scores = data.in_input_order(Column(column=column).fit(data).predict(data))
    assert scores[2] == 5
    assert scores[1] < scores[0]


def test_column_must_be_named_only_when_there_are_several():
    assert Column().fit(planted(3).ablate(keep=["price"])).name_ == "price"
    with pytest.raises(NeurankError, match=r"Set ranker\.column= to one of: s_cat, s_rev"):
        Column().fit(planted(3))


def test_adarank_follows_the_papers_formulas():
    # By P@1, the first column is right on queries 1 to 3, and the second on 1 and 4. Turned
    # round, each is right on none, as the relevant row is never last.
    right, wrong = [1, 0, -1], [0, 1, -1]
    matrix = np.c_[right * 3 + wrong, right + wrong * 2 + right]
    data = lists(matrix, [1, 0, 0] * 4, [3] * 4)
    ranker = AdaRank(metric="p@1", rounds=1).fit(data)
    first = np.log((1 + 3 / 4) / (1 - 3 / 4)) / 2
    assert_allclose(ranker.weights_ * ranker.spreads_, [first, 0])

    # The queries then weigh 1/e, 1/e, 1/e and 1, so the second column wins, with a smaller alpha.
    merit = (1 / np.e + 1) / (3 / np.e + 1)
    second = np.log((1 + merit) / (1 - merit)) / 2
    share = second / first
    valid = lists([[0, 1], [share * 0.99, 0], [share * 1.01, 0], [0, 1]], [1, 0] * 2, [2, 2])
    ranker = AdaRank(metric="p@1", rounds=2).fit(data, valid)
    assert ranker.curves_["validation"] == [0.5, 1]
    assert_allclose(ranker.weights_ * ranker.spreads_, [first, second])


def test_adarank_without_validation_is_no_worse_than_its_best_column():
    data = planted(40)
    measure = Measure.of(data, "ndcg@5")
    best = max(measure.mean(sign * column) for column in data.matrix.T for sign in (1, -1))
    assert quality(AdaRank(rounds=1).fit(data), data) == pytest.approx(best)
    assert quality(AdaRank().fit(data), data) > best


def test_adaranks_queue_lets_other_columns_in():
    data = planted(40)
    stuck = AdaRank(queue=False, max_repeats=1000, rounds=50).fit(data)
    assert quality(AdaRank(rounds=50).fit(data), data) > quality(stuck, data)


@pytest.mark.parametrize("ranker", [AdaRank(), CoordinateAscent(), RankBoost(), Linear(), Svr()])
def test_a_column_in_which_lower_is_better_is_used(ranker):
    data = lists([3, 2, 1, 2.5, 0.5], [0, 1, 2, 0, 2], [3, 2])
    assert quality(ranker.fit(data), data) == pytest.approx(1)


def test_coordinate_ascent_takes_the_first_step_that_reaches_the_best_value():
    # Both columns have one spread. The relevant row leads once w1 > 2 * w2, so from (.5, .5)
    # either w1 rises by .511, or w2 falls by .255.
    data = lists([[1, 0], [0, 2], [0, 1], [2, 0]], [1, 0, 0, 0], [2, 2])
    ranker = CoordinateAscent(metric="p@1", restarts=1).fit(data)
    ratio = ranker.weights_[0] / ranker.weights_[1]
    assert ratio in (pytest.approx(1.011 / 0.5), pytest.approx(0.5 / 0.245))
    assert np.abs(ranker.weights_ * ranker.spreads_).sum() == pytest.approx(1)


@pytest.mark.parametrize("metric", ["ndcg@5", "map", "err@3"])
def test_coordinate_ascent_reports_the_metric_of_the_weights_that_it_keeps(metric):
    train, valid = planted(30), planted(10, seed=1)
    ranker = CoordinateAscent(metric=metric).fit(train, valid)
    assert ranker.curves_["training"] == sorted(ranker.curves_["training"])
    assert ranker.curves_["training"][-1] == pytest.approx(quality(ranker, train))
    assert ranker.curves_["validation"][-1] == pytest.approx(quality(ranker, valid))


def test_a_heavy_penalty_keeps_coordinate_ascent_at_equal_weights():
    ranker = CoordinateAscent(penalty=1000).fit(planted(20))
    assert_allclose(ranker.weights_ * ranker.spreads_, [0.25, 0.25, 0.25, 0.25, 0])


@pytest.mark.parametrize(("nu", "cost"), [(0.5, 1.0), (0.2, 0.01), (0.9, 0.1)])
def test_svr_matches_libsvm_with_the_extreme_ratings_duplicated(nu, cost):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(300, 3))
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    labels = (2 + matrix @ [1, -0.5, 0] + random.normal(0, 0.7, 300)).round().clip(0, 4)
    twice = np.r_[np.arange(300), np.flatnonzero((labels == 0) | (labels == 4))]
    libsvm = NuSVR(kernel="linear", nu=nu, C=cost, tol=1e-7).fit(matrix[twice], labels[twice])
    data = lists(matrix, labels, [30] * 10)
    scores = data.in_input_order(Svr(nu=nu, cost=cost).fit(data).predict(data))
    assert_allclose(scores, libsvm.predict(matrix), atol=0.005)


def test_interpolation_finds_the_only_mixture_that_ranks_every_query_right():
    # With weight w on s_cat, the first query needs w > 2/3 and the second w < 4/5. The third
    # gives both columns the same spread.
    matrix = [[1, 0], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0], [0, 1], [0, 1]]
    data = lists(
        np.c_[matrix, [9, 0] * 4], [1, 0, 1, 0] + [0] * 4, [2, 2, 4], ["s_cat", "s_rev", "x"]
    )
    ranker = Interpolation(steps=4).fit(data)
    assert ranker.mixture_ == {"s_cat": 0.75, "s_rev": 0.25}
    assert ranker.weights_[2] == 0


def test_interpolation_is_chosen_on_the_training_queries_alone():
    train = planted(20)
    scores = [Interpolation().fit(train, v).predict(train) for v in (None, planted(5, seed=9))]
    assert_array_equal(*scores)


def test_interpolation_says_what_it_lacks(caplog):
    data = planted(5)
    assert Interpolation().fit(data.ablate(drop=["s_rev"])).mixture_ == {"s_cat": 1}
    assert "no s_rev column" in caplog.text
    with pytest.raises(UnsupportedError, match="s_cat and s_rev"):
        Interpolation().fit(data.ablate(drop=["s_*"]))


@pytest.mark.parametrize(
    ("ranker", "name"),
    [
        (Linear(l2=-1), "l2"),
        (Svr(nu=2), "nu"),
        (AdaRank(rounds=0), "rounds"),
        (CoordinateAscent(restarts=1.5), "restarts"),
        (CoordinateAscent(steps=5000), "steps"),
        (RankBoost(thresholds=300), "thresholds"),
        (Interpolation(steps=None), "steps"),
    ],
)
def test_a_bad_setting_is_refused_by_name(ranker, name):
    with pytest.raises(NeurankError, match=f"ranker.{name}"):
        ranker.fit(planted(3))
