import numpy as np
import polars as pl
import pytest
from venue_files import assert_same_data

from neurank.data.collection import NEEDS
from neurank.data.demo import simulate
from neurank.data.demo.words import MOODS
from neurank.errors import NeurankError


@pytest.fixture(scope="module")
def data():
    return simulate()


def assert_predicts(data, scores):
    """`scores` has `query`, `venue` and `score`. By chance, the correlation is 0 ± 0.016."""
    pairs = data.labels.rename({"document": "venue"}).join(
        scores, on=["query", "venue"], how="left"
    )
    values = pairs.select(pl.col("label", "score").fill_null(0))
    assert np.corrcoef(values["label"], values["score"])[0, 1] > 0.07


def test_the_seed_decides_everything():
    assert_same_data(simulate(10, 60, seed=1), simulate(10, 60, seed=1))
    assert simulate(10, 60, seed=1).labels.rows() != simulate(10, 60, seed=2).labels.rows()


def test_it_has_all_that_a_feature_can_need(data):
    [collection] = data.collections
    assert all(collection.has(need) for need in NEEDS)
    assert collection.sources == ["foursquare", "yelp"]
    assert set(data.labels["label"]) == {0, 1, 2, 3, 4}


@pytest.mark.parametrize(("people", "venues"), [(1, 8), (9, 9), (30, 61), (20, 2000)])
def test_at_any_size_no_candidate_is_repeated_or_was_rated_by_its_person(people, venues):
    [collection] = simulate(people, venues, reviews=1).collections
    assert (len(collection.requests), len(collection.venues)) == (people, venues)
    named = pl.concat([collection.candidates, collection.history.select("query", "venue")])
    assert not named.is_duplicated().any()
    asked = collection.candidates.join(collection.requests, on="query")
    assert asked.join(collection.reviews, on=["person", "venue"]).is_empty()
    assert len(asked.join(collection.venues, on=["venue", "city"])) == len(asked)


@pytest.mark.parametrize("column", ["categories", "keywords", "text"])
def test_tastes_carry_from_the_history_to_the_candidates(data, column):
    [c] = data.collections
    moods = c.reviews.with_columns(pl.col("text").str.extract_all("|".join(MOODS)))
    items = (moods if column == "text" else c.listings).select("venue", item=column)
    items = items.explode("item").drop_nulls().unique()
    tastes = c.history.join(items, on="venue").group_by("query", "item").agg(pl.mean("rating") - 3)
    scores = c.candidates.join(items, on="venue").join(tastes, on=["query", "item"])
    assert_predicts(data, scores.group_by("query", "venue").agg(score=pl.mean("rating")))


def test_people_like_what_their_friends_liked(data):
    [c] = data.collections
    opinions = c.requests.join(c.friends, on="person").join(
        c.reviews, left_on="friend", right_on="person"
    )
    assert_predicts(data, opinions.group_by("query", "venue").agg(score=pl.mean("rating") - 3))


def test_people_like_venues_near_those_they_know(data):
    [c] = data.collections
    known = c.history.join(c.venues, on="venue").group_by("query", "city")
    centres = known.agg(y=pl.mean("latitude"), x=pl.mean("longitude"))
    offered = c.candidates.join(c.venues, on="venue").join(centres, on=["query", "city"])
    distance = (pl.col("latitude") - pl.col("y")) ** 2 + (pl.col("longitude") - pl.col("x")) ** 2
    assert_predicts(data, offered.select("query", "venue", score=-distance.sqrt()))


@pytest.mark.parametrize(("facet", "context"), [("season", "season"), ("traveller", "group")])
def test_a_venue_suits_the_trips_on_which_it_is_most_visited(data, facet, context):
    [c] = data.collections
    share = pl.col("count") / pl.sum("count").over("venue")
    shares = c.visitors.filter(facet=facet).with_columns(score=share)
    value = pl.col(context).replace({"alone": "solo", "family": "families", "other": "couples"})
    trips = c.candidates.join(c.requests.select("query", value=value), on="query")
    assert_predicts(data, trips.join(shares, on=["venue", "value"]))


@pytest.mark.parametrize("setting", [{"people": 0}, {"venues": 7}, {"seed": -1}, {"people": "x"}])
def test_an_impossible_size_is_refused(setting):
    with pytest.raises(NeurankError, match="must be a whole number"):
        simulate(**setting)
