from dataclasses import replace
from math import nan

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from toy_vectors import Toy, collect, scores

from neurank.errors import NeurankError, UnsupportedError
from neurank.features.embeddings.crowd import Crowd
from neurank.features.embeddings.history import Neighbours, Similarity
from neurank.features.embeddings.raw import RawVectors
from neurank.features.embeddings.reviews import EmbeddedReviewScore
from neurank.features.embeddings.soft import SoftCategories, SoftKeywords
from neurank.features.embeddings.tags import Tags


def test_similarity_is_the_mean_cosine_to_each_side_without_the_neutral_venues():
    data = collect({"q": {"pub": 5, "zoo": 4, "park": 1, "bar 2": 3}}, ["bar"])
    found = {name: v["q", "bar"] for name, v in scores(Similarity(encoder=Toy()), data).items()}
    assert found == pytest.approx({"emb_liked": 0.4, "emb_disliked": 0.6, "emb_contrast": -0.2})


def test_similarity_is_nan_without_a_side_a_history_or_a_vector():
    data = collect({"q": {"pub": 5, "unknown": 1}, "new": {}}, ["bar", "wordless"])
    found = scores(Similarity(encoder=Toy()), data)
    assert list(found["emb_liked"].values()) == pytest.approx([nan, nan, 0.8, nan], nan_ok=True)
    assert np.isnan(list(found["emb_disliked"].values())).all()


def test_columns_keep_their_names_when_no_request_can_be_scored():
    data = collect({"q": {"unknown": 5}}, ["bar"])
    assert list(scores(Neighbours(encoder=Toy()), data)) == ["emb_neighbours", "emb_taste"]


@pytest.mark.parametrize(("k", "expected"), [(1, 0.8 / 1.8), (2, 0.2 / 2.4), (50, 0.2 / 2.4)])
def test_neighbours_weight_the_nearest_ratings_by_cosine(k, expected):
    data = collect({"q": {"pub": 5, "park": 1, "zoo": 3}}, ["bar"])
    found = scores(Neighbours(encoder=Toy(), k=k), data)
    assert found["emb_neighbours"]["q", "bar"] == pytest.approx(expected)


def test_equally_near_neighbours_all_count_whatever_their_ids():
    data = collect({"q": {"pub 1": 5, "pub 2": 1}}, ["bar"])
    assert scores(Neighbours(encoder=Toy(), k=1), data)["emb_neighbours"]["q", "bar"] == 0


@pytest.mark.parametrize("rated", [3, 12])
def test_taste_is_scikit_learns_ridge_on_the_history(rated):
    rng = np.random.default_rng(0)
    history, candidates = rng.normal(size=(rated, 5)), rng.normal(size=(4, 5))
    liking = rng.uniform(-1, 1, rated)
    ridge = Ridge(2, fit_intercept=False).fit(history, liking - liking.mean())
    found = Neighbours(shrinkage=2).score(candidates, history, liking)
    assert found["emb_taste"] == pytest.approx(ridge.predict(candidates))


def listings(column, **venues):
    return [{"venue": v, "source": "s", column: items.split()} for v, items in venues.items()]


SOFT = [(SoftCategories, "categories", "emb_s_cat"), (SoftKeywords, "keywords", "emb_s_key")]


@pytest.mark.parametrize(("soft", "column", "name"), SOFT)
def test_without_synonyms_a_soft_score_is_the_frequency_score(soft, column, name):
    items = listings(column, v1="a b", v2="a", v3="c", v4="b d", new="a d")
    data = collect({"q": {"v1": 5, "v2": 4, "v3": 3, "v4": 1}}, ["new", "bare"], listings=items)
    found = scores(soft(encoder=Toy()), data)[name]
    assert found == pytest.approx({("q", "new"): (2 - 1) / 6, ("q", "bare"): nan}, nan_ok=True)


@pytest.mark.parametrize(("soft", "column", "name"), SOFT)
def test_a_near_synonym_counts_as_far_as_its_cosine_passes_the_threshold(soft, column, name):
    items = listings(column, v1="Pub", v2="park zoo", new="bar")
    data = collect({"q": {"v1": 5, "v2": 1}}, ["new"], listings=items)
    assert scores(soft(encoder=Toy()), data)[name]["q", "new"] == pytest.approx((0.6 - 0.2) / 3)


def test_tags_count_by_the_rating_of_the_venue_that_they_were_given_to():
    data = collect({"q": {"a": 5, "b": 2}, "untagged": {"a": 5}}, ["bar"])
    tags = pl.Series([["Pub", "unknown"], ["park"], None])
    data = replace(data, history=data.history.with_columns(tags=tags))
    expected = {("q", "bar"): (0.8 - 0.5 * 0.6) / 1.5, ("untagged", "bar"): nan}
    assert scores(Tags(encoder=Toy()), data)["emb_tags"] == pytest.approx(expected, nan_ok=True)


def test_the_review_classifier_carries_over_to_words_that_the_history_never_used():
    said = [("liked", 5, "pub"), ("hated", 1, "zoo"), ("x", 3, "bar"), ("y", 3, "zoo park")]
    reviews = [{"venue": v, "rating": r, "text": text} for v, r, text in said]
    reviews.append({"venue": "z", "rating": 5, "text": "unknown words"})
    data = collect({"q": {"liked": 5, "hated": 1}}, ["x", "y", "z"], reviews=reviews)
    x, y, z = scores(EmbeddedReviewScore(encoder=Toy()), data)["emb_s_rev"].values()
    assert x > 0 > y
    assert np.isnan(z)


def test_raw_vectors_are_a_column_a_dimension():
    found = scores(RawVectors(encoder=Toy()), collect({"q": {}}, ["bar", "unknown"]))
    assert [found[f"emb_vector_{i}"]["q", "bar"] for i in range(3)] == pytest.approx([0.8, 0.6, 0])
    assert np.isnan(found["emb_vector_0"]["q", "unknown"])


@pytest.mark.parametrize(
    ("feature", "need"),
    [(Tags, "tags"), (SoftCategories, "categories"), (EmbeddedReviewScore, "reviews")],
)
def test_a_feature_names_what_the_data_lacks(feature, need):
    with pytest.raises(UnsupportedError, match=f"needs {need}"):
        feature().check(collect({"q": {"pub": 5}}, ["bar"]))


@pytest.mark.parametrize(
    "feature",
    [Neighbours(k=0), Neighbours(shrinkage=0), Crowd(l2=-1), SoftCategories(threshold=1)],
)
def test_a_setting_out_of_range_is_refused(feature):
    with pytest.raises(NeurankError, match="must be"):
        feature.fit(collect({"q": {"pub": 5}}, ["bar"]))
