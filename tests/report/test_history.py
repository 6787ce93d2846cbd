"""A report and its blend depend on which jobs ran, and never on when they ran."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from job_folders import Sweep

from neurank import Model, compare, run
from neurank.cli.main import main
from neurank.io.checksums import read_checked, write_checked
from neurank.report.render.formats import FORMATS

METRIC = "ndcg@5"


def figures(report):
    (board,) = report.boards
    return {row.name: row.test[METRIC] for row in (*board.leading, *board.rows)}


def mixed_jobs(folder, random):
    """Seeds, ablations, two versions of the code, and baselines that differ between jobs."""
    sweep = Sweep(folder, size=20)
    for ranker in ("listnet", "lambdamart"):
        for encoder, strength in (("lsa", 0.2), ("bert", 1.5)):
            own = {
                "settings": {"encoder": encoder},
                "baseline_skill": strength,
                "sources": {"data": ranker, "code": ranker, "own": ""},
            }
            for seed in range(random.integers(1, 3)):
                sweep.job(ranker, random.random(), seed, **own)
    sweep.job("linear", 1)
    sweep.job("linear", 1, importance={"a": 0.1})
    sweep.job("linear", 2, settings={"columns.drop": ["a"]})


def run_in_another_order(folder, random):
    jobs = sorted(folder.iterdir())
    for job, second in zip(jobs, random.permutation(len(jobs)), strict=True):
        finished = f"2027-01-01T00:00:{second:02}+00:00"
        summary = read_checked(job / "metrics.json") | {"finished": finished}
        write_checked(job / "metrics.json", summary)
    return list(random.permutation(jobs))


@pytest.mark.parametrize("seed", range(3))
def test_the_same_jobs_give_the_same_report_in_any_order(tmp_path, seed):
    random = np.random.default_rng(seed)
    mixed_jobs(tmp_path, random)
    formats = [name for name in FORMATS if name != "html" or seed == 0]
    first = compare(tmp_path, by="ranker")
    again = compare(run_in_another_order(tmp_path, random), by="ranker")
    for name in formats:
        assert again.render(name) == first.render(name)


def test_an_ablation_is_tested_against_its_full_model_and_competes_nowhere(tmp_path):
    sweep = Sweep(tmp_path)
    full = sweep.job("linear", 0.3, importance={"whole": 0.1})
    sweep.job("linear", -1, features="few")
    sweep.job("mart", -1)
    ablated = sweep.job("linear", 5, settings={"columns.drop": ["a"]}, importance={"rest": 0.1})
    report = compare(tmp_path)
    expected = full.summary.test[METRIC]
    assert figures(report)["blend"] == figures(report)["selected"] == pytest.approx(expected)
    (contrast,) = report.ablations[report.boards[0]]
    assert contrast.pair.row.test == pytest.approx(ablated.summary.test)
    grid = report.render().partition("by ranker and feature set")[2].partition(": ablation")[0]
    assert f"{expected:.4f}" in grid
    assert f"{ablated.summary.test[METRIC]:.4f}" not in grid
    assert "Permutation importance: full/linear</h3>" in report.render("html")
    (by_drop,) = compare(tmp_path, by="columns.drop").comparisons.values()
    assert [row.name for row in by_drop.rows] == ["[a]", "(not set)"]


def test_each_distinct_baseline_has_a_row_named_by_what_differs(tmp_path):
    sweep, expected = Sweep(tmp_path), {}
    for encoder, skill in (("bert", 1.5), ("lsa", 0.2)):
        for ranker in ("linear", "mart"):
            job = sweep.job(ranker, settings={"encoder": encoder}, baseline_skill=skill)
        expected[f"popularity encoder={encoder}"] = job.summary.baselines["popularity"][METRIC]
    expected["random"] = job.summary.baselines["random"][METRIC]
    for report in (compare(tmp_path), compare(tmp_path, baseline="popularity")):
        (board,) = report.boards
        shown = {row.name: row.test[METRIC] for row in board.rows if row.kind == "baseline"}
        assert shown == pytest.approx(expected)
        assert report.baselines[board].name == "popularity encoder=bert"


def test_a_job_of_an_earlier_release_keeps_its_row_and_sets_no_other(tmp_path):
    sweep = Sweep(tmp_path)
    leaky = sweep.job(skill=5, baseline_skill=5, format=2).summary
    mended = sweep.job(skill=0.3, settings={"columns.drop": ["leak"]}, format=3).summary
    report = compare(tmp_path)
    shown = figures(report)
    assert shown["linear"] == pytest.approx(leaky.test[METRIC])
    assert shown["blend"] == shown["selected"] == pytest.approx(mended.test[METRIC])
    assert shown["popularity"] == pytest.approx(mended.baselines["popularity"][METRIC])
    assert "run again: linear. An earlier release" in report.boards[0].notes[0]


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Writes `t.csv`, in which `extra` gives the label away or is noise."""
    monkeypatch.chdir(tmp_path)
    signal, noise, extra = np.random.default_rng(0).normal(size=(3, 160))
    label = (signal + noise > 0.5).astype(int)

    def write(leak, path="t.csv"):
        ids = {"query": np.arange(160) // 8, "document": np.arange(160)}
        columns = {"signal": signal, "extra": extra + leak * label, "label": label}
        pl.DataFrame(ids | columns).write_csv(path)

    return write


def job(ranker, *overrides):
    return run("data=frame", "data.path=t.csv", f"ranker={ranker}", "split.folds=3", *overrides)


def assert_only(expected):
    report = compare("results")
    assert [row.jobs[0].job.path for row in report.boards[0].configurations] == [expected.path]
    assert figures(report)["blend"] == pytest.approx(figures(compare(expected))["blend"])
    assert {member.job.path for member in Model.load("results").members} == {expected.path}


def test_only_jobs_on_the_input_that_was_read_last_count_even_if_it_was_changed_back(table):
    table(leak=2)
    leaky = job("svr")
    table(leak=0)
    fixed = job("linear")
    assert_only(fixed)
    assert compare("results").superseded == {leaky.path: fixed.path}
    table(leak=2)
    assert job("svr").path == leaky.path
    assert_only(leaky)


def test_an_edit_is_noticed_although_the_file_is_then_read_in_another_way(table):
    table(leak=2)
    job("svr")
    table(leak=0)
    assert_only(job("linear", "data.features=[signal,extra]"))


def test_an_edit_of_a_joined_file_supersedes_the_jobs_that_joined_it(table):
    def join(leak):
        table(leak, "more.csv")
        pl.read_csv("more.csv").select("query", "document", more="extra").write_csv("more.csv")

    table(leak=0)
    join(leak=2)
    job("svr", "data.join=more.csv")
    join(leak=1)
    assert_only(job("linear", "data.join=more.csv"))


def test_an_edit_that_changes_no_value_costs_no_job(table):
    table(leak=0)
    first = job("svr")
    Path("t.csv").write_bytes(Path("t.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert job("svr").path == first.path
    job("linear")
    assert not compare("results").superseded


def test_the_deployed_blend_has_no_ablation(table):
    table(leak=0)
    full = job("linear", "ablate=features")
    assert {member.job.path for member in Model.load("results").members} == {full.path}


def test_two_first_stages_of_one_configuration_both_stand(table):
    table(leak=1)
    for column in ("signal", "extra"):
        job("linear", f"columns.first_stage={column}")
    stages = {f"first_stage first_stage={column}" for column in ("signal", "extra")}
    assert stages < figures(compare("results")).keys()


def test_the_baseline_to_beat_is_chosen_on_validation_queries(table):
    table(leak=0)
    part = (pl.col("query") % 3).replace_strict({0: "train", 1: "validation", 2: "test"})
    pl.read_csv("t.csv").with_columns(
        split=part,
        signal=pl.col("signal") + 5 * pl.col("label") * (part == "validation"),
        extra=pl.col("extra") + 5 * pl.col("label") * (part == "test"),
    ).write_csv("t.csv")
    run("data=frame", "data.path=t.csv", "ranker=linear", "columns.first_stage=extra")
    report = compare("results")
    assert figures(report)["first_stage"] > figures(report)["best_column"]
    assert [row.name for row in report.baselines.values()] == ["best_column"]


def test_the_case_of_a_leak_that_was_taken_out_of_the_file(shared, tmp_path, monkeypatch, capsys):
    case = shared / "cases/0.2/stale-rows-in-blend"
    monkeypatch.chdir(tmp_path)
    shutil.copy(case / "leaky.csv", "t.csv")
    for ranker in ("linear", "lambdamart"):
        run("data=frame", "data.path=t.csv", "data.features=[dwell]", f"ranker={ranker}")
    shutil.copy(case / "fixed.csv", "t.csv")
    run("data=frame", "data.path=t.csv", "ranker=linear")
    main(["report", "results", "--format", "json"])
    report = json.loads(capsys.readouterr().out)
    assert report["rows"][0]["test"][METRIC] == pytest.approx(0.674, abs=5e-4)
    assert {each["name"] for each in report["blend"]["weights"]} == {"linear", "best_column"}
    assert report["blend"]["test"][METRIC] == pytest.approx(0.674, abs=0.02)


def test_an_edit_inside_a_data_folder_supersedes_jobs_under_any_settings(tmp_path):
    folder, out = tmp_path / "data", tmp_path / "out"
    folder.mkdir()

    def run_on(seed, *settings):
        random, rows = np.random.default_rng(seed), np.arange(100)
        for start, name in ((0, "train.csv"), (100, "test.csv")):
            columns = {"x": random.random(100), "junk": random.random(100), "label": rows % 2}
            pl.DataFrame({"qid": (start + rows) // 5, **columns}).write_csv(folder / name)
        (folder / "notes.log").write_text(str(settings))
        return run("data=frame", f"data.path={folder}", "ranker=linear", *settings, f"out={out}")

    old = run_on(0)
    run_on(1, "data.ignore=[junk]")
    run_on(1, "data.relevant_from=1")
    superseded = json.loads(compare(out).render("json"))["superseded"]
    assert [Path(each).name for each in superseded] == [old.path.name]
