"""Train on one data set and test on another.

The folds train, stop, tune and validate on the source as in any job. The target's queries are dealt
into one part for each fold, and that fold's ranker scores it.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from neurank.cost import own_time
from neurank.data.collection import VenueData
from neurank.data.missing_queries import NO_CANDIDATE
from neurank.data.ranking_set import RankingSet, Role
from neurank.results.summary import Summary
from neurank.study.cross_validation import predict
from neurank.study.cross_validation.best_column import BestColumns
from neurank.study.cross_validation.folds import Roles
from neurank.study.cross_validation.result import CrossValidation

SOURCE = "source/"
"""What the ids of the validation rows start with, as the target may use the same ones."""


@dataclass(frozen=True, eq=False, repr=False)
class Tested(CrossValidation):
    """The rankers of `source` on the test queries of other data. No query validates."""

    source: CrossValidation

    @classmethod
    def of(
        cls, source: CrossValidation, data: RankingSet, roles: Roles, ratings: VenueData | None
    ) -> Self:
        folds = []
        for fold, ranker, part in zip(source.folds, source.rankers, roles.T, strict=True):
            start = own_time()
            scores = predict(ranker, data.take(part == Role.TEST))
            seconds = fold.cpu_seconds + own_time() - start
            folds.append(replace(fold, validation=np.empty(0), test=scores, cpu_seconds=seconds))
        own: dict[str, Any] = {"data": data, "roles": roles, "folds": folds, "ratings": ratings}
        return cls(**_fields(source) | own, source=source)

    @cached_property
    def _best_columns(self) -> BestColumns:
        return self.source._best_columns


@dataclass(frozen=True, eq=False, repr=False)
class Transfer(CrossValidation):
    """The source's validation queries and the target's test queries. `data` is the target."""

    source: CrossValidation
    target: CrossValidation

    @classmethod
    def of(cls, source: CrossValidation, target: CrossValidation) -> Self:
        return cls(**_fields(target), source=source, target=target)

    @property
    def validation(self) -> dict[str, float]:
        return self.source.validation

    @cached_property
    def _best_columns(self) -> BestColumns:
        return self.source._best_columns

    @cached_property
    def rows(self) -> pl.DataFrame:
        parts = [_apart(_validating(self.source.rows)), self.target.rows]
        if any("raw_label" in part for part in parts):
            parts = [p if "raw_label" in p else p.with_columns(raw_label="label") for p in parts]
        return pl.concat(parts, how="diagonal")

    @cached_property
    def documents(self) -> pl.DataFrame:
        """With the source's items too, as novelty and diversity read those in validation."""
        own = self.target.documents
        if not (self.ratings and self.source.ratings):
            return own
        return pl.concat([own, _apart(self.source.documents)], how="diagonal").select(own.columns)

    @cached_property
    def queries(self) -> pl.DataFrame:
        validating = _validating(self.source.queries).drop("^context/.*$")
        return pl.concat([self.target.queries, validating], how="diagonal")

    def summarise(self, **about: Any) -> Summary:
        source = self.source.summarise(**about)
        summary = super().summarise(**about)
        return replace(
            summary,
            folds=[
                own | {key: tested[key] for key in ("test", "cpu_seconds")}
                for own, tested in zip(source.folds, summary.folds, strict=True)
            ],
            validation_scale=source.scale,
            column_groups=source.column_groups,
        )


def _fields(result: CrossValidation) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(CrossValidation)}


def _validating(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(part="validation").with_columns(query=SOURCE + pl.col("query"))


def _apart(table: pl.DataFrame) -> pl.DataFrame:
    document = pl.col("document")
    marked = pl.when(document == NO_CANDIDATE).then(document).otherwise(SOURCE + document)
    return table.with_columns(document=marked)
