"""No command writes over an input or a job's file, and each can write over its own output."""

import os
from pathlib import Path

import pytest

from neurank.cli.main import main
from neurank.data.letor import write_letor
from neurank.study.job.running import run

DATA = ["data=letor", "data.path=data"]


@pytest.fixture
def job(ranking, tmp_path, monkeypatch):
    """A job on data/Fold1, whose vali.txt is a link, with other ways to reach its files."""
    monkeypatch.chdir(tmp_path)
    data = ranking(queries=9)
    for start, name in enumerate(["data/Fold1/train.txt", "data/Fold1/test.txt", "raw.txt"]):
        write_letor(data.take(range(start, 9, 3)), name)
    Path("data/Fold1/vali.txt").symlink_to(tmp_path / "raw.txt")
    job = run(*DATA, "ranker=linear", "out=results").path
    Path("soft.txt").symlink_to("data/Fold1/test.txt")
    Path("latest").symlink_to(job)
    os.link("data/Fold1/train.txt", "hard.txt")
    os.link(job / "model/fold1.npz", "hard.npz")
    return job


def commands(out):
    return [
        ["score", "model=latest", *DATA, f"out={out}"],
        ["export", "latest/model", "--ranklib", out],
        ["report", "results", "--output", out],
        ["features", *DATA, f"out={out}"],
    ]


def test_no_command_writes_over_an_input_however_it_is_spelled(job, capsys):
    inputs = ["data/Fold1/test.txt", "results/../data/Fold1/test.txt", "soft.txt", "hard.txt"]
    own = ["latest/model/model.json", f"{job}/run.txt", "latest/config.yaml"]
    for out in [*inputs, "raw.txt", *own, "hard.npz"]:
        before = Path(out).read_bytes()
        for command in commands(out)[: 3 if out == "hard.npz" else 4]:
            assert main(command) == 1, command
            assert "Write to another file" in capsys.readouterr().err
        assert Path(out).read_bytes() == before


def test_a_report_keeps_its_runs(job):
    Path("bm25.txt").write_bytes(content := (job / "run.txt").read_bytes())
    assert main(["report", "results", "--run", "bm25.txt", "--output", "./bm25.txt"]) == 1
    assert Path("bm25.txt").read_bytes() == content


def test_a_jobs_join_file_is_kept_by_commands_that_do_not_read_it(job):
    rows = [line.split() for line in (job / "run.txt").read_text().splitlines()]
    text = "query,document,extra\n" + "".join(f"{r[0]},{r[2]},{r[4]}\n" for r in rows)
    Path("extra.csv").write_text(text)
    run(
        "data=letor",
        "data.path=data/Fold1/test.txt",
        "split.folds=3",
        "data.join=extra.csv",
        "ranker=linear",
        "out=joined",
    )
    assert main(["report", "joined", "--output", "extra.csv"]) == 1
    assert Path("extra.csv").read_text() == text


@pytest.mark.parametrize("out", ["results/out.txt", "latest/out.txt"])
def test_a_command_writes_over_its_own_output(job, out):
    for command in commands(out):
        Path(out).write_text("earlier")
        assert main(command) == 0
        assert Path(out).read_text() != "earlier"


def test_results_inside_the_data_folder_can_be_written_again(job):
    run(*DATA, "ranker=linear", "out=data/results")
    for _ in range(2):
        assert main(["report", "data/results", "--output", "data/results/table.csv"]) == 0
        assert main(["report", "data/results", "--output", "data/table.md"]) == 0
        assert main(["score", "model=latest", *DATA, "out=data/scores.run"]) == 0
