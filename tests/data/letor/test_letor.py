import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from neurank.data import labelling
from neurank.data.letor import read_letor, write_letor
from neurank.data.ranking_set import LabelScale, RankingSet, Role
from neurank.errors import FileError
from neurank.io import files
from neurank.io.ids import parse_id

CLEAN = "2 qid:a 1:0.5 2:0 3:-4 # docid = x\n0 qid:a 1:0 2:1 3:2 # docid = y\n1 qid:b 1:7 2:0 3:0\n"
ROWS = {("a", "x"): (2, [0.5, 0, -4]), ("a", "y"): (0, [0, 1, 2]), ("b", "0"): (1, [7, 0, 0])}
FOLDS = ["11123", "31112", "23111", "12311", "11231"]
"""The role of S1 to S5 in each of LETOR's folds."""


def rows(data):
    pairs = data.ids().rows()
    return {pair: (data.labels[i], data.matrix[i].tolist()) for i, pair in enumerate(pairs)}


def roles(data):
    return ["".join(map(str, fold)) for fold in data.roles.T]


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "data.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_letor(path, **settings)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("\n", " \r\n\r\n  "),
        CLEAN.replace(" # docid = ", "#docid="),
        CLEAN.replace("= x", "= x inc = 1 prob = 0.5 # 9:9"),
        CLEAN.replace("0.5", "+5E-1").replace("2 qid", "2.0 QID"),
        CLEAN.replace("1:0.5 2:0 3:-4", "3:-4. 1:.5"),
        re.sub(r" \d:0(?=\s)", "", CLEAN),
        "\ufeff# 1: a comment\n" + CLEAN.rstrip(),
        "".join(CLEAN.splitlines(keepends=True)[i] for i in (0, 2, 1)),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("block", [5, files.BLOCK])
