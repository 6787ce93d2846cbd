"""What every feature in conf/features promises. A new YAML file joins these tests by itself."""

from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from neurank import feature_set
from neurank.data.collection import Collection
from neurank.features._reviews.pruning import KeywordRule, ReviewRule
from neurank.features.embeddings.base import HistoryFeature
from neurank.features.feature import Feature
from neurank.features.ndtf import TensorFactorisation
from neurank.features.s_key import KeywordScore
from neurank.features.s_rev import ReviewScore
from neurank.features.venue import VenueFeatures
from neurank.testing.features import FeatureContract


def configured():
    """Each distinct feature of venue data in each option, as `option/name`."""
    found = {}
    for path in sorted((Path(__file__).parents[2] / "conf" / "features").glob("*.yaml")):
        for name, feature in feature_set(path.stem).features.items():
            if feature.reads is Collection:
                found.setdefault(repr(feature), (f"{path.stem}/{name}", feature))
    return dict(found.values())


FEATURES = {
    **configured(),
    **{c: ReviewScore(classifier=c) for c in ("naive_bayes", "knn", "self_training")},
    **{rule: ReviewScore(prune=rule, k=3) for rule in get_args(ReviewRule)},
    **{rule: KeywordScore(prune=rule, k=3) for rule in get_args(KeywordRule)},
    "extracted keywords": KeywordScore(source="yelp"),
    "small cities": VenueFeatures(small_cities_only=True),
}
for slow in [f for f in FEATURES.values() if isinstance(f, TensorFactorisation)]:
    slow.set_params(steps=10)
FEATURES["sequential/transformer"].set_params(members=2, epochs=1)


class TestBuiltInFeatures(FeatureContract):
    @pytest.fixture(params=FEATURES)
    def feature(self, request):
        return FEATURES[request.param]


class Nearest(HistoryFeature):
    def score(self, candidates, history, liking):
        return {"nearest": (candidates @ history.T).max(axis=1)}


class TestAFeatureGivenAsAnAttribute(FeatureContract):
    feature = Nearest()


class Untagged(Feature):
    def transform(self, collection):
        return {"person": collection.candidates["query"].rank("dense")}


class Forgetful(Feature):
    shift = 0

    def fit(self, collection):
        self.shift = 1  # Not saved, as its name does not end in an underscore.
        return self

    def transform(self, collection):
        return {"shift": np.full(len(collection.candidates), self.shift)}


def test_the_contract_fails_features_that_break_it(tmp_path):
    contract = FeatureContract()
    with pytest.raises(AssertionError, match="column_tags"):
        contract.test_a_column_without_the_tag_personal_is_the_same_for_everyone(Untagged())
    with pytest.raises(AssertionError, match="person"):
        contract.test_a_request_scores_the_same_without_the_other_requests(Untagged())
    with pytest.raises(AssertionError, match="shift"):
        contract.test_a_restored_feature_gives_the_same_columns(Forgetful(), tmp_path)
