import gc
import logging
import os
import signal
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from pytorch_lightning import Callback
from torch import nn

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers.ensemble import held_out_parts
from neurank.rankers.neural.losses import LOSSES, listnet
from neurank.rankers.neural.ranker import NeuralRanker


def simulated(queries, seed=0, utility=lambda x: x[:, 0] - x[:, 1]):
    """Lists of 6 to 10 candidates, two queries a person."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(range(queries), rng.integers(6, 11, queries))
    matrix = rng.normal(size=(len(owners), 4))
    labels = np.digitize(utility(matrix) + 0.3 * rng.normal(size=len(owners)), [0, 1])
    ids = owners.astype(str), np.arange(len(owners)).astype(str)
    return RankingSet.from_rows(matrix, "abcd", *ids, labels, people=(owners // 2).astype(str))


TRAIN, VALID = simulated(40), simulated(30, seed=1)


def fitted(train=TRAIN, valid=VALID, **settings):
    return NeuralRanker(**{"epochs": 4, "accelerator": "cpu"} | settings).fit(train, valid)


def ndcg(ranker, data=VALID):
    return Measure.of(data, "ndcg@5").mean(ranker.predict(data))


class Gate(nn.Module):
    """A user's scorer."""

    def __init__(self, columns):
        super().__init__()
        self.layer = nn.Linear(columns, 2)

    def forward(self, features, mask):
        value, gate = self.layer(features).unbind(-1)
        return value * gate.sigmoid()


def squared_error(scores, labels, mask):
    return ((scores - labels) ** 2 * mask).sum(-1)


@pytest.mark.parametrize("scorer", ["linear", "mlp", "attention"])
@pytest.mark.parametrize("loss", LOSSES)
def test_any_scorer_learns_with_any_loss(scorer, loss):
    assert ndcg(fitted(scorer=scorer, loss=loss, epochs=10)) > 0.9


def test_the_defaults_learn_what_no_line_can():
    train, valid = (simulated(200, seed, lambda x: 2 * x[:, 0] * x[:, 1]) for seed in (0, 1))
    assert ndcg(fitted(train, valid, epochs=20), valid) > 0.9


def test_being_missing_can_predict_the_label():
    data = replace(TRAIN, matrix=np.where(TRAIN.labels[:, None] > 0, np.nan, TRAIN.matrix * 0))
    scores = fitted(data, data).predict(data)
    assert scores[data.labels > 0].min() > scores[data.labels == 0].max()


def test_sparsity_silences_useless_columns_and_keeps_the_useful():
    (weights,) = fitted(scorer="linear", sparsity=3, epochs=8).weights_
    a, b, c, d = np.abs(weights["scorer.head.weight"][0])
    assert min(a, b) > 5 * max(c, d)


def test_a_users_loss_and_scorer_train_and_load_again(tmp_path):
    ranker = fitted(loss=squared_error, scorer=Gate, ensemble=2, epochs=15, learning_rate=0.02)
    assert ndcg(ranker) > 0.9
    ranker.save(tmp_path / "model.npz")
    loaded = NeuralRanker.load(tmp_path / "model.npz", scorer=Gate)
    assert (loaded.predict(VALID) == ranker.predict(VALID)).all()
    with pytest.raises(NeurankError, match="scorer of your own"):
        NeuralRanker.load(tmp_path / "model.npz").predict(VALID)


def test_training_stops_after_its_patience_and_keeps_the_best_epoch():
    unrelated = simulated(30, seed=2, utility=lambda x: x[:, 2])
    ranker = fitted(valid=unrelated, epochs=100, patience=5)
    curve = ranker.curves_["validation"]
    assert len(curve) == len(ranker.curves_["loss"]) == np.argmax(curve) + 6
    assert ndcg(ranker, unrelated) == pytest.approx(max(curve))
    assert curve[-1] < max(curve)


