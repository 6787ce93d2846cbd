"""Choose among configurations by validation queries, without letting a test query have a say.

One fold's validation queries are another fold's test queries. So the configuration with the best
mean validation figure has been chosen on the test queries, and its test figure flatters it. The
honest figure chooses again in every fold.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
    retested: Ints | None = None
    """For each test query, the place of its figure in `validation`, or -1 if it never validates."""

    @classmethod
    def of(cls, queries: pl.DataFrame, metrics: Sequence[str], prefix: str = "") -> Self:
        """Read a frame like `queries.parquet`. `prefix` names a baseline's columns."""
        rows = queries.sort("query", "fold")
        tested, folds = (rows["part"] == "test").to_numpy(), rows["fold"].to_numpy()
        values = {metric: rows[prefix + metric].to_numpy() for metric in metrics}
        numbers = rows["query"].rle_id().to_numpy()
        places = np.full(numbers[-1] + 1, -1)
        places[numbers[~tested]] = np.arange((~tested).sum())
        return cls(
            test={metric: column[tested] for metric, column in values.items()},
            validation={metric: column[~tested] for metric, column in values.items()},
            test_folds=folds[tested],
            validation_folds=folds[~tested],
            retested=places[numbers[tested]],
        )

    def in_validation(self, metric: str) -> Floats:
        """Each test query's figure in a fold where it validates, or NaN."""
        if self.retested is None:
            return np.full(len(self.test_folds), np.nan)
        return np.append(self.validation[metric], np.nan)[self.retested]

    def tested_on(self, kept: NDArray[np.bool_]) -> Self:
        """With only some of the test queries."""
        return replace(
            self,
            test={metric: values[kept] for metric, values in self.test.items()},
            test_folds=self.test_folds[kept],
            retested=None if self.retested is None else self.retested[kept],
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
    baseline: StoredJob | None
    """The baseline with the best mean validation figure, if that is above `deploy`'s."""
    even: bool
    """Whether every configuration competed in every seed."""
    fair: bool
    """Whether the validation figures that were compared are fair; see `competing`."""
    left_out: list[str]
    """The configurations with a job that did not compete."""


def select(
    jobs: Sequence[ScoredJob], metric: str, baselines: Sequence[ScoredJob] = ()
) -> Selection:
    """Pick a configuration in each seed and fold by that fold's validation mean of `metric`.

    The jobs must have the same test queries. Jobs that differ only in another seed, such
    as a feature's, are averaged. A tie goes to the first configuration digest, and `baselines`
    come after the configurations.
    """
    ordered = competing(jobs)
    configurations = grouped(ordered, lambda one: one.configuration)
    repeats, choices, even = [], [], True
    for (seed, _), rivals in sorted(
        grouped([*ordered, *baselines], lambda one: one.repeat).items()
    ):
        entries = grouped(rivals, lambda one: one.configuration)
        joined, winners = _best_of_each_fold(
            [mean_figures([one.figures for one in entry]) for entry in entries.values()], metric
        )
        names = list(entries)
        repeats.append(joined)
        choices += [(seed, fold, names[winner]) for fold, winner in winners.items()]
        even &= configurations.keys() <= entries.keys()
    best = _best_on_average(ordered, metric)
    overall = _best_on_average([*ordered, *baselines], metric)
    baseline = None if overall is best else overall
    left_out = sorted({one.configuration for one in set(jobs).difference(ordered)})
    fair = ordered[0].job.summary.fair_validation
    return Selection(repeats, choices, best, baseline, even, fair, left_out)


def _best_on_average(jobs: Sequence[ScoredJob], metric: str) -> StoredJob:
    entries = grouped(jobs, lambda one: one.configuration).values()
    best = max(entries, key=lambda e: fmean(one.figures.validation[metric].mean() for one in e))
    return best[0].job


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


def mean_figures(figures: Sequence[QueryMetrics]) -> QueryMetrics:
    """The mean of figures on the same folds."""
    first = figures[0]
    if len(figures) == 1:
        return first
    return replace(
        first,
        test={m: np.mean([each.test[m] for each in figures], 0) for m in first.test},
        validation={m: np.mean([each.validation[m] for each in figures], 0) for m in first.test},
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

    figures = replace(
        first,
        test=joined([each.test for each in entries], first.test_folds),
        validation=joined([each.validation for each in entries], first.validation_folds),
    )
    return figures, {int(fold): int(winners[fold]) for fold in np.unique(first.test_folds)}
