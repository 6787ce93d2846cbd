"""The collaborative scores against their definitions, worked out densely. All data is simulated."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rating_files import simulated_ratings
from sklearn.linear_model import Ridge
from small_collections import columns_of, table

from neurank.data.collection import Collection
from neurank.data.holdout import Holdout
from neurank.features.collaborative.audiences import Audiences
from neurank.features.collaborative.ease import Ease
from neurank.features.collaborative.factors import BiasedFactors, ImplicitAls
from neurank.features.collaborative.habits import Habits
from neurank.features.collaborative.neighbours import ItemNeighbours, UserNeighbours
from neurank.features.collaborative.recency import LatestItems, RecentPopularity
from neurank.features.collaborative.transitions import TransitionFactors, Transitions
from neurank.features.collaborative.trends import Trends

KINDS = (
    Transitions,
    TransitionFactors,
    Audiences,
    Trends,
    ItemNeighbours,
    UserNeighbours,
    Ease,
    ImplicitAls,
    BiasedFactors,
    RecentPopularity,
    LatestItems,
    Habits,
)
NAMES = np.array([f"v{i:02}" for i in range(12)])
RATED = np.random.default_rng(0).random((30, 12)) < np.linspace(0.7, 0.2, 12)
OWN = np.isin(np.arange(12), [0, 3, 9])
X = np.vstack([RATED, OWN]).astype(float)


def day(number):
    return datetime(2020, 1, 1) + timedelta(days=number)


def asking(reviews, history, candidates):
    """Reviews are (person, venue, rating, date). The history of `me` lacks the first."""
    return Collection(
        reviews=table("reviews", "person venue rating date", reviews),
        requests=table("requests", "query person", [("q", "me")]),
        history=table("history", "query venue rating date", [("q", *row) for row in history]),
        candidates=table("candidates", "query venue", [("q", venue) for venue in candidates]),
    )


def of_matrix(feature):
    reviews = [(f"p{p}", NAMES[v], 4, None) for p, v in np.argwhere(RATED)]
    return columns_of(feature, asking(reviews, [(v, 4, None) for v in NAMES[OWN]], NAMES[~OWN]))


def standard(scores):
    return np.arcsinh((scores[~OWN] - scores[~OWN].mean()) / scores[~OWN].std())


@pytest.mark.parametrize("inputs", [12, 4])
def test_ease_is_a_ridge_regression_of_each_venue_on_the_other_inputs(inputs):
    popular = np.argsort(-X.sum(axis=0))[:inputs]
    expected = np.zeros(12)
    for venue in range(12):
        others = X[:, popular[popular != venue]]
        expected[venue] = Ridge(3, fit_intercept=False).fit(others, X[:, venue]).predict(others)[-1]
    found = of_matrix(Ease(regularisation=3, inputs=inputs, kept=None))
    assert list(found) == ["ease"]
    assert_allclose(found["ease"], standard(expected), atol=1e-4)


def test_item_neighbours_sum_shrunk_cosines():
    lengths = np.sqrt(X.sum(axis=0) + 2)
    expected = OWN @ (X.T @ X / np.outer(lengths, lengths))
    assert_allclose(
        of_matrix(ItemNeighbours(shrinkage=2))["item_knn"], standard(expected), atol=1e-5
    )


def test_user_neighbours_are_the_most_similar_other_people():
    cosines = (RATED * OWN).sum(axis=1) / np.sqrt(RATED.sum(axis=1) * OWN.sum())
    cosines[cosines < np.sort(cosines)[-4] - 1e-9] = 0
    found = of_matrix(UserNeighbours(neighbours=4))["user_knn"]
    assert_allclose(found, standard(cosines @ RATED), atol=1e-5)


def test_factors_find_the_camp_that_a_person_belongs_to():
    camps = [(f"p{p}", f"v{v}", p % 2 == v % 2) for p in range(40) for v in range(10)]
    history = [(f"v{v}", 5, None) for v in (0, 2, 4)]
    visits = [(p, v, 5, None) for p, v, same in camps if same]
    ours, theirs = columns_of(ImplicitAls(regularisation=1), asking(visits, history, ["v8", "v9"]))[
        "als"
    ]
    assert ours > 0 > theirs
    ratings = [(p, v, 5 if same else 1, None) for p, v, same in camps]
    collection = asking(ratings, [*history, ("v1", 1, None)], ["v8", "v9"])
    found = columns_of(BiasedFactors(factors=1, regularisation=0.03, iterations=100), collection)
    assert_allclose(found["mf_rating"], [1, 0], atol=0.05)


def test_recent_popularity_counts_only_what_came_before_the_request():
    days = {"old": range(50), "new": range(50, 80), "later": range(81, 100)}
    reviews = [(f"p{n}", venue, 4, day(n)) for venue in days for n in days[venue]]
    found = columns_of(RecentPopularity(), asking(reviews, [("own", 4, day(80))], days))
    # The candidates are sorted: later, new, old. Each window includes the person's own rating.
    assert_allclose(np.expm1(found["popular_5"]), [0, 5, 0], atol=1e-5)
    assert_allclose(np.expm1(found["popular_25"]), [0, 25, 0], atol=1e-4)
    assert_allclose(found["venue_age"], [0, 0.31, 0.81], atol=1e-6)


def test_the_latest_venues_count_most_and_habits_follow_them():
    pairs = [
        (f"{v}{n}", f"{prefix}{v}", 4, day(n))
        for v in "ab"
        for n in range(3)
        for prefix in ("", "with ")
    ]
    collection = asking(pairs, [("a", 4, day(5)), ("b", 4, day(6))], ["with a", "with b"])
    assert_allclose(columns_of(LatestItems(), collection)["latest"], np.arcsinh([-1, 1]), atol=1e-5)
    assert_allclose(columns_of(Habits(), collection)["popularity_gap"], np.log(4 / 5), atol=1e-6)


def of_sequences(feature, sequences, history, candidates):
    """Each letter is a venue, and each sequence a person's."""
    reviews = [
        (f"p{p}", v, 4, day(n)) for p, own in enumerate(sequences) for n, v in enumerate(own)
    ]
    history = [(venue, 4, day(n)) for n, venue in enumerate(history)]
    return columns_of(feature, asking(reviews, history, candidates))


