"""A damaged stored file gives the right result or a clear error, and a rerun repairs it."""

import json
import re
import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from neurank.cli.main import main
from neurank.data.letor import write_letor
from neurank.errors import FileError
from neurank.io.checksums import read_checked, write_checked
from neurank.rankers.linear import Linear
from neurank.report.comparison import compare
from neurank.results.store import StoredJob, read_jobs
from neurank.study.cross_validation import cross_validate
from neurank.study.job.running import run
from neurank.study.model import Model
from neurank.study.tuning import Tuning

DEMO = ("data.people=12", "data.venues=200", "features=ltr_c", "ranker=linear", "split.folds=3")
FORMAT1 = next((Path(__file__).parents[1] / "fixtures/format1/results").glob("*lambdamart*"))


def damages(content, count=4):
    """Seeded ways to spoil a file: emptied, cut short, flipped bits and changed digits."""
    random = np.random.default_rng(len(content))
    yield b""
    yield content[: len(content) // 2]
    for at in random.integers(len(content), size=count):
        yield content[:at] + bytes([content[at] ^ 1 << random.integers(8)]) + content[at + 1 :]
    digits = [match.start() for match in re.finditer(rb"\d", content)]
    for at in random.choice(digits, count) if digits and content.isascii() else ():
        yield content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def files_of(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file())


@pytest.fixture
def job(tmp_path):
    return run(*DEMO, f"out={tmp_path}")


def test_damage_to_any_file_of_a_job_is_noticed(job):
    for file in files_of(job.path):
        content = file.read_bytes()
        for spoilt in damages(content, 20):
            file.write_bytes(spoilt)
            jobs, damaged = read_jobs(job.path.parent)
            if jobs:  # Such as a digit beyond a float's precision.
                assert file.name == "metrics.json"
                assert jobs[0].summary == job.summary
            else:
                assert file.name in damaged[job.path]
        file.write_bytes(content)


@pytest.mark.parametrize(
    "name",
    [
        "metrics.json",
        "config.yaml",
        "model/model.json",
        "model/fold2.npz",
        "model/features/s_cat.npz",
    ],
)
def test_a_damaged_job_is_not_used_and_a_rerun_repairs_it(job, name, tmp_path, capsys):
    mine = [job.path / "notes.txt", job.path / "model/notes.txt", job.path / "plots/a.png"]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    scores = (job.path / "run.txt").read_bytes()
    (job.path / name).write_bytes(list(damages((job.path / name).read_bytes()))[1])
    assert main(["score", f"model={job.path}", *DEMO[:2], f"out={tmp_path}/a"]) == 1
    assert main(["export", str(job.path), "--ranklib", f"{tmp_path}/a"]) == 1
    assert capsys.readouterr().err.count(f"{name} is damaged") == 2

    again = run(*DEMO, f"out={tmp_path}")
    assert compare(tmp_path).boards[0].selected.selection.deploy.path == again.path == job.path
    assert (job.path / "run.txt").read_bytes() == scores
    assert [file.read_text() for file in mine] == ["mine"] * 3


def test_a_rerun_keeps_an_edited_config(job, tmp_path):
    edited = (job.path / "config.yaml").read_text() + "# My variant\n"
    (job.path / "config.yaml").write_text(edited)
    run(*DEMO, f"out={tmp_path}")
    assert [file.read_text() for file in job.path.glob("config.changed-*.yaml")] == [edited]


def test_a_model_outside_its_job_gives_its_scores_or_an_error(job, tmp_path):
    from neurank.data.demo import simulate

    copy, venues = shutil.copytree(job.path / "model", tmp_path / "copy"), simulate(12, 200)

    def outcome():
        model = Model.load(copy)
        data = model.matrix(venues)
        return model.predict(data).tolist(), len(model.trained_queries(data))

    expected, errors = outcome(), 0
    for name in ("model.json", "fold1.npz", "training.npz", "features/s_cat.npz"):
        content = (copy / name).read_bytes()
        for spoilt in damages(content, 2):
            (copy / name).write_bytes(spoilt)
            try:
                assert outcome() == expected
            except FileError:
                errors += 1
        (copy / name).write_bytes(content)
    assert errors > 8


def test_a_damaged_model_of_format_1_is_noticed(tmp_path):
    folder = shutil.copytree(FORMAT1, tmp_path / FORMAT1.name)
    content = bytearray((folder / "model/fold2.npz").read_bytes())
    content[200] ^= 1
    (folder / "model/fold2.npz").write_bytes(content)
    with pytest.raises(FileError, match=r"fold2\.npz"):
        Model.load(folder)


def test_a_damaged_feature_cache_is_computed_again(job, tmp_path):
    (entry,) = tmp_path.glob(".cache/features/*.npz")
    scores = (job.path / "run.txt").read_bytes()
    for spoilt in damages(entry.read_bytes()):
        entry.write_bytes(spoilt)
        shutil.rmtree(job.path)
        assert (run(*DEMO, f"out={tmp_path}").path / "run.txt").read_bytes() == scores


@pytest.mark.parametrize("name", ["fold1.scores", "fold1.ranker", "fold1.trials"])
def test_damaged_checkpoints_and_journals_are_computed_again(ranking, tmp_path, name):
    data = ranking(queries=9)

    def outcome():
        tuning = Tuning(3, {"l2": {"low": 0.01, "high": 1000.0, "log": True}})
        result = cross_validate(Linear(), data, folds=3, tuning=tuning, checkpoints=tmp_path)
        return result.scores.tolist(), result.rankers[0].predict(data).tolist()

    expected, content = outcome(), (tmp_path / name).read_bytes()
    for spoilt in damages(content, 8):
        (tmp_path / name).write_bytes(spoilt)
        if name.endswith("trials"):  # As if the fold had been interrupted.
            (tmp_path / "fold1.scores").unlink()
        assert outcome() == expected


@contextmanager
def files_of_at_most(size):
    """Writes fail in the operating system, as on a full disk, whichever library makes them."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_at_any_write_gives_a_short_error_and_loses_nothing(ranking, tmp_path):
    write_letor(ranking(queries=5, size=3), tmp_path / "a.txt")
    letor = "data=letor", f"data.path={tmp_path}/a.txt", "ranker=linear", f"out={tmp_path}/out"
    finished = run(*letor)
    for size in sorted({file.stat().st_size * 9 // 10 for file in files_of(finished.path)})[::2]:
        with pytest.raises(OSError, match="Make room"), files_of_at_most(size):
            run(*letor, "seed=1")
        assert list(finished.path.parent.glob("[!.]*")) == [finished.path]
    assert run(*letor, "seed=1").summary.seed == 1
    assert len(read_jobs(tmp_path / "out")[0]) == 2


def test_a_later_format_is_refused_by_name(job):
    write_checked(job.path / "metrics.json", dict(job.summary) | {"format": 99})
    with pytest.raises(FileError, match="format 99"):
        StoredJob.open(job.path)


def test_a_model_never_follows_a_stored_target(job, tmp_path):
    copy = shutil.copytree(job.path / "model", tmp_path / "copy")
    manifest = read_checked(copy / "model.json")
    assert "_target_" not in json.dumps(manifest)
    manifest["options"]["ranker"] = "{_target_:builtins.print}"
    write_checked(copy / "model.json", manifest)
    with pytest.raises(FileError, match="names no config option"):
        Model.load(copy)
