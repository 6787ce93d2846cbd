"""Ranking the whole catalogue of simulated ratings, against trec_eval on the uncut rankings."""

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from rating_files import simulated_ratings

from neurank import Model, compare, cross_validate, run
from neurank.cli.main import main
from neurank.data.formats.trec_files import read_run
from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.errors import NeurankError
from neurank.study.cross_validation import catalogue

RATINGS = simulated_ratings()
HOLDOUT = {"size": 3, "min_ratings": 8, "negatives": "all", "training_negatives": 6, "depth": 10}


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
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalogue, "PIECE_ROWS", 450)
        return run(*overrides, "ranker=linear")


def test_the_figures_are_those_of_the_uncut_rankings(job, overrides):
    # So many negatives that every unrated venue is drawn.
    everything = Holdout(size=3, min_ratings=8, negatives=99)
    data = read_tables(overrides[1].partition("=")[2], holdout=everything)
    model, tested = Model.load(job.path), job.queries.filter(part="test")
    matrix = model.matrix(data)
    assert set(matrix.sizes) == {40 - 13}
    folds = matrix.queries.replace_strict(tested["query"], tested["fold"]).to_numpy()
    by_fold = [model.predict(matrix, fold) for fold in range(1, 6)]
    own = np.choose(folds[matrix.query_index] - 1, by_fold)

    def nested(values):
        rows = matrix.ids().with_columns(value=values).group_by("query")
        return {query: dict(part.drop("query").rows()) for (query,), part in rows}

    names = {"ndcg@10": "ndcg_cut_10", "p@5": "P_5", "map@10": "map_cut_10"}
    judge = pytrec_eval.RelevanceEvaluator(nested(matrix.labels.astype(int)), set(names.values()))
    for prefix, scores in {"": own, "baseline/popularity/": matrix.baselines["popularity"]}.items():
        expected = judge.evaluate(nested(scores))
        for ours, theirs in names.items():
            right = [expected[query][theirs] for query in tested["query"]]
            assert tested[prefix + ours].to_list() == pytest.approx(right)


def test_only_the_top_is_stored_and_no_deeper_metric_is_given(job, overrides):
    assert set(job.run()["query"].value_counts()["count"]) == {10}
    assert len(job.judgements()) == 30 * 3
    assert job.summary.baselines["random"]["p@5"] == pytest.approx(3 / 27, abs=0.06)
    assert job.summary.test["p@5"] > job.summary.baselines["random"]["p@5"]
    for metric in ("map", "recall@20", "rprec"):
        with pytest.raises(NeurankError, match=f"top 10 .* {metric} reads further"):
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


def test_the_training_sample_is_not_cross_validated_as_if_it_were_the_catalogue(job, overrides):
    model = Model.load(job.path)
    data = read_tables(overrides[1].partition("=")[2], holdout=Holdout(**HOLDOUT))
    with pytest.raises(NeurankError, match="only the training sample"):
        cross_validate(model.rankers[0], model.matrix(data))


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
