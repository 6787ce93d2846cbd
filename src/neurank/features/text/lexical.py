"""Features that match the terms of a query with those of a document and of each of its fields."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from neurank.data.lookup import positions
from neurank.data.text.collection import TextCollection
from neurank.features._common.arrays import Floats, Ints, pick
from neurank.features._common.derived import per_collection
from neurank.features.feature import NamedArrays
from neurank.features.text.base import DocumentFeature
from neurank.features.text.index import (
    Matrix,
    Statistics,
    bm25_weights,
    dots,
    index_of,
    unit_rows,
    with_values,
)
from neurank.features.text.terms import count_trigrams
from neurank.settings import Amount, Count, Share


class Pairs(NamedTuple):
    """The candidates, with the counts of only those documents that are among them."""

    queries: Matrix
    views: dict[str, Matrix]
    query_rows: Ints
    document_rows: Ints
    by_document: Ints

    def dots(self, queries: Matrix, documents: Matrix) -> Floats:
        """For each candidate, the product of its query's row and its document's."""
        order, found = self.by_document, np.empty(len(self.by_document))
        found[order] = dots(documents, self.document_rows[order], queries, self.query_rows[order])
        return found


@per_collection
def pairs_of(collection: TextCollection) -> Pairs:
    """The candidates' counts, cut out once for all features."""
    index = index_of(collection.texts)
    documents, rows = np.unique(collection.document_rows, return_inverse=True)
    views = {view: counts[documents] for view, counts in index.views.items()}
    return Pairs(index.queries, views, collection.query_rows, rows, np.argsort(rows))


def bm25(collection: TextCollection, statistics: Statistics | None = None) -> Floats:
    """The BM25 score of each candidate's whole document, as retrieval computes it."""
    pairs, statistics = pairs_of(collection), statistics or index_of(collection.texts).statistics
    return pairs.dots(pairs.queries, bm25_weights(pairs.views[""], statistics))


class LexicalFeature(DocumentFeature):
    """Keeps the corpus's statistics, for new data that brings only its candidates' texts."""

    def fit(self, collection: TextCollection) -> Self:
        index = index_of(collection.texts)
        repeated = index.statistics.frequencies > 1
        self.terms_ = " ".join(index.terms.filter(repeated).to_list()).encode()
        self.frequencies_ = index.statistics.frequencies[repeated].astype(np.uint32)
        self.size_, self.lengths_ = index.statistics.size, index.statistics.lengths
        return super().fit(collection)

    def statistics(self, collection: TextCollection) -> Statistics:
        """Those of the data's own corpus if it has one, and else those of `fit`."""
        index = index_of(collection.texts)
        if collection.texts.whole_corpus:
            return index.statistics
        known = positions(index.terms, pl.Series(self.terms_.decode().split(" ")))
        return Statistics(self.size_, np.nan_to_num(pick(self.frequencies_, known)), self.lengths_)


@dataclass(kw_only=True, eq=False)
class Bm25(LexicalFeature):
    """Lucene's BM25 of the whole document and of each field, and its share of the query's best.

        bm25(q, d) = sum over t in q of idf(t) * tf / (tf + k1 * (1 - b + b * length / mean length))

    The columns are `lex_bm25`, `lex_bm25_FIELD` if there are several fields, and
    `lex_relative_bm25`. The scores are those of bm25s, and all fields use the idf of whole
    documents.

    Args:
        k1: How slowly repeats of a term stop counting.
        b: How much a long text is discounted.
    """

    k1: Amount = 1.5
    b: Share = 0.75

    def transform(self, collection: TextCollection) -> NamedArrays:
        pairs, statistics = pairs_of(collection), self.statistics(collection)
        columns = {
            f"lex_bm25{view}": pairs.dots(
                pairs.queries, bm25_weights(counts, statistics, view, self.k1, self.b)
            )
            for view, counts in pairs.views.items()
        }
        best = collection.highest(columns["lex_bm25"])
        return columns | {"lex_relative_bm25": columns["lex_bm25"] / np.where(best > 0, best, 1)}


