import re

import ir_measures
import numpy as np
import polars as pl
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from neurank.data.ranking_set import LabelScale
from neurank.evaluation.runs import evaluate, judgements_of

TREC_EVAL = {
    "ndcg@3": "ndcg_cut_3",
    "ndcg": "ndcg",
    "p@2": "P_2",
    "p@20": "P_20",
    "mrr": "recip_rank",
    "map": "map",
    "map@3": "map_cut_3",
    "recall@3": "recall_3",
    "hit@2": "success_2",
    "rprec": "Rprec",
    "bpref": "bpref",
}
QUERIES = st.sampled_from(["1", "10", "2", "q"])
DOCUMENTS = st.sampled_from(["d1", "d10", "d2", "D3", "9", "10", "é", "z"])
# Some of these differ as 64-bit floats and not as the 32-bit ones that trec_eval holds.
SCORES = st.sampled_from([-2.5, -1e-60, -0.0, 0.0, 1e-60, 1.0, 1 + 1e-9, 1 + 1e-6, 7.0, 1e30])


def nested(values):
    return st.dictionaries(QUERIES, st.dictionaries(DOCUMENTS, values, min_size=1), min_size=1)


def frame(queries, value):
    rows = [(q, d, float(v)) for q, documents in queries.items() for d, v in documents.items()]
    return pl.DataFrame(rows, ["query", "document", value], orient="row")


@pytest.mark.parametrize("relevant_from", [1, 2])
@given(nested(st.integers(-1, 3)), nested(SCORES))
def test_the_trec_eval_convention_equals_pytrec_eval(relevant_from, qrels, run):
    # trec_eval crashes on a query whose labels are all negative.
    qrels = {query: {"unretrieved": 0} | labels for query, labels in qrels.items()}
    oracle = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_EVAL.values()), relevant_from)
    expected = oracle.evaluate(run)
    scale = LabelScale(relevant_from, 3)
    ours = evaluate(frame(qrels, "label"), frame(run, "score"), TREC_EVAL, "trec_eval", scale)
    assert ours["query"].to_list() == sorted(qrels)
    for row in ours.iter_rows(named=True):
        theirs = expected.get(row.pop("query"), dict.fromkeys(TREC_EVAL.values(), 0))
        assert row == pytest.approx({metric: theirs[name] for metric, name in TREC_EVAL.items()})


@given(nested(st.integers(0, 3)), nested(SCORES))
def test_trec_evals_spellings_name_its_measures(qrels, run):
    names = ["ndcg_cut.3", "P.2", "recip_rank", "map_cut.3", "recall.3", "success.2", "Rprec"]
    expected = pytrec_eval.RelevanceEvaluator(qrels, names).evaluate(run)
    for spelled in (names, [name.replace(".", "_") for name in names]):
        ours = evaluate(frame(qrels, "label"), frame(run, "score"), spelled, "trec_eval")
        for query, *values in ours.filter(pl.col("query").is_in(expected)).iter_rows():
            assert values == pytest.approx([expected[query][n.replace(".", "_")] for n in names])


@pytest.mark.parametrize("convention", ["default", "trec_eval", "trec_eval10", "lightgbm"])
@given(nested(st.integers(-1, 3)), nested(st.integers(0, 2)))
def test_ir_measures_spellings_give_its_means(convention, qrels, run):
    qrels = {query: {"unretrieved": 0} | labels for query, labels in qrels.items()}
    # Its RR@K and Judged@K break ties by ascending id, and its other measures by descending id.
    run = {q: {d: s + n / 16 for n, (d, s) in enumerate(own.items())} for q, own in run.items()}
    names = ["RR@2", "RR", "R@3", "Success@2", "P@3", "Rprec", "Bpref", "Judged@3", "Judged@20"]
    names += ["nDCG@3", "AP", "AP@3"] * convention.startswith("trec_eval")
    # The names are Python expressions, and parse_measure fails on Python 3.14.
    measures = [eval(name, vars(ir_measures)) for name in names]
    expected = ir_measures.calc_aggregate(measures, qrels, run)
    ours = evaluate(frame(qrels, "label"), frame(run, "score"), names, convention).drop("query")
    assert ours.mean().row(0) == pytest.approx([expected[measure] for measure in measures])


@pytest.mark.parametrize(("convention", "mrr"), [("trec_eval", 0.5), ("trec_eval10", 1)])
def test_trec_eval_10_compares_doubles_and_every_version_truncates_labels(convention, mrr):
    qrels = frame({"q": {"a": 1.9, "b": 0.9}}, "label")
    run = frame({"q": {"a": 1 + 1e-9, "b": 1}}, "score")
    figures = evaluate(qrels, run, ["mrr", "ndcg@1"], convention)
    assert figures.row(0) == ("q", mrr, float(mrr == 1))


