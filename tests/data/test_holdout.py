from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rating_files import simulated_ratings
from venue_files import assert_same_collections, assert_same_data

from neurank.data.collection import SCHEMAS, Collection, RatingScale
from neurank.data.demo import simulate
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError
from neurank.features.collaborative.retrieval import with_whole_catalogue

HOLDOUTS = [
    Holdout(),
    Holdout(kind="random"),
    Holdout(kind="city"),
    Holdout(negatives=5),
    Holdout(kind="city", negatives=3),
]


def rated(*rows, **tables):
    """A collection from (person, venue, rating, hour) rows."""
    start = datetime(2020, 1, 1)
    reviews = [
        {"person": p, "venue": v, "rating": float(r), "source": "site", "text": f"{p} on {v}"}
        | {"date": None if hour is None else start + timedelta(hours=hour)}
        for p, v, r, hour in rows
    ]
    return Collection(reviews=pl.DataFrame(reviews, SCHEMAS["reviews"]), **tables)


def places(**cities):
    return pl.DataFrame({"venue": list(cities), "city": list(cities.values())})


@pytest.fixture(scope="module")
def world():
    return simulate(people=16, venues=200, reviews=2).collections[0]


def test_last_holds_out_the_latest_venues():
    ratings = rated(("p", "d", 5, 1), ("p", "c", 2, 3), ("p", "b", 3, 2), ("p", "a", 4, 4))
    data = Holdout(size=2, min_ratings=4).split(ratings)
    assert data.labels.rows() == [("p", "a", 3), ("p", "c", 1)]
    assert data.collections[0].history["venue"].to_list() == ["b", "d"]


def test_ratings_of_one_date_are_held_out_alike_whatever_their_ids_and_order():
    rows = [(f"p{n}", venue, 4, 1) for n in range(2000) for venue in "abcd"]
    held = Holdout(size=1, min_ratings=4).split(rated(*rows)).labels
    assert held["document"].value_counts()["count"].is_between(420, 580).sum() == 4
    assert Holdout(size=1, min_ratings=4, seed=1).split(rated(*rows[::-1])).labels.equals(held)


def test_the_latest_of_repeated_ratings_counts_and_all_of_them_are_removed():
    ratings = rated(("p", "a", 5, 1), ("p", "b", 3, 2), ("p", "a", 2, 3), ("other", "a", 4, 9))
    data = Holdout(size=1, min_ratings=2).split(ratings)
    assert data.labels.rows() == [("p", "a", 1)]
    assert data.collections[0].reviews["text"].to_list() == ["other on a", "p on b"]


def test_min_ratings_counts_distinct_venues():
    ratings = rated(("p", "a", 5, 1), ("p", "b", 3, 2), ("p", "a", 2, 3))
    with pytest.raises(NeurankError, match="Nobody rated 3 items; the most is 2"):
        Holdout(size=1, min_ratings=3).split(ratings)


def test_undated_ratings_are_drawn_by_the_seed():
    ratings = rated(*[("p", f"v{i:02}", 3, None) for i in range(30)])
    assert_same_data(Holdout().split(ratings), Holdout(kind="random").split(ratings))
    draws = [set(Holdout(seed=seed).split(ratings).labels["document"]) for seed in (0, 1)]
    assert draws[0] != draws[1]
    assert draws[0] != {f"v{i}" for i in range(20, 30)}
    with pytest.raises(NeurankError, match="no dates"):
        Holdout(kind="last").split(ratings)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(1, 5, LabelScale(3, 4)), (0, 4, LabelScale(3, 4)), (0, 2, LabelScale(2, 2))],
)
def test_liked_is_relevant(low, high, expected):
    ratings = rated(("p", "a", low, 1), ("p", "b", high, 2), review_scale=RatingScale(low, high))
    data = Holdout(size=1, min_ratings=2).split(ratings)
    assert (data.scale, data.labels["label"].item()) == (expected, high - low)
    assert data.collections[0].scale == RatingScale(low, high)


