"""A job and `eval` agree on judged queries that have no candidates. All data is simulated."""

import json

import ir_measures
import numpy as np
import polars as pl
import pytest

from neurank import NeurankError, cross_validate, feature_set, from_frame, read_text
from neurank.cli.main import main
from neurank.data.formats.trec_files import write_qrels, write_run
from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure
from neurank.evaluation.run_files import evaluate_files
from neurank.rankers.linear import Linear

QUERIES, DOCUMENTS = 12, 6


def simulate(folder, seed, covered=5):
    """Writes qrels for all queries and a run for some, and gives the run's rows."""
    draw = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "query": np.repeat([f"q{n}" for n in draw.permutation(QUERIES)], DOCUMENTS),
            "document": [f"d{n}" for n in range(DOCUMENTS)] * QUERIES,
            "label": draw.integers(0, 3, QUERIES * DOCUMENTS),
            "score": draw.random(QUERIES * DOCUMENTS),
        }
    )
    run = rows.head(covered * DOCUMENTS).filter(pl.col("document") != "d0").drop("label")
    write_qrels(rows, folder / "qrels.txt")
    write_run(run, folder / "first.run")
    (folder / "queries.tsv").write_text("".join(f"q{n}\ttea\n" for n in range(QUERIES)))
    (folder / "docs.tsv").write_text("".join(f"d{n}\tgreen tea\n" for n in range(DOCUMENTS)))
    return run


def reference(folder, queries):
    """The sum of trec_eval's average precision over the run's queries, divided among so many."""
    qrels = ir_measures.read_trec_qrels(str(folder / "qrels.txt"))
    run = ir_measures.read_trec_run(str(folder / "first.run"))
    found = ir_measures.pytrec_eval.iter_calc([ir_measures.AP], qrels, run)
    return sum(one.value for one in found) / queries


def as_text(folder, run, skip):
    data = read_text(folder, run=folder / "first.run", skip_missing=skip)
    return feature_set("text").fit_transform(data).select(["first_stage"])


def as_table(folder, run, skip, **settings):
    frame = run.rename({"query": "qid", "document": "doc_id", "score": "bm25"})
    return from_frame(frame, qrels=folder / "qrels.txt", skip_missing=skip, **settings)


def as_table_with_texts(folder, run, skip):
    texts = run.with_columns(words="query", title=pl.lit("about ") + pl.col("query"))
    data = as_table(folder, texts, skip, query_text="words", document_text="title")
    data = feature_set("text").fit_transform(data)
    covered = data.select(["lex_query_coverage"]).matrix[:, 0]
    np.testing.assert_array_equal(covered, np.where(data.documents == "(none)", np.nan, 1))
    return data.select(["bm25"])


def as_letor(folder, run, skip):
    lines = (f"0 qid:{query} 1:{score} # docid = {doc}\n" for query, doc, score in run.rows())
    (folder / "rows.txt").write_text("".join(lines))
    return read_letor(folder / "rows.txt", qrels=folder / "qrels.txt", skip_missing=skip)


@pytest.mark.parametrize("read", [as_text, as_table, as_table_with_texts, as_letor])
@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("covered", [5, 7, QUERIES])
def test_they_count_0_whatever_their_share_unless_they_are_skipped(tmp_path, read, skip, covered):
    data = read(tmp_path, simulate(tmp_path, covered, covered), skip)
    found = Measure.of(data, "map")(np.nan_to_num(data.matrix[:, 0]).astype(float))
    files = tmp_path / "qrels.txt", [tmp_path / "first.run"]
    (means,) = evaluate_files(*files, metrics=["map"], skip_missing=skip).means
    expected = reference(tmp_path, covered if skip else QUERIES)
    assert (found.mean(), means["map"]) == pytest.approx((expected, expected))


def test_eval_skips_only_what_all_runs_lack(tmp_path):
    files = {"qrels": "1 0 a 1\n2 0 a 1\n3 0 a 1", "one": "1 a 0.5", "two": "1 a 0.5\n2 a 0.5"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    runs = [tmp_path / "one", tmp_path / "two"]
    result = evaluate_files(tmp_path / "qrels", runs, metrics=["mrr"], skip_missing=True)
    assert result.means == [{"mrr": 0.5}, {"mrr": 1}]
    assert "2 judged queries (1 without candidates skipped)" in result.basis


def in_parts(run, names):
    """The run with a column that gives its queries these names in turn."""
    turn = (pl.col("query").rle_id() % len(names)).replace_strict(dict(enumerate(names)))
    return run.with_columns(part=turn)


def test_they_are_shared_out_among_a_tables_folds_and_never_train(tmp_path):
    run = in_parts(simulate(tmp_path, 0, covered=6), [1, 2, 3])
    whole, sample = (
        cross_validate(Linear(), as_table(tmp_path, run, skip, split="part"))
        for skip in (False, True)
    )
    assert (whole.roles == Role.TEST).sum(axis=0).tolist() == [4, 4, 4]
    np.testing.assert_allclose(whole.scores[: len(run)], sample.scores)
    assert whole.test["ndcg@5"] == pytest.approx(sample.test["ndcg@5"] / 2)


@pytest.mark.parametrize(("role", "names"), [("split", ["train", "test"]), ("time", [1, 2, 3])])
def test_a_split_that_cannot_place_them_asks(tmp_path, role, names):
    run = in_parts(simulate(tmp_path, 0), names)
    with pytest.raises(NeurankError, match=r"7 queries that have no cand.*data.skip_missing=true"):
        as_table(tmp_path, run, False, **{role: "part"})
    assert len(as_table(tmp_path, run, True, **{role: "part"})) == 5


def test_a_job_on_the_case_gives_the_figure_of_its_own_run(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / "cases/0.2/qrels-missing-queries")
    overrides = "data=frame data.path=t.csv data.qrels=qrels.txt ranker=linear"
    assert main(["run", *overrides.split(), f"out={tmp_path}"]) == 0
    (metrics,) = tmp_path.glob("*/metrics.json")
    (means,) = evaluate_files("qrels.txt", [metrics.with_name("run.txt")]).means
    assert means["ndcg@5"] == pytest.approx(0.4, abs=0.01)
    assert json.loads(metrics.read_bytes())["test"]["ndcg@5"] == pytest.approx(means["ndcg@5"])
