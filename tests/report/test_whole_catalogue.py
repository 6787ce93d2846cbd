"""Lists and list metrics where candidates are retrieved, and baselines rank the whole catalogue."""

import numpy as np
import polars as pl
import pytest
from rating_files import simulated_ratings

from neurank import NeurankError, compare, run


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ratings")
    simulated_ratings().write_csv(folder / "ratings.csv")
    holdout = {"size": 3, "min_ratings": 8, "negatives": "all", "depth": 25}
    return run(
        *("data=tables", f"data.path={folder}", f"out={tmp_path_factory.mktemp('out')}"),
        *(f"data.holdout.{key}={value}" for key, value in holdout.items()),
        *("features=collaborative", "ranker=linear", "without_personal=false"),
        "metrics=[mrr@25,novelty@5,coverage@5]",
    )


@pytest.mark.parametrize("row", ["popularity", "ease", "random", "linear"])
def test_the_lists_have_the_ranks_that_the_metrics_saw(job, row):
    report = compare(job, metrics=["mrr@25", "novelty@5", "coverage@5"])
    figures = report.per_query().filter(row=row)
    lists = report.losses(row, "mean_rating", figures["query"].to_list()).filter(row=row)
    novelty = pl.col("novelty").filter(pl.col("rank") <= 5).mean()
    found = lists.join(job.documents.select("document", "novelty"), "document", "left")
    found = found.group_by("query").agg(novelty, first=pl.col("rank").filter("relevant").min())
    found = found.sort("query")
    if row in ("popularity", "random"):  # Their ranks go beyond those that are all stored.
        assert found["first"].max() > 11
    np.testing.assert_allclose((1 / found["first"]).fill_null(0), figures["mrr@25"])
    np.testing.assert_allclose(found["novelty"], figures["novelty@5"])
    covered = lists.filter(pl.col("rank") <= 5)["document"].n_unique()
    stored = job.summary.baselines.get(row, job.summary.test)
    assert stored["coverage@5"] == covered / len(job.documents)


@pytest.mark.parametrize(("depth", "message"), [(20, "only the top 10"), (30, "Only the top 25")])
def test_coverage_below_what_was_stored_is_refused(job, depth, message):
    with pytest.raises(NeurankError, match=message):
        compare(job, metrics=[f"coverage@{depth}"]).render()


def test_a_metric_of_the_whole_list_is_shown_at_the_depth_of_the_lists(job):
    table = compare(job, metrics=["mrr"]).render("md", columns=["mrr"], rows=["linear"])
    assert "| MRR@25 |" in table
    assert f"{job.summary.test['mrr@25']:.4f}" in table


def test_a_baseline_validates_on_the_same_queries_as_the_rows_beside_it(tmp_path):
    simulated_ratings().write_csv(tmp_path / "ratings.csv")
    given = "data=tables", f"data.path={tmp_path}", "data.holdout.kind=leave_one_out"
    out = f"out={tmp_path.with_name('leave_one_out')}"
    jobs = [run(*given, "ranker=linear", f"seed={seed}", out) for seed in (0, 1)]
    stored = [job.queries.filter(part="validation")["baseline/ease/ndcg@5"].mean() for job in jobs]
    assert abs(stored[0] - stored[1]) > 0.01
    board = compare(jobs).boards[0]
    (ease,) = (row for row in board.rows if row.name == "ease")
    assert ease.validation["ndcg@5"] == pytest.approx(np.mean(stored))
    assert "mrr@100" in board.metrics
