"""Retrieving from a catalogue of simulated ratings and reranking, against trec_eval."""

import logging
import zipfile

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from rating_files import simulated_ratings

from neurank import FeatureSet, Linear, Model, compare, cross_validate, run
from neurank.cli.main import main
from neurank.data.collection import Collection
from neurank.data.demo import simulate
from neurank.data.formats.trec_files import read_run
from neurank.data.holdout import Holdout
from neurank.errors import NeurankError
from neurank.features import assembly
from neurank.features._common import slices
from neurank.features.collaborative.ease import Ease
from neurank.features.collaborative.transitions import Transitions
from neurank.results import query_metrics
from neurank.study.parts import feature_set

RATINGS = (
    simulated_ratings()
    .with_columns(person="somebody-" + pl.col("person"))
    .sort("person", "date", "venue")
    .with_columns(date=pl.datetime(2020, 1, 1) + pl.duration(days=pl.int_range(pl.len()) % 16))
)
IS_HELD = pl.col("date") > pl.datetime(2020, 1, 13)
HOLDOUT = {"size": 3, "min_ratings": 8, "negatives": "all", "depth": 10}
TREC_NAMES = {"ndcg@10": "ndcg_cut_10", "p@5": "P_5", "map@10": "map_cut_10"}


@pytest.fixture(scope="module")
def overrides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ratings")
    RATINGS.write_csv(folder / "ratings.csv")
    return [
        *("data=tables", f"data.path={folder}", f"out={tmp_path_factory.mktemp('out')}"),
        *(f"data.holdout.{key}={value}" for key, value in HOLDOUT.items()),
        *("features=collaborative", "convention=trec_eval", "without_personal=false"),
    ]


@pytest.fixture(scope="module")
def job(overrides):
    return run(*overrides, "ranker=linear")


def nested(rows):
    return {query: dict(part.drop("query").rows()) for (query,), part in rows.group_by("query")}


def check_against_trec_eval(job, prefix, rankings):
    answers = nested(RATINGS.filter(IS_HELD).select(query="person", venue="venue", label=1))
    expected = pytrec_eval.RelevanceEvaluator(answers, {*TREC_NAMES.values()}).evaluate(rankings)
    tested = job.queries.filter(part="test")
    for ours, theirs in TREC_NAMES.items():
        right = [expected[query][theirs] for query in tested["query"]]
        assert tested[prefix + ours].to_list() == pytest.approx(right)


def test_an_answer_that_was_not_retrieved_counts_as_a_miss(job):
    assert len(job.judgements().join(job.run(), ["query", "document"], "anti")) > 10
    check_against_trec_eval(job, "", nested(job.run()))


def test_the_ease_baseline_ranks_the_whole_catalogue_whatever_was_retrieved(job):
    known = RATINGS.filter(~IS_HELD)
    people, rows = np.unique(known["person"].to_list(), return_inverse=True)
    venues, columns = np.unique(known["venue"].to_list(), return_inverse=True)
    weights = np.zeros((len(people), len(venues)))
    weights[rows, columns] = 0.5 ** ((13 - known["date"].dt.day().to_numpy()) / Ease.half_life)
    rated = (weights > 0).astype(float)
    inverse = np.linalg.inv(rated.T @ rated + Ease.regularisation * np.eye(len(venues)))
    scores = weights @ (inverse / -inverse.diagonal())
    rankings = {
        str(person): dict(zip(venues[own == 0].tolist(), row[own == 0], strict=True))
        for person, own, row in zip(people, rated, scores, strict=True)
    }
    check_against_trec_eval(job, "baseline/ease/", rankings)
    again = job.evaluate(["ndcg@10"], "trec_eval").filter(part="test")["baseline/ease/ndcg@10"]
    assert again.mean() == pytest.approx(job.summary.baselines["ease"]["ndcg@10"])


