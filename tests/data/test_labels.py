"""Labels that are words, blank or absent."""

import numpy as np
import polars as pl
import pytest

from neurank.data.formats.trec_files import read_qrels
from neurank.data.frame import from_frame
from neurank.errors import FileError

GRADES = {"Exact": 2, "partial": 1, "bad": 0}
JUDGED = [("1", "a", 2), ("1", "b", 0), ("2", "a", 1)]


def frame(*labels):
    return pl.DataFrame({"qid": [1, 1, 2, 2], "x": [0.5, 0.1, 0.2, 0.7], "label": labels})


@pytest.fixture
def qrels(tmp_path):
    def read(text, **settings):
        (tmp_path / "qrels").write_text(text)
        return read_qrels(tmp_path / "qrels", **settings).rows()

    return read


def test_words_need_their_grades():
    words = frame("exact", "Bad", "partial", "Bad")
    with pytest.raises(FileError, match=r"'data\.label_map={exact:GRADE,Bad:GRADE,partial:GRADE}'"):
        from_frame(words)
    data = from_frame(words, label_map=GRADES)
    assert data.in_input_order(data.labels).tolist() == [2, 0, 1, 0]
    with pytest.raises(FileError, match="Row 3: label 'partial' has no grade"):
        from_frame(words, label_map={"exact": 1, "bad": 0})
    assert not from_frame(words, model_columns=["x"]).judged


def test_numbers_may_be_graded_anew():
    data = from_frame(frame(1.0, 3.0, 2.0, 3.0), label_map={1: 2, 2: 1, 3: 0})
    assert data.in_input_order(data.labels).tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "query_id\tproduct_id\tlabel\n1\ta\tExact\n1\tb\tBad\n2\ta\tPartial\n",
        "1 0 a exact\n1 0 b bad\n2 0 a partial\n",
        '{"1": {"a": "exact", "b": "bad"}, "2": {"a": "partial"}}',
    ],
)
def test_qrels_may_have_words(qrels, text):
    assert qrels(text, label_map=GRADES) == JUDGED


def test_a_blank_label_is_unjudged_and_so_is_a_query_of_them():
    data = from_frame(frame(1, None, None, None))
    assert data.queries.to_list() == ["1"]
    np.testing.assert_equal(data.in_input_order(data.raw_labels), [1, np.nan])


def test_a_click_log_has_no_blank_labels():
    with pytest.raises(FileError, match="write 0 where there was no click"):
        from_frame(frame(1, 0, None, None).with_columns(at=pl.Series([1, 2, 1, 2])), position="at")


@pytest.mark.parametrize(
    "text",
    [
        "query,docid,rating\n1,a,2\n1,c,\n1,b,0\n2,a,1\n3,,\n",
        '{"1": {"a": 2, "b": 0, "c": null}, "2": {"a": 1}}',
        '{"queries": [{"query": "1", "ratings": {"a": 2, "b": 0}}, {"query": "3", "ratings": {}},'
        '{"query": "2", "ratings": {"a": 1, "c": null}}]}',
    ],
)
def test_qrels_leave_out_a_pair_without_a_grade(qrels, text):
    assert qrels(text) == JUDGED


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_every_pair_is_relevant_in_qrels_that_have_only_ids(qrels, separator):
    pairs = "1,a\n2,b\n".replace(",", separator)
    assert qrels(f"query-id{separator}corpus-id\n{pairs}") == [("1", "a", 1), ("2", "b", 1)]
    with pytest.raises(FileError, match="add the header 'query document'"):
        qrels(pairs)


def test_a_column_of_another_name_may_be_the_label(qrels):
    with pytest.raises(FileError, match="no column 'label'"):
        qrels("qid,docno,verdict\n1,a,0\n")


@pytest.mark.parametrize("name", ["", "0"])
def test_labels_without_a_name_do_not_all_become_relevant(qrels, name):
    with pytest.raises(FileError, match="no column 'label'"):
        qrels(f"query_id,doc_id,{name}\n1,a,0\n1,b,1\n")


def test_grades_may_differ_only_in_case():
    data = from_frame(frame("R", "r", "n", "N"), label_map={"R": 2, "r": 1, "n": 0})
    assert data.in_input_order(data.labels).tolist() == [2, 1, 0, 0]
