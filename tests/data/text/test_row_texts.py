"""A RankingSet reaches the texts of its rows, wherever the rows go."""

from dataclasses import replace

import polars as pl
import pytest

from neurank.data.frame import from_frame
from neurank.data.missing_queries import with_stand_ins
from neurank.data.saved_set import open_set, save_set
from neurank.features.feature_set import FeatureSet
from neurank.features.text.lexical import Bm25

# Without document ids, a row is named by its place in its list, which names no text.
TABLE = pl.DataFrame(
    {
        "qid": ["b", "a", "b", "c", "a", "c"],
        "question": ["tea", "milk", "tea", "rice", "milk", "rice"],
        "answer": ["green tea", "cow milk", "coffee", "brown rice", "coffee", "corn"],
        "label": [1, 1, 0, 1, 0, 0],
    }
)


def read(table):
    return from_frame(table, query="qid", query_text="question", document_text="answer")


def table_rows():
    return FeatureSet({"bm25": Bm25()}).fit_transform(read(TABLE))


def assert_texts_are_the_tables(rows, table=TABLE):
    given = table[rows.positions]
    assert rows.collection.query_texts().to_list() == given["question"].to_list()
    assert rows.collection.document_texts().to_list() == given["answer"].to_list()


@pytest.mark.parametrize("queries", [[0, 1, 2], [2, 0], [1]])
def test_texts_follow_their_rows(queries):
    assert_texts_are_the_tables(table_rows().take(queries))


def test_texts_are_saved_with_the_set(tmp_path):
    save_set(table_rows(), tmp_path)
    assert_texts_are_the_tables(open_set(tmp_path))


def test_new_data_brings_its_own_texts():
    features = FeatureSet({"bm25": Bm25()}).fit(read(TABLE))
    new = TABLE.with_columns(pl.col("question", "answer").str.reverse())
    assert_texts_are_the_tables(features.transform(read(new)), new)


def test_a_stand_in_has_no_text():
    rows = with_stand_ins(
        replace(table_rows(), context=None, baselines={}), pl.Series("query", ["ab"])
    )
    assert rows.collection.query_texts().to_list()[1:4] == ["milk", None, "tea"]
    assert rows.collection.document_texts()[2] is None
