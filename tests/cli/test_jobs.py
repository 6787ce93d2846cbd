import io
import subprocess
import sys

import polars as pl
import pytest
from job_folders import Sweep

from neurank import run
from neurank.cli.main import main
from neurank.results.store import read_jobs
from neurank.study.config.credentials import argument_without_secrets

RANKER = """\
from dataclasses import dataclass
from neurank.rankers.linear import Linear

@dataclass(kw_only=True, eq=False)
class Mine(Linear):
    l2: float = {l2}
"""


def git(*arguments):
    own = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(own, check=True, capture_output=True, text=True).stdout.strip()


def test_a_job_records_its_origin_and_a_rerun_says_what_changed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own/ranker").mkdir(parents=True)
    (tmp_path / "own/ranker/mine.yaml").write_text("_target_: recorded.Mine\n")
    (module := tmp_path / "own/recorded.py").write_text(RANKER.format(l2=0.1))
    git("init")
    git("remote", "add", "origin", "https://me:hunter2@example.org/paper.git")
    git("add", "own")
    git("commit", "-m", "First")
    commit = git("rev-parse", "HEAD")[:12]
    command = ["run", "-cd", "own", "ranker=mine", "features=ltr_c", "data.people=10", "out=out"]
    command += ["logger=null"]

    assert main(command) == 0
    (first,), _ = read_jobs("out")
    assert first.summary.origin["command"] == " ".join(["neurank", *command])
    assert first.summary.origin["commit"] == commit
    assert (first.path / "modules/recorded.py").read_text() == module.read_text()
    assert main(command) == 0
    assert "since the last run" not in capsys.readouterr().err

    module.write_text(RANKER.format(l2=0.1) + "# An edit.\n")
    del sys.modules["recorded"]
    assert main(command) == 0
    before_it_starts = capsys.readouterr().err.partition("Saved")[0]
    assert f"was {commit}, and is now {commit}-dirty" in before_it_starts
    assert "since the last run: recorded.py" in before_it_starts

    (second,) = (job for job in read_jobs("out")[0] if job.path != first.path)
    assert main(["jobs", "out", "--diff", first.summary.hash[:5], str(second.path)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert {f"- commit: {commit}", f"+ commit: {commit}-dirty", "+# An edit."} <= set(lines)
    assert not any(line.startswith("- ranker") for line in lines)

    assert main(["jobs", "out", "--remove-superseded", "--yes"]) == 0
    assert (first.path.exists(), second.path.exists()) == (False, True)


def test_no_secret_is_written_into_a_job_and_a_rerun_asks_for_it(tmp_path, capsys):
    (tmp_path / "keyed.py").write_text("def logger(api_key, uri):\n    return None\n")
    (tmp_path / "logger").mkdir()
    (tmp_path / "logger/keyed.yaml").write_text("_target_: keyed.logger\n")
    secrets = ["logger.api_key=hunter2", "logger.uri='https://me:hunter2@example.org'"]
    job = ["ranker=linear", "features=ltr_c", "data.people=10", f"out={tmp_path / 'out'}"]
    assert main(["run", "-cd", str(tmp_path), "logger=keyed", *secrets, *job]) == 0
    (stored,), _ = read_jobs(tmp_path / "out")
    files = [file for file in stored.path.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"hunter2" in file.read_bytes()] == []
    assert main(["run", "-cd", str(tmp_path), "--config-path", str(stored.path)]) == 1
    assert "logger.api_key is not set" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "is_secret"),
    [
        ("+hydra.job.env_set.HF_TOKEN=abc", True),
        ("logger={api_key:abc}", True),
        ("logger.uri=https://host/path?access_token=abc", True),
        ("data.path=https://host/a.csv?X-Amz-Signature=abc", True),
        ("encoder.max_tokens=abc", False),
        ("features.s_key.author=abc", False),
        ("data.path=https://host/abc@1.csv", False),
    ],
)
def test_secrets_are_known_by_their_name_or_their_place_in_a_url(argument, is_secret):
    assert ("abc" not in argument_without_secrets(argument)) == is_secret


