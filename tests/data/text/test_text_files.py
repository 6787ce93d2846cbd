import gzip
import json
import logging

import numpy as np
import pandas as pd
import polars as pl
import pytest

from neurank import NeurankError, feature_set, from_frame, read_text
from neurank.data.frame import read_frame
from neurank.data.join import join
from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure

DOCUMENTS = {"a": '"Green tea', "b": "black tea", "c": "matcha", "d": "coffee"}
FILES = {
    "corpus.jsonl": "\n".join(json.dumps({"_id": k, "text": v}) for k, v in DOCUMENTS.items()),
    "queries.jsonl": '{"_id": "1", "text": "green tea"}\n{"_id": "2", "text": "the"}',
    "qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\ta\t1\n1\tc\t1\n2\td\t1",
}


@pytest.fixture
def folder(tmp_path):
    def write(files=(), without=""):
        for name, text in (FILES | dict(files)).items():
            if name != without:
                (tmp_path / name).parent.mkdir(exist_ok=True)
                packed = gzip.compress if name.endswith(".gz") else bytes
                (tmp_path / name).write_bytes(packed(text.encode()))
        return tmp_path

    return write


def matrix(data):
    return feature_set("text").fit_transform(data)


def test_what_was_not_retrieved_counts_only_in_the_ideal_ranking(folder, caplog):
    caplog.set_level(logging.INFO)
    data = matrix(read_text(folder()))
    assert sorted(data.ids().rows()) == [("1", "a"), ("1", "b"), ("2", "(none)")]
    ndcg = Measure.of(data, "ndcg@10")(data.baselines["bm25"])
    np.testing.assert_allclose(ndcg, [1 / (1 + 1 / np.log2(3)), 0])
    assert "mean recall is 0.250" in caplog.text
    assert data.roles is None


@pytest.mark.parametrize(
    ("name", "line", "head"),
    [
        ("collection.tsv", "{}\t{}\r\n", "\ufeff"),
        ("collection.tsv.gz", "{}\t{}\n\n", ""),
        ("docs.tsv", "{}\t{}\t\n", ""),
        ("docs.tsv", "{}\t{}\n", "docno\ttext\n"),
        ("docs.sgml", "<DOC>\n<DOCNO> {} </DOCNO>\n<TEXT>\n<P>{}</P>\n</TEXT>\n</DOC>\n", ""),
    ],
)
def test_each_form_of_a_corpus_gives_the_same_texts(folder, name, line, head):
    text = head + "".join(line.format(*entry) for entry in DOCUMENTS.items())
    texts = read_text(folder({name: text}, without="corpus.jsonl")).common.texts
    assert dict(texts.documents.drop_nulls().rows()) == DOCUMENTS


@pytest.mark.parametrize(
    "text",
    [
        "1\tgreen tea\n2\tthe",
        "Our topics\t\nqid\tquery\n1\tgreen tea\n2\tthe",
        "qid,query\n1,green tea\n2,the\n1,green tea",
        "<top>\n<num> Number: 1\n<title> green tea\n<desc> Description:\nOn tea.\n</top>\n"
        "<top><num>2</num><title>the</title></top>",
        '<topics><topic number="1"><query>green tea</query></topic>\n'
        '<topic number="2"><query>the</query></topic></topics>',
    ],
)
def test_each_form_of_queries_gives_the_same_texts(folder, text):
    data = read_text(folder({"topics.txt": text}, without="queries.jsonl"))
    assert data.common.texts.queries.rows() == [("1", "green tea"), ("2", "the")]


def test_a_run_gives_the_candidates_and_a_query_that_it_misses_counts_0(folder, caplog):
    path = folder({"bm25.run": "1 Q0 c 1 9 x\n1 Q0 lost 2 8 x\n1 Q0 b 3 7 x\n1 Q0 a 4 6 x"})
    data = matrix(read_text(path, run=path / "bm25.run", depth=3))
    first, lexical = data.select(["first_stage", "lex_bm25"]).matrix.T
    assert dict(zip(data.documents[:3], first, strict=False)) == {"c": 9, "lost": 8, "b": 7}
    assert sorted(data.documents.filter(np.isnan(lexical))) == ["(none)", "lost"]
    assert "1 of its 4 documents are not in the corpus: lost." in caplog.text
    assert sorted(data.unranked["document"]) == ["a", "d"]


def test_of_two_splits_the_first_trains(folder):
    path = folder({"qrels/dev.tsv": "2 0 d 1", "qrels/test.tsv": "1 0 a 1"})
    assert matrix(read_text(path)).roles[:, 0].tolist() == [Role.TEST, Role.TRAIN]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"qrels/test.tsv": "1 0 a 1\n1 0 x 1\n1 0 y 1"}, "2 of its 3 documents are not in.*x, y"),
        ({"qrels/test.tsv": "1 0 A 1\n1 0 b 1"}, "case and leading zeros"),
        ({"qrels/train.tsv": "1 0 b 1"}, "Query '1' is also in another split"),
        ({"qrels/extra.tsv": "1 0 b 1"}, "one each of train, dev and test"),
        ({"corpus.jsonl": "a\ttea\na\tcoffee"}, "line 2: id 'a' appears twice, with different"),
        ({"corpus.jsonl": "a\ttea\ncoffee"}, "line 2: The line has no tab"),
        ({"queries.jsonl": "1\ttea\tchecked"}, "data.query_text=NAME"),
        ({"docs.tsv": "a\ttea"}, "may be the corpus too"),
    ],
)
def test_bad_input_is_refused_by_name(folder, files, message):
    with pytest.raises(NeurankError, match=message):
        read_text(folder(files))


