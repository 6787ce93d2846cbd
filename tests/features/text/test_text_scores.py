import sys
from dataclasses import dataclass
from types import SimpleNamespace

import bm25s
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from stand_in_model import stand_in_model
from Stemmer import Stemmer

from neurank import FeatureSet, feature_set
from neurank.data.demo.search import simulate_search
from neurank.data.text.collection import TextCollection, Texts
from neurank.data.text.text_data import TextData
from neurank.errors import NeurankError
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders import pretrained
from neurank.features.text import terms
from neurank.features.text.cross_encoder import CrossEncoder
from neurank.features.text.dense import Cosine, VectorFeedback
from neurank.features.text.lexical import Bm25, Coverage, Lengths, Trigrams
from neurank.features.text.retrieval import retrieved


def asking(query, *documents, language="english"):
    ids = [f"d{number}" for number in range(len(documents))]
    texts = Texts(
        documents=pl.DataFrame({"document": ids, "text": documents}),
        queries=pl.DataFrame({"query": ["q"], "text": [query]}),
        language=language,
    )
    return TextCollection(texts, pl.DataFrame({"query": "q", "document": ids}))


def columns(feature, collection):
    return feature.fit(collection).transform(collection)


@dataclass(kw_only=True, eq=False)
class Vowels(TextEncoder):
    def embed(self, texts):
        vars(self).setdefault("seen", []).extend(texts)
        return [[text.count(vowel) for vowel in "aou"] for text in texts]


def test_bm25_and_its_candidates_are_those_of_bm25s():
    documents, queries, _ = simulate_search(documents=80, queries=8)
    documents = documents.with_columns(pl.col("text") + " and the Running runs")
    texts = Texts(documents=documents, queries=queries.with_columns(pl.col("text") + " ran, run!"))
    data = retrieved(TextData(common=TextCollection(texts), depth=10), None)
    ours = columns(Bm25(), data.common)["lex_bm25"]

    def tokens(column):
        return bm25s.tokenize(column.to_list(), stemmer=Stemmer("english"), show_progress=False)

    library = bm25s.BM25()
    library.index(tokens(texts.text()), show_progress=False)
    expected = library.retrieve(tokens(texts.queries["text"]), k=10, show_progress=False).scores
    assert_allclose(-np.sort(-ours.reshape(8, 10)), expected, rtol=1e-5)


def test_coverage_lengths_and_trigrams_of_a_worked_example():
    collection = asking("green tea", "green tea", "black tea", "teas", "")
    common, rare = np.log(1 + 0.5 / 3.5), np.log(1 + 2.5 / 1.5)
    found, part = columns(Coverage(), collection), common / (common + rare)
    assert_allclose(found["lex_query_coverage"], [1, part, part, np.nan], rtol=1e-6)
    assert_allclose(found["lex_text_coverage"], [1, part, 1, np.nan], rtol=1e-6)
    assert_allclose(columns(Lengths(), collection)["lex_length"], [2, 2, 1, np.nan])
    # " cat " and " cab " share one of their three trigrams.
    found = columns(Trigrams(), asking("cat", "cab", "cat", "dog"))
    assert_allclose(found["lex_trigrams"], [1 / 3, 1, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("query", "match", "other", "language"),
    [
        ("天气", "今天天气很好", "我喜欢猫", "english"),
        ("ラーメン", "東京のラーメン屋", "京都の寺", "english"),
        ("서울", "서울에서 살아요", "부산 여행", "english"),
        ("แมว", "ฉันรักแมวมาก", "ฝนตก", "none"),
        ("книги", "Новая КНИГА", "старый дом", "russian"),
        ("किताब", "नई किताब", "कितना", "none"),
        ("amelie", "Ame\u0301lie (2001)", "Amadeus", "english"),
        ("iphone", "新しいiPhoneを買う", "phone", "english"),
    ],
)
def test_any_script_matches(query, match, other, language):
    scores = columns(Bm25(), asking(query, match, other, language=language))["lex_bm25"]
    assert scores[0] > scores[1] == 0


def test_a_query_of_stop_words_has_no_lexical_score():
    assert np.isnan(columns(Bm25(), asking("to be or not", "to be", "tea"))["lex_bm25"]).all()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.none() | st.text(max_size=12), min_size=1, max_size=6))
