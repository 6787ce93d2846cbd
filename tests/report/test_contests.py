"""Fair verdicts, the blend's row, the baselines and the ablation table."""

import numpy as np
import polars as pl
import pytest
from job_folders import Sweep

from neurank.rankers.linear import Linear
from neurank.report.comparison import compare
from neurank.results.store import baseline_folder
from neurank.study.cross_validation import cross_validate

METRIC = "ndcg@5"


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path)


def comparison(sweep, key):
    (found,) = compare(sweep.folder, by=key).comparisons.values()
    return found


def figures(rows):
    return {row.name: pytest.approx(row.test[METRIC]) for row in rows}


def mean(*jobs):
    return np.mean([job.summary.test[METRIC] for job in jobs])


def test_a_comparison_averages_the_other_settings_that_all_values_ran(sweep):
    full = [sweep.job("linear", 0.5), sweep.job("mart", 1)]
    small = [sweep.job(ranker, 0.5, features="ltr_c") for ranker in ("linear", "mart")]
    sweep.job("listnet", 9)
    sweep.job("mart", 9, seed=1, features="ltr_c")
    found = comparison(sweep, "features")
    assert figures(found.rows) == {"full": mean(*full), "ltr_c": mean(*small)}
    assert len(found.contrasts) == 1
    assert "1 of full" in found.notes[0]
    assert "1 of ltr_c" in found.notes[0]


def test_a_verdict_says_when_it_averages_feature_sets(sweep):
    for features, averages in (("full", False), ("ltr_c", True)):
        sweep.job("listnet", features=features)
        sweep.job("mart", features=features)
        words = " ".join(compare(sweep.folder).render().split())
        assert ("family and averaged over the other settings" in words) is averages


def test_a_value_of_a_rankers_setting_is_not_compared_with_another_ranker(sweep):
    jobs = {str(l2): sweep.job(settings={"ranker.l2": l2}) for l2 in (1, 2)}
    sweep.job("mart", 9)
    assert figures(comparison(sweep, "ranker.l2").rows) == {k: mean(j) for k, j in jobs.items()}


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ({"features": "ltr_c"}, "features"),
        ({"settings": {"tune.trials": 20}}, "tune.trials"),
        ({"seed": 1}, "seed"),
    ],
)
def test_sides_that_differ_in_something_else_get_no_verdict(sweep, other, why):
    sweep.job("listnet", 3)
    sweep.job("mart", **other)
    report = compare(sweep.folder, by="family")
    assert (report.verdicts, comparison(sweep, "family").contrasts) == ({}, [])
    assert f"also differ in {why}." in " ".join(report.comparisons[report.boards[0]].notes)


def test_one_configuration_against_a_grid_is_declined_or_made_equal(sweep):
    trees = sweep.job("mart", 0.5)
    for dropout in range(6):
        sweep.job("listnet", 3, settings={"ranker.dropout": dropout})
    found = comparison(sweep, "ranker")
    assert (found.contrasts, compare(sweep.folder).verdicts) == ([], {})
    assert "6 and 1 configurations" in found.notes[0]

    default = sweep.job("listnet", 0.5)
    (verdict,) = compare(sweep.folder).verdicts.values()
    rows = verdict.pair.row, verdict.pair.other
    assert figures(rows) == {"neural": mean(default), "trees": mean(trees)}

    for leaves in range(6):
        sweep.job("mart", settings={"ranker.num_leaves": leaves})
    found = comparison(sweep, "ranker")
    assert ([row.configurations for row in found.rows], found.notes) == ([7, 7], [])
    assert found.contrasts[0].significant


def test_rows_that_repeat_another_do_not_count_in_holms_correction(sweep):
    sweep.job(skill=1)
    report = compare(sweep.folder)
    tested = {row.name: each for row, each in report.against_baseline.items()}
    assert tested.keys() == {"blend", "selected", "linear", "random"}
    least = min(tested.values(), key=lambda each: each.p)
    assert least.p_holm == pytest.approx(2 * least.p, abs=0)
    tested = {
        r.name: c for r, c in compare(sweep.folder, baseline="blend").against_baseline.items()
    }
    assert (tested["linear"].p, tested["linear"].family) == (1, 2)


def test_seeds_that_disagree_are_no_evidence(sweep):
    for seed, skill in enumerate([0, 0, 9]):
        sweep.job("listnet", skill, seed)
        sweep.job("mart", 0, seed)
    for test in ("t", "randomisation"):
        (verdict,) = compare(sweep.folder, test=test).verdicts.values()
        assert verdict.record[0] > 45
        assert verdict.p > 0.2
        assert verdict.interval[0] < 0


def test_the_blend_of_independent_errors_beats_every_row_and_is_tested(sweep):
    for ranker in ("listnet", "ranknet", "mart", "linear"):
        sweep.job(ranker, 0.7)
    report = compare(sweep.folder)
    (board,) = report.boards
    assert board.blend.test[METRIC] > max(row.test[METRIC] for row in board.rows) + 0.02
    assert report.against_baseline[board.blend].significant
    assert report.marks[board.blend, "mrr"].pair.metric == "mrr"
    assert board.deploy == sweep.folder


def test_jobs_with_an_inflated_validation_figure_do_not_compete(sweep):
    fair = sweep.job("linear")
    sweep.job("mart", 9, fair_validation=False)
    (board,) = compare(sweep.folder).boards
    assert figures(board.leading) == {"blend": mean(fair), "selected": mean(fair)}
    assert {row.name: row.fair for row in board.configurations} == {"linear": True, "mart": False}
    assert "run again: mart" in " ".join(board.notes)


def test_the_ranker_without_personal_columns_is_a_baseline_and_no_candidate(sweep):
    job = sweep.job(skill=1)
    companion = Sweep(baseline_folder(job.path)).job(skill=2)
    report = compare(sweep.folder, metrics=[METRIC, "map"])
    (board,) = report.boards
    assert figures([report.baselines[board]]) == {"without_personal": mean(companion)}
    assert board.selected.test[METRIC] == pytest.approx(mean(job))


def test_results_in_memory_are_blended_and_tested_against_the_best_column():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 400))
    query = np.arange(400) // 8
    label = np.where(query < 10, 0, a > -1)
    frame = pl.DataFrame({"query": query, "document": range(400), "a": a, "b": b, "label": label})
    results = [cross_validate(Linear(l2=l2), frame) for l2 in (0.1, 10.0)]
    for skip_empty, expected in ((False, 0.8), (True, 1.0)):
        report = compare(results, skip_empty=skip_empty)
        (board,) = report.boards
        rows = board.blend, report.baselines[board]
        assert figures(rows) == {"blend": expected, "best_column": expected}
        assert board.deploy is None


def test_each_group_that_was_left_out_is_tested_against_the_full_model(sweep):
    full = sweep.job(skill=9)
    sweep.job(skill=0, seed=1)
    sweep.job(skill=9, settings={"columns.drop": ["@idle"]})
    sweep.job(skill=0, settings={"columns.drop": ["26-40"]})
    ((needed, idle),) = compare(sweep.folder).ablations.values()
    assert (needed.pair.row.name, needed.significant) == ("without 26-40", True)
    assert (idle.pair.row.name, idle.significant) == ("without @idle", False)
    assert needed.pair.other.test[METRIC] == pytest.approx(mean(full))
