"""The `time` holdout, on simulated ratings."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from rating_files import simulated_ratings

from neurank import feature_set
from neurank.data.collection import Collection
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import Role
from neurank.data.tables import read_tables
from neurank.errors import NeurankError

RATINGS = simulated_ratings()
CUT = datetime(2020, 3, 20)
TIME = Holdout(kind="time", size=3, min_ratings=5, periods=4, test_from="2020-03-20")


def test_each_period_knows_only_its_past_and_the_last_one_tests():
    data = TIME.split(Collection(reviews=RATINGS))
    for part in data.collections:
        assert len(part.reviews) == (RATINGS["date"] < part.time).sum()
        assert part.history["date"].max() < part.time
    matrix = feature_set("full").fit_transform(data)
    rows = matrix.ids().with_columns(role=matrix.roles[matrix.query_index, 0])
    rows = rows.select("role", venue="document", person=pl.col("query").str.replace("@.*", ""))
    rows = rows.join(RATINGS, on=["person", "venue"])
    train, valid, test = (
        rows.filter(role=r)["date"] for r in (Role.TRAIN, Role.VALIDATION, Role.TEST)
    )
    assert train.max() < valid.min() <= valid.max() < CUT <= test.min()


def test_the_next_new_venues_are_held_out_and_an_undated_rating_is_never_seen():
    days = {"a": 1, "b": 2, "c": 11, "d": 12, "e": 21, "f": 23, "g": 24, "h": None}
    rows = [(v, d and datetime(2020, 1, d)) for v, d in [*days.items(), ("a", 22)]]
    ratings = pl.DataFrame(rows, ["venue", "date"], orient="row").with_columns(
        person=pl.lit("p"), rating=4
    )
    holdout = Holdout(kind="time", size=2, min_ratings=4, periods=3, test_from="2020-01-21")
    data = holdout.split(Collection(reviews=ratings))
    assert data.labels.select("query", "document").rows() == [
        ("p@2", "c"),
        ("p@2", "d"),
        ("p@3", "e"),
        ("p@3", "f"),
    ]
    assert [part.reviews["venue"].to_list() for part in data.collections] == [[*"ab"], [*"abcd"]]


@pytest.mark.parametrize("min_ratings", [1, None])
def test_without_a_size_a_period_tests_all_its_ratings(min_ratings):
    newcomer = RATINGS.filter(pl.col("date") >= CUT, person="p0").with_columns(person=pl.lit("new"))
    ratings = pl.concat([simulated_ratings(each=38), newcomer])
    holdout = Holdout(kind="time", test_from="2020-02-20", negatives=1, min_ratings=min_ratings)
    labels = holdout.split(Collection(reviews=ratings)).labels
    tested = labels.filter(pl.col("query").str.ends_with("@5"), label=1)
    expected = ratings.filter(pl.col("date") >= datetime(2020, 2, 20))
    if min_ratings is None:
        expected = expected.filter(pl.col("person") != "new")
    assert tested["query"].value_counts()["count"].max() > 10
    assert set(tested.select("query", "document").rows()) == set(
        expected.select(pl.col("person") + "@5", "venue").rows()
    )


def test_altering_later_ratings_and_reviews_changes_no_column(tmp_path):
    late, found = pl.col("date") >= CUT, []
    venues = pl.DataFrame(
        {"venue": [f"v{n}" for n in range(40)], "categories": ["bar", "park"] * 20}
    )
    # Reviews are written ten days after their rating, so some are later than it but it is not.
    reviews = RATINGS.with_columns(
        date=pl.col("date") + timedelta(days=10),
        text=pl.when(pl.col("rating") > 3)
        .then(pl.lit("lovely quiet"))
        .otherwise(pl.lit("rude loud")),
    )
    for altered in (False, True):
        change = late & altered
        flipped = pl.when(change).then(6 - pl.col("rating")).otherwise("rating")
        again = RATINGS.filter(~late & altered).with_columns(
            date=CUT + timedelta(days=30), rating=1.0
        )
        strangers = RATINGS.filter(change).with_columns(person="new " + pl.col("person"))
        text = pl.when(change).then(pl.lit("dreadful tacos")).otherwise("text")
        venues.write_csv(tmp_path / "venues.csv")
        pl.concat([RATINGS.with_columns(rating=flipped), again, strangers]).write_csv(
            tmp_path / "ratings.csv"
        )
        reviews.with_columns(rating=flipped, text=text).write_csv(tmp_path / "reviews.csv")
        found.append(
            feature_set("collaborative").fit_transform(read_tables(tmp_path, holdout=TIME))
        )
    before, after = found
    assert {"ease", "trend_5", "rating_mean"} < set(before.columns)
    assert any(column.startswith("s_rev") for column in before.columns)
    assert before.ids().equals(after.ids())
    assert not np.array_equal(before.labels, after.labels)
    assert_array_equal(before.matrix, after.matrix)


def test_collaborative_scores_learn_from_all_of_each_periods_past():
    data = TIME.split(Collection(reviews=RATINGS))
    ease = feature_set("collaborative").features["ease"]
    fitted = ease.clone().fit_in_turn(data.collections)
    for period in data.collections:
        own = ease.clone().fit(period).transform(period)
        assert_array_equal(fitted.transform(period)["ease"], own["ease"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "time", "test_from": "2031-01-01"}, "no later than 2020-04-09"),
        ({"kind": "time", "test_from": "01/02/2020"}, "such as 2024-01-31"),
        ({"kind": "time", "min_ratings": 40}, "nobody who had rated 39 items"),
        ({"test_from": "2020-03-01"}, "needs data.holdout.kind=time"),
        ({"negatives": 9, "depth": 5}, "needs data.holdout.negatives=all"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(NeurankError, match=message):
        Holdout(**settings).split(Collection(reviews=RATINGS))
