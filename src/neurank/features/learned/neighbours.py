"""The judgements of the training queries that are most like a query."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from neurank.data.lookup import positions
from neurank.data.ranking_set import RankingSet
from neurank.data.text.collection import CANDIDATES
from neurank.features._common.arrays import Floats
from neurank.features.feature import NamedArrays
from neurank.features.learned.base import LearnedFeature, relevant_pairs
from neurank.features.text.index import Matrix
from neurank.features.text.retrieval import top_ranks
from neurank.settings import Count, Whole

SIMILARITIES_AT_ONCE = 1 << 22
NEAREST = 16
"""The order of the norm that stands in for a maximum, so that one matrix product gives it."""


@dataclass(kw_only=True, eq=False)
class NeighbourFeature(LearnedFeature):
    """Lets a query's most similar training queries vote for their relevant documents.

    A subclass writes `similarities`, and has a `prefix` for its columns. `votes` defines them.

    Args:
        neighbours: The number of training queries that vote. Those that tie with the last do too.
        candidates: How many documents it proposes for a query, by their votes.
    """

    neighbours: Count = 30
    candidates: Whole = 30

    @property
    @abstractmethod
    def prefix(self) -> str:
        """What the names of the columns start with."""

    @abstractmethod
    def similarities(self, data: RankingSet) -> Floats:
        """The queries of `data` by those of training. 0 or less is no likeness."""

    def fit(self, train: RankingSet) -> Self:
        relevant = relevant_pairs(train)
        documents = relevant["document"].unique().sort()
        rows = positions(relevant["query"], train.queries)
        places = rows, positions(relevant["document"], documents)
        # The last column is empty, for the documents that were never relevant.
        labels = Matrix((relevant["label"].to_numpy(), places), (len(train), len(documents) + 1))
        self.documents_, self.labels_ = documents.to_list(), stored(labels)
        return self

    def transform(self, data: RankingSet) -> NamedArrays:
        columns = defaultdict(list)
        for batch, similarities, weights in self._neighbours(data):
            cells = batch.query_index, self.places(batch.documents)
            for name, votes in self.votes(similarities, weights).items():
                columns[f"{self.prefix}_{name}"].append(votes.sorted_indices()[cells])
        return {name: np.concatenate(batches) for name, batches in columns.items()}

    def votes(self, similarities: Matrix, weights: Matrix) -> dict[str, Matrix]:
        """Queries by documents for each column, given the queries by their neighbours."""
        labels = restored(self.labels_)
        sizes = np.diff(labels.indptr).clip(min=1)
        return {
            "vote": _shares(weights) @ labels,
            "sharp": _shares(weights**4) @ labels,
            "specific": _shares(weights**2 / np.sqrt(sizes)) @ labels,
            "nearest": (similarities**NEAREST @ labels.sign()) ** (1 / NEAREST),
        }

    def propose(self, data: RankingSet) -> pl.DataFrame:
        labels, documents = restored(self.labels_), pl.Series(self.documents_, dtype=pl.String)
        proposed = [CANDIDATES.to_frame()]
        for batch, _, weights in self._neighbours(data) if self.candidates else ():
            votes = weights @ labels
            cuts = votes.indptr[1:-1]
            scored = zip(np.split(votes.indices, cuts), np.split(votes.data, cuts), strict=True)
            best = top_ranks(scored, self.candidates, barred=np.full(len(batch), -1))
            proposed.append(
                best.select(
                    query=batch.queries.gather(best["query"]),
                    document=documents.gather(best["document"]),
                )
            )
        return pl.concat(proposed)

    def places(self, documents: pl.Series) -> np.ndarray:
        """Each document's column in the matrix of training labels."""
        known = pl.Series(self.documents_, dtype=pl.String)
        return positions(documents, known) % (len(known) + 1)

    def _neighbours(self, data: RankingSet) -> Iterator[tuple[RankingSet, Matrix, Matrix]]:
        """Some queries at a time, with their neighbours' similarities and weights."""
        has_votes = np.diff(self.labels_["starts"]) > 0
        step = max(SIMILARITIES_AT_ONCE // len(has_votes), 1)
        for start in range(0, len(data), step):
            batch = data.take(np.arange(start, min(start + step, len(data))))
            similarities = np.nan_to_num(self.similarities(batch)).clip(min=0) * has_votes
            weights = Matrix(top_weights(similarities, self.neighbours))
            yield batch, Matrix(weights.sign() * similarities), weights


def top_weights(scores: Floats, count: int) -> Floats:
    """Each row's `count` highest scores, scaled from 1 down to 0 at the next. Others get 0.

    No score may be negative.
    """
    place = -min(count, scores.shape[1])
    last = np.partition(scores, place, axis=1)[:, [place]]
    floor = np.where(scores < last, scores, 0).max(axis=1, keepdims=True)
    above = (scores - floor).clip(min=0).astype(np.float64)
    best = above.max(axis=1, keepdims=True)
    return above / np.where(best > 0, best, 1)


def stored(matrix: Matrix) -> dict[str, Any]:
    """A sparse matrix as state that can be saved."""
    arrays = {"values": matrix.data, "columns": matrix.indices, "starts": matrix.indptr}
    return arrays | {"shape": matrix.shape}


def restored(state: dict[str, Any]) -> Matrix:
    """The matrix that `stored` was given."""
    return Matrix((state["values"], state["columns"], state["starts"]), tuple(state["shape"]))


def _shares(weights: Matrix) -> Matrix:
    """The rows scaled to sum to 1."""
    totals = weights.sum(axis=1)
    return Matrix(weights / np.where(totals > 0, totals, 1)[:, None])
