"""Jobs with `features=learned`: their files, their report and their saved models."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import pytrec_eval

from neurank import Model, NeurankError, compare, read_text, run
from neurank.cli import export, features, score
from neurank.data.demo.search import write_search
from neurank.data.formats.trec_files import read_qrels, read_run

PAIR = ["query", "document"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three folds, so that each proposes candidates for the queries that another tests."""
    folder = tmp_path_factory.mktemp("learned")
    write_search(folder / "beir", documents=40, queries=64)
    (folder / "beir/qrels/test.tsv").unlink()
    data = ["data=text", f"data.path={folder}/beir"]
    common = [*data, "data.depth=3", "split.folds=3", "ranker=linear", f"out={folder}/results"]
    common += ["convention=trec_eval", "metric=ndcg@10", "encoder.dimensions=8"]
    common += [f"features.{name}=null" for name in ("trigrams", "coverage", "feedback")]
    fewer = [f"features.{name}=null" for name in ("record", "similar_words", "spread_cosine")]
    learned = run(*common, "features=learned", *fewer, "importance=true")
    return folder, data, learned, run(*common, "features=embeddings")


def nested(table, kind):
    return {q: {d: kind(v) for _, d, v in rows.rows()} for (q,), rows in table.group_by("query")}


def scored(folder, *overrides):
    score.main([*overrides, f"out={folder}/scored.run"])
    return read_run(folder / "scored.run")


def queries_of_fold(job, fold):
    return job.queries.filter(part="test", fold=fold).select("query")


def test_the_figure_is_trec_evals_for_the_run_with_its_proposed_candidates(study):
    folder, _, learned, plain = study
    qrels = nested(read_qrels(folder / "beir/qrels/train.tsv"), int)
    figures = pytrec_eval.RelevanceEvaluator(qrels, ["ndcg_cut.10"]).evaluate(
        nested(read_run(learned.path / "run.txt"), float)
    )
    expected = sum(one["ndcg_cut_10"] for one in figures.values()) / len(qrels)
    assert learned.summary.test["ndcg@10"] == pytest.approx(expected)
    assert expected > plain.summary.test["ndcg@10"] + 0.05
    assert len(learned.run()) > len(plain.run())
    assert learned.summary.importance.keys() == set(learned.summary.columns) > {"vectors_vote"}
    assert "@spread_bm25" in learned.summary.column_groups


def test_proposals_change_no_baseline_and_no_judgement(study):
    _, _, learned, plain = study
    for name in ("bm25", "hybrid"):
        assert learned.summary.baselines[name] == pytest.approx(plain.summary.baselines[name])
    assert learned.summary.judgements == plain.summary.judgements


def test_every_form_of_the_report_says_that_the_figure_is_in_domain(study):
    folder, _, learned, plain = study
    report = compare(folder / "results")
    share = f"{learned.summary.relevant_in_training:.1%}"
    assert len(report.boards) == 1
    assert plain.summary.relevant_in_training is None
    for form in ("text", "md", "latex", "json"):
        text = " ".join(report.render(form).replace("\\%", "%").split())
        assert "are in-domain" in text
        assert f"{share} of the relevant test documents" in text
    tables = report.render("latex").split("\\end{table}")[:-1]
    assert len(tables) > 1
    assert all("are in-domain" in table for table in tables)


def test_a_table_for_a_paper_labels_the_rows_that_it_shows_by_their_new_names(study):
    report = compare(study[0] / "results")
    table = report.render("md", rows=["bm25", "learned", "embeddings"], names={"learned": "Ours"})
    assert "the figures of Ours are in-domain" in table
    assert "the figures of blend are in-domain" in report.render("md", rows=["blend", "bm25"])
    assert "in-domain" not in report.render("md", rows=["bm25", "embeddings"])


def test_one_fold_of_the_model_and_of_the_blend_ranks_its_test_queries_as_reported(study):
    folder, data, learned, _ = study
    asked, blend = queries_of_fold(learned, 2), compare(folder / "results").boards[0].blend.blend
    for model, reported in {learned.path: learned.run(), folder / "results": blend.runs[0]}.items():
        again = scored(folder, f"model={model}", *data, "fold=2").join(asked, "query")
        both = again.join(reported.join(asked, "query"), PAIR, "full")
        assert both["score"].to_list() == pytest.approx(both["score_right"].to_list(), abs=1e-4)


def test_all_folds_rank_what_any_proposes_and_know_their_training_queries(study):
    folder, _, learned, _ = study
    texts, model = read_text(folder / "beir"), Model.load(learned.path)
    rows, second = model.matrix(texts), model.matrix(texts, fold=2)
    assert second.ids().join(rows.ids(), PAIR, "anti").is_empty()
    assert len(model.predict(rows)) > len(second.labels)
    assert len(model.trained_queries(rows.without_labels())) == len(rows)
    trained = model.trained_queries(second.without_labels(), 2)
    assert {*second.queries} - {*trained} == {*queries_of_fold(learned, 2)["query"]}
    for predictor in (model, Model.load(folder / "results")):
        with pytest.raises(NeurankError, match="fold=2 too"):
            predictor.predict(predictor.matrix(texts), 2)


def test_another_corpus_with_the_same_ids_is_refused(study):
    texts = read_text(study[0] / "beir")
    documents = texts.common.texts.documents.with_columns(pl.col("title", "text").reverse())
    other = replace(texts.common, texts=replace(texts.common.texts, documents=documents))
    with pytest.raises(NeurankError, match="another corpus"):
        Model.load(study[2].path).matrix(replace(texts, common=other))


def test_no_file_can_hold_the_columns(study):
    folder, data, learned, _ = study
    with pytest.raises(NeurankError, match="no single matrix"):
        features.main([*data, "features=learned", f"out={folder}/matrix.txt"])
    with pytest.raises(NeurankError, match="no exported format"):
        export.main([str(learned.path), "--ranklib", f"{folder}/model.txt"])


def test_a_table_gets_each_documents_record_if_it_has_ids(tmp_path):
    random = np.random.default_rng(0)
    shown = np.concatenate([random.choice(20, 5, replace=False) for _ in range(40)])
    table = pl.DataFrame(
        {
            "query": np.arange(40).repeat(5),
            "document": [f"d{number}" for number in shown],
            "noise": random.random(200),
            "label": (shown % 3 == 0).astype(int),
        }
    )
    table.write_csv(tmp_path / "clicks.csv")
    table.drop("document").write_csv(tmp_path / "no_ids.csv")
    data, no_ids = (["data=frame", f"data.path={tmp_path}/{n}.csv"] for n in ("clicks", "no_ids"))
    common = "features=learned", "ranker=linear", "split.folds=3", f"out={tmp_path}/results"
    job = run(*data, *common, "columns.keep=[@learned]")
    assert job.summary.columns == ["record_relevant", "record_rate", "record_lift"]
    assert job.summary.test["mrr"] == table.group_by("query").max()["label"].mean()
    both = scored(tmp_path, f"model={job.path}", *data, "fold=1").join(job.run(), PAIR)
    both = both.join(queries_of_fold(job, 1), "query")
    assert both["score"].to_list() == pytest.approx(both["score_right"].to_list(), abs=1e-5)
    with pytest.raises(NeurankError, match=r"data\.document=COLUMN"):
        run(*no_ids, *common)
    with pytest.raises(NeurankError, match=r"data\.document=COLUMN"):
        scored(tmp_path, f"model={job.path}", *no_ids)
