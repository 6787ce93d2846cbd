"""`neurank eval --baseline`, against trec_eval's figures and SciPy's tests."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import pytrec_eval
from scipy import stats

from neurank import compare_runs
from neurank.cli.main import main

TREC_NAMES = {"ndcg@5": "ndcg_cut_5", "map": "map", "mrr": "recip_rank"}
TREC = "--metrics ndcg@5,map,mrr --convention trec_eval"
QUERIES = [f"q{number:02}" for number in range(40)]


def write_files(seed=0, queries=QUERIES):
    """Three runs with ties, of which `c` lacks a query. Gives trec_eval's figures per query."""
    random = np.random.default_rng(seed)
    qrels = {
        q: {f"d{d}": int(random.integers(3)) for d in range(3 + n % 6)}
        for n, q in enumerate(queries)
    }
    lines = (f"{q} 0 {d} {label}\n" for q in qrels for d, label in qrels[q].items())
    Path("qrels").write_text("".join(lines))
    evaluator, figures = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())), {}
    for name, skill in {"a": 0, "b": 1, "c": 2}.items():
        run = {
            q: {
                f"d{d}": float(skill * qrels[q].get(f"d{d}", 0) + random.integers(9))
                for d in range(1, 12)
            }
            for q in queries[name == "c" :]
        }
        lines = (f"{q} Q0 {d} 0 {score} x\n" for q in run for d, score in run[q].items())
        Path(name).write_text("".join(lines))
        found = evaluator.evaluate(run)
        figures[name] = {
            ours: np.array([found.get(q, {}).get(theirs, 0) for q in queries])
            for ours, theirs in TREC_NAMES.items()
        }
    return figures


@pytest.fixture(autouse=True)
def figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files()


