import json
import sys
from dataclasses import replace
from unittest.mock import Mock

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose

from neurank import CatBoost, LambdaMart, Linear, NeurankError, XGBoost
from neurank.evaluation.metrics import Measure
from neurank.rankers.native import native_files
from neurank.rankers.reuse import reusing
from neurank.testing.samples import planted

TRAIN, VALID = planted(40), planted(15, seed=1)


def test_xgboost_gives_the_librarys_own_scores():
    settings = {"max_depth": 3, "learning_rate": 0.1, "subsample": 1, "colsample_bytree": 1}
    settings |= {"reg_lambda": 1, "min_child_weight": 0.1}
    rows = xgboost.DMatrix(TRAIN.matrix, TRAIN.labels, group=TRAIN.sizes)
    direct = xgboost.train({"objective": "rank:ndcg", "nthread": 1} | settings, rows, 8)
    ours = XGBoost(n_estimators=8, **settings).fit(TRAIN)
    assert_allclose(ours.predict(VALID), direct.inplace_predict(VALID.matrix), atol=1e-5)


def test_xgboosts_trials_share_bins_only_where_that_changes_no_score(monkeypatch):
    train = replace(TRAIN, weights=np.arange(1.0, 41) ** 2)
    trials = [{}, {"max_depth": 2}, {"objective": "rank:map"}, {"objective": "reg:squarederror"}]
    rankers = [XGBoost(n_estimators=4, **trial) for trial in (*trials, {"max_bin": 4})]
    alone = [ranker.fit(train, VALID).model_ for ranker in rankers]
    monkeypatch.setattr(xgboost, "QuantileDMatrix", binning := Mock(wraps=xgboost.QuantileDMatrix))
    with reusing():
        assert [ranker.fit(train, VALID).model_ for ranker in rankers] == alone
    assert binning.call_count == 3


def test_catboost_gives_the_librarys_own_scores_and_writes_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours = CatBoost(iterations=8, learning_rate=0.1).fit(TRAIN)
    assert list(tmp_path.iterdir()) == []
    direct = catboost.CatBoostRanker(iterations=8, learning_rate=0.1, verbose=0, thread_count=1)
    direct.fit(TRAIN.matrix, TRAIN.labels / 2, group_id=TRAIN.query_index)
    assert_allclose(ours.predict(VALID), direct.predict(VALID.matrix))


@pytest.mark.parametrize("kind", [XGBoost, CatBoost])
@pytest.mark.parametrize("metric", ["ndcg@5", "map"])
def test_training_stops_on_our_metric_and_keeps_the_best_trees(kind, metric):
    ranker = kind(metric=metric, early_stopping_rounds=7).fit(TRAIN, VALID)
    curve = ranker.curves_["validation"]
    assert np.argmax(curve) + 1 == len(curve) - 7
    assert Measure.of(VALID, metric).mean(ranker.predict(VALID)) == pytest.approx(max(curve))


@pytest.mark.parametrize(
    ("ranker", "message"),
    [
        (XGBoost(max_dept=3), "Did you mean max_depth"),
        (XGBoost(tweedie_variance_power=1.2), "tweedie_variance_power"),
        (XGBoost(objective="rank:nothing"), "XGBoost refused"),
        (XGBoost(n_jobs=2), "Use threads="),
        (XGBoost(eta=0.3, learning_rate=0.2), "are one setting"),
        (XGBoost(num_boost_round=0), "n_estimators must be"),
        (CatBoost(dept=3), "CatBoost refused.*dept"),
        (CatBoost(random_seed=3), "Use seed="),
        (CatBoost(max_depth=3, depth=4), "are one setting"),
        (CatBoost(od_pval=0.01), "acts only with"),
    ],
)
def test_a_setting_without_effect_is_refused(ranker, message):
    with pytest.raises(NeurankError, match=message):
        ranker.fit(TRAIN)


