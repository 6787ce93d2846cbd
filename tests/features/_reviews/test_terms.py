from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neurank.features._reviews.terms import heaviest_terms, shared_terms, uses_of
from neurank.features._reviews.tokens import Tokens

WORDS = 4
REVIEW = st.lists(st.integers(0, WORDS - 1), max_size=6)


@given(st.lists(st.lists(REVIEW, min_size=1, max_size=4), min_size=1, max_size=5))
def test_terms_are_counted_as_with_sets(venues):
    def terms_of(review):
        return {*review, *((first + 1) * WORDS + last for first, last in pairwise(review))}

    reviews = [review for venue in venues for review in venue]
    offsets = np.cumsum([0, *map(len, reviews)])
    tokens = Tokens(
        "abcd",
        np.array([code for review in reviews for code in review], np.int32),
        np.array([place > 0 for review in reviews for place in range(len(review))], bool),
        offsets[:-1],
        offsets[1:],
    )
    uses = uses_of(tokens, np.repeat(range(len(venues)), list(map(len, venues))))
    mentions = [Counter(term for review in venue for term in terms_of(review)) for venue in venues]
    spread = Counter(term for counts in mentions for term in counts)
    terms, counts = shared_terms(uses, 2)
    assert list(zip(terms, counts, strict=True)) == sorted(p for p in spread.items() if p[1] > 1)

    for best, own in zip(heaviest_terms(uses, terms, 1 / counts, 3), mentions, strict=True):
        weights = [(-own[term] * (1 / spread[term]), term) for term in own if spread[term] > 1]
        assert terms[best[best >= 0]].tolist() == [term for _, term in sorted(weights)[:3]]
