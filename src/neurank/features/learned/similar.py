"""Three ways to find a query's neighbours: by its words, its vector or its top candidates."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from neurank.data.lookup import positions
from neurank.data.ranking_set import RankingSet
from neurank.data.text.collection import TextCollection
from neurank.features._common.arrays import Floats, Ints, pick
from neurank.features.embeddings.base import TextFeature
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.learned.neighbours import NeighbourFeature, restored, stored, top_weights
from neurank.features.text.dense import query_vectors
from neurank.features.text.index import Matrix, index_of, unit_rows, with_values
from neurank.settings import Count, Name

RIDGE = 4
"""The penalty of `Spread`'s regression, in which each neighbour's vector has length 1."""


@dataclass(kw_only=True, eq=False)
class SimilarWords(NeighbourFeature):
    """The judgements of the training queries with the most similar words.

    The similarity is the cosine of the queries' terms, weighted by their idf among the training
    queries. A neighbour's weight `w` runs from 1 for the nearest to 0 for the first query that is
    no neighbour. Three columns are weighted means of the neighbours' labels for the document:
    `words_vote` with the weights `w`, `words_sharp` with `w^4`, and `words_specific` with
    `w^2 / sqrt(n)` for a neighbour with `n` relevant documents. `words_nearest` is about the
    similarity of the nearest neighbour for which the document was relevant.
    """

    reads = TextCollection

    @property
    def prefix(self) -> str:
        return "words"

    def fit(self, train: RankingSet) -> Self:
        terms, counts = _terms(train)
        self.terms_, self.frequencies_ = terms.to_list(), np.bincount(counts.indices)
        self.queries_ = stored(_weighted(counts, self.frequencies_, len(train)))
        return super().fit(train)

    def similarities(self, data: RankingSet) -> Floats:
        trained, (terms, counts) = restored(self.queries_), _terms(data)
        places = positions(terms, pl.Series(self.terms_, dtype=pl.String))
        asked = _weighted(counts, np.nan_to_num(pick(self.frequencies_, places)), trained.shape[0])
        return (asked[:, places >= 0] @ trained[:, places[places >= 0]].T).toarray()


@dataclass(kw_only=True, eq=False)
class SimilarVectors(NeighbourFeature, TextFeature):
    """The judgements of the training queries with the most similar vectors, by their cosine.

    The columns are those of `SimilarWords`, with `vectors` in place of `words`.
    """

    reads = TextCollection

    @property
    def prefix(self) -> str:
        return "vectors"

    def unfitted_copy(self) -> Self:
        twin = self.clone(encoder=None)
        twin.borrow(self.encoder)
        return twin

    def fit(self, train: RankingSet) -> Self:
        self.vectors_ = self._vectors(train)
        return super().fit(train)

    def similarities(self, data: RankingSet) -> Floats:
        return (self._vectors(data) @ self.vectors_.T).astype(np.float64)

    def _vectors(self, data: RankingSet) -> Vectors:
        collection, rows = _queries(data)
        return query_vectors(self.encoder, collection.texts)[rows]


@dataclass(kw_only=True, eq=False)
class Spread(NeighbourFeature):
    """A query's top candidates, spread along the training judgements.

    Its neighbours are the training queries for which those candidates were relevant. The similarity
    is the cosine between the two sets of documents, in which a candidate counts by the square of
    its score, scaled from 1 for the best to 0 below the top. The columns are those of
    `SimilarWords` under the name `spread_COLUMN`, and `spread_COLUMN_ridge`. That one weighs the
    neighbours by a ridge regression of the top candidates on their documents, so that neighbours
    which repeat each other share a vote.

    Args:
        column: The column of scores that gives the top candidates.
        top: The number of top candidates.
    """

    column: Name
    top: Count = 100

    @property
    def prefix(self) -> str:
        return f"spread_{self.column}"

    def input_columns(self) -> list[str]:
        return [str(self.column)]

    def similarities(self, data: RankingSet) -> Floats:
        relevant = unit_rows(restored(self.labels_).sign())
        weights = self._weights(data)
        top = weights > 0
        places = data.query_index[top], self.places(data.documents)[top]
        seeds = Matrix((weights[top], places), (len(data), relevant.shape[1]))
        norms = np.sqrt(np.add.reduceat(weights**2, data.offsets[:-1]))
        return (seeds @ relevant.T).toarray() / np.where(norms > 0, norms, 1)[:, None]

    def votes(self, similarities: Matrix, weights: Matrix) -> dict[str, Matrix]:
        labels = restored(self.labels_)
        relevant, coefficients = unit_rows(labels.sign()), np.zeros(similarities.nnz)
        for start, end in pairwise(similarities.indptr):
            # Ties may give a query any number of neighbours, and this step is cubic in it.
            nearest_first = np.argsort(-similarities.data[start:end], kind="stable")
            own = start + nearest_first[: self.neighbours]
            documents = relevant[similarities.indices[own]]
            overlaps = (documents @ documents.T).toarray() + RIDGE * np.eye(len(own))
            coefficients[own] = np.linalg.solve(overlaps, similarities.data[own])
        ridge = with_values(similarities, coefficients) @ labels
        best = ridge.max(axis=1).toarray().reshape(-1, 1)
        relative = Matrix(ridge / np.where(best > 0, best, 1))
        return super().votes(similarities, weights) | {"ridge": relative}

    def _weights(self, data: RankingSet) -> Floats:
        """Each row's weight among its query's top candidates. A missing score is the lowest."""
        scores = data.matrix[:, 0].astype(np.float64)
        lowest = np.fmin.reduceat(scores, data.offsets[:-1]).clip(max=0).repeat(data.sizes)
        lists = np.split(np.nan_to_num(scores - lowest), data.offsets[1:-1])
        return np.concatenate([top_weights(own[None], self.top)[0] for own in lists]) ** 2


def _queries(data: RankingSet) -> tuple[TextCollection, Ints]:
    """The texts, and the row of each query among them."""
    assert data.collection is not None
    return data.collection, data.collection.query_rows[data.offsets[:-1]]


def _terms(data: RankingSet) -> tuple[pl.Series, Matrix]:
    """The terms that the queries have, and each query's counts of them."""
    collection, rows = _queries(data)
    index = index_of(collection.texts)
    counts = index.queries[rows]
    used = np.unique(counts.indices)
    return index.terms.gather(used), counts[:, used]


def _weighted(counts: Matrix, frequencies: Floats | Ints, queries: int) -> Matrix:
    """Rows of length 1, with the idf of each term that they have."""
    idf = np.log1p(queries / (frequencies + 1))
    return unit_rows(with_values(counts, idf[counts.indices]))
