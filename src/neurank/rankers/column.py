"""Ranking by one column, as it is."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, listing
from neurank.evaluation.kernels import Floats
from neurank.rankers.clicks import Treatment
from neurank.rankers.ranker import ADDED_SETTINGS, Ranker

LAST = -1e39
"""The score of a missing value: finite, and below every 32-bit number."""


@dataclass(kw_only=True, eq=False)
class Column(Ranker):
    """Learns nothing: the score is a column's value, and a missing value ranks last.

    Args:
        column: A name or a LETOR feature number. Data with one column needs none.
    """

    uses_validation: ClassVar[bool] = False

    column: str | int | None = None

    @property
    def scores_rows_alone(self) -> bool:
        return True

    def click_treatments(self) -> list[Treatment]:
        return ["none"]

    def idle_settings(self) -> list[str]:
        return list(ADDED_SETTINGS)

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        found = train.columns if self.column is None else train.find(self.column)
        if len(found) != 1:
            raise NeurankError(
                "ranker=column ranks by one column. "
                f"Set ranker.column= to one of: {listing(found)}."
            )
        self.name_ = found[0]
        self.missing_ = bool(np.isnan(train.select(found).matrix).any())
        return self

    def predict(self, data: RankingSet) -> Floats:
        values = data.select([self.name_]).matrix[:, 0].astype(np.float64)
        return np.where(np.isnan(values), LAST, values)
