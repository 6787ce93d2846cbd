"""Slices and single queries of stored jobs."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from job_folders import Sweep

from neurank import NeurankError, compare
from neurank.evaluation.runs import evaluate
from neurank.report.slices import _parts

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    sweep = Sweep(tmp_path_factory.mktemp("results"), size=40)
    skills = {"linear": 0.5, "mart": 0.6}
    return {name: [sweep.job(name, skills[name], seed) for seed in range(3)] for name in skills}


@pytest.fixture(scope="module")
def report(jobs):
    return compare([*jobs["linear"], *jobs["mart"]])


def figures_of(jobs):
    return pl.concat(job.queries for job in jobs).filter(part="test")


def test_a_slice_has_the_mean_of_its_queries_over_the_seeds(report, jobs):
    expected = figures_of(jobs["mart"]).group_by("context/season").agg(pl.mean("ndcg@5"))
    found = report.slices("season").filter(row="mart")
    assert dict(found["slice", "mean"].rows()) == pytest.approx(dict(expected.rows()))


def test_a_slice_of_all_queries_has_the_reports_own_tests(report):
    whole = {row.name: test.p for row, test in report.against_baseline.items()}
    found = report.slices("relevant=100").drop_nulls("p")
    assert dict(found["row", "p"].rows()) == pytest.approx(whole)


def test_a_baseline_that_is_not_shown_still_serves(jobs):
    found = compare(jobs["mart"], baseline="selected").slices("season")
    assert set(found.filter(row="mart")["p"]) == {1}


@given(
    st.lists(st.none() | st.floats(-1e9, 1e9) | st.integers(0, 3).map(float), min_size=1),
    st.lists(st.floats(-5, 5), max_size=3).map(sorted),
)
def test_every_query_is_in_one_slice_with_those_of_equal_value(values, cuts):
    names, masks = zip(*_parts(pl.Series("x", values, pl.Float64), cuts), strict=True)
    assert (np.sum(masks, axis=0) == 1).all()
    assert len(set(names)) == len(names)
    assert len(set(zip(values, np.argmax(masks, axis=0), strict=True))) == len(set(values))


def test_the_losses_are_the_largest_over_seeds_and_in_order(report, jobs):
    one, other = (
        figures_of(jobs[n]).group_by("query").agg(pl.mean("ndcg@5")).sort("query") for n in jobs
    )
    gaps = one.select("query", gap=one["ndcg@5"] - other["ndcg@5"]).sort("gap")
    found = report.losses("linear", "mart", 3)
    assert found["query"].unique(maintain_order=True).equals(gaps["query"].head(3))


@pytest.mark.parametrize("row", ["blend", "selected", "mart", "popularity"])
def test_a_list_has_the_figure_that_stands_above_it(report, jobs, row):
    queries = [f"q{number:03}" for number in range(40)]
    lists = report.losses(row, "linear", queries).filter(row=row)
    run = lists.select("query", "document", score=-pl.col("rank").cast(pl.Float64))
    measured = evaluate(jobs["mart"][0].judgements(), run, ["ndcg@5"])
    shown = lists.unique("query").sort("query")
    assert shown["list_figure"].to_list() == pytest.approx(measured["ndcg@5"].to_list())
    assert shown["figure"].mean() == pytest.approx(
        report.per_query().filter(row=row)["ndcg@5"].mean()
    )


def test_below_the_depth_only_relevant_documents_follow(report, jobs):
    found = report.losses("mart", "linear", "q007", depth=2).filter(row="mart")
    relevant = jobs["mart"][0].judgements().filter(pl.col("label") >= 1, query="q007")
    assert found["rank"].head(2).to_list() == [1, 2]
    assert found["relevant"][2:].all()
    assert set(found.filter("relevant")["document"]) == set(relevant["document"])


@pytest.mark.parametrize("format", ["format1", "format2"])
def test_an_earlier_releases_folder_has_slices_and_lists_without_titles(format):
    report = compare(FIXTURES / format / "results")
    sizes = report.slices("relevant").filter(row="random").group_by("data").agg(pl.sum("queries"))
    assert dict(sizes.rows()) == {board.title: len(board.queries) for board in report.boards}
    lists = report.losses("random", "blend")
    assert lists["title"].null_count() == len(lists) > 0
    with pytest.raises(NeurankError, match="earlier release"):
        report.slices("history_length")


def test_coverage_is_in_the_records_too(tmp_path):
    sweep = Sweep(tmp_path, size=6)
    job, _ = (sweep.job(ranker, catalogue_size=10) for ranker in ("linear", "mart"))
    firsts = job.run().sort("score").group_by("query").last()["document"]
    report = compare(tmp_path, metrics=["mrr", "coverage@1"], by="ranker")
    (row,) = (row for row in json.loads(report.render("json"))["rows"] if row["name"] == "linear")
    assert row["test"]["coverage@1"] == firsts.n_unique() / 10
    assert "coverage@1" in report.render("csv")
