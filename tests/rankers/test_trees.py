import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers import library
from neurank.rankers.reuse import reusing
from neurank.rankers.trees import LambdaMart, Mart, RandomForest, dataset, load_booster
from neurank.rankers.trees.settings import IDLE, MAIN_NAMES
from neurank.testing.samples import lists, planted

TRAIN, VALID = planted(40), planted(15, seed=1)


def test_marts_first_tree_moves_each_side_a_tenth_of_the_way_to_its_mean():
    data = lists([0, 0, 0, 1, 1, 1], [0, 0, 0, 2, 2, 2], [6])
    scores = Mart(preset="ranklib", num_iterations=1).fit(data).predict(data)
    assert_allclose(data.in_input_order(scores), [0.9] * 3 + [1.1] * 3)


def test_lambdamart_is_lightgbms_lambdarank_cut_at_the_metrics_depth():
    params = {"objective": "lambdarank", "num_leaves": 10, "min_data_in_leaf": 1, "verbosity": -1}
    params |= {"lambdarank_truncation_level": 3, "num_threads": 1}
    direct = lightgbm.train(
        params, lightgbm.Dataset(TRAIN.matrix, TRAIN.labels, group=TRAIN.sizes), 9
    )
    ours = LambdaMart(preset="ranklib", metric="ndcg@3", num_iterations=9).fit(TRAIN)
    assert_allclose(ours.predict(VALID), direct.predict(VALID.matrix, num_threads=1))


def test_for_a_binary_metric_lambdamart_sees_only_relevance():
    binary = replace(TRAIN, labels=TRAIN.labels.clip(max=1))
    scores = [
        LambdaMart(metric="map", num_iterations=5).fit(d).predict(VALID) for d in (TRAIN, binary)
    ]
    assert_array_equal(*scores)


def test_a_forest_scores_on_the_scale_of_the_labels_and_varies_with_its_seed():
    one, other = (RandomForest(num_iterations=30, seed=s).fit(TRAIN).predict(TRAIN) for s in (0, 1))
    assert one.mean() == pytest.approx(TRAIN.labels.mean(), abs=0.03)
    assert not np.array_equal(one, other)


def test_a_forest_with_an_empty_sample_is_refused():
    with pytest.raises(NeurankError, match="bagging_fraction"):
        RandomForest(bagging_fraction=0.2, min_data_in_bin=1).fit(lists(range(5), range(5), [5]))


@pytest.mark.parametrize("kind", [Mart, LambdaMart])
@pytest.mark.parametrize("metric", ["ndcg@5", "map"])
def test_boosting_stops_on_the_configured_metric_and_keeps_the_best_trees(kind, metric):
    ranker = kind(metric=metric, early_stopping_round=7).fit(TRAIN, VALID)
    curve, kept = ranker.curves_["validation"], load_booster(ranker.model_).num_trees()
    assert kept == np.argmax(curve) + 1 == len(curve) - 7
    assert Measure.of(VALID, metric).mean(ranker.predict(VALID)) == pytest.approx(max(curve))


@pytest.mark.parametrize("labels", [[0, 35, 40], [0, 0.25, 0.5]])
def test_lambdamart_orders_large_and_fractional_labels(labels):
    data = lists([1, 2, 3] * 5, labels * 5, [3] * 5)
    scores = data.in_input_order(LambdaMart(num_iterations=30).fit(data).predict(data))
    assert scores[0] < scores[1] < scores[2]


def test_too_many_distinct_labels_are_refused_by_name():
    values = np.linspace(0, 1, 10_001)
    with pytest.raises(NeurankError, match="10,001"):
        LambdaMart().fit(lists(values, values, [10_001]))


def test_a_list_over_lightgbms_limit_trains():
    values = np.arange(20_003) % 10
    data = lists(values, values == 9, [20_001, 2])
    scores = LambdaMart(num_iterations=2, extra_trees=False).fit(data).predict(data)
    assert Measure.of(data, "ndcg@5")(scores)[0] == pytest.approx(1)


def test_any_lightgbm_setting_is_taken_and_survives_cloning_and_saving(tmp_path):
    ranker = Mart(num_iterations=3, max_depth=1).clone().fit(TRAIN)
    assert ranker.model_.count("num_leaves=2\n") == 3
    ranker.save(tmp_path / "model.npz")
    assert Mart.load(tmp_path / "model.npz").get_params()["max_depth"] == 1


def test_an_alias_replaces_the_default():
    ranker = Mart(n_estimators=2, max_leaves=3).fit(TRAIN)
    assert ranker.model_.count("num_leaves=3\n") == 2


