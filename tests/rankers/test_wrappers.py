"""Rankers that hold other rankers, as a user would write them."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from neurank import (
    LambdaMart,
    Linear,
    Mart,
    Model,
    NeuralRanker,
    NeurankError,
    Ranker,
    Regressor,
    cross_validate,
)
from neurank.cli.main import main
from neurank.data.letor import write_letor
from neurank.testing import RankerContract
from neurank.testing.samples import branded, planted

TRAIN, TEST = planted(30), planted(10, seed=1)


@dataclass(kw_only=True, eq=False)
class Mean(Ranker):
    takes_categories = True
    members: list[Ranker]

    def fit(self, train, valid=None):
        shared = {"metric": self.metric, "seed": self.seed}
        self.fitted_ = [member.clone(**shared).fit(train, valid) for member in self.members]
        return self

    def predict(self, data):
        return np.mean([ranker.predict(data) for ranker in self.fitted_], axis=0)


@dataclass(kw_only=True, eq=False)
class InPlace(Ranker):
    """Fits its setting itself, and adds a ranker of its own making."""

    base: Ranker

    def fit(self, train, valid=None):
        self.base.fit(train)
        self.others_ = {"trees": Mart(num_iterations=3).fit(train)}
        return self

    def predict(self, data):
        return self.base.predict(data) + self.others_["trees"].predict(data)


@dataclass(kw_only=True, eq=False)
class Mapped(Ranker):
    """Its scores need a setting that is code."""

    function: object

    def fit(self, train, valid=None):
        return self

    def predict(self, data):
        return self.function(data.matrix[:, 0].astype(float))


class TestAWrapper(RankerContract):
    ranker = Mean(members=[Linear(), LambdaMart(num_iterations=10)])


def test_a_held_ranker_scores_as_it_does_alone():
    train, test, trees = branded(40), branded(9, "abz", seed=1), LambdaMart(num_iterations=9)
    assert_array_equal(
        Mean(members=[trees]).fit(train).predict(test), trees.fit(train).predict(test)
    )


@pytest.mark.parametrize(
    "ranker",
    [
        InPlace(base=Linear(l2=3)),
        Mean(members=[NeuralRanker(epochs=1)]),
        Mean(members=[Mean(members=[Linear(l2=3)]), Mart(num_iterations=3, max_depth=1)]),
        Mean(members=[Regressor(estimator=Ridge()), Regressor(estimator=DecisionTreeRegressor())]),
    ],
)
def test_a_file_alone_rebuilds_the_rankers_in_settings_and_state(ranker, tmp_path):
    fitted = ranker.clone().fit(TRAIN)
    fitted.save(tmp_path / "model.npz")
    assert_array_equal(
        type(ranker).load(tmp_path / "model.npz").predict(TEST), fitted.predict(TEST)
    )


def test_each_held_ranker_gets_the_code_of_the_setting_that_it_was_cloned_from(tmp_path):
    members = [Mapped(function=np.sign), Mapped(function=np.abs)]
    Mean(members=members).fit(TRAIN).save(tmp_path / "model.npz")
    scores = Mean.load(tmp_path / "model.npz", members=members).predict(TEST)
    assert_allclose(scores, (np.sign(TEST.matrix[:, 0]) + np.abs(TEST.matrix[:, 0])) / 2)


def test_a_held_ranker_whose_code_is_not_given_gets_a_message(tmp_path):
    Mean(members=[Mapped(function=np.sign)]).fit(TRAIN).save(tmp_path / "model.npz")
    with pytest.raises(NeurankError, match="function"):
        Mean.load(tmp_path / "model.npz")


def test_a_setting_reaches_into_a_held_ranker_of_the_clone_alone():
    ranker = InPlace(base=Mart())
    assert ranker.clone(base__max_depth=2).base.get_params()["max_depth"] == 2
    assert "max_depth" not in ranker.base.get_params()


def test_a_wrapper_is_validated_as_fairly_as_the_ranker_that_it_holds():
    trees, data = Mart(num_iterations=15, early_stopping_round=15), planted(60)
    alone, held = (
        cross_validate(ranker, data, folds=3) for ranker in (trees, Mean(members=[trees]))
    )
    assert held.test == alone.test
    assert held.validation == pytest.approx(alone.validation)


def test_only_a_ranker_that_may_use_validation_labels_is_fitted_for_each_half():
    sizes = []

    class Counting(Linear):
        def fit(self, train, valid=None):
            sizes.append(len(valid))
            return super().fit(train, valid)

    class Unconcerned(Counting):
        uses_validation = False

    cross_validate(Unconcerned(), TRAIN, folds=3)
    cross_validate(Counting(), TRAIN, folds=3)
    assert sizes == [10] * 3 + [10, 5, 5] * 3


WRAPPER = """
from dataclasses import dataclass

from neurank import Ranker


@dataclass(kw_only=True, eq=False)
class Twice(Ranker):
    uses_validation = False
    base: Ranker

    def fit(self, train, valid=None):
        self.fitted_ = self.base.clone(metric=self.metric, seed=self.seed).fit(train)
        return self

    def predict(self, data):
        return 2 * self.fitted_.predict(data)
"""


@pytest.mark.parametrize(
    ("base", "override", "expected"),
    [
        ("base: {_target_: neurank.Linear}", "ranker.base.l2=9", Linear(l2=9)),
        (
            "base: {_target_: neurank.Linear}",
            "ranker.base._target_=neurank.Mart ranker.base.num_iterations=3",
            Mart(num_iterations=3),
        ),
        (
            "defaults: [/ranker@base: mart, _self_]",
            "ranker.base.num_iterations=3",
            Mart(num_iterations=3),
        ),
    ],
)
def test_the_command_line_configures_a_held_ranker(tmp_path, base, override, expected):
    (tmp_path / "mine/ranker").mkdir(parents=True)
    (tmp_path / "mine/twice.py").write_text(WRAPPER)
    (tmp_path / "mine/ranker/twice.yaml").write_text(f"{base}\n_target_: twice.Twice\n")
    write_letor(TRAIN, tmp_path / "rows.txt")
    given = f"run --config-dir {tmp_path}/mine data=letor data.path={tmp_path}/rows.txt"
    given += f" ranker=twice split.folds=3 out={tmp_path}/out"
    assert main(f"{given} {override}".split()) == 0
    (metrics,) = tmp_path.glob("out/*/metrics.json")
    assert json.loads(metrics.read_bytes())["test"]["ndcg@5"] > 0.5
    restored = Model.load(metrics.parent, [tmp_path / "mine"]).rankers[0]
    assert repr(restored.base) == repr(restored.fitted_) == repr(expected)
    assert ("base__learning_rate" in (metrics.parent / "config.yaml").read_text()) == ("@" in base)
    assert main(f"{given} {override} ranker.base.seed=0".split()) == 0
    assert len(list(tmp_path.glob("out/*/metrics.json"))) == 1
    assert main(f"{given} {override} ranker.base.metric=map".split()) == 0
    assert len(list(tmp_path.glob("out/*/metrics.json"))) == 2
