import os

import pytest

from neurank.study.gpus import VISIBLE, claim_gpu, visible_gpus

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
