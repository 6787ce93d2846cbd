import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurank.data.frame import from_frame
from neurank.data.join import join, read_vectors
from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError

DATA = RankingSet.from_rows([[1], [2], [3]], ["own"], ["q", "r", "q"], ["7", "7", "08"], [1, 0, 0])
VECTORS = [[1.0, 2.0], [3.0, 4.0]]


@pytest.mark.parametrize(
    ("content", "values", "coverage"),
    [
        ("query,x\nr,5\nq,6\nother,7", [6, 5, 6], "3 of 3"),
        ("docid,x\n08,5\n8,6", [np.nan, np.nan, 5], "1 of 3"),
        ("id,x\n7,5", [5, 5, np.nan], "2 of 3"),
        ("venue,qid,relevance,x\n7,r,0,5\n08,q,0,6", [np.nan, 5, 6], "2 of 3"),
    ],
)
def test_columns_join_by_query_document_or_both(tmp_path, caplog, content, values, coverage):
    caplog.set_level("INFO")
    (tmp_path / "x.csv").write_text(content)
    joined = join(DATA, tmp_path / "x.csv")
    assert joined.columns == ("own", "x")
    assert_array_equal(joined.matrix[np.argsort(joined.positions)].T, [[1, 2, 3], values])
    assert f"covering {coverage} rows" in caplog.text


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("v.npz", lambda path: np.savez(path, ids=["7", "9"], vectors=VECTORS)),
        ("v.npz", lambda path: np.savez(path, venue=[7, 9], embedding=VECTORS)),
        ("v.npz", lambda path: np.savez(path, ids=[b"7", b"9"], vectors=VECTORS)),
        ("v.npz", lambda path: np.savez(path, **dict(zip("79", VECTORS, strict=True)))),
        ("v.parquet", pl.DataFrame({"venue": [7, 9], "vector": VECTORS}).write_parquet),
        ("v.jsonl", pl.DataFrame({"id": [7, 9], "vector": VECTORS}).write_ndjson),
        ("v.csv", lambda path: path.write_text('id,v\n7,"[1, 2]"\n9,[3. 4.]')),
        ("v.csv", lambda path: path.write_text(",0,1\n7,1,2\n9,3,4")),
    ],
)
def test_vectors_read_the_same_in_every_form(tmp_path, name, write):
    write(tmp_path / name)
    ids, matrix = read_vectors(tmp_path / name)
    assert (ids, matrix.tolist(), matrix.dtype) == (["7", "9"], VECTORS, np.float32)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("document,x\nA,1", "No id matches by document: the file has ids like 'A'"),
        ("document,x\n7,1\n7,2", "line 3: document '7' appears twice"),
        ("document,own\n7,1", "already has a column 'own'"),
        ("name,x\n7,1", "no column 'document'. Found: name, x"),
        ('{"id": 7, "v": [1, 2]}\n{"id": 8, "v": [1]}', "line 2: .* is not of length 2"),
        ('{"id": 7, "v": [1, 2]}\n{"id": 8, "v": [1, "x"]}', "line 2: .* not a list of numbers"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(tmp_path, content, error):
    (tmp_path / "x").write_text(content)
    with pytest.raises(FileError, match=error):
        join(DATA, tmp_path / "x")


@pytest.mark.parametrize(
    ("arrays", "error"),
    [
        ({"ids": ["7"], "vectors": VECTORS}, "differ in length"),
        ({"7": [1, 2], "8": [1]}, "differ in length"),
        ({"ids": np.array(["7", "8"], object), "vectors": VECTORS}, "without Python objects"),
        ({"ids": ["7"], "vectors": [[np.inf, 1]]}, "not a finite"),
    ],
)
def test_arrays_that_cannot_be_joined_are_refused(tmp_path, arrays, error):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(FileError, match=error):
        join(DATA, tmp_path / "x.npz")


def films(**settings):
    rows = {"qid": [1, 1, 2, 3], "movieId": [1, 0, 2, 1], "userId": [3, 3, 3, 1], "a": 0.5}
    return from_frame(pl.DataFrame(rows), **{"document": "movieId"} | settings)


@pytest.mark.parametrize(
    ("content", "keys", "values"),
    [
        (",movieId,x\n0,2,7\n1,0,5\n2,1,6", None, [6, 5, 7, 6]),
        ("id,movie_id,x\n0,2,7\n1,0,5\n2,1,6", None, [6, 5, 7, 6]),
        ("user_id,x\n1,5\n2,6\n3,7", None, [7, 7, 7, 5]),
        ("user,movieId,x\n3,1,5\n1,1,6", None, [5, np.nan, np.nan, 6]),
        ("qid,userId,x\n1,3,5\n2,3,6\n3,1,7", None, [5, 5, 6, 7]),
        ("index,x\n0,5\n1,6\n2,7", {"document": "index"}, [6, 5, 7, 6]),
        ("user_id,x\n1,5\n2,6\n3,7", {"query": "user_id"}, [5, 5, 6, 7]),
    ],
)
def test_a_file_joins_by_the_datas_own_ids_or_by_those_named(tmp_path, content, keys, values):
    (tmp_path / "x.csv").write_text(content)
    joined = join(films(), tmp_path / "x.csv", keys)
    assert (joined.columns, joined.find("@join")) == (("a", "x"), ["x"])
    assert_array_equal(joined.in_input_order(joined.matrix[:, 1]), values)


@pytest.mark.parametrize(
    ("settings", "content", "error"),
    [
        ({}, ",x,z\n1,5,0\n0,6,0\n2,7,0", r"numbers the rows.*data\.join_keys"),
        ({}, ",filmId,x\n1,0,5\n2,1,6", r"could each be the id.*data\.join_keys"),
        ({}, "docid,docno,x\n0,1,5\n1,2,6", r"data\.join_keys\.document=docno"),
        ({}, "movieId,x\n01,5\n2,6", "'01' where the data has '1'"),
        ({"document": False}, ",movieId,x\n0,2,7", r"data\.document=movieId"),
        ({"document": False}, "doc_id,x\n0,7", "named by position"),
        ({"document": False}, "qid,doc_id,x\n1,1,7\n2,2,8", "named by position"),
        ({"person": False}, "user_id,x\n1,5", r"data\.person=NAME"),
        ({"person": False}, "person,x\n1,5", r"data\.join_keys\.query=person"),
    ],
)
def test_ids_that_could_match_by_chance_are_refused(tmp_path, settings, content, error):
    (tmp_path / "x.csv").write_text(content)
    with pytest.raises(FileError, match=error):
        join(films(**settings), tmp_path / "x.csv")


def test_a_joined_copy_of_the_label_is_left_out_and_a_perfect_column_named(tmp_path, caplog):
    row, random = np.arange(60), np.random.default_rng(0)
    labels = random.integers(0, 3, 60)
    data = RankingSet.from_rows(random.random((60, 1)), ["a"], row // 6, row, labels)
    columns = {"doc": row, "gain": labels, "ce": labels + row / 99, "timestamp": row % 7}
    pl.DataFrame(columns).reverse().write_csv(path := tmp_path / "x.csv")
    assert join(data, path).columns == ("a", "ce")
    assert "'ce' ranks perfectly" in caplog.text
    assert join(data, path, features="timestamp").columns == ("a", "ce", "timestamp")
    assert join(data, path, model_columns=["a", "gain"]).columns == ("a", "gain", "ce")
