import os

import pytest

from neurank.study.config.composer import Composer
from neurank.study.sweeps import worker
from neurank.study.sweeps.gpus import VISIBLE, claim_gpu, free_gpu_memory, visible_gpus
from neurank.study.sweeps.sweep import Sweep
from neurank.study.sweeps.worker import Worker

claim = claim_gpu.__wrapped__  # Each call then stands for another process.


def test_workers_get_a_gpu_each_and_take_over_that_of_one_that_ended(tmp_path, monkeypatch):
    monkeypatch.setenv(VISIBLE, "4, 5,7")
    gpus, locks, seen = tuple(visible_gpus()), [], []
    for _ in range(4):
        locks.append(claim(tmp_path, gpus))
        seen.append(os.environ[VISIBLE])
    assert seen == ["4", "5", "7", "4"]
    locks[1].release()
    claim(tmp_path, gpus)
    assert os.environ[VISIBLE] == "5"


def test_a_worker_that_was_given_no_gpu_takes_none(tmp_path, monkeypatch):
    monkeypatch.setenv(VISIBLE, "")
    claim(tmp_path, ("0", "1"))
    assert os.environ[VISIBLE] == ""


@pytest.mark.parametrize(
    ("script", "gpus"), [("echo A; echo B", ["A", "B"]), ("echo no; exit 9", [])]
)
def test_gpus_are_listed_by_the_driver(tmp_path, monkeypatch, script, gpus):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(VISIBLE, raising=False)
    assert visible_gpus() == gpus


@pytest.mark.parametrize(
    ("script", "free"), [("echo 3", 3 << 20), ("echo '[N/A]'", 0), ("exit 9", 0)]
)
def test_free_memory_is_that_of_the_first_visible_gpu(tmp_path, monkeypatch, script, free):
    (tmp_path / "nvidia-smi").write_text(f'#!/bin/sh\n[ "$3" = --id=5 ] && {script}\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(VISIBLE, "5,2")
    assert free_gpu_memory() == free


@pytest.mark.parametrize(
    ("visible", "overrides", "expected"),
    [
        ("0", ["ranker=linear,lambdamart,sklearn"], 2),
        ("0", ["ranker=linear,ranknet"], 1),
        ("-1", ["ranker=linear,ranknet"], 2),
        ("0", ["ranker=ranknet,listnet", "trainer=cpu"], 2),
        ("0", ["ranker=mart", "+ranker.device=cpu,cuda"], 1),
        ("0", ["ranker=linear,mart", "features=embeddings", "encoder=sentence_transformer"], 1),
    ],
)
def test_jobs_that_may_use_a_gpu_share_it_as_far_as_its_memory_goes(
    monkeypatch, visible, overrides, expected
):
    monkeypatch.setenv(VISIBLE, visible)
    monkeypatch.setattr(worker, "_need", lambda _: 10)
    monkeypatch.setattr(worker, "free_gpu_memory", lambda: 19)
    monkeypatch.setattr(worker, "read_cached", lambda *_: worker.Reading(None, None, {}))

    def workers():
        planned = Sweep([*overrides, "threads=2"], Composer(), multirun=True)
        return planned._workers_for((), planned.jobs, Worker(Composer(), str(overrides))).count

    assert workers() == expected
    monkeypatch.setattr(worker, "free_gpu_memory", lambda: 20)
    assert workers() == 2
