"""What the training judgements say of a document, whatever the query."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.lookup import positions
from neurank.data.ranking_set import RankingSet
from neurank.features.feature import NamedArrays
from neurank.features.learned.base import LearnedFeature, relevant_pairs
from neurank.features.learned.target_encoding import SMOOTHING, effects
from neurank.settings import Whole


@dataclass(kw_only=True, eq=False)
class DocumentRecord(LearnedFeature):
    """A document's own record in training, such as its click rate. It needs only document ids.

    `record_relevant` is the share of the training queries for which the document was relevant.
    `record_rate` is the share of its rows in which it was, shrunk by 10 rows towards that of all
    rows. `record_lift` is the target encoding of its id: how far its labels lie above their
    queries' means. In a click log, the first two count clicks per examination.

    Args:
        candidates: How many of the documents that were relevant most often it proposes.
    """

    candidates: Whole = 10

    def fit(self, train: RankingSet) -> Self:
        relevant = relevant_pairs(train)
        documents = pl.concat([train.documents, relevant["document"]]).unique().sort()
        count = len(documents) + 1  # The last entry is that of a document without a record.
        index = positions(train.documents, documents)
        if (chances := train.role_columns.get("examinations")) is not None:
            hits, relevance = train.labels * chances, relevant["label"].to_numpy()
        else:
            hits, relevance = train.labels >= train.scale.relevant_from, None
            chances = np.ones(len(hits))
        shrunk_hits = np.bincount(index, hits, count) + SMOOTHING * hits.sum() / chances.sum()
        queries = np.bincount(positions(relevant["document"], documents), relevance, count)
        self.documents_ = documents.to_list()
        self.columns_ = {
            "record_relevant": queries / len(train),
            "record_rate": shrunk_hits / (np.bincount(index, chances, count) + SMOOTHING),
            "record_lift": effects(train, index, count),
        }
        return self

    def transform(self, data: RankingSet) -> NamedArrays:
        index = positions(data.documents, pl.Series(self.documents_, dtype=pl.String))
        return {name: values[index] for name, values in self.columns_.items()}

    def propose(self, data: RankingSet) -> pl.DataFrame:
        shares = self.columns_["record_relevant"]
        best = np.argsort(-shares, kind="stable")[: self.candidates]
        documents = [self.documents_[place] for place in best if shares[place] > 0]
        popular = pl.Series("document", documents, pl.String).to_frame()
        return data.queries.to_frame("query").join(
            popular, how="cross", maintain_order="left_right"
        )