FRAME = {"qid": [1, 1, 2], "doc_id": ["a", "b", "a"], "label": [1, 0, 0]}


def test_a_frames_texts_may_be_columns_or_files(folder):
    corpus = '{"id":"a","tags":["green","tea"],"year":2001}\n{"id":"b","tags":["tea"],"year":1999}'
    path = folder({"corpus.jsonl": corpus})
    filed = from_frame(
        pl.DataFrame(FRAME), queries=path / "queries.jsonl", corpus=path / "corpus.jsonl"
    )
    texts = {"words": ["green tea"] * 2 + ["the"], "tags": ["green tea", "tea", "green tea"]}
    inline = from_frame(pd.DataFrame(FRAME | texts), query_text="words", document_text="tags")
    filed, inline = matrix(filed), matrix(inline)
    assert filed.in_input_order(filed.select(["year"]).matrix[:, 0]).tolist() == [2001, 1999, 2001]
    np.testing.assert_array_equal(filed.ablate(drop=["@corpus"]).matrix, inline.matrix)


def test_rows_without_ids_keep_their_own_texts():
    frame = pl.DataFrame({"query": ["tea", "milk"] * 2, "doc": ["tea", "x", "x", "milk"]})
    data = matrix(from_frame(frame, query_text="query", document_text="doc"))
    covered = data.select(["lex_query_coverage"]).matrix[:, 0]
    assert data.in_input_order(covered).tolist() == [1, 0, 0, 1]


def test_one_side_of_the_text_is_refused():
    with pytest.raises(NeurankError, match="both sides"):
        from_frame(pl.DataFrame(FRAME), query_text="qid")


def test_several_files_are_joined(folder):
    path = folder({"pages.csv": "doc_id,links\na,3\nb,4", "asked.csv": "qid,clicks\n1,7\n2,9"})
    data = join(matrix(read_text(path)), [path / "pages.csv", path / "asked.csv"])
    assert (data.find("@join"), data.find("@asked")) == (["links", "clicks"], ["clicks"])
    assert data.matrix[:, -1].tolist() == [7, 7, 9]


@pytest.mark.parametrize("with_run", [False, True])
@pytest.mark.parametrize(
    ("own_text", "setting", "expected"),
    [
        ("Green  tea.", None, ["a", "b"]),
        ("Green  tea.", False, ["1", "a"]),
        ("green tea, green tea", None, ["1", "a"]),
        ("green tea, green tea", True, ["a", "b"]),
    ],
)
def test_a_query_is_not_its_own_candidate(folder, with_run, own_text, setting, expected):
    corpus = FILES["corpus.jsonl"] + "\n" + json.dumps({"_id": "1", "text": own_text})
    path = folder({"corpus.jsonl": corpus, "x.run": "1 Q0 1 1 9 x\n1 Q0 a 2 8 x\n1 Q0 b 3 7 x"})
    run = path / "x.run" if with_run else None
    data = matrix(read_text(path, run=run, depth=2, ignore_identical_ids=setting))
    assert sorted(data.ids().filter(query="1")["document"]) == expected


def test_titles_that_are_all_empty_are_no_column(folder):
    lines = ({"_id": k, "title": "", "text": v, "metadata": {}} for k, v in DOCUMENTS.items())
    data = matrix(read_text(folder({"corpus.jsonl": "\n".join(map(json.dumps, lines))})))
    assert [name for name in data.columns if not name.startswith("lex_")] == []


def test_saved_features_cut_a_run_where_training_did(folder, tmp_path):
    path = folder({"x.run": "1 Q0 c 1 9 x\n1 Q0 a 2 8 x\n1 Q0 b 3 7 x"})
    feature_set("text").fit(read_text(path, run=path / "x.run", depth=2)).save(tmp_path / "saved")
    saved = feature_set("text").restore(tmp_path / "saved")
    for depth, expected in ((None, ["a", "c"]), (1, ["c"])):
        data = saved.transform(read_text(path, run=path / "x.run", depth=depth))
        assert sorted(data.ids().filter(query="1")["document"]) == expected


def test_a_frames_files_of_text_have_its_encoding(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (tmp_path / "docs.tsv").write_text("a\tcafé\nb\tthé\n", "latin-1")
    (tmp_path / "t.csv").write_text("qid,words,docno,label\n1,thé,a,0\n1,thé,b,1\n", "latin-1")
    texts = {"query_text": "words", "corpus": tmp_path / "docs.tsv"}
    data = read_frame(tmp_path / "t.csv", encoding="latin-1", **texts)
    assert data.common.texts.text().to_list() == ["café", "thé"]
    assert "query_text=[words]" in caplog.text
    assert "left out" not in caplog.text
