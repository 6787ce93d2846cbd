"""What an earlier release stored still opens. The fixtures come from simulated data."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from neurank import read_frame, read_text
from neurank.cli.main import main
from neurank.data.formats.trec_files import read_run
from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.rankers.linear import Linear
from neurank.report.comparison import compare
from neurank.report.render.formats import FORMATS
from neurank.study.config.build import build_features
from neurank.study.config.composer import CONF, Composer, compose
from neurank.study.model import Model
from neurank.upgrade import DROPPED_SETTINGS, MOVED_CLASSES, upgraded_config

FORMAT1 = Path(__file__).parent / "fixtures" / "format1"
JOBS = sorted((FORMAT1 / "results").iterdir())
FORMAT2 = FORMAT1.with_name("format2")
JOBS2 = sorted((FORMAT2 / "results").iterdir())
FORMAT3 = FORMAT1.with_name("format3")
JOBS3 = sorted((FORMAT3 / "results").iterdir())
KEYS = ["query", "document"]


@pytest.fixture(scope="module")
def venues():
    return read_tables(FORMAT1 / "simulated", holdout=Holdout(size=4, min_ratings=10))


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_a_stored_model_gives_the_scores_that_it_gave(job, venues):
    model = Model.load(job)
    data = model.matrix(venues)
    tested = pl.read_parquet(job / "queries.parquet").filter(part="test", fold=1).select("query")
    rows = (
        read_run(job / "run.txt")
        .join(tested, on="query")
        .join(data.ids().with_columns(now=model.predict(data, fold=1)), on=["query", "document"])
    )
    assert len(rows) == 4 * len(tested) > 0
    np.testing.assert_allclose(rows["now"], rows["score"], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("convention", [None, "ranklib"])
def test_a_stored_result_folder_is_reported_whole(convention):
    report = compare(FORMAT1 / "results", convention=convention)
    document = json.loads(report.render("json"))
    reported = [row for row in document["rows"] if row["kind"] == "configuration"]
    assert len(reported) == len(JOBS)
    if convention is None:
        stored = [json.loads((job / "metrics.json").read_bytes())["test"]["ndcg@5"] for job in JOBS]
        assert sorted(row["test"]["ndcg@5"] for row in reported) == pytest.approx(sorted(stored))
        assert all("simulated" in report.render(format) for format in FORMATS)


@pytest.mark.parametrize("job", JOBS + JOBS2, ids=lambda job: job.name)
def test_a_stored_job_reruns_on_its_candidates_and_says_that_figures_may_differ(
    job, tmp_path, tmp_path_factory, monkeypatch, capsys
):
    monkeypatch.chdir(job.parents[1])
    cache = tmp_path_factory.getbasetemp() / "rerun-cache"
    assert main(["run", "--config-path", str(job), f"out={tmp_path}", f"cache={cache}"]) == 0
    assert "its figures may differ" in capsys.readouterr().err
    (again,) = tmp_path.glob("[!.]*")
    then, now = read_run(job / "run.txt"), read_run(again / "run.txt")
    assert len(then.join(now, on=KEYS)) == len(then) == len(now)


def test_a_moved_class_is_one_that_an_option_names():
    options = "".join(file.read_text() for file in CONF.rglob("*.yaml"))
    assert set(MOVED_CLASSES.values()) <= set(re.findall(r"_target_: ([\w.]+)", options))


def test_a_dropped_setting_leaves_a_saved_model_and_a_config(tmp_path, monkeypatch):
    features, labels = np.array([[0.0], [1.0]]), [0, 1]
    Linear(l2=7.0).fit(features, labels, qid=["a", "a"]).save(tmp_path / "saved.npz")
    monkeypatch.setitem(DROPPED_SETTINGS, "Linear", ("l2",))
    assert Linear.load(tmp_path / "saved.npz").l2 == Linear().l2
    ours, theirs = {"_target_": "neurank.rankers.linear.Linear"}, {"_target_": "mine.Linear"}
    stored = {"ours": ours | {"l2": 7.0}, "theirs": theirs | {"l2": 7.0}}
    assert upgraded_config(stored) == stored | {"ours": ours}


def test_a_rerun_finds_a_stored_tracker_and_its_features_follow_the_encoder(tmp_path, venues):
    stored = yaml.safe_load((JOBS[0] / "config.yaml").read_text())
    stored["logger"] = {
        "_target_": "neurank.study.tracking.to_mlflow",
        "_partial_": True,
        "folder": "results/.mlflow",
        "uri": "sqlite:///a.db",
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(stored))
    config = Composer(path=tmp_path).compose(["out=new", "encoder.dimensions=3"])
    assert (
        config.logger == compose(["logger=mlflow", "out=new", "logger.uri=sqlite:///a.db"]).logger
    )
    features = build_features(config).fit(venues)
    assert features.features["emb_crowd"].encoder is features.encoder
    assert features.encoder.dimensions == 3


@pytest.mark.parametrize("job", JOBS2, ids=lambda job: job.name)
def test_a_model_of_format_2_gives_the_scores_that_it_gave(job, venues):
    model = Model.load(job)
    if job.name.startswith("simulated_clicks"):
        data = read_frame(FORMAT2 / "simulated_clicks.csv")
    elif job.name.startswith("simulated_search"):
        data = read_text(FORMAT2 / "simulated_search", depth=10)
    else:
        data = venues
    data = model.matrix(data)
    then = pl.read_parquet(job / "scores.parquet").filter(part="test", fold=1).drop_nulls("score")
    rows = then.join(data.ids().with_columns(now=model.predict(data, fold=1)), on=KEYS)
    assert len(rows) == len(then) > 0
    assert rows["score"].n_unique() > 1
    np.testing.assert_allclose(rows["now"], rows["score"], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("jobs", [JOBS2, JOBS3], ids=["format2", "format3"])
def test_a_later_result_folder_is_reported_whole(jobs):
    document = json.loads(compare(jobs[0].parent).render("json"))
    reported = [row["test"]["ndcg@5"] for row in document["rows"] if row["kind"] == "configuration"]
    stored = [json.loads((job / "metrics.json").read_bytes())["test"]["ndcg@5"] for job in jobs]
    assert sorted(reported) == pytest.approx(sorted(stored))


@pytest.mark.parametrize("job", JOBS3, ids=lambda job: job.name)
def test_a_model_of_format_3_gives_the_scores_that_it_gave(job):
    """Its data has repeated queries, a display position and a rescaled column."""
    model = Model.load(job)
    path = FORMAT3 / "simulated_clicks.csv"
    data = read_frame(path, query="search", model_columns=model.column_kinds)
    then = pl.read_parquet(job / "scores.parquet").filter(part="test", fold=1)
    rows = then.join(data.ids().with_columns(now=model.predict(data, fold=1)), on=KEYS)
    assert len(rows) == len(then) > 0
    assert rows["score"].n_unique() > 1
    np.testing.assert_allclose(rows["now"], rows["score"], rtol=1e-3, atol=1e-4)
