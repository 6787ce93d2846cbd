"""Scores for a model's own training queries never pass as a row of a report."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from neurank.cli.main import main
from neurank.data.formats.trec_files import read_run
from neurank.errors import FileError
from neurank.report.comparison import compare
from neurank.study.job.running import run

FORMAT1 = Path(__file__).parents[1] / "fixtures" / "format1"


def table(name, seed, queries=range(20)):
    """Every table numbers its queries and documents alike."""
    random = np.random.default_rng(seed)
    rows = pl.DataFrame({"query": np.arange(160) // 8, "document": np.arange(160) % 8})
    rows = rows.with_columns(a=random.random(160), b=random.random(160))
    rows = rows.with_columns(label=random.integers(3, size=160))
    rows = rows.filter(pl.col("query").is_in(list(queries)))
    rows.write_csv(name)
    return rows


def train(name, out="results"):
    return run("data=frame", f"data.path={name}", "ranker=linear", f"out={out}")


def score(model, name, *overrides):
    """The queries that are tagged as seen in training."""
    data = ["data=frame", f"data.path={name}"] if name else []
    assert main(["score", f"model={model}", *data, *overrides, "out=scored.txt"]) == 0
    return set(read_run("scored.txt", tags=True).filter(tag="neurank-trained")["query"])


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table("a.csv", 0)
    return train("a.csv")


def test_a_run_on_the_training_queries_is_refused_under_any_name(job):
    assert len(score(shutil.copytree(job.path / "model", "deployed"), "a.csv")) == 20
    with pytest.raises(FileError, match="trained on 20 of the test queries"):
        compare("results", runs=[shutil.copy("scored.txt", "bm25.txt")])


def test_one_fold_has_seen_all_but_its_test_queries(job):
    others = job.queries.filter(pl.col("fold") != 2, part="test")
    assert score(job.path, "a.csv", "fold=2") == set(others["query"])


def test_training_queries_are_known_among_new_ones_that_reuse_ids(job):
    pl.concat([table("b.csv", 0, range(3)), table("b.csv", 1, range(3, 20))]).write_csv("b.csv")
    assert score(job.path, "b.csv") == {"0", "1", "2"}


def test_training_queries_are_known_without_labels_or_with_other_features(job):
    rows = table("b.csv", 0)
    rows.drop("label").filter(pl.col("document") < 4).write_csv("b.csv")
    rows.with_columns(pl.col("a").round(1)).write_csv("c.csv")
    assert len(score(job.path, "b.csv")) == len(score(job.path, "c.csv")) == 20


def test_new_queries_with_the_same_ids_make_an_ordinary_row(job):
    table("b.csv", 1)
    train("b.csv", "other")
    assert score(job.path, "b.csv") == set()
    assert "scored.txt" in [
        row.name for row in compare("other", runs=["scored.txt"]).boards[0].rows
    ]


def test_a_given_test_part_was_never_trained_on(job):
    split = pl.when(pl.col("query") < 15).then(pl.lit("train")).otherwise(pl.lit("test"))
    table("b.csv", 1).with_columns(split=split).write_csv("b.csv")
    given = train("b.csv", "other")
    assert score(given.path, "b.csv") == {str(query) for query in range(15)}
    rows = {row.name: row.test for row in compare("other", runs=["scored.txt"]).boards[0].rows}
    assert rows["scored.txt"] == pytest.approx(rows["linear"])


def test_the_models_and_runs_of_release_0_1_are_covered_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = next((FORMAT1 / "results").glob("*lambdamart*"))
    data = ["data=tables", f"data.path={FORMAT1}/simulated", "data.holdout.size=4"]
    assert len(score(old, None, *data, "data.holdout.min_ratings=10")) == 12
    Path("old.txt").write_text(Path("scored.txt").read_text().replace("-trained", ""))
    with pytest.raises(FileError, match="own training"):
        compare(old, runs=["old.txt"])
    honest = shutil.copy(old / "run.txt", "honest.txt")
    assert "honest.txt" in [row.name for row in compare(old, runs=[honest]).boards[0].rows]


@pytest.mark.parametrize(
    "override",
    ["ranker=listnet", "ranker.l2=77", "columns.drop=a", "features=ltr_c", "split.folds=3"],
)
def test_an_override_that_cannot_change_the_model_is_refused(job, override, capsys):
    command = ["score", f"model={job.path}", "data=frame", "data.path=a.csv", "out=scored.txt"]
    assert main([*command, override]) == 1
    assert override.partition("=")[0].partition(".")[0] in capsys.readouterr().err
    assert not Path("scored.txt").exists()


def test_overrides_may_repeat_the_training_but_not_change_the_encoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = ["data.people=12", "data.venues=200", "features=embeddings_raw", "ranker=linear"]
    given += ["encoder.dimensions=4", "columns.drop=[s_cat*]"]
    job = run(*given)
    assert len(score(job.path, None, *given)) == 12
    assert main(["score", f"model={job.path}", *given[:2], "encoder.dimensions=8", "out=x"]) == 1
    assert score(job.path, None, *given[:2], "data.seed=1") == set()


def test_a_model_gets_its_columns_whatever_new_data_makes_of_them(job):
    """In this table `a` looks like a row number, which would be no feature."""
    rows = table("b.csv", 1).with_columns(a=pl.int_range(160))
    rows.write_csv("b.csv")
    score(job.path, "b.csv")
    assert read_run("scored.txt")["score"].n_unique() == 160
