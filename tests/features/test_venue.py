"""The columns that say how good and how popular a venue is, and the baselines."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from small_collections import columns_of, one_request, table

from neurank import feature_set
from neurank.data.collection import Collection, RatingScale, VenueData
from neurank.data.trec import read_trec
from neurank.evaluation.metrics import Measure
from neurank.features.appeal import CategoryAppeal
from neurank.features.baselines import baselines
from neurank.features.reputation import Reputation
from neurank.features.venue import VenueFeatures

NAN = np.nan
LISTINGS = [
    ("h", "one", ["food", "bar"], None, None, None),
    ("x", "one", ["food", "cafe"], None, None, 2),
    ("x", "two", ["Cafe"], None, None, 3),
    ("y", "one", ["food"], 4.0, 10, None),
    ("y", "two", None, 5.0, 22, None),
]


@pytest.fixture
def collection():
    return one_request(
        {"h": 5},
        "xyz",
        listings=table("listings", "venue source categories rating rating_count photos", LISTINGS),
        reviews=[
            ("x", 1, None),
            ("x", 4, None),
            ("x", 4, None),
            ("x", None, "tip"),
            ("y", 1, None),
        ],
    )


def test_venue_features_on_a_worked_example(collection):
    wanted = {
        "rating_count": [3**0.3, 32**0.3, NAN],
        "rating_mean": [3, 4.5, NAN],
        "rating_variance": [2, 0, NAN],
        "photos": [5, NAN, NAN],
        "category_count": [2, 1, NAN],
        "core_idf": [np.log(3), 0, NAN],
        "core_is_bar": [0, 0, NAN],
        "core_is_cafe": [1, 0, NAN],
        "core_is_food": [0, 1, NAN],
    }
    found = columns_of(VenueFeatures(), collection)
    assert list(found) == list(wanted)
    assert_allclose(list(found.values()), list(wanted.values()))


@pytest.mark.parametrize(("city", "count"), [("Chicago", 32), ("Santa Fe", 2)])
def test_the_power_can_spare_a_metropolis(collection, city, count):
    there = replace(collection, requests=collection.requests.with_columns(city=pl.lit(city)))
    found = columns_of(VenueFeatures(power=0.2, small_cities_only=True), there)
    assert found["rating_count"][1] == pytest.approx(count)


def test_a_column_that_is_empty_in_the_fitted_data_is_left_out_for_good(collection):
    feature = VenueFeatures(flag_share=1).fit(
        one_request({}, "x", categories={"x": ["a"], "y": ["b"]})
    )
    assert list(feature.transform(collection)) == ["category_count", "core_idf"]


def test_baselines_put_unknown_venues_last_and_exist_only_where_the_data_has_them(collection):
    found = baselines(VenueData([collection]), collection.candidates, {})
    assert_allclose([found["mean_rating"], found["popularity"]], [[3, 4.5, 2], [3, 32, 2]])
    bare = one_request({"h": 5}, "x")
    assert baselines(VenueData([bare]), bare.candidates, {}) == {}


def test_without_ratings_other_peoples_labels_of_a_venue_are_a_baseline():
    rows = pl.DataFrame({"person": [*"aabcc"], "document": [*"xxxxy"], "label": [4, 4, 1, 2, 3]})
    bare = Collection(candidates=rows.select(query="person", venue="document"))
    found = baselines(VenueData([bare], rows), rows, {})
    assert_allclose(found["mean_label"], [1.5, 1.5, 10 / 3, 3, 0.5])


def test_review_count_scores_607_on_trec2015(shared):
    data = feature_set("ltr_c").fit_transform(read_trec(shared / "data" / "trec2015"))
    figure = Measure.of(data, "ndcg@5").mean(data.baselines["popularity"])
    assert figure == pytest.approx(0.607, abs=5e-4)


def test_shrunk_means_on_a_worked_example():
    old, new = datetime(2020, 1, 1), datetime(2020, 1, 11)
    reviews = [("x", old, 2), ("x", new, 5), ("y", new, 2)]
    collection = one_request({}, "xy", reviews=table("reviews", "venue date rating", reviews))
    found = columns_of(Reputation(shrinkage=1, half_life=10), collection)
    assert_allclose(found["rating_shrunk"], [(7 + 3) / 3, (2 + 3) / 2])
    assert_allclose(found["rating_liked"], [(1 + 1 / 3) / 3, (1 / 3) / 2])
    assert_allclose(found["rating_recent"], [(2 / 2 + 5 + 3) / 2.5, (2 + 3) / 2])
    assert_allclose(found["rating_count_log"], np.log([3, 2]))


def test_the_debiased_mean_is_the_ridge_fit_of_raters_and_venues():
    rng = np.random.default_rng(0)
    venues, raters, stars = rng.integers(0, 4, 60), rng.integers(0, 9, 60), rng.integers(1, 6, 60)
    reviews = pl.DataFrame({"venue": venues, "person": raters, "rating": stars})
    design = np.hstack([np.eye(4)[venues], np.eye(9)[raters]])
    terms = np.linalg.solve(design.T @ design + 5 * np.eye(13), design.T @ (stars - stars.mean()))
    found = columns_of(Reputation(), one_request({}, "0123", reviews=reviews))
    assert_allclose(found["rating_debiased"], stars.mean() + terms[:4], atol=1e-4)


def test_appeal_counts_a_person_once_and_no_rating_of_their_own_candidates():
    history = [(q, v, r) for q in "12" for v, r in {"park1": 5, "bar1": 1}.items()]
    kinds = [(venue, [venue[:-1]]) for venue in ("park1", "park2", "bar1", "bar2")]
    collection = Collection(
        listings=table("listings", "venue categories", kinds),
        requests=table("requests", "query person", [("1", "me"), ("2", "me")]),
        history=table("history", "query venue rating", [*history, ("2", "bar2", 5)]),
        candidates=table("candidates", "query venue", [("1", "bar2"), ("2", "park2")]),
    )
    found = columns_of(CategoryAppeal(shrinkage=1), collection)
    assert_allclose([found["core_appeal"], found["category_appeal"]], [[-0.25, 0.25]] * 2)


def test_portable_columns_ignore_scales_source_names_and_the_size_of_counts(simulated):
    first = simulated.collections[0]
    first = replace(
        first, listings=first.listings.with_columns(pl.col("rating_count").fill_null(1))
    )
    doubled = pl.col("rating") * 2 - 2
    second = replace(
        first,
        history=first.history.with_columns(doubled),
        reviews=first.reviews.with_columns(doubled),
        listings=first.listings.with_columns(
            doubled, pl.col("rating_count") * 100, source="other " + pl.col("source")
        ),
        scale=RatingScale(0, 8),
        review_scale=RatingScale(0, 8),
    )
    features = feature_set("portable")
    wanted = features.fit_transform(VenueData([first])).matrix
    assert_allclose(features.transform(VenueData([second])).matrix, wanted, atol=1e-6)


def test_portable_carries_over_to_a_city_with_nothing_but_categories(simulated):
    features = feature_set("portable")
    columns = features.fit_transform(simulated).columns
    city = one_request({"h": 5, "g": 2}, "x", categories={"h": ["zoo"], "g": ["pub"], "x": ["zoo"]})
    found = features.transform(VenueData([city]))
    assert found.columns == columns
    assert_allclose(found.select(["s_cat", "category_mean"]).matrix, [[1 / 2, 1.5 / 4 / 3]])
