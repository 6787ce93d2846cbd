"""A column or file that may be the rating, count, time or split is used or asked about."""

import pytest

import neurank
from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.data.tables.folder import ColumnNames, FileNames
from neurank.errors import FileError

PAIRS = ["ann,a", "ann,b", "ann,c", "bo,c", "bo,a", "bo,b"]


@pytest.fixture
def read(tmp_path):
    def read(values, counts=False, files=None, **columns):
        rows = zip(PAIRS, *(map(str, column) for column in values.values()), strict=True)
        lines = [",".join(["user,item", *values]), *map(",".join, rows)]
        (tmp_path / "ratings.csv").write_text("\n".join(lines))
        holdout = Holdout(size=1, min_ratings=3)
        return read_tables(tmp_path, files, ColumnNames(**columns), counts=counts, holdout=holdout)

    return read


def held(data):
    return data.labels.filter(label=1).select("query", "document").rows()


STEPS = {"step": [0, 1, 2, 0, 2, 1]}
LATEST = [("ann", "c"), ("bo", "a")]
PLAYS = [7, 300, 2, 41, 1, 9]
VISIBLE_PLAYS = [7, 9, 41, 300]


@pytest.mark.parametrize("name", ["weight", "playCount", "count", "rating"])
def test_counts_under_a_usual_name_are_read(read, name):
    data = read({**STEPS, name: PLAYS}, counts=True)
    assert sorted(data.common.reviews["rating"]) == VISIBLE_PLAYS


def test_counts_win_over_ratings_where_counts_are_asked_for(read):
    data = read({**STEPS, "rating": [5, 4, 3, 2, 1, 5], "plays": PLAYS}, counts=True)
    assert sorted(data.common.reviews["rating"]) == VISIBLE_PLAYS


@pytest.mark.parametrize("counts", [True, False])
def test_numbers_under_another_name_are_a_question_that_its_overrides_settle(read, counts):
    values = {**STEPS, "n": PLAYS}
    with pytest.raises(FileError, match=r"'n'.*data\.columns\.rating=false"):
        read(values, counts)
    assert sorted(read(values, True, rating="n").common.reviews["rating"]) == VISIBLE_PLAYS
    assert read(values, counts, rating=False).common.reviews["rating"].to_list() == [1] * 4


def test_a_point_in_a_count_may_mark_thousands(read, tmp_path):
    with pytest.raises(FileError, match=r"line 3: plays '2\.410'.*data\.decimal=comma"):
        read({**STEPS, "plays": [7, "2.410", 2, 41, 1, 9]}, counts=True)
    holdout = Holdout(size=1, min_ratings=3)
    data = read_tables(tmp_path, counts=True, holdout=holdout, decimal="comma")
    assert data.common.reviews["rating"].max() == 2410


def test_columns_that_cannot_be_counts_are_only_named(read, caplog):
    caplog.set_level("INFO")
    values = {**STEPS, "device": "aabbcc", "lat": [1.5, 2, 3, 4, 5, 6], "version": [2] * 6}
    assert held(read(values, counts=True)) == LATEST
    assert "(not read: device, lat, version)" in caplog.text


def test_an_order_decides_which_ratings_are_the_latest(read):
    assert held(read(STEPS)) == LATEST
    assert held(read({"turn": [2, 1, 0, 2, 1, 0]}, order="turn")) == [("ann", "a"), ("bo", "c")]


@pytest.mark.parametrize(
    ("name", "first", "setting"),
    [("x", 1_500_000_000, "date"), ("seen", 20240101, "date"), ("week", 1, "order")],
)
def test_numbers_that_may_be_the_time_are_a_question(read, name, first, setting):
    values = {"rating": [1, 5, 2, 5, 2, 1], name: [first + step for step in STEPS["step"]]}
    with pytest.raises(FileError, match=rf"columns\.{setting}={name}.*columns\.date=false"):
        read(values)
    assert held(read(values, **{setting: name})) == LATEST
    assert len(read(values, date=False).labels) == 2


def test_another_file_of_ratings_is_a_question_and_other_files_are_named(read, tmp_path, caplog):
    caplog.set_level("INFO")
    for name in ("ratings_2023.csv", "links.csv"):
        (tmp_path / name).write_text("user,item\n")
    with pytest.raises(FileError, match=r"ratings_2023\.csv.*data\.files\.ratings=ratings\.csv"):
        read(STEPS)
    assert held(read(STEPS, files=FileNames(ratings="ratings.csv"))) == LATEST
    assert "not read: links.csv, ratings_2023.csv" in caplog.text


def test_the_case_of_counts_gives_the_mean_count_as_a_baseline(shared, tmp_path):
    job = neurank.run(
        *("data=tables", f"data.path={shared / 'cases/0.2/counts'}", "data.counts=true"),
        *("data.holdout.negatives=30", "ranker=linear", "without_personal=false"),
        *(f"out={tmp_path / 'out'}", f"cache={tmp_path / 'cache'}"),
    )
    assert job.summary.baselines["mean_rating"]["ndcg@5"] == pytest.approx(0.758, abs=0.001)
