"""Lightning's arguments, callbacks and schedulers, and a user's module."""

import logging
import math
from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import (
    EarlyStopping,
    GradientAccumulationScheduler,
    LearningRateMonitor,
    ModelCheckpoint,
    ModelPruning,
)
from pytorch_lightning.loggers import CSVLogger
from torch.optim.lr_scheduler import ReduceLROnPlateau, StepLR

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers.curves import Destination, section, sending_to
from neurank.rankers.neural.module import RankingModule
from neurank.rankers.neural.ranker import NeuralRanker


def simulated(seed, sizes=8):
    rng = np.random.default_rng(seed)
    owners = np.repeat(range(40), sizes)
    matrix = rng.normal(size=(len(owners), 4))
    labels = np.digitize(matrix[:, 0] - matrix[:, 1] + rng.normal(0, 0.3, len(owners)), [0, 1])
    ids = owners.astype(str), np.arange(len(owners)).astype(str)
    return RankingSet.from_rows(matrix, "abcd", *ids, labels)


TRAIN, VALID = simulated(0), simulated(1)
"""An epoch has four steps."""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(trainer=None, valid=VALID, **settings):
    trainer = {"max_epochs": 4, "accelerator": "cpu"} | (trainer or {})
    return NeuralRanker(trainer=trainer, **{"learning_rate": 0.02} | settings).fit(TRAIN, valid)


def ndcg(ranker):
    return Measure.of(VALID, "ndcg@5").mean(ranker.predict(VALID))


def logged(name, *args, **settings):
    points = []
    with sending_to(Destination(lambda values, _: points.append(values))):
        fitted(*args, **settings)
    return [values[name] for values in points if name in values]


class Spy(Callback):
    def __init__(self):
        self.norms = []

    def on_train_batch_end(self, trainer, module, *_):
        self.steps, self.dtype = trainer.global_step, next(module.parameters()).dtype
        gradients = [p.grad for p in module.ensemble.parameters() if p.grad is not None]
        self.norms.append(torch.nn.utils.get_total_norm(gradients).item())


@pytest.mark.parametrize("loss", ["lambdarank", "listnet"])
@pytest.mark.parametrize(
    ("precision", "dtype"),
    [("bf16-mixed", torch.float32), ("bf16-true", torch.bfloat16), ("64-true", torch.float64)],
)
def test_a_precision_trains_a_model_that_saves(precision, dtype, loss):
    settings = {"scorer": "attention", "loss": loss, "callbacks": [Spy()], "noise": 0, "bins": 4}
    ranker = fitted({"precision": precision}, **settings)
    assert ranker.callbacks_[0].dtype == dtype
    assert ranker.curves_["loss"] != fitted(**settings).curves_["loss"]
    assert ndcg(ranker) > 0.9
    ranker.save("model.npz")
    assert (NeuralRanker.load("model.npz").predict(VALID) == ranker.predict(VALID)).all()


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_gradients_are_clipped(precision):
    trainer = {"precision": precision, "gradient_clip_val": 0.001}
    assert max(fitted(trainer, callbacks=[Spy()]).callbacks_[0].norms) == pytest.approx(0.001, 0.01)


@pytest.mark.parametrize(
    ("trainer", "steps", "validations"),
    [
        ({"max_epochs": 2}, 8, 2),
        ({"max_steps": 2}, 2, 1),
        ({"max_steps": 6, "max_epochs": -1}, 6, 2),
        ({"max_steps": 6, "min_epochs": 3}, 6, 2),
        ({"accumulate_grad_batches": 2}, 8, 4),
        ({"check_val_every_n_epoch": 3}, 16, 2),
        ({"check_val_every_n_epoch": 9}, 16, 1),
        ({"val_check_interval": 0.5}, 16, 8),
        ({"limit_train_batches": 1}, 4, 4),
        ({"limit_val_batches": 0}, 16, 0),
        ({"overfit_batches": 1}, 4, 4),
        ({"fast_dev_run": True}, 1, 1),
        ({"num_sanity_val_steps": 2, "devices": 1, "deterministic": True}, 16, 4),
    ],
)
def test_limits_act_and_the_trained_weights_are_kept(trainer, steps, validations):
    ranker = fitted(trainer, callbacks=[Spy()], scorer="linear", noise=0, sparsity=0)
    assert (ranker.callbacks_[0].steps, len(ranker.curves_["validation"])) == (steps, validations)
    assert ndcg(ranker) > 0.75  # Untrained weights give about 0.5.
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_loss_curve_is_a_mean_over_queries_however_steps_are_grouped():
    for trainer in ({}, {"accumulate_grad_batches": 3}, {"check_val_every_n_epoch": 2}):
        assert fitted(trainer, learning_rate=0).curves_["loss"][0] == pytest.approx(math.log(2))


def test_a_time_limit_ends_training_and_keeps_its_weights():
    ranker = fitted({"max_time": {"milliseconds": 300}, "max_epochs": -1}, patience=10**9)
    assert ranker.predict(VALID).any()


