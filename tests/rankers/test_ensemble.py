"""`ensemble=N` for rankers other than networks."""

import json
from dataclasses import dataclass, replace
from itertools import combinations

import lightgbm
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurank import LambdaMart, Linear, Mart, Model, NeurankError, Ranker
from neurank.cli.main import main
from neurank.data.letor import read_letor, write_letor
from neurank.rankers.column import Column
from neurank.rankers.fair_validation import crossed, fit_with_choices
from neurank.rankers.native import native_files
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.ranklib.reading import read_model
from neurank.rankers.ranklib.writing import write_model
from neurank.rankers.trees import RandomForest
from neurank.rankers.validation import halves
from neurank.testing import RankerContract
from neurank.testing.samples import planted

TRAIN, VALID = planted(30), planted(16, seed=1)


@dataclass(kw_only=True, eq=False)
class Covariances(Ranker):
    """A user's ranker that saves its state in its own way."""

    def fit(self, train, valid=None):
        self.queries = set(train.queries)
        self.weights = np.cov(train.labels, train.matrix.T)[0, 1:] / (1 + train.matrix.var(0))
        return self

    def predict(self, data):
        return data.matrix @ self.weights

    def get_state(self):
        return {"weights": self.weights}


class TestTreesWithBoth(RankerContract):
    ranker = LambdaMart(num_iterations=15, ranks=True, ensemble=2)


def test_the_members_of_a_booster_that_draws_nothing_differ():
    ranker = LambdaMart(preset="ranklib", num_iterations=5)
    alone = [ranker.clone(seed=seed).fit(TRAIN).predict(VALID) for seed in (0, 1)]
    assert_array_equal(*alone)
    ensemble = ranker.clone(ensemble=3).fit(TRAIN)
    scores = [member.predict(VALID) for member in ensemble.ensemble_members()]
    assert not any(np.allclose(*pair) for pair in combinations(scores, 2))
    assert_allclose(ensemble.predict(VALID), sum(scores) / 3)


def test_each_member_leaves_out_another_fifth_of_the_people():
    data = replace(TRAIN, people=TRAIN.queries.gather(np.arange(30) // 3))
    members = Covariances(ensemble=5).fit(data).ensemble_members()
    left_out = np.array([[query not in one.queries for query in data.queries] for one in members])
    assert (left_out.sum(0) == 1).all()
    assert (left_out.sum(1) == 6).all()
    assert not np.ptp(left_out.reshape(5, 10, 3).astype(int), axis=2).any()


def test_a_users_ensemble_is_saved_and_loaded(tmp_path):
    ranker = Covariances(ranks=True, ensemble=2).fit(TRAIN)
    ranker.save(tmp_path / "model.npz")
    loaded = Covariances.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(VALID), ranker.predict(VALID))
    single = Covariances().fit(TRAIN).predict(VALID)
    assert_array_equal(loaded.set_params(ranks=False, ensemble=1).fit(TRAIN).predict(VALID), single)


def test_a_ranker_that_declares_the_setting_again_carries_it_out_itself():
    @dataclass(kw_only=True, eq=False)
    class Own(Covariances):
        ensemble: int = 3

    assert Own().fit(TRAIN).queries == set(TRAIN.queries)


def test_a_half_is_validated_on_members_that_its_own_labels_did_not_stop():
    ranker = Mart(num_iterations=30, learning_rate=0.5, ensemble=2)
    fair = crossed(fit_with_choices(ranker, TRAIN, VALID)[1], VALID)
    for half in halves(VALID):
        expected = ranker.clone().fit(TRAIN, VALID.take(~half)).predict(VALID.take(half))
        assert_allclose(fair[half[VALID.query_index]], expected, atol=1e-6)


def test_a_ranker_that_learns_nothing_says_so(caplog):
    with pytest.raises(NeurankError, match=r"ranker\.ensemble can change nothing"):
        Column(column="price", ensemble=2).fit(TRAIN)

    class Fixed(Covariances):
        def predict(self, data):
            return data.matrix[:, 0]

    Covariances(ensemble=2).fit(TRAIN)
    assert not caplog.text
    Fixed(ensemble=2).fit(TRAIN)
    assert "members give the same scores" in caplog.text


@pytest.mark.parametrize(
    "ranker",
    [Linear(), RankBoost(rounds=5), Mart(num_iterations=3), RandomForest(num_iterations=3)],
)
def test_ranklibs_model_is_the_mean_of_folds_with_unequal_ensembles(ranker, tmp_path):
    folds = [ranker.clone(ensemble=3).fit(TRAIN), ranker.clone().fit(VALID)]
    shift = write_model(folds, TRAIN.columns, tmp_path / "model.txt", numbered=False) or 0
    expected = (folds[0].predict(VALID) + folds[1].predict(VALID)) / 2 + shift
    assert_allclose(read_model(tmp_path / "model.txt").predict(VALID), expected, atol=1e-5)


def test_lightgbm_reads_a_file_for_each_member():
    ranker = Mart(num_iterations=3, ensemble=2).fit(TRAIN)
    files = native_files({1: ranker}, TRAIN.columns)
    boosters = (lightgbm.Booster(model_str=files[f"fold1-member{n}.txt"].decode()) for n in (1, 2))
    assert_allclose(sum(one.predict(VALID.matrix) for one in boosters) / 2, ranker.predict(VALID))


def test_a_job_tunes_both_settings_and_its_model_scores_as_in_its_folds(tmp_path):
    write_letor(TRAIN, tmp_path / "rows.txt")
    command = f"run data=letor data.path={tmp_path}/rows.txt ranker=linear split.folds=3"
    command += " ranker.space.ranks=[true] ranker.space.ensemble=[2,3] tune.trials=4"
    assert main(f"{command} importance=true out={tmp_path}/out".split()) == 0
    (metrics,) = tmp_path.glob("out/*/metrics.json")
    summary, data = json.loads(metrics.read_bytes()), read_letor(tmp_path / "rows.txt")
    assert list(summary["importance"]) == list(data.columns)
    model = Model.load(metrics.parent)
    sizes = [len(ranker.ensemble_members()) for ranker in model.rankers]
    assert sizes == [fold["tuned"].get("ensemble", 1) for fold in summary["folds"]] != [1, 1, 1]
    stored = pl.read_parquet(metrics.parent / "scores.parquet").filter(part="test", fold=2)
    scored = data.ids().with_columns(again=model.predict(data, fold=2))
    both = stored.join(scored, on=["query", "document"])
    assert_allclose(both["again"], both["score"])
