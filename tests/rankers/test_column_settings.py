"""Settings of the libraries that refer to columns, or to the order of the rows."""

from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from neurank import CatBoost, LambdaMart, Mart, Model, NeurankError, Regressor, XGBoost
from neurank.cli.main import main
from neurank.testing.samples import lists

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = (X > 0).sum(axis=1)
DATA = lists(X, Y, [10] * 40, ["a", "b", "c"])
"""The label rises with each column."""


def boosted(**settings):
    return Regressor(estimator=HistGradientBoostingRegressor(max_iter=9, **settings))


def effect(ranker, column):
    """How far each score rises when a column goes from low to high."""
    low, high = (np.where(np.isin(DATA.columns, column), value, DATA.matrix) for value in (-1, 1))
    scores = [ranker.predict(replace(DATA, matrix=m.astype(np.float32))) for m in (low, high)]
    return scores[1] - scores[0]


@pytest.mark.parametrize("order", ["abc", "bca"])
@pytest.mark.parametrize(
    "ranker",
    [
        LambdaMart(num_iterations=20, monotone_constraints={"b": -1}),
        LambdaMart(num_iterations=20, mc={"b": -1}),
        Mart(num_iterations=20, feature_contri={"b": 0}),
        Mart(num_iterations=20, cegb_penalty_feature_coupled={"b": 1e9}),
        Mart(num_iterations=20, interaction_constraints=[["a"], ["c"]]),
        XGBoost(n_estimators=20, monotone_constraints={"b": -1}),
        XGBoost(n_estimators=20, feature_weights={"b": 0}, colsample_bytree=0.7),
        CatBoost(iterations=20, loss_function="RMSE", monotone_constraints={"b": -1}),
        CatBoost(iterations=20, ignored_features=["b"]),
        CatBoost(iterations=20, depth=2, feature_weights={"b": 0}, random_strength=0),
        boosted(monotonic_cst={"b": -1}),
        Regressor(
            estimator=make_pipeline(ColumnTransformer([("t", "passthrough", ["a", "c"])]), Ridge())
        ),
    ],
)
def test_a_setting_reaches_the_column_that_it_names(ranker, order):
    fitted = ranker.clone().fit(DATA.select(list(order)))
    assert effect(fitted, "b").max() <= 1e-9
    assert min(effect(fitted, "a").mean(), effect(fitted, "c").mean()) > 0.01


@pytest.mark.parametrize(
    "ranker",
    [
        XGBoost(n_estimators=9, interaction_constraints=[["a", "c"], ["b"]]),
        boosted(interaction_cst=[["a", "c"], ["b"]]),
    ],
)
def test_a_column_in_a_group_of_its_own_acts_alike_on_every_row(ranker):
    fitted = ranker.fit(DATA.select(["b", "c", "a"]))
    assert np.ptp(effect(fitted, "b")) < 1e-5 < np.ptp(effect(fitted, "a"))


@pytest.mark.parametrize("kind", [LambdaMart, XGBoost])
def test_an_array_takes_positions(kind):
    by_position, by_name = (
        kind(n_estimators=5, monotone_constraints=signs).fit(X, Y, group=[10] * 40).predict(X)
        for signs in ([0, -1, 0], {"x1": -1})
    )
    assert_array_equal(by_position, by_name)