def test_three_and_a_half_stars_are_relevant_and_three_are_not():
    ratings = rated(("p", "a", 1, 1), ("p", "b", 3, 2), ("p", "c", 3.5, 3))
    data = Holdout(size=2, min_ratings=3).split(ratings)
    assert (data.labels["label"] >= data.scale.relevant_from).to_list() == [False, True]


def test_each_city_is_ranked_with_nobodys_ratings_of_it():
    rows = ("p", "a", 5, 1), ("p", "b", 1, 1), ("p", "c", 4, 1), ("local", "a", 2, 1)
    data = Holdout(kind="city").split(
        rated(*rows, venues=places(a="Chicago", b="chicago", c="Santa Fe"))
    )
    assert data.labels.rows() == [
        ("p@chicago", "a", 4),
        ("p@chicago", "b", 0),
        ("p@santa_fe", "c", 3),
    ]
    chicago, santa_fe = data.collections
    assert chicago.reviews["venue"].to_list() == chicago.history["venue"].to_list() == ["c"]
    assert santa_fe.history["venue"].to_list() == ["a", "b"]
    assert santa_fe.requests.select("person", "city").rows() == [("p", "Santa Fe")]


def test_cities_of_one_name_in_two_states_are_two_cities():
    venues = places(a="Portland", b="Portland").with_columns(state=pl.Series(["OR", "ME"]))
    data = Holdout(kind="city").split(rated(("p", "a", 5, 1), ("p", "b", 1, 1), venues=venues))
    assert data.labels["query"].to_list() == ["p@portland_me", "p@portland_or"]


def test_a_request_is_placed_by_its_history_and_has_no_season():
    rows = ("p", "a", 5, 1), ("p", "b", 1, 2), ("p", "c", 4, 3), ("p", "d", 4, 4)
    venues = places(a="Evanston", b="Skokie", c="Skokie", d="Chicago")
    venues = venues.with_columns(latitude=pl.Series([9.0, 1.0, 2.0, 7.0]))
    [collection] = Holdout(size=1, min_ratings=4).split(rated(*rows, venues=venues)).collections
    assert collection.requests.select("city", "latitude", "season").rows() == [
        ("Skokie", 1.5, None)
    ]


@pytest.mark.parametrize(("source", "kept"), [("site", [4.0, None]), (None, [None, None])])
def test_published_figures_that_may_count_a_held_out_rating_are_dropped(source, kept):
    listings = pl.DataFrame({"source": ["guide", "site"]}).with_columns(
        venue=pl.lit("a"), rating=4.0, rating_count=4.0
    )
    ratings = rated(("p", "a", 5, 1), ("p", "b", 1, 2), listings=listings)
    ratings = replace(ratings, reviews=ratings.reviews.with_columns(source=pl.lit(source)))
    left = Holdout(size=1, min_ratings=2).split(ratings).collections[0].listings
    assert left["rating"].to_list() == left["rating_count"].to_list() == kept


@pytest.mark.parametrize("holdout", HOLDOUTS, ids=repr)
def test_the_stars_and_text_of_held_out_reviews_change_nothing_that_features_see(world, holdout):
    if holdout.negatives:  # Otherwise the request's date decides which venues exist.
        holdout = replace(holdout, cold_items=True)
    before = holdout.split(world)
    first = before.collections[0]
    held = first.candidates.join(first.requests, on="query").select("person", "venue")
    changed = world.reviews.join(held, on=["person", "venue"], how="semi").with_columns(
        rating=6 - pl.col("rating"),
        text=pl.lit("Something else."),
        date=pl.col("date") + timedelta(days=200),
    )
    others = world.reviews.join(held, on=["person", "venue"], how="anti")
    after = holdout.split(replace(world, reviews=pl.concat([changed, others])))
    assert_same_collections(*(replace(d, collections=d.collections[:1]) for d in (before, after)))
    assert holdout.negatives or before.labels.rows() != after.labels.rows()


