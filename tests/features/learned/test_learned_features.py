"""Each learned feature keeps the contract, and gives the values that are worked out by hand."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl
import pytest

from neurank import RankingSet, feature_set
from neurank.data.text.collection import TextCollection, Texts
from neurank.errors import UnsupportedError
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.learned.base import LearnedFeature
from neurank.features.learned.neighbours import top_weights
from neurank.features.learned.record import DocumentRecord
from neurank.features.learned.similar import SimilarVectors, SimilarWords, Spread
from neurank.testing import LearnedFeatureContract

FEATURES = {
    type(feature).__name__: feature
    for feature in feature_set("learned").features.values()
    if isinstance(feature, LearnedFeature)
}


class TestBuiltInFeatures(LearnedFeatureContract):
    @pytest.fixture(params=FEATURES)
    def feature(self, request):
        return FEATURES[request.param]


class Hoarder(LearnedFeature):
    seen: ClassVar[list] = []

    def fit(self, train):
        self.seen.extend(train.judgements().filter(label=1)["document"])
        return self

    def transform(self, data):
        return {"hoard": [self.seen.count(document) for document in data.documents]}


def test_the_contract_fails_a_feature_whose_copies_share_what_they_learn():
    with pytest.raises(AssertionError, match="hoard"):
        LearnedFeatureContract().test_a_training_querys_own_labels_change_nothing_for_it(Hoarder())


def lists(rows, column=None):
    """From {query: {document: value}}. The values are labels, or those of `column`."""
    triples = [(query, *item) for query, own in rows.items() for item in own.items()]
    queries, documents, values = zip(*triples, strict=True)
    matrix, labels = ([values], None) if column else ([], values)
    data = RankingSet.from_rows(matrix, [column] * bool(column), queries, documents, labels)
    texts = Texts(
        documents=pl.DataFrame({"document": sorted({*documents}), "text": "x"}),
        queries=pl.DataFrame({"query": list(rows), "text": list(rows)}),
    )
    return replace(data, collection=TextCollection(texts, data.ids()))


def values(feature, data):
    columns = feature.transform(data)
    return {name: data.in_input_order(column).tolist() for name, column in columns.items()}


def test_a_record_counts_the_lists_in_which_a_document_was_relevant():
    train = lists({"p": {"a": 1, "b": 0}, "q": {"a": 1, "b": 0}})
    missed = pl.DataFrame({"query": ["p"], "document": ["c"], "label": [1.0]})
    record = DocumentRecord(candidates=3).fit(replace(train, unranked=missed))
    new = lists({"r": dict.fromkeys("abcz", 0)})
    assert values(record, new) == {
        "record_relevant": [1, 0, 0.5, 0],
        "record_rate": pytest.approx([7 / 12, 5 / 12, 0.5, 0.5]),
        "record_lift": pytest.approx([1 / 12, -1 / 12, 0, 0]),
    }
    assert record.propose(new).rows() == [("r", "a"), ("r", "c")]


def test_weights_fall_from_the_best_to_the_first_that_is_left_out_and_ties_stay_in():
    scores = np.array([[9.0, 5, 1, 0], [4, 4, 4, 2], [0, 0, 0, 0]])
    assert top_weights(scores, 2).tolist() == [[1, 0.5, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]]


class Vowels(TextEncoder):
    def embed(self, texts):
        return [[text.count(vowel) for vowel in "aou"] for text in texts]


def test_similar_queries_vote_with_their_labels():
    train = lists({"aa": {"x": 2, "y": 0}, "aaaoooo": {"y": 1, "z": 1}, "u": {"w": 1}})
    new = lists({"a": dict.fromkeys("xyw", 0)})
    feature = SimilarVectors(encoder=Vowels(), candidates=2).fit(train)
    found = values(feature, new)  # The cosines are 1, 0.6 and 0.
    assert found["vectors_vote"] == pytest.approx([2 / 1.6, 0.6 / 1.6, 0])
    assert found["vectors_nearest"] == pytest.approx([1, 0.6, 0])
    assert feature.propose(new)["document"].to_list() == ["x", "y"]


def test_words_match_by_their_stems_and_an_unknown_word_lowers_the_similarity():
    feature = SimilarWords().fit(lists({"green teas": {"x": 1}, "coffee": {"y": 1}}))
    same, longer = (
        values(feature, lists({text: {"x": 0, "y": 0}}))["words_nearest"]
        for text in ("Green tea", "green tea latte")
    )
    known, unknown = np.log(2), np.log(3)
    assert same == pytest.approx([1, 0])
    assert longer == pytest.approx([(2 * known**2 / (2 * known**2 + unknown**2)) ** 0.5, 0])


def test_a_top_candidate_spreads_to_the_documents_that_were_relevant_with_it():
    train = lists({"p": {"a": 1, "b": 1}, "q": {"c": 1, "d": 1}})
    new = lists({"r": {"a": 3, "c": 1, "b": 0, "d": 0}}, "score")
    feature = Spread(column="score", top=1).fit(train)
    assert values(feature, new)["spread_score_vote"] == [1, 0, 1, 0]
    assert feature.propose(new)["document"].to_list() == ["a", "b"]


def test_neighbours_that_repeat_each_other_share_their_weight_in_the_ridge_column():
    train = lists({"p": {"a": 1}, "q": {"a": 1}, "r": {"b": 1}})
    found = values(Spread(column="score").fit(train), lists({"s": {"a": 1, "b": 1}}, "score"))
    assert found["spread_score_vote"] == pytest.approx([2 / 3, 1 / 3])
    assert found["spread_score_ridge"] == pytest.approx([1, (1 / 5) / (2 / 6)])


def test_ids_that_only_number_each_list_name_no_document():
    DocumentRecord().check(lists({"p": {"1": 1, "2": 0}, "q": {"2": 1, "7": 0}}))
    with pytest.raises(UnsupportedError, match=r"data\.document"):
        DocumentRecord().check(lists({"p": {"0": 1, "1": 0}, "q": {"0": 1, "1": 0, "2": 0}}))
