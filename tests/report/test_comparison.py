import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from job_folders import Sweep
from scipy import stats

from neurank import run
from neurank.data.formats.trec_files import write_run
from neurank.errors import NeurankError
from neurank.report.comparison import compare
from neurank.report.leaderboard import leaderboard
from neurank.report.rows import Contrast, Pair
from neurank.report.sweeps import curve, numeric_settings
from neurank.results.store import read_jobs

METRIC = "ndcg@5"


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two seeds of three rankers on two feature sets, of which `full` is the better."""
    sweep = Sweep(tmp_path_factory.mktemp("results"))
    for ranker in ("listnet", "lambdamart", "linear"):
        for seed in (0, 1):
            sweep.job(ranker, 1.0, seed, "full")
            sweep.job(ranker, 0.2, seed, "ltr_c")
    return sweep.folder


def report(folder, **options):
    return json.loads(compare(folder, **options).render("json"))


def rows(folder, **options):
    return {row["name"]: row for row in report(folder, **options)["rows"]}


def words(folder, **options):
    return " ".join(str(compare(folder, **options)).split())


def by_person(paths, column=METRIC):
    queries = pl.concat(pl.read_parquet(f"{path}/queries.parquet") for path in paths)
    return (
        queries.filter(part="test").group_by("person").agg(pl.mean(column)).sort("person")[column]
    )


def test_a_row_is_the_mean_and_spread_of_its_seeds(sweep):
    summaries = [sweep.job(seed=seed).summary for seed in range(3)]
    row = rows(sweep.folder)["linear"]
    for metric in ("ndcg@5", "p@5", "mrr"):
        for part in ("test", "validation"):
            assert row[part][metric] == pytest.approx(np.mean([s[part][metric] for s in summaries]))
    assert row["spread"][METRIC] == pytest.approx(
        stats.tstd([s["test"][METRIC] for s in summaries])
    )
    assert (row["repeats"], row["cpu_seconds"]) == (3, 2)


def test_the_selected_row_joins_each_folds_validation_winner(folder):
    jobs, _ = read_jobs(folder)
    queries = pl.concat(
        job.queries.with_columns(seed=job.summary["seed"], job=number)
        for number, job in enumerate(jobs)
    )
    folds = queries.filter(part="validation").group_by("seed", "fold", "job").agg(pl.mean(METRIC))
    winners = folds.sort(METRIC).unique(["seed", "fold"], keep="last")
    joined = queries.filter(part="test").join(winners, on=["fold", "job"], how="semi")
    selected = report(folder)["selected"]
    assert winners["job"].n_unique() > 2
    assert selected["test"] == pytest.approx(
        joined.select(selected["test"].keys()).mean().to_dicts()[0]
    )
    assert selected["cpu_seconds"] == 6 * 2


def test_p_values_add_training_to_scipys_over_people_and_are_corrected_across_the_table(folder):
    document = report(folder, baseline="full/linear")
    named = {row["name"]: row for row in [*document["rows"], document["selected"]]}
    ours, theirs = (by_person(named[name]["jobs"]) for name in ("ltr_c/listnet", "full/linear"))
    tested, expected = named["ltr_c/listnet"]["against_baseline"], stats.ttest_rel(ours, theirs)
    assert len(ours) == 59
    assert tested["p_plain"] == pytest.approx(expected.pvalue, rel=1e-6, abs=0)
    assert tested["p_plain"] <= tested["p"] < 0.001
    assert np.mean(tested["interval"]) == pytest.approx((ours - theirs).mean())
    fixed = rows(folder)["random"]["against_baseline"]  # Neither row is trained.
    jobs = named["full/linear"]["jobs"]
    plain = stats.ttest_rel(
        *(by_person(jobs, f"baseline/{name}/{METRIC}") for name in ("random", "popularity"))
    )
    assert fixed["p"] == pytest.approx(plain.pvalue, rel=1e-6, abs=0)
    assert fixed["interval"] == pytest.approx(plain.confidence_interval())
    assert (tested["wins"], tested["losses"]) == ((ours > theirs).sum(), (ours < theirs).sum())
    means = [named[name]["test"]["mrr"] for name in ("ltr_c/listnet", "full/linear")]
    assert tested["change"]["mrr"] == pytest.approx(means[0] / means[1] - 1)
    others = [row["against_baseline"] for name, row in named.items() if name != "full/linear"]
    least = min(others, key=lambda each: each["p"])
    assert least["p_holm"] == pytest.approx(9 * least["p"], rel=1e-6, abs=0)


def test_a_row_is_not_marked_better_while_its_figure_is_lower():
    # It gains 0.1 for each of 30 people, and loses 0.1 on each of one person's 70 queries.
    people = np.r_[np.arange(30), [30] * 70]
    gains = np.where(people < 30, 0.1, -0.1)
    ours, theirs = (
        SimpleNamespace(queries={METRIC: 0.5 + gain}, test={METRIC: 0.5 + gain.mean()})
        for gain in (gains, 0 * gains)
    )
    contrast = Contrast(Pair(ours, theirs, METRIC, people), p=0.001, p_holm=0.001, family=1)
    assert contrast.difference == pytest.approx(2.9 / 31)
    assert not contrast.significant


def test_the_randomisation_test_agrees_with_the_t_test_on_many_people(folder):
    t, swapped = (
        rows(folder, baseline="full/linear", test=test)["full/listnet"]["against_baseline"]["p"]
        for test in ("t", "randomisation")
    )
    assert t != swapped == pytest.approx(t, abs=0.03)


def test_the_default_baseline_is_the_strongest_without_personalisation(folder):
    named = rows(folder)
    assert named["random"]["against_baseline"]["against"] == "popularity"
    stored = read_jobs(folder)[0][0].summary["baselines"]
    assert named["popularity"]["test"] == pytest.approx(stored["popularity"])


def test_a_baseline_can_be_named_by_its_settings_or_its_folder(folder):
    job = rows(folder)["ltr_c/linear"]["jobs"][1]
    for name in ("linear ltr_c", "features=ltr_c ranker=linear", job):
        assert report(folder, baseline=name)["data_sets"][0]["baseline"] == "ltr_c/linear"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "linear"}, "fits 2 rows"),
        ({"baseline": "popular"}, "Did you mean popularity"),
        ({"by": "feature"}, "Did you mean features"),
        ({"by": "split.seed"}, "repeats"),
        ({"metrics": ["f1"]}, "no metric 'f1'"),
        ({"convention": "trec"}, "no convention 'trec'"),
        ({"test": "sign"}, "no test 'sign'"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(folder, options, message):
    with pytest.raises(NeurankError, match=message):
        compare(folder, **options)


def test_comparing_a_key_selects_within_each_value(folder):
    comparison = report(folder, by="features")["data_sets"][0]["comparison"]
    for row in comparison["rows"]:
        assert {choice["name"].split("/")[0] for choice in row["choices"]} == {row["name"]}
    (pair,) = comparison["pairs"]
    assert (pair["name"], pair["against"], pair["significant"]) == ("full", "ltr_c", True)


def test_jobs_without_the_compared_key_are_a_value_of_their_own(sweep):
    sweep.job()
    with pytest.raises(NeurankError, match="nothing to compare"):
        compare(sweep.folder, by="family")
    sweep.job(skill=2, settings={"features.mine.size": 3})
    assert "3 against (not set)" in words(sweep.folder, by="features.mine.size")


@pytest.mark.parametrize(
    ("neural", "trees", "verdict"),
    [(2, 0, "neural is better"), (0, 2, "trees are better"), (1, 1, "within noise")],
)
def test_the_verdict_follows_the_planted_difference(sweep, neural, trees, verdict):
    sweep.job("listnet", neural)
    sweep.job("mart", trees)
    assert f"Neural against trees: {verdict}." in words(sweep.folder)
    assert "unequal" not in words(sweep.folder)


def test_uneven_seeds_are_pointed_out(sweep):
    sweep.job("listnet")
    sweep.job("mart")
    assert "Not every configuration" not in words(sweep.folder)
    sweep.job("mart", seed=1)
    assert "Not every configuration" in words(sweep.folder)


def test_the_newest_result_wins_even_if_it_is_worse(sweep):
    old, new = sweep.job(skill=3), sweep.job(skill=0, sources={"data": "", "code": "", "own": "2"})
    assert rows(sweep.folder)["linear"]["test"] == pytest.approx(new.summary["test"])
    assert f"Superseded: {old.path.name}, by {new.path.name}" in words(sweep.folder)


def test_repeats_by_a_features_seed_are_one_row_and_supersede_nothing(sweep):
    for seed in range(3):
        sweep.job(settings={"features.s_rev.seed": seed})
    document = report(sweep.folder)
    assert (document["rows"][0]["repeats"], document["superseded"]) == (3, {})


def test_names_hold_what_differs_and_are_unique(sweep):
    common = {"tune.trials": 5}
    sweep.job(settings=common)
    sweep.job(settings=common, configuration="default changed")
    sweep.job(
        "listnet", settings=common | {"ranker.hidden": [8, 4], "ranker.k": 1, "features.k": 2}
    )
    names = sorted(name for name, row in rows(sweep.folder).items() if row["jobs"])
    assert [name.partition(" #")[0] for name in names[:2]] == ["linear", "linear"]
    assert names[2] == "listnet features.k=2 hidden=[8,4] ranker.k=1"
    assert "features=full, tune.trials=5" in words(sweep.folder)


def test_a_name_shows_the_encoder_and_says_column_once(sweep):
    sweep.job("column", settings={"ranker.column": 7})
    sweep.job(settings={"encoder": "lsa"}, overrides={})
    assert {"column=7", "linear encoder=lsa"} <= rows(sweep.folder).keys()


@pytest.mark.parametrize("other", [{"label_seed": 1}, {"size": 40}, {"convention": "trec_eval"}])
def test_jobs_on_other_labels_queries_or_conventions_stand_apart(sweep, other):
    sweep.job("listnet")
    Sweep(sweep.folder, **other).job("mart", 5)
    data_sets = report(sweep.folder)["data_sets"]
    assert len({each["name"] for each in data_sets}) == 2
    assert [each["selected"]["configurations"] for each in data_sets] == [1, 1]
    assert "are not compared" in words(sweep.folder)


def test_a_convention_brings_jobs_together_by_measuring_them_anew(sweep, tmp_path_factory):
    sweep.job("listnet", 1)
    Sweep(sweep.folder, convention="trec_eval").job("mart", 1)
    expected = Sweep(tmp_path_factory.mktemp("other"), convention="trec_eval").job("listnet", 1)
    named = rows(sweep.folder, convention="trec_eval")
    assert named["listnet"]["data"] == named["mart"]["data"] == "town"
    assert named["listnet"]["test"] == pytest.approx(expected.summary["test"])
    assert named["random"]["test"] == pytest.approx(expected.summary["baselines"]["random"])


def test_another_metric_is_measured_from_the_scores_and_does_not_change_the_selection(folder):
    document = report(folder, metrics=["P@1"])
    row = next(row for row in document["rows"] if row["name"] == "ltr_c/linear")
    scores = (pl.read_parquet(f"{job}/scores.parquet").filter(part="test") for job in row["jobs"])
    tops = pl.concat(each.sort("score").unique("query", keep="last") for each in scores)
    assert row["test"]["p@1"] == pytest.approx((tops["label"] >= 1).mean())
    assert row["against_baseline"]["metric"] == "p@1"
    assert document["selected"]["choices"] == report(folder)["selected"]["choices"]


def test_an_outside_run_is_a_row_and_never_selected(sweep):
    job, path = sweep.job(), sweep.folder / "ideal.txt"
    write_run(job.judgements().rename({"label": "score"}).filter(pl.col("query") > "q014"), path)
    document = report(sweep.folder, runs=[path], baseline="ideal")
    assert document["rows"][0]["test"][METRIC] == pytest.approx(45 / 60)
    assert document["selected"]["test"] == pytest.approx(job.summary["test"])
    assert document["selected"]["against_baseline"]["against"] == "ideal.txt"
    assert "lacks 15 of the 60 queries" in words(sweep.folder, runs=[path])
    with pytest.raises(NeurankError, match="Another row is called"):
        compare(sweep.folder, runs=[path, path])
    path.write_text("q001 Q0 elsewhere 1 0.5 tag\n")
    with pytest.raises(NeurankError, match="ranks no document that is judged"):
        compare(sweep.folder, runs=[path])


@pytest.mark.parametrize("name", ["metrics.json", "queries.parquet", "scores.parquet"])
@pytest.mark.parametrize("damage", [lambda data: data[:99], lambda data: bytes(len(data))])
def test_a_damaged_job_is_named_and_left_out(sweep, name, damage):
    broken = sweep.job("listnet").path
    (broken / name).write_bytes(damage((broken / name).read_bytes()))
    with pytest.raises(NeurankError, match=broken.name):
        compare(sweep.folder, metrics=["map"])
    sweep.job("mart")
    assert rows(sweep.folder, metrics=["map"]).keys() == {"mart", "popularity", "random"}
    assert f"Damaged, left out: {broken.name}" in words(sweep.folder, metrics=["map"])


def test_a_folder_without_jobs_is_refused(tmp_path):
    with pytest.raises(NeurankError, match="holds no job"):
        compare(tmp_path)


def test_a_curve_has_a_line_for_each_value_of_the_other_setting(sweep):
    expected = {}
    for by in ("recent", "active"):
        for keep in (None, 100, 1, 10):
            job = sweep.job(settings={"features.by": by, "features.keep": keep})
            expected[f"by={by}", keep] = pytest.approx(job.summary["test"][METRIC])
    (board,) = compare(sweep.folder).boards
    points = curve(board, "features.keep")
    assert numeric_settings(board) == ["features.keep"]
    assert {(point.line, point.x): point.row.test[METRIC] for point in points} == expected
    assert [point.x for point in points[:4]] == [1, 10, 100, None]
    assert [point.row.configurations for point in curve(board, "features.keep", [])] == [2] * 4


def test_the_leaderboard_fits_100_columns_and_keeps_the_baselines(sweep, monkeypatch):
    monkeypatch.setattr("neurank.report.leaderboard.MOST_ROWS", 2)
    settings = [{"ranker.a_setting_with_a_long_name": "value" * 9 + str(n)} for n in range(3)]
    text = leaderboard([sweep.job(settings=each, simulated=True, trials=9) for each in settings])
    lines = [line for line in text.splitlines() if str(sweep.folder) not in line]
    assert max(map(len, lines)) <= 100
    for expected in ("town (simulated)", "convention default", "\nrandom", "1 lower row."):
        assert expected in text


def test_a_report_loads_nothing_heavy(folder):
    code = (
        "import sys, neurank.report.leaderboard, neurank.report.comparison as comparison;"
        "str(comparison.compare(sys.argv[1]));"
        "print({'torch', 'lightgbm', 'sklearn', 'matplotlib', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True) == "set()\n"


def test_results_from_before_an_edit_of_the_code_join_no_row_of_later_ones_and_are_named(sweep):
    stale = sweep.job("listnet", seed=1)
    sweep.job("mart")
    fresh = sweep.job("listnet", seed=0, sources=stale.summary["sources"] | {"code": "edited"})
    assert rows(sweep.folder)["listnet"]["test"] == pytest.approx(fresh.summary["test"])
    assert stale.path.name in words(sweep.folder)
    assert "2 versions of neurank or its libraries: listnet; mart" in words(sweep.folder)


@pytest.mark.parametrize(
    ("overrides", "shown"),
    [
        ([], ["ndcg@5", "p@5", "mrr"]),
        (["metrics=[hit@10,map]"], ["ndcg@5", "hit@10", "map"]),
        (["metric=hit@1"], ["hit@1", "ndcg@5", "p@5", "mrr"]),
    ],
)
def test_the_leaderboard_has_the_jobs_metrics_and_names_the_best_column(tmp_path, overrides, shown):
    lines = (f"{row % 2} qid:{row // 2} 1:1 2:{-(row % 2)}\n" for row in range(20))
    (tmp_path / "a.txt").write_text("".join(lines))
    data = "data=letor", f"data.path={tmp_path / 'a.txt'}"
    report = compare(run(*data, "ranker=linear", f"out={tmp_path / 'out'}", *overrides))
    assert report.boards[0].metrics == shown
    assert "best_column is the column -2." in report.render()


def test_a_default_that_only_some_jobs_have_names_no_baseline(tmp_path):
    sweep = Sweep(tmp_path, size=20)
    sweep.job("linear", baseline_skill=1)
    sweep.job("mart", baseline_skill=2, settings={"data.clip": None}, overrides={})
    names = [row.name for row in compare(tmp_path).boards[0].rows if row.kind == "baseline"]
    assert len(names) == 3
    assert "clip" not in " ".join(names)