@pytest.mark.parametrize(
    ("ranker", "message"),
    [
        (LambdaMart(monotone_constraints=[0, 1, 0]), r"ranker.monotone_constraints.COLUMN=VALUE"),
        (CatBoost(monotone_constraints={1: 1}), r"ranker.monotone_constraints.COLUMN=VALUE"),
        (XGBoost(monotone_constraints="(0,1,0)"), "The columns are: a, b, c"),
        (XGBoost(interaction_constraints=[[0, 1]]), "by name, and 0 is none"),
        (CatBoost(feature_weights={"1": 2}), "by name, and '1' is none"),
        (CatBoost(per_float_feature_quantization=["0:border_count=4"]), "by name"),
        (Mart(feature_contri={"d": 0}), "no column 'd'"),
        (Mart(feature_contri={"*": 0.5, "a": 1}), "'a' two values"),
        (Mart(forcedsplits_filename="splits.json"), "by position"),
        (boosted(monotonic_cst=[0, 1, 0]), "ranker.estimator.monotonic_cst takes columns by name"),
        (
            Regressor(estimator=BaggingRegressor(boosted(monotonic_cst=[0, 1, 0]).estimator)),
            "cannot be followed",
        ),
        (XGBoost(lambdarank_unbiased=True), "data.position"),
        (LambdaMart(lambdarank_position_bias_regularization=0), "data.position"),
        (CatBoost(loss_function="StochasticFilter"), "data.position"),
        (CatBoost(has_time=True), "data.time"),
        (Regressor(estimator=RidgeCV(cv=TimeSeriesSplit())), "data.time"),
    ],
)
def test_what_is_ambiguous_or_unknown_is_refused(ranker, message):
    with pytest.raises(NeurankError, match=message):
        ranker.fit(DATA)


def test_the_command_line_names_a_column_whatever_the_order_of_columns_keep(tmp_path):
    frame = pl.DataFrame(X, ["a", "b", "c"]).with_columns(qid=np.arange(400) // 10, label=Y)
    frame.write_csv(tmp_path / "t.csv")
    given = f"data=frame data.path={tmp_path}/t.csv out={tmp_path}/out columns.keep=[b,a]"
    ranker = "ranker=mart ranker.num_iterations=20 ranker.monotone_constraints.b=-1"
    assert main(["run", *given.split(), *ranker.split()]) == 0
    (job,) = (tmp_path / "out").glob("*mart*")
    model = Model.load(job)
    assert effect(model, "b").max() <= 1e-9 < effect(model, "a").mean()


SHOWN = DATA.with_role_columns(position=DATA.positions % 10 + 1)
"""Its lists were shown in the order of `X`."""


def test_xgboost_corrects_for_the_order_that_was_shown():
    settings = {"max_depth": 3, "learning_rate": 0.1, "subsample": 1, "colsample_bytree": 1}
    settings |= {"reg_lambda": 1, "min_child_weight": 0.1, "lambdarank_unbiased": True}
    rows = xgboost.DMatrix(X, Y, group=[10] * 40)
    direct = xgboost.train({"objective": "rank:ndcg", "nthread": 1} | settings, rows, 8)
    ours = XGBoost(n_estimators=8, **settings).fit(SHOWN)
    assert_allclose(ours.predict(X), direct.inplace_predict(X), atol=1e-5)


def test_lightgbm_gets_the_positions_that_were_shown():
    settings = {"lambdarank_position_bias_regularization": 0.1, "lambdarank_truncation_level": 5}
    params = {"objective": "lambdarank", "num_leaves": 10, "min_data_in_leaf": 1, "verbosity": -1}
    shown = SHOWN.role_columns["position"].astype(np.int32)
    rows = lightgbm.Dataset(DATA.matrix, DATA.labels, group=DATA.sizes, position=shown)
    direct = lightgbm.train(params | settings | {"num_threads": 1}, rows, 9)
    ours = LambdaMart(preset="ranklib", num_iterations=9, **settings).fit(SHOWN)
    assert_allclose(ours.predict(X), direct.predict(X.astype(np.float32), num_threads=1))


def test_catboost_filters_the_lists_that_were_shown():
    settings = {"loss_function": "StochasticFilter", "iterations": 5, "learning_rate": 0.1}
    direct = catboost.CatBoostRanker(
        **settings, has_time=True, verbose=0, thread_count=1, allow_writing_files=False
    )
    direct.fit(X, Y / 3, group_id=np.arange(400) // 10)
    assert_allclose(CatBoost(**settings).fit(SHOWN).predict(X), direct.predict(X))