@pytest.mark.parametrize("holdout", HOLDOUTS, ids=repr)
def test_the_order_of_the_input_changes_nothing(world, holdout):
    tables = {
        name: getattr(world, name).sample(fraction=1, shuffle=True, seed=1) for name in SCHEMAS
    }
    assert_same_data(holdout.split(world), holdout.split(replace(world, **tables)))


def test_negatives_are_unvisited_venues_in_the_areas_of_the_visited_ones():
    venues = pl.DataFrame({"venue": [f"v{i:02}" for i in range(90)]}).with_columns(
        latitude=pl.int_range(90) // 30 * 10.0, longitude=0.0
    )
    rows = [("p", f"v{i:02}", 1, hour) for hour, i in enumerate([60, 61, 0, 1, 2, 3, 30])]
    data = Holdout(size=4, min_ratings=5, negatives=8, cold_items=True).split(
        rated(*rows, venues=venues)
    )
    assert data.labels.filter(label=1)["document"].to_list() == ["v01", "v02", "v03", "v30"]
    unvisited = [int(venue[1:]) for venue in data.labels.filter(label=0)["document"]]
    assert [number // 30 for number in unvisited] == [0] * 6 + [1] * 2
    assert not set(unvisited) & {0, 1, 2, 3, 30}
    assert data.scale == LabelScale(1, 1)


def test_an_area_with_too_few_venues_gives_fewer_negatives_and_says_so(caplog):
    ratings = rated(("p", "a", 5, 1), ("p", "b", 1, 2), venues=places(a="X", b="X", c="X", d="Y"))
    data = Holdout(size=1, min_ratings=2, negatives=3, cold_items=True).split(ratings)
    assert data.labels.rows() == [("p", "b", 1), ("p", "c", 0)]
    assert "2 negatives fewer" in caplog.text


def test_negatives_need_no_table_of_venues():
    ratings = rated(("p", "a", 5, 1), ("p", "b", 1, 2), ("other", "c", 1, 2))
    data = Holdout(size=1, min_ratings=2, negatives=1).split(ratings)
    assert data.labels.rows() == [("p", "b", 1), ("p", "c", 0)]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from("pq"), st.sampled_from("abcde"), st.integers(1, 5)), max_size=20
    ),
    st.randoms(),
)
def test_last_agrees_with_a_plain_loop(drawn, random):
    drawn = [*drawn, ("p", "a", 1), ("p", "b", 2), ("p", "c", 3)]
    rows = [(*row, hour) for hour, row in enumerate(drawn)]
    expected = []
    for person in "pq":
        latest = {venue: (hour, venue, rating) for p, venue, rating, hour in rows if p == person}
        if len(latest) >= 3:
            expected += [(person, v, r - 1) for _, v, r in sorted(latest.values())[-2:]]
    random.shuffle(rows)
    data = Holdout(size=2, min_ratings=3).split(rated(*rows))
    assert data.labels.rows() == sorted(expected)
    left = [row[:2] for row in rows if row[:2] not in {label[:2] for label in expected}]
    assert sorted(data.collections[0].reviews.select("person", "venue").rows()) == sorted(left)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"kind": "lats"}, "Did you mean last"),
        ({"size": 0}, "size must be a whole number from 1"),
        ({"negatives": 1.5}, "negatives must be a whole number"),
        ({"size": 20}, "leaves no history"),
        ({"kind": "city"}, "Nobody rated venues in two cities"),
    ],
)
def test_an_impossible_holdout_is_refused(setting, message):
    with pytest.raises(NeurankError, match=message):
        Holdout(**setting).split(rated(("p", "a", 5, 1)))


def test_the_place_of_a_row_does_not_tell_a_randomly_drawn_visit_from_a_negative():
    random = np.random.default_rng(0)
    visits = [(f"p{p}", f"v{v}", 5.0) for p in range(60) for v in random.permutation(300)[:30]]
    reviews = pl.DataFrame(visits, ["person", "venue", "rating"], orient="row")
    labels = Holdout(size=5, negatives=15).split(Collection(reviews=reviews)).labels
    data = RankingSet.from_rows(np.zeros(len(labels)), ["x"], *labels.get_columns())
    places = np.arange(len(labels)) % 20
    assert places[data.labels > 0].mean() == pytest.approx(9.5, abs=1.2)


