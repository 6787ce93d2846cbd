"""Sweeps on Slurm, with shell scripts that stand in for its commands and a file for its queue."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from neurank.cli.main import main
from neurank.study.sweeps import slurm

pytest.importorskip("submitit")

SWEEP = ["run", "-m", "data=letor", "data.path=lists.txt", "ranker=linear", "split.folds=2,3,4"]
ON_SLURM = [*SWEEP, "hydra/launcher=submitit_slurm"]
COMMANDS = {
    "srun": "exit 1",
    "squeue": "cat queue",
    "sbatch": """
        grep -q partition=none "$1" && { echo "invalid partition" >&2; exit 1; }
        last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
        echo $((${last:-0} + 1)) >> submitted
        id=$(grep -c . submitted)
        if [ -n "$last" ]; then seq -f "${id}_%g" 0 "$last"; else echo "$id"; fi >> queue
        echo "Submitted batch job $id"
    """,
}
NODE = """
import os, pathlib, pickle, sys
for task in sys.argv[1:]:
    os.environ.update(SUBMITIT_EXECUTOR="slurm", SLURM_JOB_ID=task)
    (file,) = pathlib.Path().rglob(f"{task}_submitted.pkl")
    pickle.loads(file.read_bytes()).result()
"""


@pytest.fixture(autouse=True)
def _cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(slurm, "GRACE_SECONDS", 0)
    for name, script in COMMANDS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    Path("queue").touch()
    Path("submitted").touch()
    Path("lists.txt").write_text("".join(f"{d} qid:{q} 1:{d}\n" for q in range(9) for d in (0, 1)))


def submitted():
    """The number of tasks in each submission so far."""
    return list(map(int, Path("submitted").read_text().split()))


def test_a_sweep_is_left_collected_and_resumed_without_submitting_anything_twice(capsys):
    assert main([*ON_SLURM, "--detach"]) == 0
    assert "queue: 3. Run the same command again" in capsys.readouterr().out
    assert main([*ON_SLURM, "--detach"]) == 0
    assert submitted() == [3]

    subprocess.run([sys.executable, "-c", NODE, "1_0", "1_1", "1_2"], check=True)
    Path("queue").write_text("")
    assert main([*ON_SLURM, "--detach"]) == 1
    printed = capsys.readouterr()
    assert "nDCG@5" in printed.out
    assert "1 of 3 jobs failed:\n  split.folds=2\n    split.folds must be" in printed.err
    assert submitted() == [3]

    main([*ON_SLURM, "--detach"])  # The failure has been told, so that job is tried again.
    assert submitted() == [3, 1]
    Path("lists.txt").write_text(Path("lists.txt").read_text().replace("1:1", "1:2"))
    main([*ON_SLURM, "--detach"])
    assert submitted() == [3, 1, 2]


def test_a_task_that_is_cancelled_before_it_starts_fails_alone(capsys):
    main([*SWEEP[:-1], "split.folds=3"])
    Path("squeue").write_text("#!/bin/sh\ncat queue; sed -i.old 1d queue\n")  # One at each look.
    assert main(ON_SLURM) == 1
    assert submitted() == [2]
    errors = capsys.readouterr().err
    assert "2 of 3 jobs failed" in errors
    assert "The job was cancelled" in errors


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([*SWEEP, "--detach"], "--detach needs hydra/launcher=submitit_slurm"),
        ([*ON_SLURM, "hydra.launcher.partition=none"], "invalid partition"),
    ],
)
def test_what_cannot_be_submitted_is_refused(command, message, capsys):
    assert main(command) == 1
    assert message in capsys.readouterr().err
