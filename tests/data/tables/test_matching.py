"""The tables of a folder must agree on their ids, and each on its columns' roles."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from neurank.data.holdout import Holdout
from neurank.data.tables import read_tables
from neurank.data.tables.folder import ColumnNames
from neurank.errors import FileError, NeurankError

RANDOM = np.random.default_rng(0)
RATINGS = pl.DataFrame(
    {
        "user_id": np.repeat([f"u{n}" for n in range(8, 14)], 10),
        "venue_id": np.concatenate([RANDOM.permutation(50)[:10] for _ in range(6)]),
        "rating": RANDOM.integers(1, 6, 60),
        "date": [date(2020, 1, 1) + timedelta(days) for days in range(60)],
    }
)
REVIEWS = RATINGS.with_columns(text=pl.lit("words"))
USER = pl.col("user_id")
LATEST = RATINGS.group_by("user_id").tail(2).select(USER, pl.col("venue_id").cast(pl.String))


@pytest.fixture
def read(tmp_path):
    def read(columns=None, outside_reviews=False, **tables):
        venues = pl.DataFrame({"venue_id": range(50)})
        for name, table in ({"ratings": RATINGS, "venues": venues} | tables).items():
            table.write_csv(tmp_path / f"{name}.csv")
        holdout = Holdout(size=2, min_ratings=5)
        return read_tables(
            tmp_path, None, columns, holdout=holdout, outside_reviews=outside_reviews
        )

    return read


def held(data):
    return sorted(data.labels.select("query", "document").rows())


@pytest.mark.parametrize(
    "reviews",
    [
        REVIEWS.with_columns(USER.str.replace("u", "Name ")),
        REVIEWS.with_columns(USER.str.replace("u", "r")),
        REVIEWS.with_columns(USER.str.replace("u", "r")).drop("date").gather_every(3),
        REVIEWS.with_columns(USER.replace("u9", "U9")).gather_every(9),
        REVIEWS.with_columns(USER.replace("u9", "u09")).gather_every(9),
        REVIEWS.with_columns(USER.replace("u9", "Ann")).gather_every(2),
        REVIEWS.with_columns(USER.replace({"u8": "u9", "u9": "u8"})).drop("date"),
    ],
)
def test_reviews_of_raters_under_other_ids_are_refused(read, reviews):
    with pytest.raises(FileError, match=r"would stay in.*data\.outside_reviews=true"):
        read(reviews=reviews)
    assert len(read(reviews=reviews, outside_reviews=True).labels) == 12


def test_raters_who_were_numbered_anew_are_found_from_some_undated_reviews(read):
    rows = [(u, (37 * u + 11 * n * n) % 499, 1 + n % 5) for u in range(60) for n in range(10)]
    ratings = pl.DataFrame(rows, ["user_id", "venue_id", "rating"], orient="row")
    tables = {"ratings": ratings, "venues": pl.DataFrame({"venue_id": range(499)})}
    reviews = ratings.filter(pl.col("rating") > 1).select(USER + 1, "venue_id", text=pl.lit("Ok"))
    with pytest.raises(FileError, match="'1' reviews the items that '0' rated"):
        read(reviews=reviews, **tables)
    public = reviews.with_columns(pl.col("venue_id").shuffle(0))
    assert len(read(reviews=public, **tables).labels) == 120


def test_reviews_by_the_public_stay_beside_those_of_the_raters(read):
    public = REVIEWS.with_columns(USER.str.replace("u", "r"), pl.col("venue_id").shuffle(0))
    data = read(reviews=pl.concat([REVIEWS, public]))
    assert data.collections[0].reviews["text"].count() == 60 + 60 - 12


@pytest.mark.parametrize(
    ("name", "table", "error"),
    [
        ("people", {"user_id": ["Ann"], "age": [30]}, "No id matches by person"),
        ("people", {"user_id": ["u8", "u09"], "age": [30, 40]}, "'u09' where .* has 'u9'"),
        ("friends", {"user_id": ["u8"], "friend": ["Ann"]}, "No id matches by person"),
        ("categories", {"venue": ["10", "07"], "category": ["a", "b"]}, "'07' where .* has '7'"),
    ],
)
def test_a_side_table_with_other_ids_is_refused(read, name, table, error):
    with pytest.raises(FileError, match=error):
        read(**{name: pl.DataFrame(table)})


@pytest.mark.parametrize(
    ("key", "right", "rival"),
    [
        ("rating", "rating", pl.col("rating").reverse().alias("stars")),
        ("person", "user_id", USER.shift(5, fill_value="u8").alias("customer_id")),
        ("date", "date", pl.col("date").reverse().alias("created_at")),
    ],
)
def test_two_columns_that_disagree_on_a_role_ask_for_the_setting(read, key, right, rival):
    ratings = RATINGS.with_columns(rival)
    with pytest.raises(FileError, match=rf"data\.columns\.{key}={right}"):
        read(ratings=ratings)
    assert held(read(ColumnNames(**{key: right}), ratings=ratings)) == sorted(LATEST.rows())


def test_names_beside_ids_and_ids_that_no_other_table_uses_are_no_rivals(read, caplog):
    caplog.set_level("INFO")
    ratings = RATINGS.with_columns(user=pl.lit("Ann"), stars="rating", count=7)
    venues = pl.DataFrame({"place_id": range(50), "venue_id": range(49, -1, -1), "city": "a"})
    assert held(read(ratings=ratings, venues=venues)) == sorted(LATEST.rows())
    assert "ratings.csv: rating=rating, item=venue_id, person=user_id, date=date" in caplog.text


@pytest.mark.parametrize(
    "time",
    [
        {"time": [f"{n // 3}:{n:02}" for n in range(60)]},
        {"timestamp": 1_577_836_800 + np.arange(60)},
    ],
)
def test_the_time_of_day_orders_ratings_of_one_date(read, time):
    ratings = RATINGS.with_columns(pl.DataFrame(time), date=date(2020, 1, 1))
    assert held(read(ratings=ratings)) == sorted(LATEST.rows())


@pytest.mark.parametrize(
    "dates",
    [pl.col("date").alias("posted"), pl.col("date").dt.epoch("s").alias("unixPostTime")],
)
def test_dates_under_an_unknown_name_do_not_give_a_random_holdout(read, dates):
    ratings = RATINGS.with_columns(dates).drop("date")
    with pytest.raises(FileError, match=f"data.columns.date={ratings.columns[-1]}"):
        read(ratings=ratings)
    assert held(read(ColumnNames(date=ratings.columns[-1]), ratings=ratings)) == sorted(
        LATEST.rows()
    )


def test_undated_ratings_of_one_pair_must_agree(read):
    ratings = RATINGS.drop("date")
    assert len(read(ratings=pl.concat([ratings, ratings])).labels) == 12
    with pytest.raises(FileError, match="no date tells which is the latest"):
        read(ratings=pl.concat([ratings, ratings.with_columns(rating=6 - pl.col("rating"))]))


def test_many_ratings_that_stop_short_of_the_default_scale_are_refused(read):
    ratings = pl.concat([RATINGS, RATINGS]).with_columns(pl.col("rating").clip(1, 4))
    with pytest.raises(NeurankError, match=r"from 1 to 4.*data\.scale\.high"):
        read(ratings=ratings)
