"""What a ranker remembers of its training columns, to line new data up with them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import listing

SAMPLE = 1000
"""This many rows show whether a column usually has a value."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schema:
    """The columns of training. A ranker that was saved in format 1 does not know them."""

    columns: Sequence[str] | None = None
    usual: Sequence[int] = ()
    """The places of the columns that had a value in most rows."""
    query: str | None = None
    """The query column of the training data, if that was a table."""

    @classmethod
    def of(cls, train: RankingSet) -> Self:
        sample = train.matrix[:: max(1, len(train.matrix) // SAMPLE)]
        usual = np.flatnonzero(2 * np.isnan(sample).sum(axis=0) < len(sample))
        return cls(train.columns, usual.tolist(), train.id_columns.get("query"))

    def align(self, data: RankingSet) -> RankingSet:
        """`data` with the columns of training, in their order. One that it lacks is an error."""
        return data if self.columns is None else data.select(self.columns)

    def report_empty_columns(self, aligned: RankingSet) -> None:
        """Warn of columns that training relied on and that hold no value at all here."""
        matrix = aligned.matrix
        suspects = np.intersect1d(np.flatnonzero(np.isnan(matrix[:1])), self.usual).astype(int)
        if empty := [aligned.columns[i] for i in suspects if np.isnan(matrix[:, i]).all()]:
            log.warning(
                "These columns had values in training, and are wholly missing in the data to "
                "score: %s.",
                listing(empty, 20),
            )
