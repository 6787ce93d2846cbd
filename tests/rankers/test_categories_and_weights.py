from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from neurank import LambdaMart, Linear, NeurankError
from neurank.data.columns import ColumnInfo
from neurank.rankers import _categories as categories
from neurank.rankers.ranklib.writing import write_model
from neurank.rankers.regressor import Regressor
from neurank.testing.samples import lists


def branded(brands, labels, sizes):
    vocabulary, codes = np.unique(brands, return_inverse=True)
    data = lists(codes, labels, sizes, ["brand"])
    return replace(data, info={"brand": ColumnInfo(vocabulary=tuple(vocabulary.tolist()))})


def test_a_value_needs_three_people_and_repeats_in_one_query_do_not_count():
    data = branded(list("abbbb" + "ac" + "ac"), [0] * 9, [5, 2, 2])
    assert categories.vocabulary(data, "brand") == ["a"]
    assert data.in_input_order(categories.recode(data, "brand", ["a"])).tolist() == [
        *(0, 1, 1, 1, 1, 0, 1, 0, 1)
    ]


def test_an_effect_is_the_shrunk_lift_over_the_querys_mean():
    data = branded(list("ab") * 10, [2, 0] * 10, [2] * 10)
    effects, _ = categories.effects(data, data.matrix[:, 0], 2)
    assert effects.tolist() == [10 / (10 + 10), -10 / (10 + 10), 0]


def test_a_training_rows_encoding_does_not_know_its_own_querys_labels():
    random = np.random.default_rng(0)
    data = branded(random.choice(list("abcde"), 200), random.integers(3, size=200), [5] * 40)
    changed = replace(data, labels=np.r_[2 - data.labels[:5], data.labels[5:]])
    before, after = (categories.effects(d, d.matrix[:, 0], 5)[1] for d in (data, changed))
    assert_array_equal(before[:5], after[:5])
    assert not np.array_equal(before, after)


def test_numbers_are_matched_to_a_category_of_ids_and_strangers_are_refused():
    ranker = Linear().fit(branded(["17", "4"] * 10, [2, 0] * 10, [2] * 10))
    scores = ranker.predict([[4], [99], [17]])
    assert scores[0] < scores[1] < scores[2]
    with pytest.raises(NeurankError, match="was a category in training"):
        ranker.predict([[0], [1]])


def test_a_category_in_place_of_a_number_is_refused():
    ranker = Linear().fit(lists([0, 1], [0, 1], [2], ["brand"]))
    with pytest.raises(NeurankError, match="hold categories here: brand"):
        ranker.predict(branded(list("ab"), [0, 1], [2]))


@pytest.mark.parametrize(
    ("ranker", "message"),
    [
        (Linear(), r"no categories.*'brand'. Use neurank score, or train again"),
        (LambdaMart(num_iterations=2), r"no categories.*'brand'. Use --native or"),
        (Regressor(estimator=Ridge()), r"no model like Regressor. Use neurank score.$"),
    ],
)
def test_ranklibs_format_refuses_a_category_with_a_remedy_that_works(tmp_path, ranker, message):
    data = branded(list("ab") * 10, [2, 0] * 10, [2] * 10)
    with pytest.raises(NeurankError, match=message):
        write_model([ranker.fit(data)], data.columns, tmp_path / "model.txt", numbered=False)


@pytest.mark.parametrize("per_row", [False, True])
def test_a_weight_of_two_is_a_query_given_twice(per_row):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(48, 2)), random.integers(3, size=48), np.ones(12)
    weights[10] = 2
    given = weights.repeat(4) if per_row else weights
    weighted = Linear(l2=0).fit(X, y, group=[4] * 12, sample_weight=given)
    twice = Linear(l2=0).fit(np.r_[X, X[40:44]], np.r_[y, y[40:44]], group=[4] * 13)
    assert_allclose(weighted.weights_, twice.weights_, atol=1e-6)
