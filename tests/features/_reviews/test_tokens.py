import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from small_collections import one_request

from neurank.features._reviews import tokens
from neurank.features._reviews.scanning import Scanner
from neurank.features._reviews.tokens import review_tokens
from neurank.features.s_key import KeywordScore
from neurank.features.s_rev import ReviewScore

PIECES = ["the", "Crust", "é", "ÑAN", "寿司", "x", "42", "_", " ", " ", "-", "’", "\n", "🍕", "\0"]


def spelled(found):
    parts = (found.codes[start:end] for start, end in zip(found.starts, found.ends, strict=True))
    return [[found.words[code] for code in part] for part in parts]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1))
def test_tokens_are_scikit_learns_in_whatever_order_reviews_are_asked_for(texts):
    collection = one_request({}, "x", reviews=[("x", 5, text) for text in texts])
    review_tokens(collection, np.arange(1, len(texts), 2))
    analyse = CountVectorizer(stop_words="english").build_analyzer()
    wanted = [analyse(text) for text in collection.reviews["text"]]
    assert spelled(review_tokens(collection, np.arange(len(texts)))) == wanted


def test_words_keep_their_codes_from_one_chunk_to_the_next(monkeypatch):
    monkeypatch.setattr(tokens, "CHUNK_BYTES", 8)
    texts = ["good soup", "soup kitchen", "the", "warm good bread"]
    collection = one_request({}, "x", reviews=[("x", 5, text) for text in texts])
    found = review_tokens(collection, np.arange(4))
    assert spelled(found) == [["good", "soup"], ["soup", "kitchen"], [], ["warm", "good", "bread"]]
    assert len(found.words) == 5


def test_words_keep_their_codes_when_the_table_of_words_grows():
    words = [f"w{number}" for number in range(3000)]
    texts = [" ".join(words[:300]), " ".join(words), " ".join(words[::-7])]
    collection = one_request({}, "x", reviews=[("x", 5, text) for text in texts])
    found = review_tokens(collection, np.arange(3))
    assert spelled(found) == [text.split() for text in collection.reviews["text"]]
    assert len(found.words) == len(words)


def test_long_words_that_differ_in_one_letter_are_told_apart():
    stems = ["a" * length for length in range(2, 26)]
    words = stems + [f"{stem[:at]}b{stem[at + 1 :]}" for stem in stems for at in range(len(stem))]
    collection = one_request({}, "x", reviews=[("x", 5, " ".join(words + words[::-1]))])
    found = review_tokens(collection, np.arange(1))
    assert (spelled(found), found.words) == ([words + words[::-1]], words)


def test_a_review_is_tokenised_once_for_all_scores_and_pruning_points(monkeypatch):
    scanned, scan = [], Scanner.scan
    monkeypatch.setattr(Scanner, "scan", lambda *call: scanned.append(len(call[1])) or scan(*call))
    reviews = [("h", 5, "good soup"), ("g", 1, "cold soup"), ("x", 4, "good bread")]
    collection = one_request({"h": 5, "g": 1}, "x", reviews=reviews)
    for feature in KeywordScore(), ReviewScore(), ReviewScore(prune="random", k=1):
        feature.fit(collection).transform(collection)
    assert sum(scanned) == 3