@pytest.mark.parametrize(("alias", "main"), [("eta", "learning_rate"), ("reg_lambda", "lambda_l2")])
def test_tuning_cannot_silently_replace_a_setting_given_by_its_alias(alias, main):
    with pytest.raises(NeurankError, match=f"Give only ranker.{main}="):
        Mart(**{alias: 0.5}).clone(**{main: 0.2})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_leafs": 3}, "no LightGBM setting 'num_leafs'. Did you mean num_lea"),
        ({"num_leaves": 3, "max_leaves": 4}, "are one"),
        ({"random_state": 3}, "Use seed="),
        ({"n_jobs": 3}, "Use threads="),
        ({"weight_column": "name:weight"}, "weight_column would have no effect"),
        ({"drop_rate": 0.2}, "no effect without ranker.boosting=dart"),
        ({"lambdarank_norm": False}, "no effect without ranker.objective=lambdarank"),
        ({"num_leaves": 1}, "num_leaves"),
        ({"num_iterations": 0}, "num_iterations"),
        ({"feature_fraction": {}}, "feature_fraction"),
        ({"categorical_feature": "0,1"}, "takes columns by name|no column"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, message):
    with pytest.raises(NeurankError, match=message):
        Mart(**settings).fit(TRAIN)


@pytest.mark.parametrize("kind", [Mart, LambdaMart, RandomForest])
def test_threads_change_no_score(kind, monkeypatch):
    monkeypatch.setattr(library, "CELLS_PER_THREAD", 1)
    data = planted(400, gaps=True)
    ranker = kind(num_iterations=2, num_leaves=5)
    assert_array_equal(*(ranker.clone(threads=n).fit(data).predict(data) for n in (1, 2)))


def test_on_macos_with_torch_loaded_there_is_one_thread(monkeypatch):
    monkeypatch.setattr(library, "CELLS_PER_THREAD", 1)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "torch", sys.modules.get("torch"))
    assert "[num_threads: 1]" in Mart(num_iterations=1, threads=4).fit(TRAIN).model_


def test_the_tables_of_settings_are_lightgbms_own():
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    theirs = {alias: main for main, names in aliases.items() for alias in names}
    theirs.setdefault("gpu_device_id_list", "gpu_device_id_list")  # New in LightGBM 4.7.
    assert {name: main for name, main in theirs.items() if name not in IDLE} == MAIN_NAMES
    assert IDLE.keys() <= theirs.keys()


def test_a_bagging_fraction_acts_without_a_bagging_frequency():
    whole, bagged = (Mart(num_iterations=3, subsample=share).fit(TRAIN) for share in (1, 0.5))
    assert not np.array_equal(whole.predict(VALID), bagged.predict(VALID))


def test_each_fold_samples_with_a_seed_of_its_own():
    seeds = {
        re.search(r"\[seed: (\d+)", LambdaMart(num_iterations=1).fit(TRAIN.take(part)).model_)[1]
        for part in (range(30), range(10, 40))
    }
    assert len(seeds) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="It counts threads in /proc.")
def test_loading_trees_starts_no_thread():
    model = Mart(num_iterations=7, seed=17).fit(TRAIN).model_
    load_booster.cache_clear()
    lightgbm.Dataset(TRAIN.matrix, params={"num_threads": 3, "verbosity": -1}).construct()

    def threads_started():
        before = set(os.listdir("/proc/self/task"))
        load_booster(model)
        return set(os.listdir("/proc/self/task")) - before

    with ThreadPoolExecutor(1) as fresh:  # OpenMP keeps a pool for each calling thread.
        assert not fresh.submit(threads_started).result()


def test_trials_that_share_their_bins_grow_the_trees_of_separate_fits(monkeypatch):
    matrix = TRAIN.matrix.copy()
    matrix[:, -1] = np.arange(len(matrix)) % 30 == 0  # Too rare for leaves of 40 rows.
    train = replace(TRAIN, matrix=matrix)
    trials = [{"min_data_in_leaf": rows} for rows in (2, 9, 5, 60, 40, 50, 4)]
    trials += [{"min_data_in_leaf": 4, "max_bin": 7}, {"min_data_in_leaf": 4, "seed": 1}]

    def models():
        ranker = LambdaMart(num_iterations=5, feature_fraction=0.5)
        return [ranker.clone(**trial).fit(train, VALID).model_ for trial in trials]

    separate, binnings, groups = models(), [], dataset._groups
    monkeypatch.setattr(dataset, "_groups", lambda s: binnings.append(1) or groups(s))
    with reusing():
        assert models() == separate
    assert len(binnings) == 3
