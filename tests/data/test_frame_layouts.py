"""Feature tables with the columns and files that come along in practice."""

import numpy as np
import pandas as pd
import pytest

from neurank.data.frame import from_frame, read_frame
from neurank.data.ranking_set import Role
from neurank.errors import FileError


def frame(rows=40, **columns):
    random = np.random.default_rng(0)
    base = {"qid": np.arange(rows) // 4, "label": random.integers(3, size=rows)}
    repeated = {name: np.resize(np.array(values, object), rows) for name, values in columns.items()}
    return pd.DataFrame({**base, "bm25": random.random(rows), **repeated})


def column(data, name):
    return data.matrix[np.argsort(data.positions), data.columns.index(name)]


@pytest.fixture
def read(tmp_path):
    def read(table):
        table.to_csv(tmp_path / "t.csv", index=False)
        return read_frame(tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$12.50", "$1,200.00", "-$3", ""], [12.5, 1200, -3, np.nan]),
        (["12,50 €", "3,00 €"], [12.5, 3]),
        (["$1,200", "$1,300"], [1200, 1300]),
        (["(0.5)", "1.5-", "2"], [-0.5, -1.5, 2]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["yes", "No", "NO", ""], [1, 0, 0, np.nan]),
    ],
)
def test_prices_percentages_and_answers_are_numbers(read, cells, numbers):
    np.testing.assert_allclose(column(read(frame(x=cells)), "x")[: len(cells)], numbers, rtol=1e-6)


@pytest.mark.parametrize(
    "cells",
    [
        ["31.01.2024", "01.02.2024"],
        ["1.2", "1.3", "2.0", "1.2.3"],
        [" 1.2", " 1.3", " 2.0-beta"],
        ["$5", "€5"],
        ["$5", "$7", "free"],
        ["10%", "20%", "<1%"],
        ["yes", "no", "maybe"],
        [""] * 1200 + ["see above"],
        [""] * 99 + ["12", "13", "ask Ann"],
    ],
    ids=range(9),
)
def test_an_incidental_column_is_no_number_and_refuses_nothing(read, cells):
    data = read(frame(max(40, len(cells)), x=cells))
    assert [name for name in data.columns if name not in data.categories] == ["bm25"]


@pytest.mark.parametrize("day", ["31.01.2024", "31 Jan 2024", "January 31, 2024"])
def test_a_date_is_no_category(read, day):
    assert read(frame(x=[day])).columns == ("bm25",)


def test_a_slip_in_a_column_of_numbers_is_still_refused(read):
    with pytest.raises(FileError, match=r"line 4: x '1\.O' is not a number"):
        read(frame(x=["0.5", "2", "1.O"]))


def test_a_frame_may_have_seconds_and_repeated_names():
    table = frame().assign(seen=np.arange(40).astype("datetime64[s]"))
    other = table[["qid"]].assign(bm25=1 - table["bm25"])
    data = from_frame(pd.concat([table, other], axis=1))
    assert data.columns == ("bm25", "bm25.1")
    np.testing.assert_allclose(column(data, "bm25.1"), other["bm25"], rtol=1e-6)


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.float16, list])
def test_a_frames_vectors_keep_their_values(kind):
    vectors = np.random.default_rng(1).integers(-99, 99, (40, 3)) / 8
    cells = [None, *(v.tolist() if kind is list else v.astype(kind) for v in vectors[1:])]
    data = from_frame(frame().assign(v=cells))
    np.testing.assert_array_equal(column(data, "v_2"), [np.nan, *vectors[1:, 2]])


def test_a_folder_of_splits_is_one_fold(tmp_path):
    table = frame()
    table[:24].to_csv(tmp_path / "train.csv", index=False)
    table[24:32].to_csv(tmp_path / "dev.csv", index=False)
    table[32:].iloc[:, ::-1].to_parquet(tmp_path / "test.parquet", index=False)
    data = read_frame(tmp_path)
    roles = dict(zip(data.queries, data.roles[:, 0], strict=True))
    expected = [Role.TRAIN] * 6 + [Role.VALIDATION] * 2 + [Role.TEST] * 2
    assert [roles[str(query)] for query in range(10)] == expected
    np.testing.assert_allclose(column(data, "bm25"), table["bm25"], rtol=1e-6)


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("qid,label,bm25\n99,1,1\n99,0,x\n", r"test\.csv, line 3: bm25 'x'"),
        ("qid,bm25\n99,1\n", r"test\.csv: It lacks the column 'label' of train\.csv"),
        ("qid,label,bm25\n1,1,1\n", "qid '1'"),
    ],
)
def test_a_fault_in_a_folder_is_named_with_its_file(tmp_path, test, cause):
    frame().to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "test.csv").write_text(test)
    with pytest.raises(FileError, match=cause):
        read_frame(tmp_path)
