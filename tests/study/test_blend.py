import numpy as np
import polars as pl
import pytest
from job_folders import Sweep
from scipy.stats import zscore

from neurank.data.missing_queries import NO_CANDIDATE
from neurank.rankers.column import LAST
from neurank.results.blend import blend, standardised
from neurank.results.selection import QueryMetrics, ScoredJob, select

METRIC = "ndcg@5"


def candidates(jobs):
    return [ScoredJob(job, QueryMetrics.of(job.queries, [METRIC])) for job in jobs]


def blended(jobs):
    return blend(candidates(jobs), METRIC, "default")


def figure(result):
    return np.mean([repeat.test[METRIC].mean() for repeat in result.repeats])


def test_scores_are_standardised_per_query():
    scores = np.array([3, 1, 8, 1e200, -1e200, 0.1, 0.1, 0.1])
    expected = [*zscore([3, 1, 8]), 1, -1, 0, 0, 0]
    assert standardised(scores, np.array([0, 3, 5, 8])) == pytest.approx(expected)


def test_a_missing_value_ranks_last_and_flattens_nothing():
    values = standardised(np.array([1, 2, 3, LAST, LAST, LAST]), np.array([0, 4, 6]))
    assert values[3] < values[0] < values[1] - 0.5 < values[2] - 1
    assert values[4:].tolist() == [0, 0]


def test_the_blend_of_equal_rankers_beats_each_and_bad_ones_get_no_say(tmp_path):
    sweep = Sweep(tmp_path, size=400)
    good = [sweep.job(name, skill=0.8) for name in "abc"]
    bad = [sweep.job("random", skill=0), sweep.job("reversed", skill=-1)]
    result = blended(good + bad)
    assert figure(result) > max(job.summary.test[METRIC] for job in good) + 0.02
    assert {name for _, _, name, _ in result.weights} == {j.summary.configuration for j in good}


def test_copies_of_a_configuration_do_not_outvote_the_others(tmp_path):
    sweep = Sweep(tmp_path)
    jobs = [sweep.job("a", skill=1), sweep.job("b", skill=1)]
    copies = [sweep.job("a", skill=1, configuration=f"copy{n}") for n in range(5)]
    assert figure(blended(jobs + copies)) == pytest.approx(figure(blended(jobs)))


def test_documents_that_only_a_later_job_retrieved_are_ranked(tmp_path):
    sweep = Sweep(tmp_path)
    narrow, wide = sweep.job("narrow", skill=0), sweep.job("wide", skill=5)
    missed = pl.col("document").is_in(["town0", "town1", "town2"])
    rows = narrow.rows().with_columns(score=pl.when(~missed).then("score"))
    rows.write_parquet(narrow.path / "scores.parquet")
    assert figure(blended([narrow, wide])) == pytest.approx(wide.summary.test[METRIC])


def test_jobs_that_retrieved_the_same_documents_for_other_queries_differ(tmp_path):
    sweep = Sweep(tmp_path)
    jobs = [sweep.job(name, skill=1) for name in "ab"]
    whole = jobs[0].run()
    for job, query in zip(jobs, whole["query"].unique(maintain_order=True), strict=False):
        missed = (pl.col("query") == query) & (pl.col("document") == "town0")
        rows = job.rows().with_columns(score=pl.when(~missed).then("score"))
        rows.write_parquet(job.path / "scores.parquet")
        assert len(job.run()) == len(whole) - 1
    assert len(blended(jobs).runs[0]) == len(whole)


def test_the_stand_in_of_a_job_that_retrieved_nothing_takes_no_rank(tmp_path):
    sweep = Sweep(tmp_path)
    empty, wide = sweep.job("empty", skill=5), sweep.job("wide", skill=5)
    rows = empty.rows().unique(["fold", "part", "query"], maintain_order=True)
    rows = rows.with_columns(document=pl.lit(NO_CANDIDATE), label=pl.col("label") * 0)
    rows.write_parquet(empty.path / "scores.parquet")
    assert figure(blended([empty, wide])) == pytest.approx(wide.summary.test[METRIC])


def test_the_blend_of_noise_stays_at_chance(tmp_path):
    sweep = Sweep(tmp_path, size=600)
    jobs = [sweep.job(name) for name in "abcdefgh"]
    # One query's nDCG has a deviation near .2, so a mean of 600 has .008.
    assert figure(blended(jobs)) == pytest.approx(
        jobs[0].summary.baselines["random"][METRIC], abs=0.02
    )


def test_each_seed_and_fold_is_the_weighted_sum_of_its_own_scores(tmp_path):
    sweep = Sweep(tmp_path)
    jobs = [sweep.job(name, skill=1, seed=seed) for name in "ab" for seed in (0, 1)]
    result = blended(jobs)
    z = ((pl.col("score") - pl.mean("score")) / pl.col("score").std(ddof=0)).over("query")
    by_key = {(job.summary.seed, job.summary.configuration): job for job in jobs}
    expected = pl.concat(
        by_key[1, name].rows().filter(part="test", fold=fold).with_columns(score=weight * z)
        for seed, fold, name, weight in result.weights
        if seed == 1
    )
    expected = expected.group_by("query", "document").agg(pl.sum("score")).sort("query", "document")
    run = result.runs[1].sort("query", "document")
    assert run["score"].to_numpy() == pytest.approx(expected["score"].to_numpy())


def test_an_inflated_validation_figure_competes_only_with_its_like(tmp_path):
    sweep = Sweep(tmp_path)
    fair, old = sweep.job("a", skill=0.1), sweep.job("b", skill=3, fair_validation=False)
    selection = select(candidates([fair, old]), METRIC)
    assert (selection.deploy, selection.left_out) == (fair, [old.summary.configuration])
    assert figure(blended([fair, old])) == pytest.approx(fair.summary.test[METRIC])
    assert not select(candidates([old]), METRIC).fair
