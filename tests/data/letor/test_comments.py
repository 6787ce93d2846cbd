"""Ids in comments, and the files beside a LETOR file."""

import numpy as np
import pytest

from neurank.data.formats.trec_files import read_qrels
from neurank.data.letor import read_letor


def documents(data):
    return data.ids()[np.argsort(data.positions)]["document"].to_list()


@pytest.mark.parametrize(
    ("comments", "ids"),
    [
        (["docid = GX-1 inc = 1 prob = 0.2", "docid = b inc = -1 prob = 0.5"], ["GX-1", "b"]),
        (["docid:a query: red wine", "x=1 DocNo=b, y=2"], ["a", "b"]),
        (["docid = 911 The title", "docid = 910 Another"], ["911", "910"]),
        (["docid = Red Cafe inc = 1", "docid = Blue Cafe"], ["Red Cafe", "Blue Cafe"]),
        (["docid = 12 Angry Men", "docid = Alien: Covenant"], ["12 Angry Men", "Alien: Covenant"]),
        (['docid = "1 a" words', "docid = 2 b\twords"], ["1 a", "2 b"]),
        (["id=7", "doc: 8"], ["7", "8"]),
        (["docid 7", "docid 8"], ["7", "8"]),
        (["1A", "1B"], ["1A", "1B"]),
        (["7555 rambo", "1370 rambo"], ["7555", "1370"]),
        (["7555 Rambo", "1370.0 First Blood"], ["7555", "1370"]),
        (["abc red wine", "xyz red wine"], ["abc", "xyz"]),
        (["New York\tcities", "007\tcities"], ["New York", "007"]),
        (["New York", "Los Angeles"], ["New York", "Los Angeles"]),
        (["doc 1", "doc 2"], ["doc 1", "doc 2"]),
        (["http://a.example/?id=1", "spotify:1"], ["http://a.example/?id=1", "spotify:1"]),
        (["7 a", "8 a", "7 a"], ["7", "8", "7#2"]),
        (["red wine", "red wine"], ["0", "1"]),
        (["inc = 1", "inc = 2"], ["0", "1"]),
        (["check this", "", ""], ["0", "1", "2"]),
    ],
)
def test_a_comment_names_its_document(tmp_path, comments, ids):
    lines = [f"{i % 2} qid:1.0 1:{i} #{' ' * (i % 2)}{text}\n" for i, text in enumerate(comments)]
    (tmp_path / "data.txt").write_text("".join(lines))
    data = read_letor(tmp_path / "data.txt")
    assert documents(data) == ids
    assert data.queries.to_list() == ["1"]


def test_the_comment_ids_case(shared):
    data = read_letor(shared / "cases/comment-ids/logged.txt")
    rows = data.ids().with_columns(label=data.labels).rows()
    assert sorted(rows) == sorted(read_qrels(shared / "cases/comment-ids/qrels.txt").rows())


def test_lightgbms_other_files_are_named_as_unused(tmp_path, caplog):
    for name, query in {"train.txt": 1, "test.txt": 2}.items():
        (tmp_path / name).write_text(f"1 qid:{query} 1:1\n0 qid:{query} 1:0\n")
    (tmp_path / "train.txt.init").write_text("1\n1\n")
    read_letor(tmp_path)
    assert "train.txt.init: unused" in caplog.text


def test_the_side_files_case(shared, caplog):
    read_letor(shared / "cases/side-files/clicks.txt")
    assert "clicks.txt.weight, " in caplog.text
    assert "clicks.txt.position: unused" in caplog.text
