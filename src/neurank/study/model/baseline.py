"""A job's baseline, as a model to score new data with."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.features.assembly import Data
from neurank.results.summary import Summary
from neurank.study.cross_validation.best_column import first_stage
from neurank.study.model.predictor import Predictor


@dataclass(eq=False, repr=False)
class BaselineModel(Predictor):
    """Ranks by a column: one of the job's own, or one that holds a baseline of the data."""

    model: Predictor
    """The job's model, which reads the data and retrieves the candidates."""
    method: str
    summary: Summary

    def __post_init__(self) -> None:
        named = self.summary.settings.get("columns.first_stage")
        self.features, self.columns = self.model.features, self.model.columns
        self._added = None
        if self.method == "best_column":
            self._by_fold = [fold["best_column"] for fold in self.summary.folds]
        elif self.method == "first_stage" and named is not None:
            self._by_fold = [str(named)] * self.folds
        else:
            self._added = f"baseline/{self.method}"
            self._by_fold = [self._added] * self.folds
            self.columns = [*self.columns, self._added]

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

    def predict(self, data: RankingSet, fold: int | None = None) -> Floats:
        data = self.used(data)
        names = [self._by_fold[number - 1] for number in self.fold_numbers(fold)]
        return np.mean([first_stage(data, name) for name in names], axis=0)

    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        return self.model.trained_queries(data, fold)
