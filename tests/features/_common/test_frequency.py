"""S_cat and S_key."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from small_collections import columns_of, one_request, random_request, table

from neurank.errors import NeurankError, UnsupportedError
from neurank.features.s_cat import CategoryScore
from neurank.features.s_key import KeywordScore

RATINGS = {"h1": 5, "h2": 4, "h3": 3, "h4": 1}
ITEMS = {"h1": ["a", "b"], "h2": ["a"], "h3": ["c"], "h4": ["b", "d"], "x": ["a", "d"], "y": ["e"]}


def s_key(**settings):
    collection = one_request(RATINGS, "x", keywords=ITEMS)
    return columns_of(KeywordScore(**settings), collection)["s_key"][0]


def test_equation_1_on_a_worked_example():
    found = columns_of(CategoryScore(), one_request(RATINGS, "xyz", categories=ITEMS))
    assert_allclose(found["s_cat_yelp"], [(2 - 1) / 6, 0, np.nan])
    assert s_key() == pytest.approx((2 - 1) / 6)


@given(st.integers(0, 10**6))
def test_s_cat_equals_the_definition_in_loops(seed):
    ratings, candidates, categories = random_request(seed)
    total = sum(len(categories[venue]) for venue in ratings)
    wanted = [
        sum(np.sign(r - 3) for c in categories[v] for h, r in ratings.items() if c in categories[h])
        / total
        if total and categories[v]
        else np.nan
        for v in candidates
    ]
    collection = one_request(ratings, candidates, categories=categories)
    found = CategoryScore(merged=True).fit(collection).transform(collection)
    assert_allclose(found["s_cat"], wanted)


def test_sources_have_a_column_each_and_merge_whatever_their_spelling():
    listings = [
        ("h", "one", ["Art Gallery", "Bar"]),
        ("h", "two", ["art_gallery"]),
        ("x", "two", ["artgallery"]),
    ]
    collection = one_request(
        {"h": 5}, "x", listings=table("listings", "venue source categories", listings)
    )
    assert list(columns_of(CategoryScore(), collection)) == ["s_cat_one", "s_cat_two"]
    assert columns_of(CategoryScore(source="two"), collection) == {"s_cat_two": [0]}
    assert columns_of(CategoryScore(merged=True), collection) == {"s_cat": [1 / 2]}


def test_a_source_that_the_data_lacks_is_refused_with_those_that_it_has():
    with pytest.raises(UnsupportedError, match=r"categories from foursquare.*sources: yelp"):
        CategoryScore(source="foursquare").check(one_request(RATINGS, "x", categories=ITEMS))


def test_frequent_pruning_keeps_the_commonest_keywords_and_the_whole_denominator():
    assert s_key(prune="profile_frequent", k=2) == pytest.approx(2 / 6)  # a and b, not d
    assert s_key(prune="profile_frequent", k=3) == s_key()


def test_random_pruning_of_a_profile_draws_among_liked_and_disliked_keywords():
    drawn = {round(6 * s_key(prune="profile_random", k=1, seed=seed)) for seed in range(12)}
    assert drawn == {2, 0, -1}  # a, b or d


def test_random_pruning_of_venues_shrinks_the_denominator_and_spares_the_candidate():
    drawn = {4 * s_key(prune="venue_random", k=1, seed=seed) for seed in range(30)}
    assert drawn == {0, 1, 2}  # One keyword from each of four venues: a once or twice, d or not.


@pytest.mark.parametrize("rule", ["venue_random", "profile_random", "profile_frequent"])
def test_with_no_keyword_kept_there_is_no_score(rule):
    assert np.isnan(s_key(prune=rule, k=0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 3}, "needs a rule"),
        ({"prune": "profile_frequnt", "k": 3}, "Did you mean profile_frequent"),
        ({"prune": "venue_random", "k": -1}, "whole number"),
    ],
)
def test_pruning_settings_that_would_mislead_are_refused(settings, message):
    with pytest.raises(NeurankError, match=message):
        s_key(**settings)


def extracted(collection):
    keywords = KeywordScore().fit(collection).keywords(collection)
    return {venue: set(items) for venue, items in keywords.group_by("venue").agg("item").rows()}


def test_keywords_are_words_and_phrases_that_venues_share_unless_a_source_lists_some():
    reviews = [
        ("h", 5, "The crisp crust, of Luigi."),
        ("x", 4, "Crisp-crust and 20 wines. Crust, wines"),
        ("y", 4, "Crust wines 20"),
    ]
    collection = one_request({"h": 5}, "xy", keywords={"y": ["Cozy"]}, reviews=reviews)
    assert extracted(collection) == {
        "h": {"crisp", "crust", "crisp crust"},
        "x": {"crisp", "crust", "crisp crust", "wines"},
        "y": {"cozy"},
    }


def test_a_venue_gets_the_twenty_terms_that_most_reviews_use_and_fewest_venues():
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    reviews = [("h", 5, ", ".join(words)), ("x", 5, ", ".join(words))]
    reviews += [("x", 5, ", ".join(words[5:])), ("z", 5, "wordz")]
    assert extracted(one_request({"h": 5}, "x", reviews=reviews))["x"] == set(words[5:25])


def test_categories_and_keywords_find_the_planted_tastes(simulated, gain_over_chance):
    collection = simulated.collections[0]
    unlisted = replace(collection, listings=collection.listings.with_columns(keywords=pl.lit(None)))
    assert gain_over_chance(columns_of(CategoryScore(), collection)["s_cat_yelp"]) > 0.08
    assert gain_over_chance(columns_of(KeywordScore(), collection)["s_key"]) > 0.08
    assert gain_over_chance(columns_of(KeywordScore(), unlisted)["s_key"]) > 0.08
