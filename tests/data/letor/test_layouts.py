"""LETOR files as search engines and the public benchmarks write them."""

import numpy as np
import pytest

from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.errors import FileError
from neurank.io import files


@pytest.fixture
def folder(tmp_path):
    def folder(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name.replace('_', '.')}.txt").write_text(text)
        return tmp_path

    return folder


def values(data):
    return data.matrix[np.argsort(data.positions)].tolist()


@pytest.mark.parametrize("block", [5, files.BLOCK])
def test_features_may_have_names_that_the_files_share(folder, block, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", block)
    train = "# id: name\n1 qid:1 quality:0.5\ttitle.bm25:2 # a x:1\n0 qid:1 title.bm25:3 # b x:1\n"
    data = read_letor(folder(train=train, test="1 qid:2 âge:7 quality:-1 # a x:1\n"))
    assert data.columns == ("quality", "title.bm25", "âge")
    assert values(data) == [[0.5, 2, 0], [0, 3, 0], [-1, 0, 7]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 qid:1 age:old", "Feature age is 'old'"),
        ("0 qid:1 age:1 age:2", "'age:2' occurs twice"),
        ("0 qid:1 1:2", "Feature 1 has no name"),
    ],
)
def test_a_fault_among_named_features_is_given_by_name(folder, line, cause):
    with pytest.raises(FileError, match=f"line 2: .*{cause}"):
        read_letor(folder(a=f"1 qid:1 title:1\n{line}\n") / "a.txt")


def test_files_that_number_their_own_queries_need_the_setting(folder):
    path = folder(train="1 qid:1 1:1\n0 qid:1 1:2\n", test="1 qid:1 1:3\n0 qid:1 1:4\n")
    with pytest.raises(FileError, match=r"data\.ids_per_file=true"):
        read_letor(path)
    data = read_letor(path, ids_per_file=True)
    roles = dict(zip(data.queries, data.roles[:, 0], strict=True))
    assert roles == {"train.txt:1": Role.TRAIN, "1": Role.TEST}


def test_the_setting_does_not_let_a_training_query_be_tested(folder):
    path = folder(train="1 qid:1 1:1\n0 qid:1 1:2\n", test="0 qid:1 1:2\n1 qid:1 1:1\n")
    with pytest.raises(FileError, match="Query '1' has the same rows"):
        read_letor(path, ids_per_file=True)


def test_one_of_yahoos_two_sets_is_chosen(folder):
    names = ["set1_train", "set1_test", "set2_train", "set2_test"]
    path = folder(**{name: f"1 qid:{i} 1:{i}\n0 qid:{i} 1:9\n" for i, name in enumerate(names)})
    with pytest.raises(FileError, match=r"data\.subset=set1"):
        read_letor(path)
    assert sorted(read_letor(path, subset="set2").queries) == ["2", "3"]


def test_istellas_largest_double_is_missing(folder):
    path = folder(a="1 qid:1 1:1.79769313486e+308 2:1\n0 qid:1 1:2 2:1.7976931348623157E308\n")
    np.testing.assert_array_equal(values(read_letor(path / "a.txt")), [[np.nan, 1], [2, np.nan]])
