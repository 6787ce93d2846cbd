"""Ratings as recommender data sets ship them."""

import pytest

from neurank.data.holdout import Holdout
from neurank.data.ranking_set import LabelScale
from neurank.data.tables import read_tables
from neurank.errors import FileError, NeurankError

LAST = Holdout(size=1, min_ratings=2)
HEADER = "user_id,item_id,rating,timestamp\n"
ROWS = "1,a,5,1500000000\n1,b,2,1500000900\n2,a,4,1500000500\n2,c,1,1500000100\n"
CLICKS = "user_id,item_id,timestamp\n1,a,1500000000\n1,b,1500000900\n2,c,1500000100\n"
LABELS = [("1", "b", 1), ("2", "a", 3)]


@pytest.fixture
def read(tmp_path):
    def read(files, holdout=LAST, **settings):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return read_tables(tmp_path, holdout=holdout, **settings)

    return read


ATOMIC = "user_id:token,item_id:token,rating:float,timestamp:float\n" + ROWS


@pytest.mark.parametrize(
    ("files", "categories"),
    [
        ({"ratings.csv": HEADER + ROWS}, None),
        (
            {
                "ratings.dat": ROWS.replace(",", "::"),
                "places.dat": "9::Z::x|y\na::A::x|y\nb::B::x\nc::C::\n",
            },
            ["x", "y"],
        ),
        (
            {
                "t.inter": ATOMIC.replace(",", "\t"),
                "t.item": "item_id:token\tclass:token_seq\na\tx y\nb\tx\nc\ty\n",
            },
            ["x", "y"],
        ),
    ],
)
def test_each_layout_gives_the_same_labels(read, files, categories):
    data = read(files)
    assert data.labels.rows() == LABELS
    assert data.common.listings["categories"].to_list()[0] == categories


def test_rows_without_a_rating_are_visits_among_the_whole_catalogue(read):
    data = read({"ratings.csv": CLICKS})
    assert data.labels.rows() == [("1", "b", 1)]
    assert data.catalogue.venues[0].to_list() == ["a", "c"]  # Only a held-out row names b.


def test_a_column_that_may_be_the_rating_is_not_passed_over(read):
    files = {"ratings.csv": HEADER.replace("rating", "liking") + ROWS}
    with pytest.raises(FileError, match=r"liking.*data\.columns\.rating=NAME.*data\.counts=true"):
        read(files)


@pytest.mark.parametrize("zero", ["0", "0.0", "1970-01-01 00:00:00"])
def test_a_unix_time_of_zero_is_undated(read, zero):
    data = read({"ratings.csv": f"{HEADER}{ROWS}1,c,3,{zero}\n"})
    assert data.labels.rows() == LABELS
    assert data.common.history.filter(query="1", venue="c")["date"].to_list() == [None]


@pytest.mark.parametrize(
    "row",
    [
        "1,c,good,1500009999",
        "1,c,3,soon",
        ",c,3,1500009999",
        "1,c,inf,1500009999",
        "1,c,3",
        "1,c,3,1500009999,9",
    ],
)
def test_any_bad_row_is_refused_or_else_left_out(read, row, caplog):
    files = {"ratings.csv": f"{HEADER}{ROWS}{row}\n"}
    with pytest.raises(FileError) as error:
        read(files)
    assert error.value.line == 6
    data = read(files, strict=False)
    assert (data.labels.rows(), len(data.common.reviews)) == (LABELS, 2)
    assert len([record for record in caplog.records if "left out" in record.message]) == 1


def test_a_column_that_is_mostly_unreadable_is_refused_even_if_not_strict(read):
    with pytest.raises(FileError, match="is not a date"):
        read({"ratings.csv": HEADER + ROWS.replace(",15", ",day 15")}, strict=False)


def test_relevant_from_is_a_rating(read):
    files = {"ratings.csv": HEADER + ROWS}
    assert read(files, relevant_from=5).scale == LabelScale(4, 4)
    sampled = read(files, Holdout(size=1, min_ratings=2, negatives=1), relevant_from=4)
    assert sampled.labels.rows() == [("1", "b", 0), ("1", "c", 0), ("2", "a", 1)]
    with pytest.raises(NeurankError, match="none is relevant"):
        read(files, relevant_from=6)
