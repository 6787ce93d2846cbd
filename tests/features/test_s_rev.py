from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from small_collections import columns_of, one_request, table

from neurank.data.demo import simulate
from neurank.errors import NeurankError, UnsupportedError
from neurank.features._reviews.classifiers import CLASSIFIERS, review_scores
from neurank.features._reviews.profiles import review_profiles
from neurank.features._reviews.pruning import surviving_reviews
from neurank.features.s_rev import ReviewScore

REVIEWS = [
    ("hated", 1, "loud"),
    ("hated", 5, "cheap"),
    ("liked", 1, "slow"),
    ("liked", 3, "fine"),
    ("liked", 5, "quiet"),
    ("other", 2, "dirty"),
    ("x", 3, "quiet"),
    ("y", None, "loud"),
]


def profile_texts(ratings):
    collection = one_request(ratings, "xy", reviews=REVIEWS)
    texts = collection.reviews["text"]
    profiles = review_profiles(collection, np.arange(len(texts)))
    return [[set(texts.gather(part)) for part in profile[:3]] for profile in profiles]


def test_a_profile_is_the_reviews_that_agree_with_the_persons_rating():
    wanted = [{"quiet"}, {"loud"}, {"cheap", "slow", "fine"}]
    assert profile_texts({"liked": 4, "hated": 2}) == [wanted]


def test_a_person_without_dislikes_borrows_negative_reviews_of_venues_they_did_not_rate():
    [[positive, negative, _]] = profile_texts({"liked": 4, "hated": 3})
    assert (positive, negative) == ({"quiet"}, {"dirty"})


def test_a_person_without_an_opinion_has_no_profile():
    assert profile_texts({"liked": 3}) == []


def test_s_rev_is_scikit_learns_svm_on_scikit_learns_tf_idf():
    collection = simulate(people=6, venues=100).collections[0]
    reviews = collection.reviews.drop_nulls("text")
    vectors = TfidfVectorizer(stop_words="english").fit_transform(reviews["text"])
    stars, venues = reviews["rating"].to_numpy(), reviews["venue"].to_numpy()
    wanted = []
    for query, asked in (
        collection.candidates.group_by("query", maintain_order=True).agg("venue").rows()
    ):
        rated = collection.history.filter(query=query).select("venue", "rating").rows()
        positive = np.isin(venues, [v for v, r in rated if r > 3]) & (stars > 3)
        negative = np.isin(venues, [v for v, r in rated if r < 3]) & (stars < 3)
        used = positive | negative
        values = (
            LinearSVC(random_state=1).fit(vectors[used], positive[used]).decision_function(vectors)
        )
        wanted += [values[venues == v].mean() if v in venues else np.nan for v in asked]
    assert_allclose(columns_of(ReviewScore(), collection)["s_rev"], wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("classifier", "value"),
    [
        # Two orthogonal unit vectors: w minimises w² + 2(1 - w)² in each of two dimensions.
        ("svm", 2 / 3),
        # Each class saw one word once, so with add-one smoothing that word is twice as likely.
        ("naive_bayes", np.log(2)),
        ("knn", 1),
    ],
)
def test_each_classifier_on_a_worked_example(classifier, value):
    collection = one_request({"liked": 4, "hated": 2}, "xyz", reviews=REVIEWS)
    found = columns_of(ReviewScore(classifier=classifier), collection)["s_rev"]
    assert_allclose(found, [value, -value, np.nan], atol=1e-3)


def test_self_training_learns_a_word_that_only_unlabelled_reviews_use():
    reviews = [("liked", 5, "quiet"), ("hated", 1, "loud"), ("x", 3, "garden"), ("y", 3, "disco")]
    reviews += [("liked", None, "quiet quiet garden"), ("hated", None, "loud loud disco")]
    collection = one_request({"liked": 5, "hated": 1}, "xy", reviews=reviews)
    plain = columns_of(ReviewScore(), collection)["s_rev"]
    garden, disco = columns_of(ReviewScore(classifier="self_training"), collection)["s_rev"]
    assert plain[0] == plain[1]
    assert garden > 0.05 > -0.05 > disco


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_classifiers_take_dense_vectors_of_some_of_the_reviews(classifier):
    collection = one_request({"liked": 4, "hated": 2}, "xy", reviews=REVIEWS)
    vectors = np.array([[-1, 0.1], [1, 0], [0.9, 0.1], [-0.8, 0]])
    near, far = review_scores(collection, np.array([0, 4, 6, 7]), vectors, classifier)
    assert near > 0 > far


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_each_classifier_finds_the_planted_tastes(classifier, simulated, gain_over_chance):
    found = columns_of(ReviewScore(classifier=classifier), simulated.collections[0])
    assert gain_over_chance(found["s_rev"]) > 0.08


@pytest.fixture
def dated():
    reviews = [
        ("hated", "ann", datetime(2010, 1, 1), 1, "loud"),
        ("liked", "ann", datetime(2011, 1, 1), 5, "garden"),
        ("liked", "bob", datetime(2015, 1, 1), 5, "quiet"),
        ("liked", "cy", None, 5, "cheap"),
        ("x", "ann", datetime(2010, 1, 1), 5, "garden"),
        ("x", "bob", datetime(2015, 1, 1), 5, "quiet"),
    ]
    return one_request(
        {"liked": 5, "hated": 1},
        "x",
        reviews=table("reviews", "venue person date rating text", reviews),
        people=table("people", "person review_count", [("cy", 90), ("bob", None)]),
    )


def survivors(collection, rule, k, seed=0):
    kept = surviving_reviews(collection, np.arange(6), rule, k, seed)
    return tuple(collection.reviews.filter(kept).filter(venue="liked")["person"])


def test_pruning_keeps_the_newest_reviews_or_those_of_the_busiest_authors(dated):
    assert survivors(dated, "recent", 1) == ("bob",)
    assert survivors(dated, "recent", 2) == ("ann", "bob")
    assert survivors(dated, "active", 1) == ("cy",)
    assert survivors(dated, "active", 2) == ("ann", "cy")


def test_random_pruning_follows_its_seed(dated):
    assert {survivors(dated, "random", 1, s) for s in range(12)} == {("ann",), ("bob",), ("cy",)}


def test_pruning_shapes_the_profile_and_spares_the_candidates_reviews(dated):
    # The profile is quiet against loud; the candidate's "garden" review counts, at 0.
    found = columns_of(ReviewScore(prune="recent", k=1), dated)["s_rev"]
    assert_allclose(found, [(2 / 3 + 0) / 2], atol=1e-3)
    assert np.isnan(columns_of(ReviewScore(prune="recent", k=0), dated)["s_rev"]).all()


def test_what_the_data_or_the_settings_lack_is_named():
    with pytest.raises(UnsupportedError, match="needs reviews, and this collection has none"):
        ReviewScore().check(one_request({"h": 5}, "x"))
    collection = one_request({"liked": 5}, "x", reviews=REVIEWS)
    with pytest.raises(UnsupportedError, match="needs dated reviews"):
        ReviewScore(prune="recent", k=1).check(collection)
    with pytest.raises(NeurankError, match="Did you mean naive_bayes"):
        ReviewScore(classifier="naivebayes").fit(collection)


def test_reviews_of_nothing_but_stop_words_give_no_score():
    reviews = [("liked", 5, "the"), ("hated", 1, "and"), ("x", 3, "!")]
    collection = one_request({"liked": 5, "hated": 1}, "x", reviews=reviews)
    assert np.isnan(columns_of(ReviewScore(), collection)["s_rev"]).all()