def test_the_answers_have_no_say_in_the_candidates_and_the_log_gives_the_recall(caplog):
    def matrix(ratings):
        data = Holdout(kind="leave_one_out", depth=5).split(Collection(reviews=ratings))
        return FeatureSet({"ease": Ease(), "next": Transitions()}).fit_transform(data)

    is_last = pl.col("date") == pl.max("date")
    other = matrix(
        RATINGS.with_columns(venue=pl.when(is_last).then(pl.lit("?")).otherwise("venue"))
    )
    with caplog.at_level(logging.INFO):
        data = matrix(RATINGS)
    assert data.ids().equals(other.ids())
    np.testing.assert_array_equal(data.matrix, other.matrix)
    found = RATINGS.filter(is_last).join(
        data.ids(), left_on=["person", "venue"], right_on=["query", "document"]
    )
    assert 0 < len(found) < 30
    assert f"recall is {len(found) / 30:.3f}" in caplog.text
    assert cross_validate(Linear(), data, metrics=["recall@5"]).test["recall@5"] == len(found) / 30


def test_a_saved_model_names_nobody_and_holds_no_answer(job):
    ids = ["somebody".encode(encoding) for encoding in ("utf-8", "utf-32-le")]
    files = list((job.path / "model").rglob("*.npz"))
    assert len(files) > 10
    for file in files:
        with zipfile.ZipFile(file) as arrays:
            content = b"".join(map(arrays.read, arrays.namelist()))
        assert not any(one in content for one in ids), file
    rows = Model.load(job.path)._training_rows().rows
    assert (len(rows), rows["label"].sum()) == (30, 0)


def test_working_in_slices_and_files_changes_no_column_and_no_figure(monkeypatch):
    def outcome():
        data = simulate(people=9, venues=80, history=12, candidates=5).collections[0]
        data = Holdout(kind="leave_one_out", depth=20).split(data)
        matrix = feature_set("collaborative").fit_transform(data)
        return matrix.matrix, cross_validate(Linear(), matrix, metrics=["ndcg@20"]).queries

    matrix, figures = outcome()
    monkeypatch.setattr(slices, "ROWS_AT_ONCE", 300)
    monkeypatch.setattr(query_metrics, "ROWS_AT_ONCE", 300)
    monkeypatch.setattr(assembly, "fits", lambda size, held: False)
    sliced_matrix, sliced_figures = outcome()
    np.testing.assert_array_equal(sliced_matrix, matrix)
    assert sliced_figures.equals(figures)


def test_only_the_top_is_stored_and_no_deeper_metric_is_given(job, overrides):
    assert set(job.run()["query"].value_counts()["count"]) == {10}
    assert len(job.judgements()) == 30 * 3
    assert job.summary.baselines["random"]["p@5"] == pytest.approx(3 / 27, abs=0.06)
    assert job.summary.test["p@5"] > job.summary.baselines["random"]["p@5"]
    for metric, instead in {"mrr": "mrr", "recall@20": "recall", "rprec": "map"}.items():
        with pytest.raises(NeurankError, match=f"top 10 .* {metric} reads .* as {instead}@10"):
            job.evaluate([metric], "default")
    with pytest.raises(NeurankError, match="map@10"):
        run(*overrides, "ranker=linear", "metric=map")


def test_score_ranks_the_whole_catalogue_as_the_job_did(job, overrides, tmp_path):
    data = [text for text in overrides if text.startswith(("data", "convention"))]
    assert main(["score", f"model={job.path}", "fold=2", *data, f"out={tmp_path / 'run'}"]) == 0
    tested = job.rows().filter(part="test", fold=2).drop_nulls("score")
    scored = read_run(tmp_path / "run").join(tested, on="query", how="semi")
    assert sorted(scored["query", "document"].rows()) == sorted(tested["query", "document"].rows())


def test_a_bad_job_does_not_spoil_the_blend(job, overrides):
    run(*overrides, "ranker=column", "ranker.column=history_size")
    (board,) = compare(job.path.parent).boards
    blended = board.leading[0]
    assert blended.name == "blend"
    assert blended.test["ndcg@5"] == pytest.approx(job.summary.test["ndcg@5"], abs=0.06)