def test_max_steps_alone_lifts_the_default_limit_on_epochs():
    trainer = {"max_steps": 101, "limit_val_batches": 0}
    assert len(NeuralRanker(trainer=trainer, batch_size=40).fit(TRAIN).curves_["loss"]) == 101


def test_patience_waits_for_min_epochs():
    assert len(fitted({"max_epochs": 9}, learning_rate=0, patience=1).curves_["loss"]) == 2
    ranker = fitted({"max_epochs": 9, "min_epochs": 5}, learning_rate=0, patience=1)
    assert (len(ranker.curves_["loss"]), ranker.best_epochs_.tolist()) == (5, [4])


def test_limited_validation_measures_only_the_queries_that_it_scored():
    valid = simulated(1, sizes=[20] * 10 + [4] * 30)  # The longest lists come first.
    ranker = fitted({"limit_val_batches": 1}, valid)
    values = Measure.of(valid, "ndcg@5")(ranker.predict(valid))
    assert max(ranker.curves_["validation"]) == pytest.approx(values[valid.sizes == 20].mean())


def test_a_profile_and_checkpoints_go_to_the_folds_folder_which_is_named(tmp_path, caplog):
    caplog.set_level(logging.INFO, "neurank")
    callbacks = [ModelCheckpoint(monitor="validation", mode="max")]
    with sending_to(Destination(root=tmp_path, job="job")), section("fold2"):
        ranker = fitted({"profiler": "simple"}, callbacks=callbacks)
    folder = tmp_path / "job/fold2"
    assert "training_step" in (folder / "fit-profile.txt").read_text()
    assert len(list(folder.glob("checkpoints/*.ckpt"))) == 1
    assert ranker.callbacks_[0].best_model_score == pytest.approx(max(ranker.curves_["validation"]))
    assert caplog.text.count(str(folder)) == 2


def test_a_callback_starts_afresh_in_each_fit_and_is_not_saved():
    stop = EarlyStopping("validation", mode="max", min_delta=1, patience=2)
    ranker = fitted({"max_epochs": 9}, callbacks={"stop": stop, "removed": None})
    assert len(ranker.curves_["loss"]) == 3
    assert len(ranker.fit(TRAIN, VALID).curves_["loss"]) == 3
    ranker.save("model.npz")
    loaded = NeuralRanker.load("model.npz")
    assert loaded.callbacks is None
    assert (loaded.predict(VALID) == ranker.predict(VALID)).all()


@pytest.mark.parametrize(
    ("scheduler", "rates"),
    [
        (None, [1, 1, 1, 1]),
        ("linear", [1, 0.75, 0.5, 0.25]),
        ("cosine", [(1 + math.cos(math.pi * epoch / 4)) / 2 for epoch in range(4)]),
        (partial(StepLR, step_size=2, gamma=0.1), [1, 1, 0.1, 0.1]),
        (partial(ReduceLROnPlateau, mode="max", patience=0, threshold=9), [1, 1, 0.1, 0.01]),
    ],
)
def test_a_scheduler_sets_the_learning_rate(scheduler, rates):
    settings = {"scheduler": scheduler, "callbacks": [LearningRateMonitor("epoch")]}
    assert logged("lr-AdamW", **settings) == pytest.approx([0.02 * rate for rate in rates])


def test_a_schedule_that_only_max_steps_ends_advances_by_step():
    settings = {"scheduler": "linear", "callbacks": [LearningRateMonitor("step")]}
    rates = logged("lr-AdamW", {"max_epochs": -1, "max_steps": 5}, **settings)
    assert rates == pytest.approx([0.02, 0.016, 0.012, 0.008, 0.004])


class History(Callback):
    """Notes one weight after each step, and at each validation."""

    def __init__(self):
        self.stepped, self.validated = [], []

    def on_train_batch_end(self, trainer, module, *_):
        self.stepped.append(module.ensemble[0].scorer.head.weight[0, 0].item())

    def on_validation_epoch_end(self, trainer, module):
        self.validated.append(module.ensemble[0].scorer.head.weight[0, 0].item())


def test_the_average_is_validated_and_kept_and_training_goes_on_from_the_weights():
    settings = {"scorer": "linear", "stop_on": "nothing", "callbacks": [History()]}
    ranker, unvalidated = fitted(**settings), fitted({"limit_val_batches": 0}, **settings)
    history = ranker.callbacks_[0]
    assert history.stepped == unvalidated.callbacks_[0].stepped
    # Step t has the weight (t + 1)(t + 2), and the first also those of a step 0.
    weights = [8, *((step + 1) * (step + 2) for step in range(2, 17))]
    means = [np.average(history.stepped[:end], weights=weights[:end]) for end in (4, 8, 12, 16)]
    assert history.validated == pytest.approx(means, rel=1e-5)
    assert ranker.weights_[0]["scorer.head.weight"][0, 0] == history.validated[-1]


