from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import pytrec_eval

from neurank import Model, NeurankError, compare, read_text, run
from neurank.cli import score
from neurank.data.demo.search import write_search
from neurank.data.formats.trec_files import read_qrels, read_run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    write_search(folder / "beir", documents=100, queries=40)
    common = ["data=text", f"data.path={folder}/beir", "data.depth=10", f"out={folder}/results"]
    common += ["ranker=linear", "convention=trec_eval", "metric=ndcg@10"]
    return folder, [run(*common, f"features={name}") for name in ("full", "embeddings")]


def nested(table, kind):
    groups = table.group_by("query")
    return {query: {d: kind(v) for _, d, v in rows.rows()} for (query,), rows in groups}


def test_a_jobs_figure_is_trec_evals_on_the_original_qrels(study):
    folder, jobs = study
    qrels = nested(read_qrels(folder / "beir/qrels/test.tsv"), int)
    for job in jobs:
        figures = pytrec_eval.RelevanceEvaluator(qrels, ["ndcg_cut.10"]).evaluate(
            nested(read_run(job.path / "run.txt"), float)
        )
        expected = sum(one["ndcg_cut_10"] for one in figures.values()) / len(qrels)
        assert job.summary.test["ndcg@10"] == pytest.approx(expected)


def test_jobs_with_different_candidates_share_a_table(study):
    lexical, dense = study[1]
    assert len(lexical.run()) < len(dense.run())
    assert lexical.summary.judgements == dense.summary.judgements
    assert "bm25" in repr(compare(study[0] / "results"))


def test_the_bm25_baseline_ranks_only_what_bm25_retrieved(study):
    lexical, dense = (job.summary.baselines["bm25"] for job in study[1])
    assert dense == pytest.approx(lexical)


def test_the_baseline_stands_at_each_depth(study, tmp_path):
    common = "data=text", f"data.path={study[0]}/beir", "ranker=linear", f"out={tmp_path}"
    deep, shallow = (run(*common, f"data.depth={depth}") for depth in (10, 1))
    figures = {row.name: row.test for row in compare(tmp_path).boards[0].rows}
    assert figures["bm25 depth=10"] == pytest.approx(deep.summary.baselines["bm25"])
    assert figures["bm25 depth=1"] == pytest.approx(shallow.summary.baselines["bm25"])


def test_a_saved_model_retrieves_and_scores_as_its_job_did(study):
    folder, (_, job) = study
    model = Model.load(job.path)
    data = model.matrix(read_text(folder / "beir"))
    assert data.sizes.max() <= 2 * 10  # As in training, from each retriever.
    scored = data.ids().with_columns(again=model.predict(data))
    both = job.run().join(scored, on=["query", "document"], how="left")
    assert both["again"].to_list() == pytest.approx(both["score"].to_list(), abs=1e-5)
    with pytest.raises(NeurankError, match=r"data\.document_text=\[title,text\]"):
        model.matrix(read_text(folder / "beir", document_text="text"))


def assert_scores_the_reported_blend(results, beir):
    (board,) = compare(results).boards
    reported, model = board.blend.scores(), Model.load(results)
    data = model.matrix(read_text(beir))
    scored = data.ids().with_columns(again=model.predict(data, fold=1))
    both = reported.join(scored.join(reported, "query", "semi"), ["query", "document"], "full")
    assert both["again"].to_list() == pytest.approx(both["score"].to_list(), abs=1e-4)
    return model


def test_the_scored_blend_is_the_reported_one(study):
    model = assert_scores_the_reported_blend(study[0] / "results", study[0] / "beir")
    baselines = [getattr(member.model, "method", "") for member in model.members]
    assert sorted(baselines) == ["", "", "bm25", "hybrid"]


def test_a_member_that_retrieved_nothing_leaves_the_ranking_to_the_others(study):
    model = Model.load(study[0] / "results")
    data = model.matrix(read_text(study[0] / "beir"))
    for flag in data.find("(ranks)*"):
        data.matrix[:, data.columns.index(flag)] = np.nan
    members = (
        m if "emb_cosine" in m.model.columns else replace(m, weights={}) for m in model.members
    )
    alone = replace(model, members=list(members))
    assert model.predict(data) == pytest.approx(alone.predict(data))
    assert len(model.trained_queries(data)) > 0


def test_the_scored_blend_ranks_what_only_a_non_member_retrieved(study, tmp_path, monkeypatch):
    monkeypatch.setattr("neurank.results.blend.MOST_MEMBERS", 1)
    monkeypatch.setattr("neurank.results.rival_baselines.REPRODUCIBLE", ())
    common = "data=text", f"data.path={study[0]}/beir", f"out={tmp_path}", "features=text"
    run(*common, "data.depth=10", "ranker=linear")
    run(*common, "data.depth=30", "ranker=linear", "columns.keep=[@lengths]")
    model = assert_scores_the_reported_blend(tmp_path, study[0] / "beir")
    assert len(model.members) == len(model.retrievers) == 1


def test_the_blend_ranks_new_queries(study):
    folder = study[0]
    queries = pl.read_ndjson(folder / "beir/queries.jsonl").gather_every(4)
    lines = [f"new-{query}\t{text}" for query, text in queries.rows()]
    (folder / "new.tsv").write_text("\n".join([*lines, "empty\tthe"]))
    data = ["data=text", f"data.path={folder}/beir", f"data.queries={folder}/new.tsv"]
    score.main([f"model={folder}/results", *data, f"out={folder}/new.run", f"cache={folder}/c"])
    first = read_run(folder / "new.run").unique("query", keep="first")
    assert len(first) == len(queries)
    qrels = read_qrels(folder / "beir/qrels/test.tsv").with_columns(query="new-" + pl.col("query"))
    hits = first.join(qrels, on=["query", "document"])
    assert len(hits) > len(queries) / 2  # By chance, one in twenty.


@pytest.mark.parametrize(
    "given",
    ["features=collaborative", "features=embeddings_raw", "features.s_cat.merged=true"],
)
def test_features_of_venue_data_are_refused(study, tmp_path, given):
    with pytest.raises(NeurankError, match="has no effect"):
        run("data=text", f"data.path={study[0]}/beir", "ranker=linear", given, f"out={tmp_path}")


def test_a_setting_of_a_text_feature_is_refused_on_venue_data(tmp_path):
    with pytest.raises(NeurankError, match="bm25 is a feature of another kind"):
        run("ranker=linear", "features.bm25.k1=2", f"out={tmp_path}")
