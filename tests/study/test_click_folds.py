"""Cross-validation and reports of a click log: what weights what, and what cannot leak."""

import numpy as np
import polars as pl
import pytest
from click_logs import CURVE, SETTINGS, sessions, summed
from numpy.testing import assert_allclose, assert_array_equal

from neurank import FeatureSet, Linear, compare, cross_validate, from_frame, run
from neurank.data.formats.trec_files import write_run
from neurank.features.learned.record import DocumentRecord
from neurank.rankers.column import Column

TABLE = sessions(topics=30, repeats=30)
CLIPPED = SETTINGS | {"clip": 0.01}


def validated(table=TABLE, ranker=None, **settings):
    return cross_validate(ranker or Linear(), from_frame(table, **CLIPPED | settings), folds=3)


@pytest.fixture(scope="module")
def result():
    return validated()


def test_the_weighted_metric_by_a_worked_example():
    """The clicked document is ranked second, and its propensity of 1/9 is clipped to 0.2."""
    table = sessions(topics=3, repeats=1).with_columns(
        quality=-abs(pl.col("position") - 2.4),
        seen=1 / pl.col("position") ** 2,
        clicked=pl.col("position") == 3,
    )
    found = validated(table, Column(column="quality"), propensity="seen", clip=0.2)
    assert found.test == pytest.approx({"ips_dcg@5": 5 / np.log2(3), "ndcg@5": 1 / np.log2(3)})
    assert found.baselines["logged_order"]["ips_dcg@5"] == pytest.approx(5 / 2)


def test_selection_prefers_the_corrected_model_where_plain_clicks_would_not(result, tmp_path):
    naive = validated(ranker=Linear(correction="none"))
    assert naive.validation["ndcg@5"] > result.validation["ndcg@5"]
    tested = result.rows.filter(part="test")
    write_run(tested.sort("query", "score", descending=True), tmp_path / "same.txt")
    report = compare({"naive": naive, "corrected": result}, runs=[tmp_path / "same.txt"])
    (board,) = report.boards
    means = {row.name: row.test["ips_dcg@5"] for row in (*board.leading, *board.rows)}
    assert means["same.txt"] == pytest.approx(means["corrected"])
    assert min(means["selected"], means["blend"]) > max(means["naive"], means["logged_order"])
    assert "Position bias" in report.render("html")


def test_test_clicks_change_nothing_of_their_fold_but_its_test_figures(result):
    tested = result.queries.filter(part="test", fold=1)["query"].cast(pl.Int64)
    flipped = pl.when(pl.col("session").is_in(tested.implode())).then(1 - pl.col("clicked"))
    other = validated(TABLE.with_columns(clicked=flipped.otherwise("clicked")))
    ours, theirs = (one.rows.filter(fold=1) for one in (result, other))
    assert ours.filter(part="validation").equals(theirs.filter(part="validation"))
    assert ours.drop("label", "click_weight").equals(theirs.drop("label", "click_weight"))
    assert not ours["click_weight"].equals(theirs["click_weight"])


def test_an_aggregated_log_has_the_figures_of_its_sessions():
    uneven = TABLE.filter(pl.col("session") % 30 <= 5 + pl.col("topic"))
    aggregated = {"query": "topic", "group": None, "impressions": "views"}

    def figures(table, **settings):
        rankers = {"corrected": Linear(), "naive": Column(column="popular")}
        jobs = {name: validated(table, ranker, **settings) for name, ranker in rankers.items()}
        (board,) = compare(jobs).boards
        return {row.name: row.test["ips_dcg@5"] for row in (*board.leading, *board.rows)}

    of_sessions = figures(uneven)
    assert figures(summed(uneven), **aggregated) == pytest.approx(of_sessions)
    assert of_sessions["blend"] != pytest.approx(of_sessions["selected"])


