import gc
from dataclasses import replace

import polars as pl
from small_collections import one_request

from neurank.data.collection import VenueData
from neurank.features._common.derived import share_review_work
from neurank.features._reviews import keywords
from neurank.features.feature_set import FeatureSet
from neurank.features.s_key import KeywordScore

REVIEWS = [("h", 5, "lentil soup"), ("x", 4, "lentil, rye"), ("y", 2, "soup, rye")]


def found(feature, collection):
    return sorted(feature.keywords(collection).rows())


def test_a_later_request_extracts_keywords_for_its_new_venues_alone(monkeypatch):
    first, later = (one_request({"h": 5}, asked, reviews=REVIEWS) for asked in ("x", "xy"))
    feature, read, extract = KeywordScore().fit(replace(first)), [], keywords._extract
    monkeypatch.setattr(keywords, "_extract", lambda *a: read.append(len(a[2])) or extract(*a))
    pairs = [("h", "lentil"), ("h", "soup"), ("x", "lentil"), ("x", "rye")]
    again = replace(first)
    share_review_work([first, later, again], [])
    assert found(feature, first) == pairs
    assert found(feature, later) == [*pairs, ("y", "rye"), ("y", "soup")]
    assert found(feature, again) == pairs
    assert read == [2, 1]


def test_fitting_finds_the_keywords_that_new_data_with_the_same_reviews_gets():
    collection = one_request({"h": 5}, "xy", reviews=REVIEWS)
    feature = KeywordScore().fit(collection)
    assert found(feature, collection) == found(feature, replace(collection)) != []


def test_a_fitted_set_keeps_the_keywords_when_the_caller_drops_each_request(monkeypatch):
    reviews = [*REVIEWS, ("z", 3, "rye again")]
    features = FeatureSet({"s_key": KeywordScore()})
    features.fit(VenueData([one_request({"h": 5}, "x", reviews=reviews[:3])]))
    read, extract = [], keywords._extract
    monkeypatch.setattr(keywords, "_extract", lambda *a: read.append(len(a[2])) or extract(*a))
    for rating in (5, 1):
        features.transform(VenueData([one_request({"h": rating}, "x", reviews=reviews)]))
        gc.collect()
    assert read == [2]


def test_keywords_are_not_reused_when_the_same_texts_are_about_other_venues():
    first = one_request({"h": 5}, "xy", reviews=REVIEWS)
    feature = KeywordScore().fit(first)
    assert ("h", "rye") not in found(feature, first)
    moved = replace(first, reviews=first.reviews.with_columns(pl.col("venue").replace("x", "h")))
    assert ("h", "rye") in found(feature, moved)
