"""Nested records, lists of candidates, and logs with a row for each event."""

import json

import pandas as pd
import polars as pl
import pytest

from neurank.data.frame import from_frame, read_frame
from neurank.data.text import read_text
from neurank.errors import FileError
from neurank.io.table_file import read_table

ROWS = [("a", "d1", 1, 0.5), ("a", "d2", 0, 1.5), ("b", "d1", 0, 2.5), ("b", "d3", 2, 3.5)]
PER_QUERY = {"a": ROWS[:2], "b": ROWS[2:]}


@pytest.fixture(params=["jsonl", "parquet"])
def saved(request, tmp_path):
    def save(records, name="t"):
        path = tmp_path / f"{name}.{request.param}"
        if request.param == "parquet":
            pl.DataFrame(records).write_parquet(path)
        else:
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return save


def rows_of(data):
    return sorted(zip(*data.ids(), data.labels, data.matrix[:, 0], strict=True))


def labelled_texts(data):
    texts = data.common.query_texts(), data.common.document_texts()
    return sorted(zip(*texts, data.rows.labels, strict=True))


def test_a_field_is_named_by_its_path(saved):
    records = [
        {"query": {"id": q}, "doc": {"id": d, "scores": {"bm25": x}}, "user says": {"grade": y}}
        for q, d, y, x in ROWS
    ]
    data = read_frame(saved(records), label="user says.grade")
    assert (rows_of(data), data.columns) == (ROWS, ("doc.scores.bm25",))


def test_other_tables_give_only_the_fields_that_are_named(saved, tmp_path):
    records = [{"_id": "d1", "text": "x", "meta": {"about": {"en": "red wine"}, "cited": 3}}]
    assert read_table(saved(records)).rows.columns == ["_id", "text", "meta"]
    (tmp_path / "qrels").write_text("d1 0 d1 1\n")
    files = {"corpus": saved(records), "queries": saved(records), "qrels": tmp_path / "qrels"}
    data = read_text(**files, query_text="meta.about.en", document_text="meta.about.en")
    assert data.common.texts.queries["text"].to_list() == ["red wine"]
    assert "red wine" in data.common.texts.documents["meta.about.en"]


def test_a_list_of_records_gives_a_row_for_each(saved):
    records = [
        {"qid": q, "hits": [{"doc_id": d, "label": y, "f": {"x": x}} for _, d, y, x in rows]}
        for q, rows in (PER_QUERY | {"c": []}).items()
    ]
    assert rows_of(read_frame(saved(records))) == ROWS


def test_lists_side_by_side_give_a_row_for_each_place(saved):
    columns = ("doc_id", "label", "x")
    records = [
        {"qid": q} | {name: [row[i] for row in rows] for i, name in enumerate(columns, 1)}
        for q, rows in PER_QUERY.items()
    ]
    assert rows_of(read_frame(saved(records))) == ROWS
    records[1]["x"].pop()
    with pytest.raises(FileError, match=r"(line|Row) 2: x .* is not as long as doc_id"):
        read_frame(saved(records), explode=columns)


@pytest.mark.parametrize(
    "records",
    [
        [{"query": "wine", "pos": ["red wine"], "neg": ["a hat", "a cap"], "pos_scores": [9]}],
        [
            {"anchor": "wine", "positive": "red wine", "negative": n, "negative_score": ord(n[2])}
            for n in ("a hat", "a cap")
        ],
        [
            {"query": "wine", "positive": ["red wine"], "negative": ["a hat", "a cap"]}
            | {"positive_ids": ["d1"], "negative_ids": ["d2", "d3"]}
        ],
        [{"query": "wine", "positive": "['red wine']", "negative": '["a hat", "a cap"]'}],
        [{"query": "wine", "positive": "red wine", "negative_1": "a hat", "negative_2": "a cap"}],
        [
            {
                "question": "wine",
                "positive_ctxs": [{"text": "red wine", "gold": 1, "score": 1000}],
                "negative_ctxs": [{"text": "a hat", "score": 0}],
                "hard_negative_ctxs": [{"text": t, "score": 9} for t in ("a cap", "red wine")],
            }
        ],
    ],
    ids=["lists", "triplets", "ids beside", "printed", "tuples", "records"],
)
def test_positives_and_negatives_become_labelled_texts(saved, records):
    data = read_frame(saved(records))
    assert labelled_texts(data) == [
        ("wine", "a cap", 0),
        ("wine", "a hat", 0),
        ("wine", "red wine", 1),
    ]
    assert data.rows.columns == ()


