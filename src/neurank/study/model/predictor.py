"""What a job's model and a result folder's blend have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from neurank.data.columns import ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet
from neurank.rankers.adapters import FrameLayout, scoring_set

ALL_FOLDS = "(all folds)"
"""The column that marks a matrix with the proposed candidates of several folds."""


class Predictor(ABC):
    """Scores new data with what was trained in each fold. `Model` describes the methods."""

    columns: Sequence[str]
    features: FeatureSet | None

    @property
    @abstractmethod
    def folds(self) -> int: ...

    @property
    @abstractmethod
    def column_kinds(self) -> ModelColumns: ...

    @abstractmethod
    def matrix(self, data: Data | RankingSet, fold: int | None = None) -> RankingSet: ...

    @abstractmethod
    def used(self, data: RankingSet) -> RankingSet: ...

    @abstractmethod
    def _scores(self, data: RankingSet, fold: int | None) -> Floats: ...

    @abstractmethod
    def _frame_layout(self) -> FrameLayout: ...

    @cached_property
    def _layout(self) -> FrameLayout:
        return self._frame_layout()

    @abstractmethod
    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series: ...

    def predict(
        self,
        data: Any,
        fold: int | None = None,
        *,
        group: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        query: str | None = None,
    ) -> Floats:
        """Score candidates, as `Ranker.predict` does.

        Args:
            data: A frame or what `matrix` gave, whose columns are matched by name, or an array.
            fold: One fold's ranker, counted from 1. By default the mean of all.
            group: The size of each query, for a model that compares a query's candidates.
            qid: The query of each row, in place of `group`.
            query: The frame's column of queries, in place of `group`. By default that of training.

        Returns:
            A score per row. For a `RankingSet`, its `in_input_order` gives the input's order.
        """
        if isinstance(data, RankingSet):
            return self._scores(data, fold)
        if isinstance(data, Data):
            raise NeurankError("Ratings or texts need their features. Give model.matrix(data).")
        rows = scoring_set(data, self._layout, group=group, qid=qid, query=query)
        return rows.in_input_order(self._scores(rows, fold))

    @property
    def computes_features(self) -> bool:
        """Whether its columns are made from ratings or texts."""
        return self.features is not None

    def check_candidates(self, data: RankingSet, fold: int | None) -> None:
        """The other folds were trained on this one's test queries, and propose their answers."""
        if fold is not None and ALL_FOLDS in data.columns:
            raise NeurankError(
                f"These candidates are those of all folds. Call matrix with fold={fold} too."
            )

    def _folds_in_words(self) -> str:
        return "1 fit" if self.folds == 1 else f"{self.folds} folds"

    def fold_numbers(self, fold: int | None = None) -> Sequence[int]:
        """One fold's number, checked, or those of all."""
        numbers = range(1, self.folds + 1)
        if fold is not None and (type(fold) is not int or fold not in numbers):
            remedy = f"Give 1 to {self.folds}." if self.folds > 1 else "Leave out the fold."
            raise NeurankError(f"There is no fold {fold}. {remedy}")
        return numbers if fold is None else [fold]
