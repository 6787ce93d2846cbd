import os
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn.cluster import Birch, FeatureAgglomeration
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from sklearn.random_projection import SparseRandomProjection

from neurank import NeurankError, Regressor
from neurank.testing import RankerContract
from neurank.testing.samples import planted


class TestAForest(RankerContract):
    ranker = Regressor(estimator=ExtraTreesRegressor(n_estimators=20))
    search_space = {"estimator__min_samples_leaf": {"low": 1, "high": 9}}  # noqa: RUF012


class TestAnEstimatorThatTakesNoMissingValues(RankerContract):
    ranker = Regressor(estimator=Ridge())


def test_threads_change_no_score(monkeypatch):
    monkeypatch.setattr("neurank.rankers.library.CELLS_PER_THREAD", 1)
    data, ranker = planted(400, gaps=True), Regressor().set_params(estimator__max_iter=2)
    assert_array_equal(*(ranker.clone(threads=n).fit(data).predict(data) for n in (1, 2)))


def test_it_gives_the_estimators_own_predictions_and_family():
    data = planted(10)
    ranker = Regressor(estimator=Ridge(), standardise=False).fit(data)
    rows = data.matrix.astype(float)
    assert_allclose(ranker.predict(data), Ridge().fit(rows, data.labels).predict(rows))
    assert (ranker.family, Regressor().family) == ("linear", "trees")


def test_a_classifier_is_refused():
    with pytest.raises(NeurankError, match="must be a regressor"):
        Regressor(estimator=LogisticRegression()).fit(planted(5))


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SplineTransformer(), Ridge()),
        HistGradientBoostingRegressor(max_iter=3, categorical_features=[0]),
        make_pipeline(SparseRandomProjection(2), FeatureAgglomeration(1), Ridge()),
        RandomizedSearchCV(Ridge(), {"alpha": loguniform(1, 9)}, n_iter=2, cv=2),
    ],
    ids=["splines", "categories", "sparse matrix and function", "distribution"],
)
def test_a_saved_model_opens_with_the_parts_that_its_estimator_makes(estimator, tmp_path):
    rows = np.random.default_rng(0).integers(0, 4, (80, 3))
    ranker = Regressor(estimator=estimator).fit(rows, rows[:, 0] % 2, group=[8] * 10)
    ranker.save(tmp_path / "model.npz")
    loaded = Regressor.load(tmp_path / "model.npz", estimator=estimator)
    assert_allclose(loaded.predict(rows), ranker.predict(rows))


def test_a_part_that_needs_pickle_is_named(tmp_path):
    ranker = Regressor(estimator=make_pipeline(Birch(), Ridge())).fit(planted(5))
    with pytest.raises(NeurankError, match=r"without pickle.*Birch"):
        ranker.save(tmp_path / "model.npz")


@pytest.mark.parametrize("function", [os.path.basename, partial(os.path.basename)])
def test_a_saved_model_cannot_bring_a_function_of_its_own_choice(tmp_path, function):
    ranker = Regressor(estimator=Ridge()).fit(planted(5))
    ranker.model_.steps.insert(0, ("foreign", FunctionTransformer(function)))
    ranker.save(tmp_path / "model.npz")
    with pytest.raises(NeurankError, match="basename"):
        Regressor.load(tmp_path / "model.npz", estimator=Ridge())
