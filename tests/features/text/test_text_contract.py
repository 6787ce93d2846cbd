"""What every feature of text data promises. One in `features=embeddings` joins by itself."""

import numpy as np
import pytest

from neurank import QueryFeature, feature_set
from neurank.data.text.collection import TextCollection
from neurank.testing import TextFeatureContract

FEATURES = {
    name: feature
    for name, feature in feature_set("embeddings").features.items()
    if feature.reads is TextCollection
}


class Shared(QueryFeature):
    def score(self, query, documents):
        return {"shared": [len({*query.split()} & {*text.split()}) for text in documents]}


class Place(QueryFeature):
    def score(self, query, documents):
        return {"place": np.arange(len(documents))}


class TestBuiltInFeatures(TextFeatureContract):
    @pytest.fixture(params=[*FEATURES, "own"])
    def feature(self, request):
        return FEATURES.get(request.param, Shared())


def test_the_contract_fails_a_feature_that_reads_the_order():
    with pytest.raises(AssertionError, match="place"):
        TextFeatureContract().test_the_order_of_the_candidates_changes_nothing(Place())
