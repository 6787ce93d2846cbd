"""Choose among configurations by validation queries, without letting a test query have a say.

One fold's validation queries are another fold's test queries. So the configuration with the best
mean validation figure has been chosen on the test queries, and its test figure flatters it. The
honest figure chooses again in every fold.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self, TypeVar

import numpy as np
import polars as pl

from neurank.evaluation.kernels import Floats, Ints
from neurank.results.store import StoredJob

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, eq=False)
class QueryMetrics:
    """One cross-validation: each metric's value on each query, sorted by query."""

    test: dict[str, Floats]
    validation: dict[str, Floats]
    test_folds: Ints
    validation_folds: Ints

    @classmethod
    def of(cls, queries: pl.DataFrame, metrics: Sequence[str], prefix: str = "") -> Self:
        """Read a frame like `queries.parquet`. `prefix` names a baseline's columns."""
        rows = queries.sort("query", "fold")
        tested, folds = (rows["part"] == "test").to_numpy(), rows["fold"].to_numpy()
        values = {metric: rows[prefix + metric].to_numpy() for metric in metrics}
        return cls(
            test={metric: column[tested] for metric, column in values.items()},
            validation={metric: column[~tested] for metric, column in values.items()},
            test_folds=folds[tested],
            validation_folds=folds[~tested],
        )


@dataclass(frozen=True, eq=False)
class ScoredJob:
    """A job with its figures under the metrics and convention of a comparison."""

    job: StoredJob
    figures: QueryMetrics

    @property
    def configuration(self) -> str:
        return self.job.summary.configuration

    @property
    def repeat(self) -> tuple[int, str]:
        """The seed and the folds. Only jobs that share both compete."""
        return self.job.summary.seed, self.job.summary.split


@dataclass(frozen=True, eq=False)
class Selection:
    """The outcome of choosing in every seed and fold."""

    repeats: list[QueryMetrics]
    """For each seed, the winners' figures, each on the fold that it won."""
    choices: list[tuple[int, int, str]]
    """The seed, the fold and the configuration that won it."""
    deploy: StoredJob
    """The first seed of the configuration with the best mean validation figure."""
    even: bool
    """Whether every configuration competed in every seed."""
    fair: bool
    """Whether the validation figures that were compared are fair; see `competing`."""
    left_out: list[str]
    """The configurations with a job that did not compete."""


def select(jobs: Sequence[ScoredJob], metric: str) -> Selection:
    """Pick a configuration in each seed and fold by that fold's validation mean of `metric`.

    The jobs must have the same test queries. Jobs that differ only in another seed, such
    as a feature's, are averaged. A tie goes to the first configuration digest.
    """
    ordered = competing(jobs)
    configurations = grouped(ordered, lambda one: one.configuration)
    repeats, choices, even = [], [], True
    for (seed, _), rivals in sorted(grouped(ordered, lambda one: one.repeat).items()):
        entries = grouped(rivals, lambda one: one.configuration)
        joined, winners = _best_of_each_fold(
            [mean_figures(entry) for entry in entries.values()], metric
        )
        names = list(entries)
        repeats.append(joined)
        choices += [(seed, fold, names[winner]) for fold, winner in winners.items()]
        even &= len(entries) == len(configurations)
    best = max(
        configurations.values(),
        key=lambda entry: fmean(one.figures.validation[metric].mean() for one in entry),
    )
    left_out = sorted({one.configuration for one in set(jobs).difference(ordered)})
    fair = ordered[0].job.summary.fair_validation
    return Selection(repeats, choices, best[0].job, even, fair, left_out)


def competing(jobs: Sequence[ScoredJob]) -> list[ScoredJob]:
    """The jobs whose validation figures can be compared, in a fixed order.

    A job of format 1 that stopped or tuned on its validation queries has an inflated figure. Such
    jobs compete only where there are no others.
    """
    fair = [one for one in jobs if one.job.summary.fair_validation]
    return sorted(
        fair or jobs, key=lambda one: (one.configuration, one.repeat, one.job.summary.slot)
    )


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items under each key, both in the order of their first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def mean_figures(jobs: Sequence[ScoredJob]) -> QueryMetrics:
    """The mean of jobs with the same folds."""
    first, figures = jobs[0].figures, [one.figures for one in jobs]
    if len(jobs) == 1:
        return first
    return QueryMetrics(
        {name: np.mean([each.test[name] for each in figures], 0) for name in first.test},
        {name: np.mean([each.validation[name] for each in figures], 0) for name in first.test},
        first.test_folds,
        first.validation_folds,
    )


def _best_of_each_fold(
    entries: Sequence[QueryMetrics], metric: str
) -> tuple[QueryMetrics, dict[int, int]]:
    first = entries[0]
    size = max(first.test_folds.max(), first.validation_folds.max(initial=0)) + 1
    totals = [np.bincount(each.validation_folds, each.validation[metric], size) for each in entries]
    winners = np.argmax(totals, axis=0)

    def joined(parts: Sequence[dict[str, Floats]], folds: Ints) -> dict[str, Floats]:
        at = winners[folds], np.arange(len(folds))
        return {name: np.stack([part[name] for part in parts])[at] for name in parts[0]}

    figures = QueryMetrics(
        joined([each.test for each in entries], first.test_folds),
        joined([each.validation for each in entries], first.validation_folds),
        first.test_folds,
        first.validation_folds,
    )
    return figures, {int(fold): int(winners[fold]) for fold in np.unique(first.test_folds)}