@dataclass(kw_only=True, eq=False)
class Coverage(LexicalFeature):
    """The share of the query that a text has, and the share of the text that the query has.

    lex_query_coverage(q, d) = sum of idf over the terms in both / sum of idf over those of q
    lex_text_coverage(q, d) = sum of idf over the terms in both / sum of idf over those of d

    If there are several fields, each also has both columns, with `_FIELD` after the name.
    """

    def transform(self, collection: TextCollection) -> NamedArrays:
        pairs, idf, columns = pairs_of(collection), self.statistics(collection).idf, {}
        asked = with_values(pairs.queries, np.ones(pairs.queries.nnz))
        for view, counts in pairs.views.items():
            weights = with_values(counts, idf[counts.indices])
            shared = pairs.dots(asked, weights)
            columns[f"lex_query_coverage{view}"] = shared / (asked @ idf)[pairs.query_rows]
            columns[f"lex_text_coverage{view}"] = shared / weights.sum(axis=1)[pairs.document_rows]
        return columns


@dataclass(kw_only=True, eq=False)
class Trigrams(LexicalFeature):
    """The cosine of character trigrams, which also matches misspelled and compound words.

    A text's vector is the sum of its terms' trigram counts, each weighted by the term's tf-idf.

    The columns are `lex_trigrams`, and `lex_trigrams_FIELD` if there are several fields.
    """

    def transform(self, collection: TextCollection) -> NamedArrays:
        pairs, idf = pairs_of(collection), self.statistics(collection).idf
        trigrams = unit_rows(count_trigrams(index_of(collection.texts).terms))
        queries = unit_rows(_tf_idf(pairs.queries, idf) @ trigrams)
        return {
            f"lex_trigrams{view}": pairs.dots(queries, unit_rows(_tf_idf(counts, idf) @ trigrams))
            for view, counts in pairs.views.items()
        }


@dataclass(kw_only=True, eq=False)
class Lengths(DocumentFeature):
    """The number of terms in the query, the document and each field.

    The columns are `lex_query_length`, `lex_length` and `lex_length_FIELD`.
    """

    def transform(self, collection: TextCollection) -> NamedArrays:
        pairs = pairs_of(collection)
        lengths = {"lex_query_length": pairs.queries.sum(axis=1)[pairs.query_rows]} | {
            f"lex_length{view}": counts.sum(axis=1)[pairs.document_rows]
            for view, counts in pairs.views.items()
        }
        return {name: np.where(count > 0, count, np.nan) for name, count in lengths.items()}


@dataclass(kw_only=True, eq=False)
class TermFeedback(LexicalFeature):
    """Pseudo-relevance feedback: the mean tf-idf cosine to the top candidates by BM25.

    The column is `lex_feedback`.

    Args:
        top: The number of candidates that are taken as relevant, weighted by their scores.
    """

    top: Count = 10

    def transform(self, collection: TextCollection) -> NamedArrays:
        pairs, statistics = pairs_of(collection), self.statistics(collection)
        vectors = unit_rows(_tf_idf(pairs.views[""], statistics.idf))
        scores = bm25(collection, statistics)
        top = (collection.ranks(scores) <= self.top) & (scores > 0)
        places = pairs.query_rows[top], pairs.document_rows[top]
        weights = Matrix((scores[top], places), (pairs.queries.shape[0], vectors.shape[0]))
        shares = with_values(
            weights, weights.data / weights.sum(axis=1).repeat(np.diff(weights.indptr))
        )
        return {
            "lex_feedback": dots(shares @ vectors, pairs.query_rows, vectors, pairs.document_rows)
        }


def _tf_idf(counts: Matrix, idf: np.ndarray) -> Matrix:
    return with_values(counts, (1 + np.log(counts.data)) * idf[counts.indices])