def test_the_size_of_a_batch_changes_no_count(texts):
    def counted(size):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(terms, "BATCH_BYTES", size)
            found, (counts,) = terms.count_terms([pl.Series(texts, dtype=pl.String)], "english")
        return {(row, found[int(at)]): n for (row, at), n in counts.todok().items()}

    assert counted(8) == counted(1 << 20)


def test_cosines_and_feedback_of_a_worked_example():
    collection = asking("a", "a", "ao", "u", None)
    half = 0.5**0.5
    assert_allclose(
        columns(Cosine(encoder=Vowels()), collection)["emb_cosine"], [1, half, 0, np.nan]
    )
    found = columns(VectorFeedback(encoder=Vowels(), top=2), collection)["emb_feedback_dense"]
    assert_allclose(found, [(1 + half) / 2, (1 + half) / 2, 0, np.nan], rtol=1e-6)


def test_the_encoder_adds_candidates_and_encodes_each_text_once():
    data = TextData(
        common=TextCollection(asking("papa", "papa moo", "lava", "zulu").texts), depth=1
    )
    assert feature_set("text").fit_transform(data).documents.to_list() == ["d0"]
    features = FeatureSet({"a": Cosine(), "b": VectorFeedback(), "c": Bm25()}, encoder=Vowels())
    assert sorted(features.fit_transform(data).documents) == ["d0", "d1"]
    assert sorted(features.encoder.seen) == ["lava", "papa", "papa moo", "zulu"]
    assert features.names_for(["lex_bm25"]) == ["c", "a"]


@pytest.fixture
def library(monkeypatch, tmp_path):
    """A stand-in for sentence-transformers that notes what it is asked for."""
    asked = []

    def predict(pairs, **settings):
        asked.extend(pairs)
        return [len(document) for _, document in pairs]

    def load(name, **settings):
        return stand_in_model(predict=predict)

    module = SimpleNamespace(CrossEncoder=load)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    (tmp_path / "model").mkdir()
    yield asked
    pretrained.outputs.cache_clear()
    pretrained._load.cache_clear()


def test_the_cross_encoder_scores_each_top_pair_once(library, tmp_path):
    collection = asking("tea", "coffee", "tea", "green tea", None)
    feature = CrossEncoder(model=tmp_path / "model", top=2, cache=tmp_path / "cache")
    assert_allclose(columns(feature, collection)["cross_encoder"], [np.nan, 3, 9, np.nan])
    pretrained.outputs.cache_clear()
    assert_allclose(columns(feature.clone(top=9), collection)["cross_encoder"], [6, 3, 9, np.nan])
    assert sorted(library) == [["tea", "coffee"], ["tea", "green tea"], ["tea", "tea"]]


def test_the_cross_encoder_gives_the_librarys_logits():
    library = pytest.importorskip("sentence_transformers")
    try:  # By the library alone, so that no fault of ours can become a skip.
        reference = library.CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    except OSError as error:
        pytest.skip(f"The model is neither downloaded nor reachable: {error}")
    query, documents = "who wrote Hamlet", ["Shakespeare wrote Hamlet.", "A hamlet is a village."]
    expected = reference.predict([(query, text) for text in documents])
    for precision, tolerance in {"float32": 1e-4, "auto": 0.3}.items():
        found = columns(CrossEncoder(precision=precision), asking(query, *documents))
        assert_allclose(found["cross_encoder"], expected, atol=tolerance)
    assert expected[0] > expected[1] + 5


def test_a_candidate_without_a_row_among_the_texts_is_refused():
    texts = Texts(
        documents=pl.DataFrame({"document": ["a"], "title": ["Tea"]}),
        queries=pl.DataFrame({"query": ["q"], "text": ["tea"]}),
    )
    collection = TextCollection(texts, pl.DataFrame({"query": "q", "document": ["a", "b"]}))
    with pytest.raises(NeurankError, match="lack the document 'b'"):
        collection.document_texts()
