"""What every feature in conf/features promises. A new YAML file joins these tests by itself."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurank.data.collection import SCHEMAS, Collection
from neurank.data.demo import simulate
from neurank.data.holdout import Holdout
from neurank.features._reviews.pruning import KEYWORD_RULES, REVIEW_RULES
from neurank.features.ndtf import TensorFactorisation
from neurank.features.s_key import KeywordScore
from neurank.features.s_rev import ReviewScore
from neurank.features.venue import VenueFeatures
from neurank.study.parts import feature_set


def configured():
    """Each distinct feature of each option, as `option/name`."""
    found = {}
    for path in sorted((Path(__file__).parents[2] / "conf" / "features").glob("*.yaml")):
        for name, feature in feature_set(path.stem).features.items():
            found.setdefault(repr(feature), (f"{path.stem}/{name}", feature))
    return dict(found.values())


FEATURES = {
    **configured(),
    **{c: ReviewScore(classifier=c) for c in ("naive_bayes", "knn", "self_training")},
    **{rule: ReviewScore(prune=rule, k=3) for rule in REVIEW_RULES},
    **{rule: KeywordScore(prune=rule, k=3) for rule in KEYWORD_RULES},
    "extracted keywords": KeywordScore(source="yelp"),
    "small cities": VenueFeatures(small_cities_only=True),
}
for slow in [f for f in FEATURES.values() if isinstance(f, TensorFactorisation)]:
    slow.set_params(steps=10)
WHOLE = simulate(people=8, venues=80, history=12, candidates=5, reviews=4).collections[0]

pytestmark = pytest.mark.parametrize("name", FEATURES)


@cache
def fitted(name):
    feature = FEATURES[name].clone()
    feature.check(WHOLE)
    return feature.fit(WHOLE)


@cache
def expected(name):
    return columns(fitted(name), WHOLE)


def columns(feature, collection):
    found = {k: np.asarray(v, np.float64) for k, v in feature.transform(collection).items()}
    for values in found.values():
        assert values.shape == (len(collection.candidates),)
        assert not np.isinf(values).any()
    return found


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for column in wanted:
        assert_array_equal(found[column], wanted[column], err_msg=column)


@cache
def held_out(altered):
    """WHOLE's reviews under a holdout; if `altered`, with other stars and text in the held-out."""
    source = replace(WHOLE, **dict.fromkeys(["requests", "history", "candidates"], pl.DataFrame()))
    if altered:
        hidden = held_out(False).candidates.select(person="query", venue="venue", hide=True)
        reviews = source.reviews.join(hidden, on=["person", "venue"], how="left")
        assert reviews["hide"].any()
        reviews = reviews.with_columns(
            rating=pl.when("hide").then(pl.col("rating") % 5 + 1).otherwise("rating"),
            text=pl.when("hide").then(pl.lit("Dreadful tacos, rude staff.")).otherwise("text"),
        )
        source = replace(source, reviews=reviews)
    asked = Holdout(size=3, min_ratings=8).split(source).collections[0]
    tags = asked.listings.filter(source="yelp").select("venue", tags="categories")
    return replace(asked, history=asked.history.drop("tags").join(tags, on="venue", how="left"))


def test_a_feature_gives_columns_with_values(name):
    assert any(np.isfinite(values).any() for values in expected(name).values())


def test_a_restored_feature_gives_the_same_columns(name, tmp_path):
    fitted(name).save(tmp_path / "feature.npz")
    restored = FEATURES[name].clone().restore(tmp_path / "feature.npz")
    assert_same(columns(restored, replace(WHOLE)), expected(name))


def test_the_order_of_candidates_and_of_all_other_input_changes_nothing(name):
    tables = {t: getattr(WHOLE, t).sample(fraction=1, shuffle=True, seed=1) for t in SCHEMAS}
    tables["listings"] = tables["listings"].with_columns(
        pl.col("categories", "keywords").list.reverse()
    )
    shuffled = replace(WHOLE, **tables)
    assert_same(columns(FEATURES[name].clone().fit(shuffled), shuffled), expected(name))


def test_the_stars_and_text_of_held_out_reviews_change_nothing(name):
    before, after = (
        columns(FEATURES[name].clone().fit(held_out(altered)), held_out(altered))
        for altered in (False, True)
    )
    assert_same(after, before)


def test_a_request_scores_the_same_without_the_other_requests(name):
    own = pl.col("query") == WHOLE.requests["query"][3]
    tables = {t: getattr(WHOLE, t).filter(own) for t in ("requests", "history", "candidates")}
    rows = WHOLE.candidates.select(own).to_series().to_numpy()
    for column, values in columns(fitted(name), replace(WHOLE, **tables)).items():
        # A matrix product of another shape may round differently.
        assert_allclose(values, expected(name)[column][rows], 1e-4, 1e-6, err_msg=column)


def test_one_sided_and_empty_histories_and_bare_venues_get_the_same_columns(name):
    liking, disliking, neutral, silent, other = WHOLE.requests["query"][:5]
    fixed = pl.col("query").replace_strict({liking: 5, disliking: 1, neutral: 3}, default=None)
    history = WHOLE.history.filter(pl.col("query") != silent).with_columns(
        rating=pl.coalesce(fixed, "rating")
    )
    bare = pl.DataFrame({"query": [liking, other], "venue": "bare", "rating": 4.0})
    awkward = replace(
        WHOLE,
        history=pl.concat([history, bare[:1]], how="diagonal"),
        candidates=pl.concat([WHOLE.candidates, bare[1:].drop("rating")]),
    )
    assert list(columns(fitted(name), awkward)) == list(expected(name))
    assert columns(FEATURES[name].clone().fit(awkward), awkward)


def test_a_collection_with_nothing_but_ids_gets_the_same_columns_and_no_made_up_value(name):
    ids_only = Collection(
        requests=WHOLE.requests.select("query"),
        candidates=WHOLE.candidates.with_columns(venue="new " + pl.col("venue")),
    )
    found = columns(fitted(name), ids_only)
    assert list(found) == list(expected(name))
    assert [column for column, values in found.items() if not np.isnan(values).all()] == []
