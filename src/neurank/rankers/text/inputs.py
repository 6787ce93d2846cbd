"""What a fine-tuned network reads: the texts of a RankingSet's rows, and perhaps their columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from neurank.data.ranking_set import RankingSet
from neurank.data.text.collection import TextCollection
from neurank.errors import UnsupportedError
from neurank.evaluation.kernels import Ints

Strings = NDArray[np.object_]


class TextBatch(NamedTuple):
    """The inputs of some lists."""

    queries: Strings
    """One text for each list."""
    documents: Any
    """Lists by candidates: an array of texts, or a tensor of their fixed vectors."""
    columns: Tensor
    """Lists by candidates by standardised columns."""


@dataclass(frozen=True)
class TextInputs:
    """The inputs of all rows. Each query and each document is held once."""

    queries: Strings
    query_rows: Ints
    documents: Strings | Tensor
    document_rows: Ints
    columns: Tensor

    def take(self, rows: Ints) -> TextBatch:
        """The inputs of `rows`, which is lists by candidates."""
        return TextBatch(
            queries=self.queries[self.query_rows[rows[:, 0]]],
            documents=self.documents[self.document_rows[rows]],
            columns=self.columns[torch.from_numpy(rows)],
        )


def collection_of(data: RankingSet) -> TextCollection:
    """The texts of `data`, which must have some."""
    if data.collection is None:
        raise UnsupportedError(
            "A fine-tuned ranker reads the text of queries and documents, and this data has none. "
            "Give data=text, or name a table's texts with data.query_text and data.document_text. "
            "In Python, pass what FeatureSet.fit_transform makes of such data."
        )
    return data.collection


def distinct_texts(texts: pl.Series, rows: Ints) -> tuple[Strings, Ints]:
    """The texts at `rows`, once each, and each row's place among them. A missing one is empty."""
    wanted, places = np.unique(rows, return_inverse=True)
    return texts.gather(wanted).fill_null("").to_numpy(), places
