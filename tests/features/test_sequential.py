"""The transformer, on simulated histories."""

import logging
import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neurank import FeatureSet, Linear
from neurank.data.collection import Collection
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import Role
from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.metrics import Measure
from neurank.features.collaborative.matrix import public_ratings
from neurank.features.sequential import Transformer
from neurank.features.sequential.batches import Batches
from neurank.features.sequential.module import NextItemModule
from neurank.features.sequential.network import CausalTransformer
from neurank.features.sequential.scoring import next_item_scores
from neurank.features.standing import Standing

SMALL = Transformer(members=1, width=16, heads=2, epochs=2, batch_size=128, precision="float32")
LEAVE_ONE_OUT = Holdout(kind="leave_one_out", depth=5)
HISTORIES = st.lists(
    st.lists(st.integers(0, 11), min_size=2, max_size=9, unique=True), min_size=1, max_size=6
)


def visits(histories):
    rows = [
        (f"person{p}", f"v{v}", i) for p, own in enumerate(histories) for i, v in enumerate(own)
    ]
    table = pl.DataFrame(rows, ["person", "venue", "order"], orient="row")
    return Collection(reviews=table.with_columns(rating=5))


def walks(people=120):
    """Each person walks round a ring of 30 items, up or down, so two items tell the next."""
    starts = np.random.default_rng(0).integers(30, size=people)
    return [(start + np.arange(8) * (-1) ** p) % 30 for p, start in enumerate(starts)]


def network(items):
    torch.manual_seed(0)
    return CausalTransformer(items, width=8, layers=2, heads=2, dropout=0).eval()


def weights(feature, histories):
    fitted = feature.clone().fit_in_turn(LEAVE_ONE_OUT.split(visits(histories)).collections)
    return fitted.learned_["members"][0]


def assert_same_weights(one, other):
    for name, values in one.items():
        assert_array_equal(values, other[name], err_msg=name)


def test_a_step_sees_only_its_own_persons_past_wherever_that_stands_in_a_row():
    packed = network(9)(torch.tensor([[5, 6, 1, 2, 3, 7]]), torch.tensor([[0, 0, 1, 1, 1, 2]]))
    alone = network(9)(torch.tensor([[1, 2]]), torch.tensor([[0, 0]]))
    torch.testing.assert_close(packed[:, 2:4], alone)


@settings(max_examples=20, deadline=None)
@given(HISTORIES, st.integers(1, 5), st.integers(1, 12))
def test_a_batch_asks_for_each_next_item_and_rules_out_the_items_up_to_it(drawn, context, size):
    ratings = public_ratings(visits(drawn))
    batches, asked = Batches(ratings, context, size, negatives=3, seed=0), []
    for batch in batches:
        names = ratings.venues[batch.candidates.numpy()]
        steps = batch.people.ravel(), batch.items.ravel(), batch.answers, batch.seen.numpy()
        for person, item, answer, seen in zip(*steps, strict=True):
            own = [f"v{venue}" for venue in drawn[person]]
            step = own.index(ratings.venues[item])
            assert names[answer] == own[step + 1]
            assert set(names[seen]) == set(own[: step + 1]) & set(names)
            asked.append((int(person), step))
    assert len(set(asked)) == len(asked) > sum(len(own) - 1 for own in drawn) - batches.size


def test_the_correction_is_the_chance_of_being_a_candidate():
    rng = np.random.default_rng(0)
    odds = 1 / np.arange(1, 41)
    drawn = [rng.choice(40, 2, replace=False, p=odds / odds.sum()) for _ in range(4000)]
    batches = Batches(public_ratings(visits(drawn)), context=4, size=8, negatives=4, seed=0)
    counts = np.bincount(np.concatenate([batch.candidates for batch in batches]))
    assert_allclose(counts / len(batches), np.exp(batches.log_chances), atol=0.06)


def test_the_loss_of_a_network_that_knows_nothing_is_the_log_of_the_unseen_items():
    ratings = public_ratings(visits([range(6)]))
    (batch,) = Batches(ratings, context=5, size=5, negatives=500, seed=0)
    blank = network(6)
    blank.start_from(np.zeros((6, 8)), np.zeros(6))
    loss = NextItemModule(blank, 0.1, 0).training_step(batch)
    assert loss.item() == pytest.approx(math.log(5 * 4 * 3 * 2 * 1) / 5)


@settings(max_examples=15, deadline=None)
@given(HISTORIES, st.integers(1, 6))
def test_scores_come_from_the_latest_items_whatever_the_other_histories(drawn, context):
    ratings = public_ratings(visits(drawn))
    model = network(len(ratings.venues))
    for own, found in zip(drawn, next_item_scores(model, ratings, context), strict=True):
        items = torch.tensor([[ratings.venues.tolist().index(f"v{v}") for v in own[-context:]]])
        expected = model.scores(model(items, torch.zeros_like(items)))[0, -1]
        assert_allclose(found, expected.detach(), atol=1e-4)