def test_a_file_reads_the_same_however_it_was_saved(read, content, block, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", block)
    data = read(content)
    assert rows(data) == ROWS
    assert (data.columns, data.scale, data.roles) == (("1", "2", "3"), LabelScale(1, 2), None)


def test_a_gzipped_file_reads_the_same(tmp_path):
    (path := tmp_path / "data.txt.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert rows(read_letor(path)) == ROWS


def test_long_query_ids_stay_apart_and_unnamed_rows_count_within_their_query(read):
    one, two = "1" + "0" * 19, "1" + "0" * 18 + "1"
    data = read(f"1 qid:{one} 0:1\n0 qid:{two} 0:2 # a note\n0 qid:{one} 2:3\n")
    assert data.columns == ("0", "1", "2")
    assert data.judgements().rows() == [(one, "0", 1), (two, "0", 0), (one, "1", 0)]


def test_nan_and_null_are_missing_and_a_negative_label_is_counted(read, caplog):
    data = read("-1 qid:1 1:nan 2:NULL 3:1 4:NaN")
    assert_array_equal(data.matrix, [[np.nan, np.nan, 1, np.nan]])
    assert data.labels.tolist() == [0]
    assert "1 negative labels" in caplog.text


def test_lines_without_labels_can_be_scored(read):
    assert not read("qid:1 1:2\nqid:1 1:3").judged


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 qid:c 1:1 2:inf", "Feature 2 is 'inf'"),
        ("1 qid:c 1:1e39", "Feature 1 is '1e39'"),
        ("1 qid:c 1:0,5", "Feature 1 is '0,5'"),
        ("1 qid:c 1:1e", "Feature 1 is '1e'"),
        ("1 qid:c 1:", "'1:' is not a feature"),
        ("1 qid:c -1:2", "'-1:2' is not a feature"),
        ("1 qid:c 1:1 1:2", "occurs twice"),
        ("1 qid:c 2000000000:1", "above the limit of 100,000"),
        ("good qid:c 1:1", "label 'good'"),
        ("nan qid:c 1:1", "label 'nan'"),
        ("5000 qid:c 1:1", "label 5000.0 is above 1000"),
        ("qid:c 1:1", "no label"),
        ("\xa0 1:1", "no label"),
        ("1 qid: 1:1", "Found '1 qid:'"),
        ("1 1:1", "no qid"),
        ("1 qid:a 1:1 # docid = y", "'y' appears twice in query 'a'"),
    ],
)
@pytest.mark.parametrize("block", [50, files.BLOCK])
def test_a_bad_line_is_refused_with_its_number(read, line, cause, block, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", block)
    with pytest.raises(FileError, match=f"data.txt, line 5: .*{cause}"):
        read(f"{CLEAN}\n{line}\n")


def test_a_matrix_that_is_nearly_all_gaps_and_an_endless_list_are_refused(read, monkeypatch):
    with pytest.raises(FileError, match="under 1 cell in 100"):
        read("1 qid:1 99999:1\n" * 1000)
    monkeypatch.setattr(labelling, "MAX_LIST", 2)
    with pytest.raises(FileError, match="Query '1' has over 2 rows"):
        read("1 qid:1 1:1\n" * 3)


def test_an_endless_list_is_refused_before_the_rest_of_the_file_is_read(read, monkeypatch):
    monkeypatch.setattr(labelling, "MAX_LIST", 2)
    monkeypatch.setattr(files, "BLOCK", 12)
    with pytest.raises(FileError, match="Query '1' has over 2 rows"):
        read("1 qid:1 1:1\n" * 9 + "1 qid:2 not a feature\n")


def test_decimals_round_once_to_the_nearest_float32(read):
    # 1 + 2^-24 lies halfway between two float32 values. Going by way of a double loses the
    # digits that decide, as it does for 7.038531e-26.
    halfway = "1.000000059604644775390625"
    texts = [halfway, halfway + "1", "16777217", "16777219", "7.038531e-26", "1e-45", "-0"]
    bits = [0x3F800000, 0x3F800001, 0x4B800000, 0x4B800002, 0x15AE43FD, 1, 0x80000000]
    data = read("0 qid:1 " + " ".join(f"{i}:{text}" for i, text in enumerate(texts, 1)))
    assert data.matrix[0].view(np.uint32).tolist() == bits


@pytest.mark.parametrize("form", ["{!r}", "{:.6f}", "{:.25e}", "{:.40f}"])
def test_values_equal_those_of_pythons_parser(read, form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 10.0 ** rng.integers(-45, 38, 5000)
    texts = [form.format(value) for value in values.tolist()]
    data = read("0 qid:1 " + " ".join(f"{i}:{text}" for i, text in enumerate(texts, 1)))
    assert_array_equal(data.matrix[0], np.float32([float(text) for text in texts]))


def test_qrels_relabel_candidates_and_keep_the_relevant_documents_not_retrieved(read, tmp_path):
    qrels = tmp_path / "judgements"
    qrels.write_text("a 0 y 1\na 0 z 3\nelsewhere 0 x 4\n")
    data = read(CLEAN, qrels=qrels, relevant_from=1, skip_missing=True)
    assert data.judgements().rows() == [("a", "x", 2), ("a", "y", 1), ("b", "0", 1), ("a", "z", 3)]
    assert data.scale.max_label == 3
    qrels.write_text("a 0 X 1\n")
    with pytest.raises(FileError, match="judges no candidate"):
        read(CLEAN, qrels=qrels)


def test_lightgbms_layout_takes_queries_from_the_file_beside_the_data(tmp_path):
    for name, sizes in {"rank.train": "2\n1\n", "rank.test": "3"}.items():
        (tmp_path / name).write_text("1 0:1\n0 0:2\n2 1:3\n")
        (tmp_path / f"{name}.query").write_text(sizes)
    (tmp_path / "train.conf").write_text("task = train")
    one = read_letor(tmp_path / "rank.train")
    assert one.judgements().rows() == [("0", "0", 1), ("0", "1", 0), ("1", "0", 2)]
    both = read_letor(tmp_path)
    assert (both.sizes.tolist(), roles(both)) == ([3, 2, 1], ["311"])
    (tmp_path / "rank.test.query").write_text("2\n2\n")
    with pytest.raises(FileError, match="add up to 4, but the data has 3 rows"):
        read_letor(tmp_path)


@pytest.mark.parametrize("names", ["train vali test", "trainingset validationset TESTSET"])
def test_columns_line_up_across_splits(tmp_path, names):
    for i, name in enumerate(names.split(), 1):
        (tmp_path / f"{name}.txt").write_text(f"1 qid:{i} {i}:1\n")
    data = read_letor(tmp_path, relevant_from=1)
    assert_array_equal(data.matrix, np.eye(3))
    assert data.roles.tolist() == [[Role.TRAIN], [Role.VALIDATION], [Role.TEST]]


def test_a_query_in_both_the_training_and_the_test_file_is_named(tmp_path):
    for name, query in {"train": "seven", "vali": "eight", "test": "seven"}.items():
        (tmp_path / f"{name}.txt").write_text(f"1 qid:{query} 1:1\n")
    with pytest.raises(FileError, match=r"test.txt: Query 'seven' is also in .*train.txt"):
        read_letor(tmp_path)


def part(number):
    return f"1 qid:{number} 1:{number}\n0 qid:{number} 2:nan\n"


@pytest.fixture
def fold_folders(tmp_path):
    for number, fold in enumerate(FOLDS, 1):
        (tmp_path / f"Fold{number}").mkdir()
        for role, name in zip("123", ["train", "vali", "test"], strict=True):
            text = "".join(part(i) for i in (5, 1, 2, 3, 4) if fold[i - 1] == role)
            (tmp_path / f"Fold{number}" / f"{name}.txt").write_text(text)
    return tmp_path


def test_five_parts_give_the_standard_folds(tmp_path):
    for number in range(1, 6):
        (tmp_path / f"S{number}.txt").write_text(part(number))
    assert roles(read_letor(tmp_path)) == FOLDS
    (tmp_path / "S4.txt").unlink()
    with pytest.raises(FileError, match="S4 is missing"):
        read_letor(tmp_path)


def test_fold_folders_keep_one_copy_of_each_query(fold_folders):
    data = read_letor(fold_folders)
    assert (roles(data), len(data.matrix)) == (FOLDS, 10)


def test_a_fold_that_is_no_plain_copy_keeps_its_own_queries(fold_folders):
    (fold_folders / "Fold1/train.txt").write_text(part(2).replace(" ", "\t") + part(6))
    data = read_letor(fold_folders)
    assert roles(data) == ["010231", *(fold + "0" for fold in FOLDS[1:])]
    assert np.nansum(data.matrix) == 1 + 2 + 3 + 4 + 5 + 6


def test_folds_that_disagree_on_a_query_are_refused(fold_folders):
    file = fold_folders / "Fold3/train.txt"
    file.write_text(file.read_text().replace("1:4", "1:9"))
    with pytest.raises(FileError, match=r"Fold3/train.txt: .*other rows or values"):
        read_letor(fold_folders)


def test_a_fold_that_trains_on_its_test_file_is_refused(fold_folders):
    (fold_folders / "Fold1/train.txt").write_text(part(1) + part(5))
    with pytest.raises(FileError, match="Query '5' is also in"):
        read_letor(fold_folders)


def test_rows_are_written_in_input_order_with_their_ids(tmp_path):
    matrix = [[0.1, np.nan], [0, 2]]
    write_letor(
        RankingSet.from_rows(matrix, "ab", ["z", "a b"], ["d%", "e"], [2, 0]), tmp_path / "f"
    )
    assert (tmp_path / "f").read_text().splitlines() == [
        "2 qid:z 1:0.1 2:nan # docid = d%",
        "0 qid:%:a%20b 1:0.0 2:2.0 # docid = e",
    ]


IDS = st.text(max_size=3).filter(lambda text: parse_id(text) == text) | st.text(
    '%:# q\t",=', max_size=4
)


@given(st.data(), st.lists(st.tuples(IDS, IDS), min_size=1, max_size=6, unique=True))
def test_any_set_survives_a_round_trip(tmp_path_factory, draws, pairs):
    values = st.floats(width=32, allow_infinity=False)
    matrix = draws.draw(arrays(np.float32, (len(pairs), 4), elements=values))
    labels = draws.draw(arrays(np.float64, len(pairs), elements=st.floats(0, 9)))
    queries, documents = map(list, zip(*pairs, strict=True))
    data = RankingSet.from_rows(matrix, "abcd", queries, documents, labels)
    path = tmp_path_factory.getbasetemp() / "round-trip.letor"
    write_letor(data, path)
    again = read_letor(path, relevant_from=1)
    assert_array_equal(again.matrix, data.matrix)
    assert again.judgements().equals(data.judgements())


def test_mq2008_equals_what_scikit_learn_reads(shared):
    from sklearn.datasets import load_svmlight_files

    data = read_letor(shared / "data/mq2008")
    read = load_svmlight_files([shared / f"data/mq2008/S{i}.txt" for i in range(1, 6)])
    order = np.argsort(data.positions)
    assert_array_equal(data.matrix[order], np.vstack([x.toarray() for x in read[::2]], dtype="f4"))
    assert_array_equal(data.labels[order], np.concatenate(read[1::2]))
    assert (data.roles == Role.TEST).sum(axis=0).tolist() == [156, 157, 157, 157, 157]