@pytest.fixture
def printed(capsys):
    def run(arguments, *more):
        assert main(["eval", "qrels", *arguments.split(), *more]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("seed", range(3))
def test_json_has_trec_evals_means_and_scipys_p_values(printed, seed):
    figures = write_files(seed)
    found = json.loads(printed(f"b a c --baseline a --json {TREC}"))
    assert list(found) == ["b", "a", "c"]
    assert list(found["a"]) == list(TREC_NAMES)
    for metric in TREC_NAMES:
        p = {run: stats.ttest_rel(figures[run][metric], figures["a"][metric])[1] for run in "bc"}
        low, high = sorted(p, key=p.get)
        holm = {low: min(2 * p[low], 1), high: min(max(2 * p[low], p[high]), 1)}
        for run in "bc":
            assert found[run][metric] == pytest.approx(figures[run][metric].mean())
            assert found[run]["p"][metric] == pytest.approx(p[run])
            assert found[run]["p_holm"][metric] == pytest.approx(holm[run])


def test_the_randomisation_test_is_scipys_exact_one(printed):
    figures = write_files(queries=QUERIES[:10])
    found = json.loads(printed(f"a b --baseline a --test randomisation --json {TREC}"))
    gaps = figures["b"]["map"] - figures["a"]["map"]
    exact = stats.permutation_test([gaps], np.mean, permutation_type="samples")
    assert found["b"]["p"]["map"] == pytest.approx(exact.pvalue)


def test_a_baseline_need_not_be_listed_twice_and_an_equal_run_has_a_p_of_one(printed):
    Path("twin").write_text(Path("a").read_text())
    found = json.loads(printed("twin --baseline a --json"))
    assert found["twin"] == found["a"] | {"p": dict.fromkeys(found["a"], 1)}


def test_the_figures_per_query_are_trec_evals(printed, figures):
    printed(f"a c --per-query each.csv {TREC}")
    lines = [
        line
        for line in csv.DictReader(Path("each.csv").read_text().splitlines())
        if line["row"] == "c"
    ]
    assert [line["query"] for line in lines] == QUERIES
    assert [float(line["map"]) for line in lines] == pytest.approx(figures["c"]["map"])


def test_a_table_to_paste_marks_the_better_run(printed, figures):
    table = printed(
        "a b c --baseline a --convention trec_eval --format latex --columns map,p --digits 3 "
        "--row c --row a --rename c 50% --label tab:mine"
    )
    assert rf"50\% & \textbf{{{figures['c']['map'].mean():.3f}}}\rlap{{$^\uparrow$}}" in table
    assert r"\label{tab:mine}" in table
    assert "across 2 distinct runs" in table


def test_one_correction_spans_the_slices_of_a_call(figures):
    kinds = np.array(["odd", "even"] * 19 + ["rare"] * 2)
    lines = (f"{q},{kind},{n}\n" for n, (q, kind) in enumerate(zip(QUERIES, kinds, strict=True)))
    Path("about.csv").write_text("id,kind,place\n" + "".join(lines))
    report = compare_runs(
        "qrels", ["a", "c"], baseline="a", metrics=["map"], convention="trec_eval"
    )
    kept = {kind: kinds == kind for kind in ("even", "odd", "rare")}
    kept |= {f"{n} to {n + 9}": np.arange(40) // 10 == n // 10 for n in (0, 10, 20, 30)}
    found = report.slices("about.csv").filter(row="c")
    assert found["slice"].to_list() == list(kept)
    ours, theirs = figures["c"]["map"], figures["a"]["map"]
    assert found["mean"].to_list() == pytest.approx([ours[own].mean() for own in kept.values()])
    assert found.filter(slice="rare")["p"].item() is None
    del kept["rare"]
    p = [stats.ttest_rel(ours[own], theirs[own]).pvalue for own in kept.values()]
    assert found["p"].drop_nulls().to_list() == pytest.approx(p)
    assert found["p_holm"].min() == pytest.approx(6 * min(p))
    assert report.slices("about.csv", "relevant=3")["p_holm"].drop_nulls()[
        int(np.argmin(p))
    ] > 6 * min(p)


def test_a_table_is_matched_by_the_name_of_its_ids_and_any_space_is_one():
    lines = (f"how{' ' if n % 2 else chr(0xA0)}to,{query}\n" for n, query in enumerate(QUERIES))
    Path("about.csv").write_text("kind,qid\n" + "".join(lines), encoding="utf-8")
    found = compare_runs("qrels", ["a"]).slices("about.csv")
    assert found["slice", "queries"].rows() == [("how to", 40)]


@pytest.fixture
def texts():
    words = r"=1+1 <script>x</script> \input{y} 50%"
    for name, ids in {"topics": QUERIES, "corpus": [f"d{n}" for n in range(12)]}.items():
        records = ({"_id": each, "text": f"{words} {each}"} for each in ids)
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("about.jsonl").write_text("\n".join(json.dumps({"id": q, words: words}) for q in QUERIES))
    return "a b --baseline a --topics topics.jsonl --corpus corpus.jsonl"


@pytest.mark.parametrize("view", ["--losses b a", "--slice about.jsonl"])
@pytest.mark.parametrize(
    ("format", "safe", "unsafe"),
    [
        ("html", "&lt;script&gt;", "<script"),
        ("md", "&lt;script>", "<script"),
        ("latex", r"\textbackslash{}in", r"\input"),
        ("csv", ",'=1+1", ",=1+1"),
    ],
)
def test_text_from_the_data_stays_text(printed, texts, view, format, safe, unsafe):
    output = printed(f"{texts} {view} --format {format}")
    assert safe in output
    assert unsafe not in output


def test_topics_give_the_queries_lengths(printed, texts):
    lines = json.loads(printed(f"{texts} --slice query_length --json"))
    assert {(line["slice"], line["queries"]) for line in lines} == {("5", 40)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a b --baseline z", "no run"),
        ("a --baseline a", "only run"),
        ("a b --test randomisation", "Add --baseline"),
        ("a b --columns p", "needs a baseline"),
        ("a b --slice query_length", "Give --topics"),
        ("a b --slice relevant=x", "numbers must follow"),
        ("a b --losses a a", "Name two rows"),
        ("a b --losses a b --query absent", "no test query"),
        ("a b --depth 3", "Add --losses"),
        ("a b --metrics coverage@5", "Run files lack"),
        ("b --baseline a --output a", "destroy an input"),
        ("a b --per-query qrels", "destroy an input"),
        ("a b --topics corpus.jsonl", "no judged query"),
    ],
)
def test_a_mistake_gets_one_message(capsys, texts, arguments, message):
    assert main(["eval", "qrels", *arguments.split()]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("format", ["text", "html"])
def test_trec_2014s_submissions_are_tested_too(capsys, format):
    judged = (
        f"{run} {person} 2 a {grade} 4 0 0\n" for run, grade in ["x4", "y0"] for person in "12"
    )
    Path("desc-doc.qrels").write_text("".join(judged))
    Path("geo-nist.qrels").write_text("2 a 2\n")
    for run in "xy":
        Path(run).write_text("".join(f"g,{run},{person},2,1,A,Text,a,\n" for person in "12"))
    assert main(["eval", "desc-doc.qrels", "x", "--baseline", "y", "--format", format]) == 0
    output = capsys.readouterr().out
    assert "TBG" in output
    assert "+0.2000" in output