def test_only_graded_lists_test_and_their_grades_train_nothing(result):
    grade = pl.when(pl.col("session") % 30 == 0).then((pl.col("quality") * 10).floor() - 3)
    graded = validated(TABLE.with_columns(truth=grade), grades="truth")
    tested = graded.rows.filter(part="test")
    assert sorted(tested["label"]) == sorted(TABLE.select(grade).drop_nulls().to_series())
    assert_array_equal(graded.folds[0].validation, result.folds[0].validation)
    assert compare(graded).boards[0].metric == "ndcg@5"


def test_randomised_lists_can_be_the_test_and_then_tell_training_nothing():
    """Only the test moves documents. Its clicks all weigh alike, as its order is luck."""
    random = sessions(topics=30, repeats=10, shuffle=1e6).with_columns(random=1)
    fixed = sessions(topics=30, repeats=10, shuffle=0).with_columns(random=0)
    table = pl.concat([fixed, random.with_columns(pl.col("session") + 1000)])
    log = from_frame(table, **CLIPPED, randomised="random", split="random")
    found = cross_validate(Column(column="quality"), log)
    tested = found.rows.filter(part="test")
    assert set(tested["query"].cast(pl.Int64)) == set(range(1000, 1300))
    assert (found.clicks.of_folds[0].source, found.clicks.of_test.source) == (
        "features",
        "randomised",
    )
    assert_allclose(tested["click_weight"], 1 / CURVE.mean(), rtol=0.15)
    assert "logged_order" not in found.baselines


def test_the_logged_order_of_a_randomised_list_is_as_good_as_chance():
    table = sessions(topics=200, repeats=1).with_columns(random=pl.col("session") < 100)
    rows = validated(table, Column(column="quality"), randomised="random").rows
    places = rows.group_by(pl.col("query").cast(int)).agg(pl.n_unique("baseline/logged_order"))
    assert places.sort("query")["baseline/logged_order"].to_list() == [1] * 100 + [5] * 100


def test_a_documents_record_counts_clicks_per_examination():
    """All documents are clicked in half of their examinations, and each keeps its position."""
    table = sessions(topics=15, repeats=100, shuffle=0).with_columns(
        document="d" + pl.col("position").cast(pl.String),
        seen=pl.col("position").replace_strict(range(1, 6), CURVE),
    )
    table = table.with_columns(clicked=pl.col("session") % 100 < 50 * pl.col("seen"))
    log = from_frame(table.drop("popular"), **CLIPPED, propensity="seen")
    features = FeatureSet({"record": DocumentRecord()})
    fold = cross_validate(Column(column="quality"), log, features=features, folds=3).learned[0]
    record = fold.features.features["record"].columns_
    assert_allclose([record["record_rate"][:5], record["record_relevant"][:5]], 0.5)
    assert_allclose(record["record_lift"], 0, atol=1e-9)


def test_jobs_share_their_test_weights_whatever_their_seeds_and_columns(tmp_path, caplog):
    lines = [
        f"{n % 3} qid:{n // 5} 1:{n % 3 + n % 7 / 3} 2:{n * 37 % 11} 3:{n * 17 % 5}"
        for n in range(200)
    ]
    (tmp_path / "graded.txt").write_text("\n".join(lines))
    data = ["data=simulated_clicks", f"data.path={tmp_path}/graded.txt", "data.shuffle=0"]
    data += ["ranker=linear", "split.folds=3", f"out={tmp_path}/out"]
    first, second = run(*data), run(*data, "seed=1", "columns.keep=[2,3]")
    assert first.summary.clicks["curve"] == second.summary.clicks["curve"]
    assert first.summary.clicks["fold_curves"] != second.summary.clicks["fold_curves"]
    assert "cannot identify" in caplog.text
    (board,) = compare(tmp_path / "out").boards
    assert board.title == "graded.txt (simulated)"


def test_too_few_randomised_lists_are_not_asked_for_as_if_there_were_none(caplog):
    table = sessions(topics=6, repeats=1).with_columns(shuffled=pl.col("topic") == 0)
    validated(table, Column(column="quality"), randomised="shuffled")
    assert "add randomised lists, until they give each fold 100 clicks" in caplog.text
