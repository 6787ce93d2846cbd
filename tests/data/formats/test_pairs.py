"""Qrels and runs in the layouts that data sets and tools give them."""

import json

import pandas as pd
import pytest

from neurank.data.formats.trec_files import read_qrels, read_run
from neurank.errors import FileError

JUDGED = [("1", "007", 2), ("1", "911", 0), ("2", "911", 1)]
SCORED = [("1", "007", 2.5), ("1", "911", -0.5), ("2", "911", 1.0)]


def lines(form, rows=JUDGED, head=""):
    ranks = (1, 2, 1)
    return head + "".join(
        form.format(q=q, d=d, v=v, r=r) + "\n" for (q, d, v), r in zip(rows, ranks, strict=True)
    )


def nested(rows):
    return {query: {d: v for q, d, v in rows if q == query} for query in "12"}


def listed(query, name, document, value):
    return [
        {query: q, name: [{document: d, value: v} for d, v in values.items()]}
        for q, values in nested(JUDGED).items()
    ]


QRELS = {
    "BEIR": lines("{q}\t{d}\t{v}", head="query-id\tcorpus-id\tscore\n"),
    "BEIR without its header": lines("{q}\t{d}\t{v}"),
    "MS MARCO": lines("{q}\t0\t{d}\t{v}"),
    "comments": lines("{q} 0 {d} {v} # seen", head="#judged in spring 2024\n#3 0 a 1\n# a 0 b 1\n"),
    "header over spaces": lines("{d} {q} 0 {v}", head="docno qid iter rel\n"),
    "CSV": lines('{v},"red, wine",{q},{d}', head="# By Ann\nRating,query,Query ID,docid\n"),
    "every field in quotes": lines('"{q}"\t"{d}"\t"{v}"'),
    "CSV without a header": lines("{q},0,{d},{v}"),
    "judgment list": lines("{v}\tqid:{q}\t# {d}\tred wine", head="# qid:1: red wine\n"),
    "judgment list with spaces": lines("{v} qid:{q} # {d} red wine"),
    "LETOR": lines("{v} qid:{q} 1:0.5 #docid = {d} inc = 1"),
    "JSON dictionary": json.dumps(nested(JUDGED), indent=1),
    "JSON Lines": lines('{{"query_id": {q}, "doc_id": "{d}", "relevance": {v}, "iteration": 0}}'),
    "pandas' JSON": pd.DataFrame(JUDGED, columns=["qid", "docno", "label"]).to_json(),
    "_rank_eval": json.dumps({"requests": listed("id", "ratings", "_id", "rating")}),
    "a list per query": json.dumps(listed("query", "ratings", "docId", "rating")),
    "a row given twice": lines("{q} 0 {d} {v}") + "1 0 911 0\n",
}
RUNS = {
    "words after the tag": lines("{q} Q0 {d} {r} {v} my second try", SCORED),
    "no tag": lines("{q} Q0 {d} {r} {v}", SCORED),
    "ColBERT": lines("{q}\t{d}\t{r}\t{v}", SCORED),
    "three fields": lines("{q}\t{d}\t{v}", SCORED),
    "PyTerrier": lines("{q},5{r},{d},{r},{v}", SCORED, "qid,docid,docno,rank,score\n"),
    "JSON dictionary": json.dumps(nested(SCORED)),
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file").write_text(text)
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("layout", QRELS)
def test_qrels_read_alike_in_every_layout(saved, layout):
    assert read_qrels(saved(QRELS[layout])).rows() == JUDGED


@pytest.mark.parametrize("layout", RUNS)
def test_runs_read_alike_in_every_layout(saved, layout):
    assert read_run(saved(RUNS[layout])).rows() == SCORED


def test_parquet_serves_as_both(tmp_path):
    pd.DataFrame(JUDGED, columns=["q_id", "doc_id", "score"]).to_parquet(tmp_path / "a.parquet")
    assert (
        read_qrels(tmp_path / "a.parquet").rows()
        == read_run(tmp_path / "a.parquet").rows()
        == JUDGED
    )


@pytest.mark.parametrize("head", ["", "qid\tpid\trank\n"])
def test_a_lower_rank_is_a_higher_score(saved, head):
    run = read_run(saved(lines("{q}\t{d}\t{r}", head=head)))
    assert run["score"].to_list() == [-1, -2, -1]


def test_a_query_may_open_with_a_hash(saved):
    assert read_qrels(saved("#rain 0 a 1\nsun 0 a 0\n"))["query"].to_list() == ["#rain", "sun"]


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_run, "1 a 3\n1 b 2\n1 c 1\n", "may be ranks or scores"),
        (read_run, "1 a 30\n1 b 70\n", "may be ranks or scores"),
        (read_run, "1 0 7 1\n2 0 8 1\n", "second field is no document id"),
        (read_run, "1 Q0 room 12 1 0.5 tag\n", "line 1: Expected 6 fields"),
        (read_run, '{"1": {"a": "high"}}', "Query '1' gives 'a' the score 'high'"),
        (read_run, '{"1": {"a": 1}}\n{"2": 3}', "line 2: Query '2' should have"),
        (read_qrels, "1 Q0 a 1 0.5 tag\n", "line 1: Expected 4 fields"),
        (read_qrels, "qid,docno,rank,score\n1,a,1,9\n", "no column 'label'"),
        (read_qrels, "qid docno rank score\n1 a 1 9\n", "line 1: The header names no label"),
        (read_qrels, "qid,doc,grade,rating\n1,a,1,2\n", "Both 'grade' and 'rating'"),
        (read_qrels, "qid,doc,grade\n1,a,\n1,b,\n", "line 2: grade is missing"),
        (read_qrels, "1 qid:1 1:0.5\n", "line 1: The line names no document"),
        (read_qrels, "1 0 a 1\n1 0 a 2\n", "line 2: Document 'a' appears twice"),
        (read_qrels, "query-id\tcorpus-id\tscore\n", "empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(saved, read, text, cause):
    with pytest.raises(FileError, match=cause):
        read(saved(text))


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize(
    ("twin", "field"),
    [("Score", "score"), ("sim", "score"), ("QID", "query"), ("doc_no", "document")],
)
def test_two_columns_for_one_field_are_refused(tmp_path, separator, twin, field):
    rows = [["qid", "docno", "score", twin], ["q", "d", "1", "2"]]
    (tmp_path / "run").write_text("".join(separator.join(row) + "\n" for row in rows))
    with pytest.raises(FileError, match=f"Both '.*' and '{twin}' may be the {field}"):
        read_run(tmp_path / "run")