def test_a_schedule_can_advance_by_step():
    settings = {"callbacks": [LearningRateMonitor("step")]}
    rates = logged("lr-AdamW", scheduler="linear", scheduler_interval="step", **settings)
    assert rates == pytest.approx([0.02 * (1 - step / 16) for step in range(16)])
    rates = logged("lr-AdamW", scheduler="one_cycle", **settings)
    assert len(rates) == 16
    assert rates[0] < max(rates) / 10 > rates[-1]


class WithSgd(RankingModule):
    """The example of docs/neural.md."""

    def configure_optimizer(self):
        return torch.optim.SGD(self.parameters(), self.learning_rate, momentum=0.9)

    def training_step(self, batch, batch_idx):
        loss = super().training_step(batch, batch_idx)
        self.log("step_loss", loss)
        return loss


def test_a_users_module_trains_logs_and_is_not_needed_to_score():
    assert len(logged("step_loss", module=WithSgd)) == 16
    assert logged("lr-SGD", module=WithSgd, callbacks=[LearningRateMonitor()])
    ranker = fitted(module=WithSgd, sparsity=0)
    ranker.save("model.npz")
    assert ndcg(NeuralRanker.load("model.npz")) == ndcg(ranker) > 0.9


class Penalised(RankingModule):
    def training_step(self, batch, batch_idx):
        loss = super().training_step(batch, batch_idx)
        gradients = torch.autograd.grad(loss, list(self.ensemble.parameters()), create_graph=True)
        return loss + sum(part.square().sum() for part in gradients)


@pytest.mark.parametrize("settings", [{"scorer": "linear"}, {"loss": "listmle"}])
def test_a_penalty_on_the_gradient_acts(settings):
    plain, penalised = (
        fitted(module=module, **settings).predict(VALID) for module in (RankingModule, Penalised)
    )
    assert not np.allclose(plain, penalised, rtol=0.01)


def test_pruning_is_refused():
    with pytest.raises(NeurankError, match="Remove ModelPruning"):
        fitted(callbacks=[ModelPruning("l1_unstructured", amount=0.5)])


def test_a_callback_can_accumulate_gradients():
    scheduled = fitted(callbacks=[GradientAccumulationScheduler({0: 2})])
    np.testing.assert_equal(scheduled.weights_, fitted({"accumulate_grad_batches": 2}).weights_)


def test_a_lightning_logger_gets_the_curves(tmp_path):
    ranker = fitted({"logger": CSVLogger(tmp_path, "run", "")})
    table = np.genfromtxt(tmp_path / "run/metrics.csv", delimiter=",", names=True)
    assert table["validation"].tolist() == ranker.curves_["validation"]


@pytest.mark.parametrize(
    ("trainer", "settings", "message"),
    [
        ({"max_epoch": 3}, {}, "Did you mean trainer.max_epochs"),
        ({"devices": 2, "strategy": "ddp_fork"}, {}, "Leave trainer.strategy unset"),
        ({"strategy": "deepspeed"}, {}, "Leave trainer.strategy unset|Lightning refused"),
        ({"num_nodes": 2}, {}, "one machine"),
        ({"limit_test_batches": 1}, {}, "every test query"),
        ({"precision": "8-bit"}, {}, "bf16-mixed"),
        ({"profiler": "fancy"}, {}, "simple"),
        ({"max_time": 60}, {}, "trainer.max_time must be"),
        ({"max_time": "soon"}, {}, "DD:HH:MM:SS"),
        ({"max_time": {"eons": 1}}, {}, "eons"),
        ({"max_epochs": "many"}, {}, "trainer.max_epochs must be"),
        ({"min_epochs": 5}, {}, "above max_epochs=4"),
        ({"max_epochs": 0}, {}, "no training step"),
        ({"limit_train_batches": 0}, {}, "no training step"),
        ({"gradient_clip_val": -1}, {}, "from 0 up"),
        ({"accumulate_grad_batches": 0}, {}, "from 1 up"),
        ({}, {"epochs": 7}, "ranker.epochs and trainer.max_epochs differ"),
        ({}, {"callbacks": [EarlyStopping("val_loss")]}, "`validation`"),
        ({}, {"callbacks": [ModelCheckpoint(monitor="val_loss")]}, "'validation'"),
        ({}, {"callbacks": {"stop": {"patience": 2}}}, "_target_"),
        ({}, {"scheduler": "cosin"}, "Did you mean cosine"),
        ({}, {"scheduler": StepLR}, "step_size"),
        ({"max_epochs": -1}, {"scheduler": "cosine"}, "needs trainer.max_epochs"),
        ({}, {"module": lambda *_, **__: None}, "subclass of RankingModule"),
    ],
)
def test_what_cannot_work_is_refused(trainer, settings, message):
    with pytest.raises(NeurankError, match=message):
        fitted(trainer, **settings)
