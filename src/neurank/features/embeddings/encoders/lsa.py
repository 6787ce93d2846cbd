"""Latent semantic analysis: an encoder that is learned from the collection, with no download."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.data.text.collection import TextCollection
from neurank.errors import UnsupportedError
from neurank.features._common.derived import per_collection
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.texts import AnyCollection, corpus
from neurank.features.text.terms import count_terms
from neurank.settings import Count

WORD = r"\b[^\W\d_]{2,}\b"


@dataclass(kw_only=True, eq=False)
class Lsa(TextEncoder):
    """A truncated SVD of the TF-IDF vectors of the venues' profiles and sampled reviews.

    On text data it learns from the documents, with the terms of the lexical features.

        vector(text) = unit(tfidf(text) @ V), where U S V' approximates the fitted texts' matrix

    Args:
        dimensions: The length of a vector, unless there are fewer words or texts.
        words: The size of the vocabulary: the words that most texts use.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> Lsa(dimensions=8).fit(venues).venues(venues).shape
        (80, 8)
    """

    dimensions: Count = 128
    words: Count = 8000

    def check(self, collection: AnyCollection) -> None:
        super().check(collection)
        word = WORD if isinstance(collection, Collection) else r"\w"
        if not corpus(collection, self.reviews, self.hosts).str.contains(word).any():
            raise UnsupportedError("needs texts with words, and this collection has none")

    def fit(self, collection: AnyCollection) -> Self:
        learned = _learn(collection, self.reviews, self.hosts, self.dimensions, self.words)
        self.words_, self.steps_, self.table_ = learned
        self.language_ = _language(collection)
        return self

    def embed(self, texts: list[str]) -> Vectors:
        words, counts = _counts(texts, getattr(self, "language_", None))
        known = positions(words, pl.Series(self.words_))
        counts = counts[:, known >= 0]
        counts.data = 1 + np.log(counts.data)
        return counts @ (self.steps_[:, None] * self.table_)[known[known >= 0]]


def _language(collection: AnyCollection) -> str | None:
    return collection.texts.language if isinstance(collection, TextCollection) else None


def _counts(texts: list[str], language: str | None) -> tuple[pl.Series, sparse.csr_array]:
    """The words or, given a language, the terms of some texts, and how often each text has each."""
    from sklearn.feature_extraction.text import CountVectorizer

    if language is not None:
        terms, (counts,) = count_terms([pl.Series(texts)], language)
        return terms, counts
    counter = CountVectorizer(token_pattern=WORD, stop_words="english", dtype=np.float32)
    try:
        counts = counter.fit_transform(texts)
    except ValueError:  # There are only stop words.
        return pl.Series(dtype=pl.String), sparse.csr_array((len(texts), 0), dtype=np.float32)
    return pl.Series(counter.get_feature_names_out().tolist()), counts


@per_collection
def _learn(
    collection: AnyCollection, reviews: int, hosts: bool, dimensions: int, words: int
) -> tuple[list[str], Vectors, NDArray[np.int8]]:
    """The words, and their vectors times the idf: a step size, and one byte per dimension."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    texts = corpus(collection, reviews, hosts).drop_nulls().sort().to_list()
    vocabulary, counts = _counts(texts, _language(collection))
    if vocabulary.is_empty():
        raise UnsupportedError("encoder=lsa finds only stop words in the data's texts.")
    kept = np.sort(np.argsort(-np.bincount(counts.indices), kind="stable")[:words])
    weighting = TfidfTransformer(sublinear_tf=True)
    matrix = weighting.fit_transform(counts[:, kept])
    with threadpool_limits(1):
        rank = min(dimensions, *matrix.shape)
        _, strengths, basis = randomized_svd(matrix, rank, n_iter=3, random_state=0)
    # Directions beyond the matrix's rank are rounding noise, as is a word outside all others.
    basis = basis[strengths > 1e-4 * strengths[0]].T
    basis[np.linalg.norm(basis, axis=1) < 1e-4] = 0
    vectors = basis * weighting.idf_[:, None]
    steps = (abs(vectors).max(axis=1) / 127).astype(np.float32)
    table = np.rint(vectors / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8)
    return vocabulary.gather(kept).to_list(), steps, table
