"""One fit in two CPU processes. The same fit on one device gives the expected values."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytorch_lightning.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint

from neurank.cost import own_time
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.rankers.curves import Destination, sending_to
from neurank.rankers.neural.batches import Lists
from neurank.rankers.neural.ranker import NeuralRanker

NO_DRAWS = {"noise": 0, "input_dropout": 0}


def simulated(seed):
    """The longest list is alone in its batch, so the second device gets none of that batch."""
    rng = np.random.default_rng(seed)
    owners = np.repeat(range(30), [*rng.integers(4, 9, 29), 40])
    matrix = rng.normal(size=(len(owners), 4))
    labels = np.digitize(matrix[:, 0] - matrix[:, 1] + rng.normal(0, 0.3, len(owners)), [0, 1])
    ids = owners.astype(str), np.arange(len(owners)).astype(str)
    return RankingSet.from_rows(matrix, "abcd", *ids, labels)


TRAIN, VALID = simulated(0), simulated(1)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(devices, valid=VALID, trainer=None, **settings):
    trainer = {"devices": devices, "accelerator": "cpu", **(trainer or {})}
    return NeuralRanker(trainer=trainer, epochs=3, **settings).fit(TRAIN, valid)


@given(st.integers(1, 9), st.integers(2, 5))
def test_the_mean_over_the_devices_counts_each_list_once(lists, devices):
    batch = Lists(np.arange(lists), np.zeros((lists, 2), int), np.ones((lists, 2), bool))
    counts = np.zeros(lists)
    for rank in range(devices):
        own, factor = batch.share(rank, devices)
        assert len(own.queries)
        counts[own.queries] += factor / devices
    assert counts.tolist() == [1] * lists


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "lambdarank", "ensemble": 2, "trainer": {"accumulate_grad_batches": 2}},
        {"loss": lambda scores, labels, mask: ((scores - labels) * mask).square().sum(1)},
        {
            "loss": "listnet",
            "valid": None,
            "callbacks": [EarlyStopping("loss", min_delta=9, patience=1)],
        },
    ],
)
def test_without_random_draws_two_devices_take_the_steps_of_one(settings):
    one, two = (fitted(devices, **NO_DRAWS, **settings) for devices in (1, 2))
    assert_allclose(*(VALID.centred(ranker.predict(VALID)) for ranker in (one, two)), atol=2e-3)
    assert_array_equal(one.best_epochs_, two.best_epochs_)
    for name, curve in one.curves_.items():
        assert_allclose(two.curves_[name], curve, rtol=1e-3)


def test_a_fit_repeats_itself_logs_once_and_leaves_the_process_as_it_was():
    points, before = [], dict(os.environ)
    with sending_to(Destination(lambda values, step: points.append((step, *values)))):
        first = fitted(2, callbacks=[ModelCheckpoint("kept", save_top_k=-1)])
    assert [point[0] for point in points if "validation" in point] == [1, 2, 3]
    assert len(list(Path("kept").iterdir())) == 3
    assert_array_equal(first.predict(VALID), fitted(2).predict(VALID))
    assert dict(os.environ) == before
    assert not torch.distributed.is_initialized()


def test_the_other_devices_time_counts():
    def work(trainer, module):
        until = time.process_time() + 0.3 * trainer.global_rank
        while time.process_time() < until:
            pass

    elsewhere = own_time() - time.process_time()
    fitted(2, callbacks=[LambdaCallback(on_train_start=work)])
    assert own_time() - time.process_time() > elsewhere + 0.3


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux")
def test_the_processes_use_loopback_alone_whatever_the_environment_says(monkeypatch):
    def open_files():
        found = set()
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                found.add(os.readlink(descriptor))
        return found

    earlier = open_files()  # Another test's download may have kept its connection.

    def note_addresses(trainer, module):
        own = open_files() - earlier
        tables = Path("/proc/net").glob("tcp*")
        sockets = [line.split() for table in tables for line in table.read_text().splitlines()]
        bound = [row[1].split(":")[0] for row in sockets if f"socket:[{row[9]}]" in own]
        Path(f"rank{trainer.global_rank}").write_text(" ".join(bound))

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "no-such-card")
    monkeypatch.setenv("SLURM_NTASKS", "4")
    fitted(2, callbacks=[LambdaCallback(on_train_start=note_addresses)])
    for rank in (0, 1):
        addresses = set(Path(f"rank{rank}").read_text().split())
        assert addresses
        assert addresses <= {"0100007F", "0" * 25 + "1000000"}
        assert Path(f"rank{rank}").read_text()


def test_a_process_that_dies_ends_the_fit_with_a_message():
    def die(trainer, module):
        if trainer.global_rank:
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(NeurankError, match="another device was killed"):
        fitted(2, callbacks=[LambdaCallback(on_train_epoch_end=die)])
    assert not torch.distributed.is_initialized()
