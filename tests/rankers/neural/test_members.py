"""An ensemble whose members differ in their settings, on simulated data."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural import losses
from neurank.rankers.neural.member_weights import member_weights
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.rankers.validation import halves
from tests.rankers.neural.test_bins import shapes

TRAIN, VALID = shapes(150, 1), shapes(60, 2)


def backwards(scores, labels, mask):
    return losses.ranknet(-scores, labels, mask)


@pytest.fixture(scope="module")
def mixed():
    settings = {"loss": [backwards, "listnet"], "bins": [0, "auto"], "noise": [None, 0.0]}
    return NeuralRanker(ensemble=2, epochs=5, **settings).fit(TRAIN, VALID)


def test_each_member_has_its_own_settings_and_a_harmful_one_does_not_count(mixed):
    assert [len(bins["table"]) > 0 for bins in mixed.bins_] == [False, True]
    assert mixed.recipe_["noise"] == [0.5, 0.0]
    rows = torch.tensor(VALID.matrix).unflatten(0, (len(VALID), -1))
    scores = mixed.network()(rows, torch.ones(rows.shape[:2], dtype=torch.bool))
    harmful, useful = scores.std(-1).mean(-1)  # A factor also undoes the scale of its member.
    assert harmful < useful / 10
    assert Measure.of(VALID, "ndcg@5").mean(mixed.predict(VALID)) > 0.7


def test_a_saved_ensemble_keeps_its_bins_and_factors(mixed, tmp_path):
    mixed.save(tmp_path / "model")
    assert (NeuralRanker.load(tmp_path / "model").predict(VALID) == mixed.predict(VALID)).all()


def test_a_half_weights_the_members_without_the_labels_of_the_other(mixed):
    other = halves(VALID)[1].repeat(VALID.sizes)
    flipped = replace(VALID, labels=np.where(other, 1 - VALID.labels, VALID.labels))
    again = mixed.clone().fit(TRAIN, flipped)
    assert (again.validation_choices[0] == mixed.validation_choices[0]).all()
    assert (again.validation_choices[1] != mixed.validation_choices[1]).any()


@pytest.mark.parametrize("stop_on", ["held_out", "nothing"])
def test_validation_labels_weigh_nothing_where_they_stop_nothing(mixed, stop_on):
    ranker = mixed.clone(stop_on=stop_on, epochs=1)
    both = (VALID, replace(VALID, labels=1 - VALID.labels))
    first, second = (ranker.fit(TRAIN, valid).factors_ for valid in both)
    assert (first == second).all()


@pytest.mark.parametrize("seed", range(3))
def test_weights_follow_precision_whatever_the_units(seed):
    # Of two independent measurements, the one with a quarter of the variance counts four times.
    rng = np.random.default_rng(seed)
    data = shapes(3000, seed)
    scores = data.labels + rng.normal(size=(2, len(data.labels))) * [[1], [2]]
    first, second = member_weights(scores * [[1], [100]], data, "ndcg@5", np.ones(3000, bool))
    assert first / (100 * second) == pytest.approx(4, rel=0.25)


def test_an_empty_list_is_refused():
    with pytest.raises(NeurankError, match=r"ranker\.noise must be"):
        NeuralRanker(noise=[]).fit(TRAIN)


def test_a_list_may_be_a_tuple_and_may_leave_a_member_unset(mixed):
    ranker = mixed.clone(loss=(backwards, None), bins=(0, None), epochs=1).fit(TRAIN, VALID)
    assert ranker.recipe_["bins"] == [0, "auto"]
    spelled_out = ranker.clone(loss=[backwards, "ranknet"], bins=[0, "auto"]).fit(TRAIN, VALID)
    assert (ranker.predict(VALID) == spelled_out.predict(VALID)).all()
