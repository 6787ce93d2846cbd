"""Baselines compete in `selected` and the blend, and then score new data. All data is simulated."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from job_folders import Sweep

from neurank.cli.main import main
from neurank.data.demo import simulate
from neurank.data.formats.trec_files import read_run
from neurank.errors import NeurankError
from neurank.report.comparison import compare
from neurank.study.job.running import run
from neurank.study.model import Model

METRIC = "ndcg@5"
PAIR = ["query", "document"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def board_of(folder, **job):
    for seed in (0, 1):
        Sweep(folder, size=200).job(seed=seed, **job)
    return compare(folder).boards[0]


def figures(board):
    return {row.name: row.test[METRIC] for row in (*board.leading, *board.rows)}


def test_a_baseline_that_is_clearly_best_is_selected_and_is_the_blend(tmp_path):
    board = board_of(tmp_path, skill=0.1, baseline_skill=3, rival_baselines=["popularity"])
    shown = figures(board)
    assert shown["blend"] == shown["selected"] == pytest.approx(shown["popularity"])
    assert {board.names[name] for *_, name in board.selected.selection.choices} == {"popularity"}
    assert board.selected.configurations == 1
    assert not board.notes


def test_a_baseline_that_is_clearly_worse_changes_nothing(tmp_path):
    shown = figures(board_of(tmp_path, skill=2, baseline_skill=0, rival_baselines=["popularity"]))
    assert shown["blend"] == shown["selected"] == pytest.approx(shown["linear"])


def test_an_equal_baseline_with_other_errors_adds_to_the_blend(tmp_path):
    shown = figures(board_of(tmp_path, skill=1, baseline_skill=1, rival_baselines=["popularity"]))
    assert shown["blend"] > max(shown["linear"], shown["popularity"]) + 0.01


def test_a_folder_of_an_earlier_release_keeps_its_blend(tmp_path):
    shown = figures(board_of(tmp_path, skill=0.1, baseline_skill=3))
    assert shown["blend"] == shown["selected"] == pytest.approx(shown["linear"])


def table(name, seed):
    """The lower `distance`, the higher the label."""
    rows = pl.DataFrame(np.random.default_rng(seed).normal(size=(480, 2)), ["noise", "distance"])
    rows = rows.with_columns(
        query=pl.int_range(480) // 8 + 100 * seed,
        document=pl.int_range(480),
        label=(pl.col("distance") < 0).cast(int),
    )
    rows.write_csv(name)
    return rows.with_columns(pl.col(PAIR).cast(pl.String))


def assert_ranks_by(scores, rows):
    both = read_run("run.txt").join(rows.with_columns(wanted=scores), PAIR)
    assert len(both) == len(rows)
    assert both.select(pl.col("score", "wanted").rank().over("query")).pipe(
        lambda ranks: ranks["score"].equals(ranks["wanted"])
    )


@pytest.mark.parametrize("first_stage", [[], ["columns.first_stage=-distance"]])
def test_a_winning_column_scores_new_data_as_the_report_says(first_stage):
    table("table.csv", 0)
    new, data = table("new.csv", 1), ["data=frame", "data.path=new.csv", "out=run.txt"]
    job = run(
        "data=frame", "data.path=table.csv", "ranker=column", "ranker.column=noise", *first_stage
    )
    report = compare("results")
    document = json.loads(report.render("json"))
    winner = "first_stage" if first_stage else "best_column"
    assert {each["name"] for each in document["blend"]["weights"]} == {winner}
    assert winner in report.render("html")

    baseline = [f"{key}={value}" for key, value in document["selected"]["deploy_baseline"].items()]
    for model in ([f"model={document['blend']['deploy']}"], baseline):
        assert main(["score", *model, *data]) == 0
        assert_ranks_by(-pl.col("distance"), new)

    # With another job beside it, no folder makes the blend of this job alone.
    shutil.copytree(job.path, "results/other")
    assert compare(job.path).boards[0].deploy is None


def test_a_first_stage_that_the_model_does_not_read_does_not_compete():
    table("table.csv", 0)
    given = "columns.first_stage=-distance", "columns.keep=noise"
    job = run("data=frame", "data.path=table.csv", "ranker=linear", *given)
    with pytest.raises(NeurankError, match="first_stage"):
        Model.load(job.path, baseline="first_stage")
    with pytest.raises(NeurankError, match="Give a job folder"):
        Model.load("results", baseline="best_column")


def test_a_venues_mean_rating_scores_new_people_unless_they_lack_it():
    small = "data.people=10", "data.venues=100", "features=ltr_c", "without_personal=false"
    model = Model.load(run(*small, "ranker=linear").path, baseline="mean_rating")
    new = simulate(people=3, venues=100, seed=1)
    data = model.matrix(new)
    for rows in np.split(np.arange(len(data.labels)), data.offsets[1:-1]):
        scores, wanted = model.predict(data)[rows], data.baselines["mean_rating"][rows]
        assert np.corrcoef(scores, wanted)[0, 1] == pytest.approx(1)

    (rated,) = new.collections
    unrated = replace(
        rated, listings=rated.listings.with_columns(rating=None), reviews=rated.reviews.clear()
    )
    with pytest.raises(NeurankError, match="mean_rating, which this data lacks"):
        model.matrix(replace(new, collections=[unrated]))
