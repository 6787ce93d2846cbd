import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurank.data.frame import from_frame, read_frame
from neurank.data.ranking_set import Role
from neurank.errors import FileError

COLUMNS = {
    "qid": ["02", "2", "02", "3"],
    "doc_id": [10, 10, 11, 12],
    "label": [2, 0, 1, 1],
    "bm25": [0.5, None, 2.5, 4.0],
    "title": ["Emma", "1984", "Ulysses", "Dune"],
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "table"


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_only_numbers_that_are_no_ids_labels_or_splits_become_features(file, writer):
    more = {"userID": [1, 2, 1, 3], "fold": [1, 2, 1, 3], "day": ["2020-01-02"] * 4}
    file = file.with_suffix(writer.replace("to_", "."))
    getattr(pd.DataFrame(COLUMNS | more, index=[9, 5, 7, 1]), writer)(file)
    data = read_frame(file)
    assert data.columns == ("bm25",)
    assert data.judgements().rows() == [
        ("02", "10", 2),
        ("2", "10", 0),
        ("02", "11", 1),
        ("3", "12", 1),
    ]


@pytest.mark.parametrize(
    "make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, lambda c: pd.DataFrame(c).set_index("qid")]
)
def test_scores_come_back_in_the_frames_row_order(make):
    data = from_frame(make(COLUMNS | {"v": [[1, 2], [3, 4], None, [7, 8]]}))
    assert data.columns == ("bm25", "v_0", "v_1")
    assert_array_equal(data.in_input_order(data.matrix[:, 0]), [0.5, np.nan, 2.5, 4])
    assert_array_equal(data.in_input_order(data.matrix[:, 2]), [2, 4, np.nan, 8])


def test_named_columns_replace_the_usual_ones():
    frame = pl.DataFrame(COLUMNS | {"clicks": [0, 1, 0, 0], "who": [5, 5, 5, 6], "leak": [1] * 4})
    data = from_frame(frame, document="Title", label="clicks", person="who", ignore=["leak"])
    assert data.columns == ("bm25",)
    assert data.judgements().row(1) == ("2", "1984", 1)
    assert data.people.to_list() == ["5", "5", "6"]


def test_a_table_without_labels_or_documents_can_be_scored():
    data = from_frame(pl.DataFrame(COLUMNS).drop("label", "doc_id"))
    assert not data.judged
    assert data.judgements()["document"].to_list() == ["0", "0", "1", "0"]


def test_a_split_column_gives_roles_or_folds():
    data = from_frame(pl.DataFrame(COLUMNS | {"split": ["Test", "train", "test", "dev"]}))
    assert data.roles.tolist() == [[Role.TEST], [Role.TRAIN], [Role.VALIDATION]]
    data = from_frame(pl.DataFrame(COLUMNS | {"part": [0, 1, 0, 2]}), split="part")
    assert data.roles.T.tolist() == [[3, 2, 1], [1, 3, 2], [2, 1, 3]]


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"doc_id": [10, 10, 10, 12]}, "line 4: Document '10' appears twice in query '02'"),
        ({"split": ["train", "dev", "test", "test"]}, "line 4: qid '02' is in two splits"),
        ({"split": ["train", "tset", "train", "test"]}, "line 3: split 'tset' is not train"),
        ({"qid": ["1", None, "2", "3"]}, "line 3: qid is missing"),
        ({"bm25": ["1", "2", "3", "#REF!"]}, "line 5: bm25 '#REF!' is not a number"),
        ({"bm25": [1.0, 1e300, 1.0, 1.0]}, "line 3: .* is not a finite 32-bit number"),
        ({"bm25": list("abcd")}, "no features"),
    ],
)
def test_a_fault_is_named_with_its_line(file, change, error):
    pl.DataFrame(COLUMNS | change).write_csv(file)
    with pytest.raises(FileError, match=error):
        read_frame(file)


def test_a_named_column_must_be_there():
    with pytest.raises(FileError, match=r"no column 'stars'. Found: qid, .*data\.label=NAME"):
        from_frame(pl.DataFrame(COLUMNS), label="stars")


def test_qrels_label_a_table_that_has_no_labels(file):
    file.write_text("02 0 11 2\n02 0 99 1\n")
    data = from_frame(pl.DataFrame(COLUMNS).drop("label"), qrels=file)
    assert data.queries.to_list() == ["02"]  # The other is not judged, and trec_eval skips it.
    assert data.in_input_order(data.labels).tolist() == [0, 2]
    assert data.unranked.rows() == [("02", "99", 1)]
    assert len(from_frame(pl.DataFrame(COLUMNS), qrels=file)) == 3
    assert len(from_frame(pl.DataFrame(COLUMNS).drop("label"), qrels=file, model_columns=[])) == 3


def test_a_list_past_the_limit_is_refused():
    with pytest.raises(FileError, match="Query 'a' has over 100,000 rows"):
        from_frame(pl.DataFrame({"qid": "a", "label": 1, "bm25": range(100_001)}))


def test_a_second_column_of_labels_is_no_feature():
    rows = {"qid": [1, 1], "doc": [1, 2], "label": [0, 1], "Relevance": [0, 3], "a": [0.5, 0.25]}
    assert from_frame(pl.DataFrame(rows)).columns == ("a",)


def test_unjudged_and_negative_labels_are_kept_beside_the_cleaned_ones(file):
    file.write_text("1 0 a 2\n1 0 b -1\n1 0 z -2\n")
    data = from_frame(pl.DataFrame({"qid": 1, "doc": [*"abc"], "x": [3, 1, 2]}), qrels=file)
    assert data.in_input_order(data.labels).tolist() == [2, 0, 0]
    assert data.in_input_order(np.nan_to_num(data.take([0]).raw_labels, nan=9)).tolist() == [
        2,
        -1,
        9,
    ]
    assert data.unranked.rows() == [("1", "z", -2)]
    assert from_frame(pl.DataFrame(COLUMNS)).raw_labels is None