@pytest.mark.parametrize(
    "where",
    [
        {"accelerator": "cpu"},
        {"accelerator": "cpu", "precision": "bfloat16"},
        pytest.param(
            {"accelerator": "gpu"},
            marks=pytest.mark.skipif(not torch.accelerator.is_available(), reason="No GPU"),
        ),
    ],
)
def test_it_learns_what_only_two_items_together_tell(where):
    feature = SMALL.clone(epochs=25, dropout=0, learning_rate=0.02, weight_decay=0, **where)
    data = FeatureSet({"transformer": feature}).fit_transform(LEAVE_ONE_OUT.split(visits(walks())))
    assert Measure.of(data, "p@1").mean(data.matrix[:, 0]) > 0.95


def test_a_step_keeps_to_the_device_of_its_batch():
    (batch,) = Batches(public_ratings(visits([range(6)])), 5, size=5, negatives=2, seed=0)
    module = NextItemModule(network(6), 0.1, 0).to("meta")
    assert module.training_step(module.transfer_batch_to_device(batch, module.device, 0)).is_meta


def test_only_the_seed_and_the_training_items_decide_the_weights():
    histories = walks(40)
    others = [[*own[:-2], (own[0] + 12) % 30, (own[0] + 15) % 30] for own in histories]
    state = torch.get_rng_state()
    expected = weights(SMALL, histories)
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(99)
    assert_same_weights(weights(SMALL, others), expected)
    with pytest.raises(AssertionError):
        assert_same_weights(weights(SMALL.clone(seed=1), histories), expected)


def test_few_ratings_get_four_networks_that_differ_and_whose_scores_are_summed():
    collection = visits(walks(20))
    feature = SMALL.clone(members=None, epochs=1).fit(collection)
    ratings, members = public_ratings(collection), feature.learned_["members"]
    alone = [feature.catalogue_scorer({"members": [one]})(ratings)[0] for one in members]
    assert len({scores.tobytes() for scores in alone}) == 4
    assert_allclose(feature.catalogue_scorer(feature.learned_)(ratings)[0], sum(alone), atol=1e-5)


def test_a_saved_model_holds_nothing_about_people(tmp_path):
    shapes = []
    for people in (40, 80):
        SMALL.clone().fit(visits(walks(people))).save(tmp_path / "model.npz")
        with np.load(tmp_path / "model.npz", allow_pickle=False) as saved:
            assert not any("person" in str(saved[name].tolist()) for name in saved)
            assert b"person" not in saved["manifest"].tobytes()
            shapes.append([saved[name].shape for name in saved if name != "manifest"])
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize("k", [5, 10])
def test_random_choices_in_a_k_core_stay_at_chance(k):
    rng, people = np.random.default_rng(k), 1500
    drawn = [rng.choice(people * 12 // k, 12, replace=False) for _ in range(people)]
    core = Collection(reviews=visits(drawn).reviews.filter(pl.len().over("venue") >= k))
    features = FeatureSet({"transformer": SMALL.clone(batch_size=256), "standing": Standing()})
    data = features.fit_transform(Holdout(kind="leave_one_out", negatives=40).split(core))

    def times_chance(data):
        tests = data.roles[:, 0] == Role.TEST
        test, ranker = data.take(tests), Linear().fit(data.take(~tests))
        return Measure.of(test, "p@4").mean(ranker.predict(test.without_labels())) * 41

    assert times_chance(replace(data, role_columns={})) > 1.3
    assert 0.5 < times_chance(data) < 1.15


def test_ratings_without_an_order_are_refused():
    unordered = Collection(reviews=visits(walks(4)).reviews.drop("order"))
    with pytest.raises(UnsupportedError, match=r"data\.columns\.order=COLUMN"):
        SMALL.clone().fit(unordered)


def test_a_new_history_without_an_order_gets_no_score(caplog):
    fitted = SMALL.clone().fit(visits(walks(40)))
    rows = [("lost", "v1", None), ("lost", "v2", None), ("one", "v1", None), ("two", "v1", 1)]
    history = pl.DataFrame(rows, ["query", "venue", "order"], orient="row").with_columns(rating=5)
    requests = history.select("query").unique()
    new = Collection(
        requests=requests, history=history, candidates=requests.with_columns(venue=pl.lit("v3"))
    )
    with caplog.at_level(logging.WARNING):
        fitted.check_new(new)
    assert "cannot score 1 of the requests" in caplog.text
    lost, one, two = fitted.transform(new)["transformer"]
    assert np.isnan(lost)
    assert one == pytest.approx(two)


def test_histories_of_one_item_give_no_column():
    assert SMALL.clone().fit(visits([[1], [2]])).omissions() == {
        "transformer": "no history has two items"
    }


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"heads": 3}, "multiple of heads"), ({"learning_rate": 1e30}, "diverged")],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(NeurankError, match=message):
        SMALL.clone(**setting).fit(visits(walks(40)))
