"""A job's baseline, as a model to score new data with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.features.assembly import Data
from neurank.rankers.adapters import FrameLayout
from neurank.results.summary import Summary
from neurank.study.cross_validation.best_column import first_stage
from neurank.study.model.predictor import Predictor


@dataclass(eq=False, repr=False)
class BaselineModel(Predictor):
    """Ranks by a column: one of the job's own, or one that holds a baseline of the data."""

    model: Predictor
    """The job's model, which reads the data and retrieves the candidates."""
    method: str
    by_fold: Sequence[str]
    """The column that ranks in each fold, or `-NAME` if its low values come first."""

    def __post_init__(self) -> None:
        self.features, self.columns = self.model.features, self.model.columns
        self._added = None
        if self.by_fold[0] == (added := f"baseline/{self.method}"):
            self._added, self.columns = added, [*self.columns, added]

    @classmethod
    def of(cls, model: Predictor, method: str, summary: Summary) -> Self:
        """The baseline of the job that has this model and summary."""
        if method == "best_column":
            return cls(model, method, [fold["best_column"] for fold in summary.folds])
        named = summary.settings.get("columns.first_stage") if method == "first_stage" else None
        column = f"baseline/{method}" if named is None else str(named)
        return cls(model, method, [column] * model.folds)

    @property
    def folds(self) -> int:
        return self.model.folds

    @property
    def column_kinds(self) -> ModelColumns:
        return self.model.column_kinds

    def matrix(self, data: Data | RankingSet, fold: int | None = None) -> RankingSet:
        return self.with_baseline(self.model.matrix(data, fold))

    def with_baseline(self, data: RankingSet) -> RankingSet:
        """The job's own matrix with the baseline as a column, which is NaN if it is missing."""
        if self._added is None or self._added in data.columns:
            return data
        scores = data.baselines.get(self.method, np.full(len(data.labels), np.nan))
        return data.with_columns(scores[:, None], {self._added: ColumnInfo()})

    def is_missing(self, data: RankingSet) -> bool:
        """Whether the job's own matrix lacks the baseline, as that of unrated venues does."""
        return self._added is not None and self.method not in data.baselines

    def used(self, data: RankingSet) -> RankingSet:
        return self.with_baseline(data).select(self.columns)

    def _frame_layout(self) -> FrameLayout:
        return self.model._frame_layout()

    def _scores(self, data: RankingSet, fold: int | None) -> Floats:
        data = self.used(data)
        names = [self.by_fold[number - 1] for number in self.fold_numbers(fold)]
        return np.mean([first_stage(data, name) for name in names], axis=0)

    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        return self.model.trained_queries(data, fold)