@pytest.fixture
def jobs(tmp_path):
    sweep = Sweep(tmp_path, size=10)
    return [sweep.job("linear", seed=0), sweep.job("linear", seed=1), sweep.job("mart")]


def test_the_list_has_every_job_also_a_damaged_one(jobs, tmp_path, capsys):
    (jobs[2].path / "curves.csv").write_text("")
    assert main(["jobs", str(tmp_path)]) == 0
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split()[:3] for line in lines if line.startswith("linear")]
    assert rows == [["linear", str(seed), jobs[seed].path.name[-8:]] for seed in (0, 1)]
    assert any(line.startswith(f"Damaged: {jobs[2].path.name}") for line in lines)


@pytest.mark.parametrize(("answer", "left"), [("y\n", 1), ("n\n", 3), ("\n", 3), ("", 3)])
def test_removal_needs_a_yes_and_spares_the_users_files(jobs, tmp_path, monkeypatch, answer, left):
    (notes := jobs[0].path / "notes.txt").write_text("Mine.")
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    main(["jobs", str(tmp_path), "--remove", "linear"])
    stored, damaged = read_jobs(tmp_path)
    assert (len(stored), damaged, notes.read_text()) == (left, {}, "Mine.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--diff", "linear", "mart"], "fits 2 jobs"),
        (["--remove", "mart", "tree", "--yes"], "No job fits 'tree'"),
        (["--remove", "", "--yes"], "No job fits"),
    ],
)
def test_an_unclear_choice_is_refused(jobs, tmp_path, capsys, options, message):
    assert main(["jobs", str(tmp_path), *options]) == 1
    assert message in capsys.readouterr().err
    assert len(read_jobs(tmp_path)[0]) == 3


def test_removal_leaves_nothing_of_a_job_but_what_the_user_added_or_edited(tmp_path):
    texts = pl.DataFrame(
        {"query": query, "document": word, "query_text": f"red {query}", "text": word, "label": n}
        for query in "abcdef"
        for n, word in enumerate(["blue sky", "red wine"])
    )
    texts.write_csv(tmp_path / "texts.csv")
    data = "data=frame", f"data.path={tmp_path / 'texts.csv'}", "data.query_text=query_text"
    given = *data, "data.document_text=text", "ranker=linear", f"out={tmp_path / 'out'}"
    plain, edited = (run(*given, f"seed={seed}").path for seed in (0, 1))
    (edited / "model/mine.npz").write_text("Mine.")
    (edited / "empty").mkdir()
    (edited / "config.yaml").write_text("seed: 7\n")

    assert main(["jobs", str(tmp_path / "out"), "--remove", str(plain), edited.name, "--yes"]) == 0
    assert not plain.exists()
    left = sorted(file.read_text() for file in edited.rglob("*") if file.is_file())
    assert (left, (edited / "empty").is_dir()) == (["Mine.", "seed: 7\n"], True)
    assert read_jobs(tmp_path / "out") == ([], {})


def test_a_namesake_in_another_folder_names_no_job(jobs, tmp_path):
    assert main(["jobs", str(tmp_path), "--remove", f"other/{jobs[0].path.name}", "--yes"]) == 1
    assert jobs[0].path.exists()


def test_a_diff_takes_the_job_without_further_settings_on_the_data_that_is_named(tmp_path, capsys):
    town, city = Sweep(tmp_path, size=10), Sweep(tmp_path, "city", size=10)
    plain = town.job("linear", settings={"ranker.l2": 1})
    town.job("linear", settings={"ranker.l2": 1, "columns.drop": ["a"]})
    city.job("linear", settings={"ranker.l2": 1})
    other = town.job("mart", 1, settings={"ranker.depth": 3, "ranker.leaves": None})
    assert main(["jobs", str(tmp_path), "--diff", "town linear", "mart"]) == 0
    assert capsys.readouterr().out.partition("- test")[0].splitlines() == [
        *(f"--- {plain.path.name}", f"+++ {other.path.name}"),
        *("- ranker: linear", "+ ranker: mart", "- ranker.l2: 1", "+ ranker.depth: 3"),
    ]
    assert main(["jobs", str(tmp_path), "--diff", "linear", "mart"]) == 1
    assert "linear drop=[a]" in capsys.readouterr().err
