import os

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import FunctionTransformer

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


def test_a_saved_model_cannot_bring_a_function_of_its_own_choice(tmp_path):
    ranker = Regressor(estimator=Ridge()).fit(planted(5))
    ranker.model_.steps.insert(0, ("foreign", FunctionTransformer(os.path.basename)))
    ranker.save(tmp_path / "model.npz")
    with pytest.raises(NeurankError, match="basename"):
        Regressor.load(tmp_path / "model.npz", estimator=Ridge())