def test_skipping_leaves_out_queries_with_nothing_relevant_but_not_those_that_a_run_lacks():
    qrels = frame({"empty": {"a": 1}, "found": {"a": 2}, "missing": {"a": 2}}, "label")
    run = frame({"empty": {"a": 1}, "found": {"a": 1}}, "score")
    figures = evaluate(qrels, run, ["map"], scale=LabelScale(2, 2), skip_empty=True)
    assert figures.rows() == [("found", 1), ("missing", 0)]


def test_a_jobs_unjudged_rows_stay_unjudged_and_every_query_still_counts():
    rows = frame({"bare": {"a": 1}, "q": {"a": 2, "b": 1}}, "score")
    rows = rows.with_columns(label=pl.Series([0.0, 0, 1]), raw_label=pl.Series([None, None, 1.0]))
    figures = evaluate(judgements_of(rows), rows.select(rows.columns[:3]), ["bpref", "judged@2"])
    assert figures.rows() == [("bare", 0, 0), ("q", 1, 0.5)]


@pytest.mark.parametrize("convention", ["default", "trec_eval"])
@given(nested(st.integers(-1, 3)), nested(SCORES))
def test_the_order_of_the_lines_changes_nothing(convention, qrels, run):
    qrels, run, metrics = frame(qrels, "label"), frame(run, "score"), [*TREC_EVAL, "err@3"]
    backwards = evaluate(qrels.reverse(), run.reverse(), metrics, convention)
    assert evaluate(qrels, run, metrics, convention).equals(backwards)


@pytest.mark.parametrize(
    ("convention", "expected"),
    [("default", 11 / 18), ("trec_eval", 1 / 3), ("ranklib", 1 / 2), ("lightgbm", 1 / 2)],
)
def test_each_convention_breaks_ties_in_its_own_way(convention, expected):
    qrels, run = frame({"q": {"a": 1}}, "label"), frame({"q": {"b": 0, "a": 0, "c": 0}}, "score")
    assert evaluate(qrels, run, ["mrr"], convention)["mrr"][0] == pytest.approx(expected)


def test_a_missing_query_counts_zero_even_where_nothing_relevant_counts_one():
    qrels = frame({"answered": {"a": 0}, "missing": {"a": 0}}, "label")
    run = frame({"answered": {"a": 1}}, "score")
    assert evaluate(qrels, run, ["ndcg@5"], "lightgbm")["ndcg@5"].to_list() == [1, 0]


def test_the_lightgbm_convention_equals_lightgbms_own_ndcg_and_map():
    import lightgbm

    random = np.random.default_rng(0)
    sizes = random.integers(1, 12, 80)
    matrix = random.normal(size=(sizes.sum(), 3))
    labels = random.choice(4, sizes.sum(), p=[0.7, 0.1, 0.1, 0.1])
    data, reported = lightgbm.Dataset(matrix, labels, group=sizes), {}
    settings = {"objective": "lambdarank", "metric": ["ndcg", "map"], "eval_at": [5, 20]}
    settings |= {"num_leaves": 3, "num_threads": 1, "verbose": -1}
    callbacks = [lightgbm.record_evaluation(reported)]
    trees = lightgbm.train(settings, data, 2, valid_sets=[data], callbacks=callbacks)
    rows = pl.DataFrame(
        {
            "query": np.arange(80).repeat(sizes).astype(str),
            "document": np.arange(sizes.sum()).astype(str),
        }
    )
    run = rows.with_columns(score=trees.predict(matrix))
    metrics = ["ndcg@5", "ndcg@20", "map@5", "map@20"]
    ours = evaluate(rows.with_columns(label=labels), run, metrics, "lightgbm")
    assert run["score"].n_unique() < 10
    for metric in metrics:
        assert ours[metric].mean() == pytest.approx(reported["training"][metric][-1])


def test_the_ranklib_convention_gives_ranklibs_ndcg_on_its_own_scores(shared):
    golden = shared / "ranklib" / "golden"
    table = (golden / "README.md").read_text()
    expected = re.findall(r"^\| (\w+) \|.*\| (0\.\d{4}) \|$", table, re.MULTILINE)
    lines = (shared / "data" / "mq2008" / "S5.txt").read_text().splitlines()
    rows = [(line.split()[1], str(n), float(line[0])) for n, line in enumerate(lines)]
    qrels = pl.DataFrame(rows, ["query", "document", "label"], orient="row")
    assert len(expected) == 10
    for name, figure in expected:
        scores = np.loadtxt(golden / f"{name}.scores")[:, 2]
        run = qrels.select("query", "document", score=scores)
        ours = evaluate(qrels, run, ["ndcg@10"], "ranklib")["ndcg@10"].mean()
        assert f"{ours:.4f}" == figure, name


def test_the_hit_rate_of_papers_on_recommendation_is_known():
    qrels = frame({"a": {"x": 1}, "b": {"y": 1}}, "label")
    run = frame({query: {"x": 2.0, "y": 1.0} for query in "ab"}, "score")
    assert evaluate(qrels, run, ["HR@1"]).sort("query")["hit@1"].to_list() == [1, 0]