def test_positives_and_negatives_may_be_ids_in_a_corpus(saved):
    corpus = saved([{"id": 7, "text": "red wine"}, {"id": 8, "text": "a hat"}], "corpus")
    data = read_frame(saved([{"query": "wine", "pos": [7], "neg": [8]}]), corpus=corpus)
    assert labelled_texts(data) == [("wine", "a hat", 0), ("wine", "red wine", 1)]


def test_counts_of_votes_are_no_lists_of_candidates():
    frame = pl.DataFrame({"qid": [1, 1], "positive": [3, 4], "negative": [1, 0]})
    assert from_frame(frame).columns == ("positive", "negative")


def events(clicks):
    """A click's row comes first, and holds what was not known when the result was shown."""
    rows = [(q, d, "click", 1, 99.0) for q, d in clicks] + [
        (q, d, "view", 0, x) for q, d, _, x in ROWS
    ]
    return pl.DataFrame(rows, ["qid", "doc_id", "action", "clicked", "x"], orient="row")


def test_only_impressions_give_features_and_clicks_give_the_label():
    log = events([("a", "d1"), ("b", "d3"), ("b", "d3")])
    right = [(q, d, min(y, 1), x) for q, d, y, x in ROWS]
    with pytest.raises(FileError, match=r"appears twice.* give data\.events=action\.$"):
        from_frame(log, label="clicked")
    assert rows_of(from_frame(log, label="clicked", events="action")) == right
    with pytest.raises(FileError, match=r"each of click, view its grade.*data\.label_map="):
        from_frame(log.drop("clicked"), events="action")
    data = from_frame(log.drop("clicked"), events="action", label_map={"view": 0, "click": 1})
    assert (rows_of(data), data.columns) == (right, ("x",))


def test_clicks_without_their_impressions_are_refused_unless_they_are_few():
    with pytest.raises(FileError, match="doc_id 'd9' has no row 'view'"):
        from_frame(events([("a", "d1"), ("a", "d9")]), label="clicked", events="action")
    data = from_frame(events([("a", "d1")] * 10 + [("a", "d9")]), label="clicked", events="action")
    assert "d9" not in data.documents


def test_an_event_may_be_about_no_document():
    searches = pl.DataFrame({"qid": ["a", "b"], "action": "search"})
    log = pl.concat([searches, events([("a", "d1"), ("b", "d3")])], how="diagonal")
    data = from_frame(log, label="clicked", events="action")
    assert rows_of(data) == [(q, d, min(y, 1), x) for q, d, y, x in ROWS]
    with pytest.raises(FileError, match="no event with a document"):
        from_frame(log.clear(), label="clicked", events="action")


def side_by_side():
    names = ["qid", "doc_id", "label", "x"]
    lists = pl.DataFrame(ROWS, names, orient="row").group_by("qid", maintain_order=True).all()
    return lists.to_dicts()


def test_lists_may_be_in_pandas_or_printed_in_its_csv(tmp_path):
    frame = pd.DataFrame(side_by_side())
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert rows_of(from_frame(frame)) == rows_of(read_frame(tmp_path / "t.csv")) == ROWS
    records = [
        {"qid": query, "shown": [{"doc_id": d, "label": y, "x": x} for _, d, y, x in rows]}
        for query, rows in PER_QUERY.items()
    ]
    assert rows_of(from_frame(pd.DataFrame(records))) == ROWS


def test_a_list_that_one_query_lacks_is_no_vector(saved):
    records = side_by_side()
    with pytest.raises(FileError, match="x is not as long as doc_id"):
        read_frame(saved([*records, records[0] | {"qid": "c", "x": None}]))