@pytest.mark.parametrize(
    ("by_alias", "by_name"),
    [
        (
            XGBoost(num_boost_round=4, eta=0.3, alpha=1, **{"lambda": 2}),
            XGBoost(n_estimators=4, learning_rate=0.3, reg_alpha=1, reg_lambda=2),
        ),
        (
            CatBoost(n_estimators=4, eta=0.3, max_depth=2, objective="RMSE", od_wait=1, verbose=0),
            CatBoost(
                iterations=4,
                learning_rate=0.3,
                depth=2,
                loss_function="RMSE",
                early_stopping_rounds=1,
            ),
        ),
    ],
    ids=["xgboost", "catboost"],
)
def test_an_alias_acts_as_its_setting_and_yields_to_a_refit(by_alias, by_name):
    assert_allclose(*(ranker.fit(TRAIN, VALID).predict(VALID) for ranker in (by_alias, by_name)))
    again = (one.clone(**one.refit_settings()).fit(TRAIN) for one in (by_alias, by_name))
    assert_allclose(*(ranker.predict(VALID) for ranker in again))


@pytest.mark.skipif(xgboost.build_info()["USE_CUDA"], reason="This build may find a GPU")
def test_xgboost_does_not_train_on_the_cpu_when_asked_for_a_gpu():
    with pytest.raises(NeurankError, match=r"cannot use ranker\.device=cuda"):
        XGBoost(n_estimators=1, device="cuda").fit(TRAIN)


@pytest.mark.parametrize("sequence", [list, tuple])
@pytest.mark.parametrize("width", [1, 3])
def test_xgboost_takes_constraints_on_an_array_as_sequences(sequence, width):
    rows = np.random.default_rng(0).random((200, width))
    constraints = {
        "monotone_constraints": sequence([-1] * width),
        "interaction_constraints": sequence([column] for column in range(width)),
    }
    ranker = XGBoost(n_estimators=5, **constraints).fit(rows, rows[:, 0] > 0.5, group=[10] * 20)
    assert np.diff(ranker.predict(np.array([[0.1] * width, [0.9] * width]))) <= 0


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_a_missing_library_gives_its_install_line(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"neurank.rankers.{library}")
    with pytest.raises(NeurankError, match=r"pip install '.\[trees\]'"):
        __import__(f"neurank.rankers.{library}")


@pytest.mark.parametrize(
    ("ranker", "score"),
    [
        (LambdaMart(num_iterations=3), lambda f, x: lightgbm.Booster(model_file=f).predict(x)),
        (XGBoost(n_estimators=3), lambda f, x: xgboost.Booster(model_file=f).inplace_predict(x)),
        (CatBoost(iterations=3), lambda f, x: catboost.CatBoost().load_model(f).predict(x)),
    ],
)
def test_each_library_reads_its_native_file(ranker, score, tmp_path):
    files = native_files({2: ranker.fit(TRAIN)}, TRAIN.columns)
    name = f"fold2{ranker.native_suffix}"
    (tmp_path / name).write_bytes(files[name])
    assert json.loads(files["columns.json"])["columns"] == list(TRAIN.columns)
    assert_allclose(score(str(tmp_path / name), VALID.matrix), ranker.predict(VALID), atol=1e-6)


def test_a_ranker_of_our_own_has_no_native_format():
    with pytest.raises(NeurankError, match="neurank's own"):
        native_files({1: Linear().fit(TRAIN)}, TRAIN.columns)


@pytest.mark.parametrize("ranker", [XGBoost(), CatBoost()])
def test_an_interrupt_during_validation_is_no_refusal(monkeypatch, ranker):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("neurank.rankers.validation.Judge.__call__", interrupted)
    X, y, group = [[0.1], [0.9]] * 30, [0, 1] * 30, [2] * 30
    with pytest.raises(KeyboardInterrupt):
        ranker.fit(X, y, group=group, eval_set=[(X, y)], eval_group=[group])
