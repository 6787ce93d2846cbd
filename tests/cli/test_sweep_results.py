"""What a sweep leaves: a blend to deploy, ablations, baselines and tuning trials."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from neurank.cli.main import main
from neurank.data.formats.trec_files import read_run
from neurank.errors import NeurankError
from neurank.report.comparison import compare
from neurank.results.ablation import ablations
from neurank.results.store import read_jobs
from neurank.study.job.running import run
from neurank.study.model import Model

DEMO = ["data.people=20", "data.venues=200"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Simulated jobs whose column `s_rev` is computed in two ways."""
    out = tmp_path_factory.mktemp("sweep")
    grid = ["features.s_rev.classifier=svm,knn", "ranker=linear,rankboost"]
    main(["run", "-m", *DEMO, *grid, f"out={out}"])
    return out


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.normal(size=(240, 3)), schema=["signal", "rank", "c"])
    rows.with_columns(
        query=pl.int_range(240) // 8, label=(pl.col("signal") > 0).cast(int), rank=-pl.col("signal")
    ).write_csv("table.csv")
    return ["data=frame", "data.path=table.csv", "ranker=linear"]


def test_a_result_folder_scores_as_the_reports_blend(sweep):
    jobs = read_jobs(sweep)[0]
    result = compare(sweep).boards[0].blend.blend
    classifier = {
        j.summary.configuration: j.summary.settings["features.s_rev.classifier"] for j in jobs
    }
    fold = next(
        number
        for number in range(1, 6)
        # Both classifiers, and a baseline.
        if len({classifier.get(name) for _, f, name, _ in result.weights if f == number}) == 3
    )
    main(["score", f"model={sweep}", *DEMO, f"fold={fold}", "out=run.txt"])
    tested = jobs[0].queries.filter(part="test", fold=fold).select("query")
    both = result.runs[0].join(tested, "query").join(read_run("run.txt"), ["query", "document"])
    assert len(both)
    assert both["score"].to_numpy() == pytest.approx(both["score_right"], abs=1e-5)
    with open("run.txt") as lines:
        untagged = {line.split()[0] for line in lines if line.split()[-1] == "neurank"}
    assert untagged == set(tested["query"])


def test_a_result_folder_suggests(sweep, capsys):
    main(["suggest", f"model={sweep}", *DEMO, "requests=q0001", "top=2", "fetch=false"])
    assert "#" not in (text := capsys.readouterr().out)
    assert "q0001" in text


def test_a_result_folder_is_no_model_for_ranklib(sweep, capsys):
    assert main(["export", str(sweep), "--ranklib", "model.txt"])
    assert "Give one of its job folders" in capsys.readouterr().err


def test_a_result_folder_protects_the_inputs_of_its_jobs(table, capsys):
    run(*table)
    shutil.copy("table.csv", "new.csv")
    assert main(["score", "model=results", "data=frame", "data.path=new.csv", "out=table.csv"])
    assert "could destroy an input (a job's data.path)" in capsys.readouterr().err


def test_only_the_best_configuration_runs_without_personal_columns(sweep):
    jobs = read_jobs(sweep)[0]
    best = max(jobs, key=lambda job: job.summary.validation["ndcg@5"])
    assert len(jobs) == 4
    assert [job for job in jobs if job.without_personal] == [best]
    baseline = best.without_personal.summary
    assert (baseline.ranker, baseline.split) == (best.summary.ranker, best.summary.split)
    assert "rating_mean" in baseline.columns
    assert "s_rev" not in baseline.columns


def test_a_folder_with_two_data_sets_names_the_setting_to_give(sweep, table):
    shutil.copytree(sweep, "results")
    run(*table)
    with pytest.raises(NeurankError, match=r"trained_on= with one of: demo, table\.csv"):
        Model.load("results")
    assert Model.load("results", trained_on="table.csv").columns == ["signal", "rank", "c"]


@pytest.mark.parametrize(
    ("given", "groups"),
    [
        (["ablate=features"], {"signal", "rank", "c"}),
        (["ablate=[1-2,3]"], {"1-2", "3"}),
        (["ablate=features", "columns.drop=rank", "+hydra.job.env_set.A=b"], {"signal", "c"}),
    ],
)
def test_ablate_adds_a_job_per_group(table, given, groups, capsys):
    main(["run", *table, *given])
    summaries = [job.summary for job in read_jobs("results")[0]]
    full = max(summaries, key=lambda summary: len(summary.columns))
    assert sorted(ablations(summaries).values()) == [
        (full.configuration, g) for g in sorted(groups)
    ]
    assert len(summaries) == len(groups) + 1
    table = capsys.readouterr().out.partition(": ablation,")[2]
    assert all(f"without {group} " in table for group in groups)


def test_a_declared_first_stage_is_a_baseline_even_if_it_is_dropped(table):
    job = run(*table, "columns.first_stage=-rank", "columns.keep=c")
    assert job.summary.baselines["first_stage"]["ndcg@5"] == pytest.approx(1)
    assert job.summary.baselines["best_column"]["ndcg@5"] < 0.8


def test_queries_with_nothing_relevant_can_be_skipped(table):
    rows = pl.read_csv("table.csv")
    rows.with_columns(label=pl.col("label") * (pl.col("query") >= 10)).write_csv("table.csv")
    assert run(*table, "skip_empty=true").queries["query"].n_unique() == 20


def test_every_trial_is_kept(table):
    job = run(*table, "tune.trials=3", "tune.seconds=60")
    assert job.trials.select("fold", "number").rows() == [
        (fold, number) for fold in range(1, 6) for number in (1, 2, 3)
    ]
    assert [list(json.loads(text)) for text in job.trials["settings"][:2]] == [[], ["l2"]]
    assert run(*table, "tune.seconds=1e-9").summary.trials == 1


@pytest.mark.parametrize(("fold", "tagged"), [([], 30), (["--fold", "1"], 24)])
def test_an_exported_model_tags_its_training_queries(table, fold, tagged):
    main(["export", str(run(*table, "columns.drop=rank").path), "--ranklib", "model.txt", *fold])
    main(["score", "model=model.txt", *table[:2], "columns.drop=rank", "out=run.txt"])
    with open("run.txt") as lines:
        assert len({line.split()[0] for line in lines if "neurank-trained" in line}) == tagged
