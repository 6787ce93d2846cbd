"""`export --native`: each library reads the columns' names, as far as its format allows."""

import catboost
import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost

from neurank import CatBoost, LambdaMart, XGBoost, from_frame
from neurank.rankers.native import native_files


@pytest.mark.parametrize(
    ("ranker", "names_in", "expected"),
    [
        (
            LambdaMart(num_iterations=2),
            lambda file: lightgbm.Booster(model_file=file).feature_name(),
            ["price_[€]", "a:b", "c"],
        ),
        (
            XGBoost(n_estimators=2),
            lambda file: xgboost.Booster(model_file=file).feature_names,
            ["price _€_", "a:b", "c"],
        ),
        (
            CatBoost(iterations=2),
            lambda file: catboost.CatBoost().load_model(str(file)).feature_names_,
            ["price [€]", "a:b", "c"],
        ),
    ],
    ids=["lightgbm", "xgboost", "catboost"],
)
def test_a_native_file_has_the_columns_names(ranker, names_in, expected, tmp_path):
    rows = pl.from_numpy(np.random.default_rng(0).normal(size=(60, 3)), ["price [€]", "a:b", "c"])
    data = from_frame(rows.with_columns(query=np.arange(60) // 6, label=np.arange(60) % 2))
    name = f"fold1{ranker.native_suffix}"
    (tmp_path / name).write_bytes(native_files({1: ranker.fit(data)}, data.columns)[name])
    assert names_in(tmp_path / name) == expected