def test_each_member_keeps_its_own_best_epoch():
    settings = {"scorer": Gate, "ensemble": 3, "learning_rate": 0.1, "bins": 0}
    ranker = fitted(epochs=8, **settings)
    assert len(set(ranker.best_epochs_)) > 1
    for member, epoch in enumerate(ranker.best_epochs_):
        until_then = fitted(epochs=int(epoch) + 1, stop_on="nothing", **settings)
        np.testing.assert_equal(ranker.weights_[member], until_then.weights_[member])


@pytest.mark.parametrize("scorer", ["mlp", "attention", Gate])
def test_equal_rows_tie(scorer):
    rows = np.tile(VALID.matrix[:3], (37, 1))
    data = RankingSet.from_rows(rows, "abcd", ["q"] * 111, list(map(str, range(111))))
    assert len(set(fitted(scorer=scorer, ranks=True, bins=4).predict(data))) == 3


def test_a_list_too_long_for_a_batch_scores_as_its_rows_do():
    ranker, rows = fitted(), np.tile(VALID.matrix, (20, 1))
    data = RankingSet.from_rows(rows, "abcd", ["q"] * len(rows), list(map(str, range(len(rows)))))
    assert (data.in_input_order(ranker.predict(data)) == np.tile(ranker.predict(VALID), 20)).all()


def test_the_network_gives_the_scores_from_raw_columns():
    ranker, one = fitted(ensemble=2, ranks=True, bins=4), VALID.take([0])
    columns = torch.tensor(one.matrix)[None]
    members = ranker.network()(columns, torch.ones(columns.shape[:2], dtype=torch.bool))
    assert members.mean(0)[0].tolist() == pytest.approx(ranker.predict(one), abs=1e-5)


def test_a_member_learns_as_it_would_alone():
    alone, together = (
        fitted(noise=0, input_dropout=0, column_dropout=0, ensemble=size).weights_
        for size in (1, 3)
    )
    for name, weights in alone[0].items():
        assert together[0][name] == pytest.approx(weights, abs=1e-4)
        assert together[1][name] != pytest.approx(weights, abs=1e-4)


def test_an_ensemble_scores_the_mean_of_its_members():
    ranker, first = fitted(ensemble=3), VALID.take([0])
    columns = torch.tensor(first.matrix)[None]
    members = ranker.network()(columns, torch.ones(columns.shape[:2], dtype=torch.bool))
    assert ranker.factors_.tolist() == [1, 1, 1]
    assert ranker.predict(first) == pytest.approx(members.mean(0)[0].detach().numpy(), abs=1e-5)


def test_five_members_hold_out_each_person_once():
    held = held_out_parts(TRAIN, members=10, seed=0)
    assert (held[:5].sum(0) == 1).all()
    assert (held[5:].sum(0) == 1).all()
    assert (held[:5] != held[5:]).any()
    for part in held:
        assert not set(TRAIN.people.filter(part)) & set(TRAIN.people.filter(~part))


def test_a_held_out_part_keeps_each_group_whole():
    grouped = replace(TRAIN, grouping=pl.Series(np.arange(len(TRAIN)) % 7).cast(str))
    for part in held_out_parts(grouped, members=5, seed=0):
        assert not set(grouped.groups.filter(part)) & set(grouped.groups.filter(~part))


def test_stopping_on_held_out_parts_leaves_validation_unseen():
    scores = fitted(stop_on="held_out", ensemble=2).predict(VALID)
    assert (scores == fitted(valid=None, ensemble=2).predict(VALID)).all()


def test_a_member_does_not_learn_from_its_held_out_part():
    held = held_out_parts(TRAIN, members=1, seed=0)[0][TRAIN.query_index]
    flipped = replace(TRAIN, labels=np.where(held, 2 - TRAIN.labels, TRAIN.labels))
    first, second = (
        fitted(data, None, epochs=1, bins=0).predict(VALID) for data in (TRAIN, flipped)
    )
    assert (first == second).all()


def test_one_query_is_enough_to_learn_from():
    one = TRAIN.take([0])
    assert ndcg(fitted(one, None, noise=0, epochs=30), one) > 0.95