def test_a_blend_ranks_the_candidates_of_its_jobs_and_knows_who_trained_it(overrides, tmp_path):
    common = [*overrides, "ranker=linear", f"out={tmp_path}/out"]
    jobs = [run(*common, f"features.ease.half_life={steps}") for steps in (0.3, 30)]
    data = [text for text in overrides if text.startswith(("data", "convention"))]
    assert main(["score", f"model={tmp_path}/out", *data, f"out={tmp_path / 'run'}"]) == 0
    scored, pair = read_run(tmp_path / "run"), ["query", "document"]
    assert set(scored["query"].value_counts()["count"]) == {10}
    assert scored.join(pl.concat(job.run() for job in jobs), pair, "anti").is_empty()
    assert (tmp_path / "run").read_text().count("trained") == len(scored)


@pytest.mark.parametrize("negatives", [99, "all"])
def test_a_venue_that_only_a_held_out_rating_names_is_missed_but_counts(tmp_path, negatives):
    own = RATINGS.unique("person").with_columns(
        venue="only-" + pl.col("person"), date=pl.datetime(2030, 1, 1)
    )
    pl.concat([RATINGS, own]).write_csv(tmp_path / "ratings.csv")
    given = ["data.holdout.size=2", "data.holdout.min_ratings=8", "without_personal=false"]
    given += [f"data.holdout.negatives={negatives}", "ranker=linear", f"out={tmp_path / 'out'}"]
    job = run("data=tables", f"data.path={tmp_path}", *given)
    assert not job.run()["document"].str.starts_with("only").any()
    assert job.judgements()["document"].str.starts_with("only").sum() == 30
    assert job.evaluate(["recall@100"], "default").filter(part="test")["recall@100"].mean() == 0.5


def scored_for_newcomer(job, folder, others):
    own = RATINGS.filter(person="somebody-p0").with_columns(person=pl.lit("new")).head(3)
    pl.concat([own, others]).write_csv(folder / "ratings.csv")
    data = ["data=tables", f"data.path={folder}", "data.holdout.kind=nothing"]
    assert main(["score", f"model={job.path}", *data, f"out={folder / 'run'}"]) == 0
    return set(own["venue"]), set(read_run(folder / "run").filter(query="new")["document"])


def test_a_newcomer_gets_every_item_outside_their_whole_history(job, tmp_path, capsys):
    history, ranked = scored_for_newcomer(job, tmp_path, RATINGS)
    assert ranked == set(RATINGS["venue"]) - history
    assert "come from the model" not in capsys.readouterr().err


def test_a_shared_model_recommends_without_the_earlier_ratings(job, tmp_path):
    history, ranked = scored_for_newcomer(job, tmp_path, RATINGS.clear())
    assert ranked == set(RATINGS["venue"]) - history


def test_a_shared_models_counts_are_those_of_its_training(job):
    own = Collection(reviews=RATINGS.filter(person="somebody-p0").head(3))
    rows = Model.load(job.path).matrix(Holdout(kind="nothing").split(own))
    counts = rows.ids().with_columns(count=rows.select(["rating_count"]).matrix[:, 0] ** (1 / 0.3))
    stored = counts.join(job.documents, "document")
    assert len(stored) == len(counts) > 30
    assert stored["count"].to_list() == pytest.approx(stored["raters"].to_list(), rel=1e-4)


def test_a_test_without_the_earlier_ratings_says_what_is_lost(job, caplog):
    own = Collection(reviews=RATINGS.filter(person="somebody-p0"))
    Model.load(job.path).matrix(Holdout(kind="leave_one_out").split(own))
    assert "Add the earlier ratings to test on the whole catalogue" in caplog.text


def test_nothing_held_out_leaves_nothing_to_train_on(overrides):
    given = [text for text in overrides if not text.startswith("data.holdout")]
    with pytest.raises(NeurankError, match="no labels to train on"):
        run(*given, "data.holdout.kind=nothing", "ranker=linear")


def test_a_request_is_described_by_its_latest_items_in_their_order():
    ratings = RATINGS.with_columns(order=-pl.int_range(pl.len())).drop("date")
    data = Holdout(kind="leave_one_out", depth=5).split(Collection(reviews=ratings))
    result = cross_validate(Linear(), data, features=FeatureSet({"ease": Ease()}))
    latest = ratings.filter(person="somebody-p0")["venue"][1:6]
    assert result.slices.filter(query="somebody-p0")["history"].item() == "; ".join(latest)
