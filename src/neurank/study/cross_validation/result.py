"""What a cross-validation gives: each fold's ranker and scores, and their metrics."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.component import Component
from neurank.data.clicks.impressions import is_click_log
from neurank.data.collection import VenueData
from neurank.data.ranking_set import JUDGEMENTS, RankingSet, Role
from neurank.evaluation.metrics import per_query
from neurank.evaluation.runs import judgements_of
from neurank.features.feature import PERSONAL
from neurank.io.checksums import digest, table_digest
from neurank.rankers.ranker import Ranker
from neurank.results.ablation import column_groups
from neurank.results.means_table import MeansTable
from neurank.results.query_metrics import BEST_COLUMN, coverages, means, metrics_per_query, run_of
from neurank.results.rival_baselines import may_compete
from neurank.results.store import CURVES
from neurank.results.summary import Summary
from neurank.study.cross_validation.baseline_tops import top_names, with_tops
from neurank.study.cross_validation.best_column import (
    BestColumns,
    Choice,
    best_columns,
    column_scores,
)
from neurank.study.cross_validation.click_folds import ClickFolds
from neurank.study.cross_validation.descriptions import catalogue_size, document_table, query_table
from neurank.study.tuning import Tuning


@dataclass(kw_only=True, eq=False)
class FoldResult(Component):
    """What one fold's ranker did."""

    validation: NDArray[np.float64]
    """Each half of the validation queries, scored at the other half's best step and trial."""
    test: NDArray[np.float64]
    cpu_seconds: float
    trials: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Every fold's ranker, the scores that it gave, and their figures."""

    data: RankingSet
    roles: NDArray[np.int8]
    rankers: list[Ranker]
    folds: list[FoldResult]
    metrics: list[str]
    convention: str
    unfitted: Ranker
    """The ranker as it was given."""
    tuning: Tuning
    ratings: VenueData | None = field(default=None, kw_only=True)
    """The rating data that the rows were made from, which describes their people and items."""

    @cached_property
    def clicks(self) -> ClickFolds | None:
        """For a click log, the examination curves of the folds and of the test."""
        return ClickFolds(self.data, self.roles) if is_click_log(self.data) else None

    @property
    def test(self) -> dict[str, float]:
        """Each metric's mean over the test queries."""
        return self._figures("test")

    @property
    def validation(self) -> dict[str, float]:
        """Each metric's mean over the validation queries, at steps that others of them chose."""
        return self._figures("validation")

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        """The test means of the rankings that need no training."""
        best = ["best_column"] if self.best_columns else []
        return {
            name: self._figures("test", f"baseline/{name}")
            for name in ("random", *top_names(self.data), *self.data.baselines, *best)
        }

    def _figures(self, part: str, column: str = "score") -> dict[str, float]:
        prefix = "" if column == "score" else f"{column}/"
        figures = means(self.queries, part, per_query(self.metrics), prefix)
        if others := [name for name in self.metrics if name not in figures]:
            run = run_of(self.rows.filter(part=part), column)
            size = catalogue_size(self.data, self.ratings)
            figures |= coverages(run, others, self.convention, size)
        return {name: figures[name] for name in self.metrics}

    @cached_property
    def documents(self) -> pl.DataFrame:
        """What is known of the documents, as in `documents.parquet`."""
        tested = self.rows.select("part", "document").filter(part="test")
        return document_table(self.data, self.ratings, tested)

    @cached_property
    def slices(self) -> pl.DataFrame:
        """What is known of each test query, as in `slices.parquet`."""
        return query_table(self.data, self.ratings, self.roles, self.documents)

    @property
    def best_columns(self) -> list[Choice]:
        """Of a feature table, each fold's best column on its training and validation queries."""
        return self._best_columns.test

    @cached_property
    def _best_columns(self) -> BestColumns:
        if self.clicks:
            return self.clicks.best_columns(self.metrics[0])
        return best_columns(self.data, self.roles, self.metrics[0])

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each row's out-of-fold score, in the input's row order; NaN if it is never tested."""
        scores = np.full(len(self.data.labels), np.nan)
        for roles, fold in zip(self.roles.T, self.folds, strict=True):
            scores[np.repeat(roles == Role.TEST, self.data.sizes)] = fold.test
        return self.data.in_input_order(scores)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Every validation and test score with its label, as in `scores.parquet`."""
        data = self.data
        rows = data.ids().with_columns(
            label=data.labels,
            position=data.positions,
            **{f"baseline/{name}": scores for name, scores in data.baselines.items()},
        )
        parts, unranked = [], data.unranked
        if data.raw_labels is not None:
            rows = rows.with_columns(raw_label=pl.Series(data.raw_labels).fill_nan(None))
            unranked = unranked.with_columns(raw_label="label")
        for number, (roles, fold) in enumerate(zip(self.roles.T, self.folds, strict=True), 1):
            for role, scores, choices in (
                (Role.VALIDATION, fold.validation, self._best_columns.validation),
                (Role.TEST, fold.test, self._best_columns.test),
            ):
                if choices:
                    best = column_scores(data, *choices[number - 1])
                    rows = rows.with_columns(pl.Series(BEST_COLUMN, best))
                ranked = rows.filter(np.repeat(roles == role, data.sizes)).with_columns(
                    score=scores
                )
                if self.clicks:
                    ranked = ranked.with_columns(self.clicks.measured(number - 1, role))
                chosen = pl.col("query").is_in(data.queries.filter(roles == role).implode())
                both = pl.concat([ranked, unranked.filter(chosen)], how="diagonal")
                both = with_tops(both, data, self.metrics)
                parts.append(both.with_columns(fold=number, part=pl.lit(role.name.lower())))
        return (
            pl.concat(parts).sort("position", nulls_last=True, maintain_order=True).drop("position")
        )

    @cached_property
    def queries(self) -> pl.DataFrame:
        """Each validation and test query's figures, as in `queries.parquet`."""
        about = pl.DataFrame(
            {"query": self.data.queries, "person": self.data.people, "group": self.data.groups}
        )
        if self.data.context is not None:
            about = about.hstack(self.data.context.select(pl.all().name.prefix("context/")))
        metrics, scale = per_query(self.metrics), self.data.scale
        figures = metrics_per_query(self.rows, metrics, self.convention, scale, self.documents)
        return figures.join(about, on="query", maintain_order="left")

    @property
    def curves(self) -> pl.DataFrame:
        """The learning curves, as in `curves.csv`."""
        points = [
            (number, name, step, float(value))
            for number, ranker in enumerate(self.rankers, 1)
            for name, values in getattr(ranker, "curves_", {}).items()
            for step, value in enumerate(values, 1)
        ]
        return pl.DataFrame(points, schema=CURVES, orient="row")

    def summarise(self, **about: Any) -> Summary:
        """The figures as a job's summary. `about` has the fields that say what produced them."""
        folds, by_fold = self.folds, self.queries.partition_by("fold", as_dict=True)
        test = self.rows.filter(part="test")
        labels = judgements_of(test) if self.data.pooled else test.select(*JUDGEMENTS)
        best = ["-" * (sign < 0) + name for name, sign in self.best_columns]
        of_candidates = [name for name in self.baselines if name not in top_names(self.data)]
        judgements = table_digest(labels)
        if self.clicks:
            about |= {
                "metric": self.metrics[0],
                "clicks": self.clicks.summary(self.unfitted.metric),
            }
            judgements = digest(judgements, self.clicks.fingerprint())
        return Summary(
            **about,
            family=self.rankers[0].family,
            convention=self.convention,
            scale={key: float(value) for key, value in asdict(self.data.scale).items()},
            test=self.test,
            validation=self.validation,
            depth=self.data.depth,
            catalogue_size=catalogue_size(self.data, self.ratings),
            baselines=self.baselines,
            rival_baselines=may_compete(of_candidates, about["settings"], self.data.columns),
            folds=[
                {
                    "fold": number,
                    "test": means(by_fold[number,], "test", per_query(self.metrics)),
                    "validation": means(by_fold[number,], "validation", per_query(self.metrics)),
                    "cpu_seconds": fold.cpu_seconds,
                    "training_queries": int((self.roles[:, number - 1] == Role.TRAIN).sum()),
                    "trials": fold.trials,
                    "tuned": fold.tuned,
                    "history": fold.history,
                    "best_column": best[number - 1] if best else None,
                }
                for number, fold in enumerate(folds, 1)
            ],
            columns=list(self.data.columns),
            column_groups=column_groups(self.data),
            personal_columns=sum(PERSONAL in self.data.about(c).tags for c in self.data.columns),
            importance={
                column: float(np.mean([fold.importance[column] for fold in folds]))
                for column in folds[0].importance
            },
            judgements=judgements,
            split=table_digest(self.queries.select("part", "fold", "query")),
            trials=max(fold.trials for fold in folds),
            cpu_seconds=sum(fold.cpu_seconds for fold in folds),
        )

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> MeansTable:
        note = f"{len(self.folds)} folds, {self.convention} convention"
        note = "simulated clicks, " * self.data.simulated + note
        return MeansTable({"test": self.test, **self.baselines}, note)
