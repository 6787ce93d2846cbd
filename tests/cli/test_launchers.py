"""Stopping a sweep stops its workers, and a job that dies takes no other with it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

from neurank.cli.main import main

NEURANK = str(Path(sys.executable).with_name("neurank"))
SWEEP = [NEURANK, "run", "-m", "-cd", ".", "data=letor", "data.path=lists.txt", "ranker=waiting"]
RANKER = """
import logging, os, signal, time
from pathlib import Path
from filelock import FileLock
from neurank.rankers.ranker import Ranker

class Waiting(Ranker):
    def fit(self, train, valid=None):
        lock = FileLock(f"{os.getpid()}.lock")
        lock.acquire()
        Path(f"{os.getpid()}.pid").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
        logging.getLogger("neurank.waiting").info("A note of every fit")
        logging.getLogger("neurank.waiting").info("Seed %d has %d thread", self.seed, self.threads)
        with open(f"seed{self.seed}.fits", "a") as fits:
            print(*map(os.getenv, ["OMP_NUM_THREADS", "POLARS_MAX_THREADS"]), file=fits)
        if self.seed == 12:
            raise ValueError("Twelve is wrong.")
        if self.seed == 13:
            os.kill(os.getpid(), signal.SIGKILL)
        deadline = time.monotonic() + 120
        while not Path("go").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        lock.release()
        return self

    def predict(self, data):
        return data.matrix[:, 0]
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_ranker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    Path("lists.txt").write_text("".join(f"{d} qid:{q} 1:{d}\n" for q in range(9) for d in (0, 1)))
    Path("waiting.py").write_text(RANKER)
    Path("ranker").mkdir()
    Path("ranker/waiting.yaml").write_text("_target_: waiting.Waiting")
    yield
    Path("go").touch()


def start(*overrides):
    """The sweep's process, once both of its workers are training."""
    command = [*SWEEP, *overrides]
    # A shell starts background jobs with Ctrl-C ignored, which a child would inherit.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
    signal.signal(signal.SIGINT, before)
    while len(list(Path().glob("*.pid"))) < 2:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    return process


@pytest.mark.parametrize(
    "launcher",
    [
        ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
        ["hydra/launcher=submitit_local", "hydra.launcher.gpus_per_node=1"],
    ],
    ids=["joblib", "submitit"],
)
def test_workers_get_a_gpu_each_and_stop_on_sigterm(launcher):
    with start("seed=0,1", *launcher) as process:
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
        files = list(Path().glob("*.pid"))
        for file in files:  # A worker holds its lock for as long as it trains.
            FileLock(file.with_suffix(".lock")).acquire(timeout=2)
        assert "failed" not in process.stderr.read()
    assert sorted(file.read_text() for file in files) == ["4", "7"]


def test_with_submitit_a_killed_job_fails_alone_and_the_other_is_awaited():
    Path("sitecustomize.py").write_text(  # submitit waits 15 s for the result of a dead job.
        "import submitit; submitit.Job._results_timeout_s = 0"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
        process = start("seed=13,1", "hydra/launcher=submitit_local", "out=at/${now:%f}")
    with process:
        time.sleep(3)
        assert process.poll() is None
        Path("go").touch()
        assert "1 of 2 jobs failed:\n  seed=13\n    The job was killed" in process.stderr.read()
    (folder,) = Path("at").iterdir()
    assert len(list(folder.glob("*seed1-*/run.txt"))) == 1


@pytest.fixture
def _two_cores(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


@pytest.mark.usefixtures("_two_cores")
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 128 + signal.SIGINT),  # As a terminal does.
        (os.kill, signal.SIGTERM, 128 + signal.SIGTERM),
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
    ],
    ids=["ctrl-c", "terminated", "killed"],
)
def test_without_a_launcher_no_worker_outlives_its_sweep(send, number, status):
    with start("seed=0,1") as process:
        send(process.pid, number)
        assert process.wait(30) == status
        for file in Path().glob("*.pid"):
            FileLock(file.with_suffix(".lock")).acquire(timeout=10)
        notes = process.stderr.read()  # It ends once every process of the sweep has.
    assert "Traceback" not in notes
    assert number == signal.SIGKILL or notes.endswith("again to resume.\n")


@pytest.mark.usefixtures("_two_cores")
def test_a_job_that_fails_runs_once_and_one_that_crashes_takes_no_other_with_it():
    Path("go").touch()
    command = [*SWEEP, "seed=12,0,1,13,2", "split.folds=3", "out=at/${now:%f}"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert "2 of 5 jobs failed" in ended.stderr
    assert "seed=13\n    Its process was killed or crashed" in ended.stderr
    assert "ValueError: Twelve is wrong." in ended.stderr
    assert all(f"[{number}/5] seed=" in ended.stderr for number in range(1, 6))
    assert ended.stderr.count("A note of every fit") == 1
    assert "Seed 0 has 1 thread" in ended.stderr
    assert Path("seed12.fits").read_text() == "1 1\n"
    (folder,) = Path("at").iterdir()
    assert len(list(folder.glob("*/run.txt"))) == 3


@pytest.mark.usefixtures("_two_cores")
def test_workers_give_the_same_scores_and_spare_the_sweeps_process_its_slowest_import():
    script = (
        "import sys; from neurank.cli.main import main; main(sys.argv[1:]);"
        "sys.exit('sklearn' in sys.modules)"
    )
    sweep = ["run", "-m", "data.people=20", "data.venues=200", "ranker=linear", "seed=0,1"]
    subprocess.run([sys.executable, "-c", script, *sweep, "out=two"], check=True)
    main([*sweep, "threads=1", "out=one"])
    one, two = (
        {file.parent.name: file.read_text() for file in Path(out).rglob("run.txt")}
        for out in ("one", "two")
    )
    assert len(one) == 4  # With the baselines.
    assert one == two