def test_labels_that_prefer_nothing_give_equal_scores():
    assert not fitted(replace(TRAIN, labels=TRAIN.labels * 0)).predict(VALID).any()


def test_a_query_scores_the_same_alone_as_among_others():
    ranker = fitted(scorer="attention")
    alone = [ranker.predict(VALID.take([query])) for query in range(len(VALID))]
    assert (np.concatenate(alone) == ranker.predict(VALID)).all()


def test_the_seed_alone_decides_the_scores():
    first, again, other = (
        fitted(dropout=0.2, **settings).predict(VALID)
        for settings in ({}, {"threads": 2}, {"seed": 1})
    )
    assert (first == again).all()
    assert (first != other).any()


def test_a_fit_under_slurm_is_silent_and_leaves_no_trace(
    tmp_path, monkeypatch, capfd, caplog, recwarn
):
    monkeypatch.chdir(tmp_path)
    for name, value in {"NTASKS": "4", "JOB_NAME": "job", "PROCID": "3", "LOCALID": "3"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("another program's checkpoint")
    import neurank.rankers.neural.trainer  # noqa: F401  What importing does is not under test.

    recwarn.clear()
    caplog.set_level(logging.INFO)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    assert ndcg(fitted(accelerator="auto", scorer="attention")) > 0.9
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    assert os.listdir() == ["hpc_ckpt_1.ckpt"]
    assert (capfd.readouterr(), caplog.messages, recwarn.list) == (("", ""), [], [])


def raising(number):
    def loss(*batch):
        signal.raise_signal(number)
        return listnet(*batch)

    return loss


def test_ctrl_c_is_a_keyboard_interrupt_each_time():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                fitted(loss=raising(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, previous)


def test_sigterm_goes_to_the_handler_of_the_process_and_cuts_no_training_short():
    calls = []
    previous = signal.signal(signal.SIGTERM, lambda *_: calls.append(1))
    try:
        ranker = fitted(loss=raising(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert calls
    undisturbed = fitted(loss=lambda *batch: listnet(*batch))
    assert (ranker.predict(VALID) == undisturbed.predict(VALID)).all()


def test_a_saved_model_scores_in_a_new_process_without_lightning(tmp_path):
    ranker = fitted()
    ranker.save(tmp_path / "model.npz")
    script = """
import sys
from neurank.data.ranking_set import RankingSet
from neurank.rankers.neural.ranker import NeuralRanker
row = RankingSet.from_rows([[1, 2, 3, 4]], "abcd", ["q"], ["d"])
print(NeuralRanker.load("model.npz").predict(row)[0], "pytorch_lightning" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    row = RankingSet.from_rows([[1, 2, 3, 4]], "abcd", ["q"], ["d"])
    assert printed.split() == [str(ranker.predict(row)[0]), "False"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "listnt"}, "Did you mean listnet"),
        ({"scorer": "cnn"}, "mlp, linear, attention"),
        ({"transform": None}, "asinh, log1p"),
        ({"ensemble": 0}, "ranker.ensemble must be a whole number"),
        ({"batch_size": 0}, "ranker.batch_size"),
        ({"dropout": 1}, "below 1"),
        ({"scorer": "attention", "heads": 5}, "must divide"),
        ({"accelerator": "abacus"}, "auto, cpu, gpu"),
        (
            {"accelerator": "cuda" if sys.platform == "darwin" else "mps"},
            "can not run on your system",
        ),
        ({"loss": lambda *batch: listnet(*batch).mean()}, "one value per query"),
        ({"loss": lambda *batch: listnet(*batch) * torch.nan}, "diverged in epoch 1"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, message):
    with pytest.raises(NeurankError, match=message):
        fitted(**settings)


def test_a_finished_fit_holds_no_copy_of_its_inputs():
    held = []

    class Note(Callback):
        def on_train_start(self, trainer, module):
            held.extend(weakref.ref(x.inputs.values) for x in trainer.datamodule.splits.values())

    gc.disable()
    try:
        fitted(callbacks=[Note()])
        assert [values() for values in held] == [None, None]
    finally:
        gc.enable()
