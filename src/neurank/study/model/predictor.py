"""What a job's model and a result folder's blend have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import polars as pl

from neurank.data.columns import ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet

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
    def predict(self, data: RankingSet, fold: int | None = None) -> Floats: ...

    @abstractmethod
    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series: ...

    def check_candidates(self, data: RankingSet, fold: int | None) -> None:
        """The other folds were trained on this one's test queries, and propose their answers."""
        if fold is not None and ALL_FOLDS in data.columns:
            raise NeurankError(
                f"These candidates are those of all folds. Call matrix with fold={fold} too."
            )

    def fold_numbers(self, fold: int | None = None) -> Sequence[int]:
        """One fold's number, checked, or those of all."""
        numbers = range(1, self.folds + 1)
        if fold is not None and (type(fold) is not int or fold not in numbers):
            raise NeurankError(f"There is no fold {fold}. Give 1 to {self.folds}.")
        return numbers if fold is None else [fold]