@pytest.mark.parametrize(("cold_items", "expected"), [(True, ["b", "c", "new"]), (False, ["b"])])
def test_listed_venues_without_ratings_can_be_kept_out_of_the_candidates(cold_items, expected):
    rows = [("ann", "a", 1), ("ann", "c", 2), ("bob", "b", 1)]
    ratings = pl.DataFrame(rows, ["person", "venue", "date"], orient="row")
    ratings = ratings.with_columns(pl.col("date").cast(pl.Datetime), rating=5)
    venues = pl.DataFrame({"venue": ["a", "b", "c", "new"]})
    holdout = Holdout(size=1, min_ratings=2, negatives=9, cold_items=cold_items)
    data = holdout.split(Collection(venues=venues, reviews=ratings))
    assert data.common.candidates["venue"].to_list() == expected
    assert data.labels.filter(label=1)["document"].to_list() == ["c"]


@pytest.mark.parametrize(
    ("never_rated", "cold_items", "offered"),
    [("", None, "a"), ("xyz", None, "abxyz"), ("xyz", False, "a"), ("", True, "ab")],
)
def test_an_undated_venue_without_other_ratings_is_a_candidate_only_in_a_true_catalogue(
    never_rated, cold_items, offered
):
    rows = [("p", "c", 5, 1), ("p", "b", 5, 2), ("q", "a", 5, 1)]
    ratings = pl.DataFrame(rows, ["person", "venue", "rating", "order"], orient="row")
    venues = pl.DataFrame({"venue": list("abc" + never_rated)})
    holdout = Holdout(size=1, min_ratings=2, negatives=9, cold_items=cold_items)
    data = holdout.split(Collection(reviews=ratings, venues=venues))
    assert "".join(data.common.candidates["venue"]) == offered
    assert data.labels.filter(label=1)["document"].to_list() == ["b"]


@pytest.mark.parametrize("kind", ["last", "random", "leave_one_out", "time"])
def test_the_candidates_are_the_unrated_venues_that_existed_at_the_time_of_the_request(kind):
    ratings = simulated_ratings(people=20, each=8).with_columns(
        pl.col("date") + pl.duration(days=pl.col("person").str.slice(1).cast(int) * 10)
    )
    sizes = {"size": 2, "min_ratings": 4} if kind != "leave_one_out" else {}
    whole = Collection(reviews=ratings, venues=pl.DataFrame({"venue": ["never", "rated"]}))
    sampled = Holdout(kind=kind, negatives=99, **sizes).split(whole)
    asked = Holdout(kind=kind, negatives="all", cold_items=False, **sizes).split(whole)
    every = with_whole_catalogue(asked).collections
    dates = {(person, venue): date for person, venue, _, date in ratings.rows()}
    venues, barred = pl.Series([*ratings["venue"].unique(), "never"]), 0
    for number, part in enumerate(sampled.collections):
        for query, person in part.requests.select("query", "person").rows():
            history = set(part.history.filter(query=query)["venue"])
            held = sampled.labels.filter(query=query, label=1)["document"]
            now = max(min(dates[person, v] for v in held), *(dates[person, v] for v in history))
            existing = set(part.reviews.filter(pl.col("date") <= now)["venue"])
            assert set(part.candidates.filter(query=query)["venue"]) == existing - history
            offered = set(every[number].candidates.filter(query=query)["venue"])
            assert offered == (existing - history or {"(none)"})
            barred += len(venues) - 1 - len(existing)
    assert barred


def test_cold_items_cannot_be_turned_off_for_a_held_out_city():
    with pytest.raises(NeurankError, match="would leave no candidate"):
        Holdout(kind="city", negatives=3, cold_items=False)