def test_transitions_count_what_follows_by_its_distance():
    # With the person's own: a has 3 raters, b and c have 3 and 2, d has 2, and there are 11 in all.
    found = of_sequences(Transitions(shrinkage=1), ["abc", "dac", "bd", "b"], "xa", "bcd")
    soon = np.array([1, 1 + 0.5**0.5, 0])
    assert_allclose(found["next_last"] ** 2, np.array([1, 1, 0]) / 2, atol=1e-6)
    assert_allclose(found["soon_last"] ** 2, soon / 2, atol=1e-6)
    assert_allclose(found["before_last"] ** 2, [0, 0, 1 / 2], atol=1e-6)
    assert_allclose(found["soon_previous"], 0)
    assert_allclose(found["lift_long"], np.log1p(soon * 11 / 4 / np.array([4, 3, 3])), atol=1e-6)


def test_factors_link_venues_that_never_followed_each_other():
    sequences = ["ax", "ay", "bx", "by", "bz", "cu", "cv", "du", "dv", "dw"] * 3
    w, z = of_sequences(TransitionFactors(factors=4), sequences, "a", "wz")["cosine_last"]
    assert z > 0.9
    assert w == pytest.approx(0, abs=0.01)


def test_audiences_are_cosines_in_the_svd_without_its_first_component():
    scaled = X / np.sqrt(np.outer(X.sum(axis=1) + 2, X.sum(axis=0) + 5))
    _, values, right = np.linalg.svd(scaled, full_matrices=False)
    vectors = (right.T * values)[:, 1:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    own = vectors[OWN].sum(axis=0)
    expected = vectors[~OWN] @ own / np.linalg.norm(own)
    assert_allclose(of_matrix(Audiences())["audience_all"], expected, atol=1e-4)


def test_a_venues_stage_counts_the_steps_between_neighbours():
    found = of_sequences(Habits(), ["ab", "bc", "cd"] * 300, "b", "acd")
    assert_allclose(found["stage_step"], [-1, 1, 2], atol=0.01)


def test_trends_count_only_what_came_before_the_request():
    days = {"old": range(100), "new": range(100, 160), "later": range(161, 200)}
    reviews = [(f"p{n}", venue, 4, day(n)) for venue in days for n in days[venue]]
    found = columns_of(Trends(), asking(reviews, [("own", 4, day(160))], days))
    # The candidates are sorted: later, new, old. Each window includes the person's own rating.
    assert_allclose(np.expm1(found["trend_5"]), [0, 9, 0], atol=1e-4)
    assert_allclose(np.expm1(found["trend_25"]), [0, 49, 0], atol=1e-4)


@pytest.fixture(scope="module")
def held_out():
    return (
        Holdout(size=3, min_ratings=8, negatives=5)
        .split(Collection(reviews=simulated_ratings()))
        .common
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_feature_folds_in_a_person_of_whom_it_knows_nothing(kind, held_out, tmp_path):
    own = pl.col("query") == "p3"
    alone = Collection(
        **{t: getattr(held_out, t).filter(own) for t in ("requests", "history", "candidates")}
    )
    others = replace(
        held_out,
        reviews=held_out.reviews.filter(pl.col("person") != "p3"),
        **{t: getattr(held_out, t).filter(~own) for t in ("requests", "history", "candidates")},
    )
    fitted = (kind(regularisation=3) if kind is ImplicitAls else kind()).fit(others)
    fitted.save(tmp_path / "feature.npz")
    among_all, rows = fitted.transform(held_out), held_out.candidates.select(own).to_series()
    for name, values in kind.load(tmp_path / "feature.npz").transform(alone).items():
        assert np.isfinite(values).all()
        assert_allclose(values, among_all[name][rows.to_numpy()], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_rating_of_ones_own_candidate_is_never_learned(kind, held_out):
    answers = held_out.candidates.select(
        "venue", person="query", rating=5.0, date=day(0)
    ).gather_every(2)
    told = replace(held_out, reviews=pl.concat([held_out.reviews, answers], how="diagonal"))
    expected = columns_of(kind(), held_out)
    for name, values in columns_of(kind(), told).items():
        assert_array_equal(values, expected[name])


@pytest.mark.parametrize("kind", KINDS)
def test_people_and_venues_without_ratings_get_nan(kind, held_out):
    fitted = kind().fit(held_out)
    for history, candidates in [
        ([], ["v1"]),
        ([("v1", 4, day(9))], ["new"]),
        ([("new", 4, None)], ["v1"]),
    ]:
        found = fitted.transform(asking([], history, candidates))
        assert list(found) == list(kind.names)
        assert np.isnan(list(found.values())).all()


def test_columns_that_the_data_cannot_give_are_left_out_with_the_reason():
    visits = asking([("p", "a", 5, None), ("p", "b", 5, None)], [("a", 5, None)], ["b"])
    assert BiasedFactors().fit(visits).omissions()["mf_rating"] == "visits have no ratings"
    assert LatestItems().fit(visits).transform(visits) == {}
    unrated = replace(visits, candidates=visits.candidates.with_columns(venue=pl.lit("c")))
    assert Ease().fit(unrated).omissions()["ease"] == "nobody else rated a candidate"
