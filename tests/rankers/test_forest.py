from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor

from neurank.errors import NeurankError
from neurank.rankers.trees import RandomForest, load_booster
from neurank.testing.samples import branded, planted

WHOLE = {"num_iterations": 1, "bagging_fraction": 1.0, "feature_fraction_bynode": 1.0}


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_without_sampling_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(-9, 9, size=(400, 4)).astype(np.float32)
    labels = random.random(400) * (random.random(400) < 0.7) + (rows[:, 0] > 5)
    leaves, least = int(random.integers(2, 20)), int(random.choice([1, 7]))
    theirs = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=least).fit(rows, labels)
    ours = RandomForest(num_leaves=leaves, min_data_in_leaf=least, **WHOLE)
    ours.fit(rows, labels, group=[400])
    assert_allclose(ours.predict(rows), theirs.predict(rows), atol=1e-6)


def test_rows_and_columns_are_drawn_at_the_given_shares():
    rows = np.random.default_rng(0).random((200, 10))
    ranker = RandomForest(num_iterations=400, num_leaves=2, bagging_fraction=0.5)
    model = load_booster(ranker.fit(rows, rows[:, 3] > 0.5, group=[200]).model_)
    roots = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    assert np.mean([root["internal_count"] for root in roots]) == pytest.approx(100, abs=2)
    assert np.mean([root["split_feature"] == 3 for root in roots]) == pytest.approx(0.3, abs=0.07)


def test_lightgbm_scores_the_saved_trees_as_training_did_also_with_new_gaps():
    valid = planted(20, seed=1, gaps=True)
    for train in (planted(30), planted(30, gaps=True)):
        forest = RandomForest(num_iterations=9).fit(train, valid)
        assert_allclose(forest.validation_choices[0], forest.predict(valid))
    forest, zeros = forest.fit(planted(30)), replace(valid, matrix=np.nan_to_num(valid.matrix))
    assert_array_equal(forest.predict(valid), forest.predict(zeros))


def test_further_settings_categories_and_weights_act():
    assert RandomForest(num_iterations=2, max_depth=1).fit(planted(9)).model_.count("es=2\n") == 2
    assert "cat_threshold=" in RandomForest(num_iterations=9).fit(branded(40)).model_
    data, ranker = planted(9), RandomForest(num_iterations=2)
    scores = [
        ranker.fit(replace(data, weights=np.arange(1.0, 10) ** p)).predict(data) for p in (1, -1)
    ]
    assert not np.allclose(*scores)


@pytest.mark.parametrize(
    "given", [{"bagging_fraction": 0}, {"bagging_fraction": 1e-9}, {"feature_fraction_bynode": 0}]
)
def test_a_share_that_draws_nothing_is_refused(given):
    with pytest.raises(NeurankError, match="LightGBM refused"):
        RandomForest(num_iterations=2, **given).fit(planted(9))


def test_settings_may_be_numpys_numbers_as_in_a_grid_search():
    data, given = planted(9), {"num_iterations": 2, "max_bin": 8, "num_leaves": 5}
    forest = RandomForest(**{name: np.int64(value) for name, value in given.items()})
    assert_array_equal(
        forest.fit(data).predict(data), RandomForest(**given).fit(data).predict(data)
    )
