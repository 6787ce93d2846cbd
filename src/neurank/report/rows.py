"""A row of a report, and the paired tests between rows."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev
from typing import Literal, Self

import numpy as np
import polars as pl

from neurank.cost import union
from neurank.errors import unknown
from neurank.evaluation import significance
from neurank.evaluation.kernels import Floats, Ints
from neurank.evaluation.training_variance import Variance, training_variance
from neurank.results.blend import Blend
from neurank.results.selection import QueryMetrics, ScoredJob, Selection, competing, grouped, select
from neurank.results.store import StoredJob
from neurank.results.summary import Summary

LEVEL = 0.05
TESTS = {"t": "paired t-test", "randomisation": "paired randomisation test"}


@dataclass(frozen=True, eq=False)
class Row:
    """One system on one data set, averaged over its repeats."""

    name: str
    kind: Literal["configuration", "blend", "selected", "baseline", "run"]
    repeats: Sequence[QueryMetrics] = field(repr=False)
    jobs: Sequence[ScoredJob] = field(default=(), repr=False)
    """A configuration's jobs, or all those that a selected row chose among."""
    trained: bool = True
    """False where the scores depend on no fold or seed, as for an outside run."""
    flattered: bool = False
    """Whether it was fitted to the validation queries, so that their means are not shown."""

    @cached_property
    def queries(self) -> dict[str, Floats]:
        """Each metric on each test query, averaged over the repeats."""
        tests = [repeat.test for repeat in self.repeats]
        return {metric: np.mean([test[metric] for test in tests], 0) for metric in tests[0]}

    @cached_property
    def test(self) -> dict[str, float]:
        return {metric: float(values.mean()) for metric, values in self.queries.items()}

    @cached_property
    def validation(self) -> dict[str, float]:
        if self.flattered:
            return {}
        parts = [repeat.validation for repeat in self.repeats]
        return {metric: fmean(part[metric].mean() for part in parts) for metric in parts[0]}

    def spread(self, metric: str) -> float | None:
        """The standard deviation of the repeats' test means, if there are several."""
        return spread_of(self.means(metric))

    def means(self, metric: str) -> list[float]:
        """Each repeat's test mean."""
        return [float(repeat.test[metric].mean()) for repeat in self.repeats]

    def training(self, metric: str, groups: Ints, less: "Row | None" = None) -> Variance:
        """What training adds to the variance of the row's mean, or of its lead over another."""
        if not self.trained:
            return Variance()
        figures = self._figures(metric)
        if less:
            figures -= less._figures(metric) if self.pairs_with(less) else less.queries[metric]
        test, validation = figures
        folds = [repeat.test_folds for repeat in self.repeats]
        return training_variance(test, folds, groups, validation)

    def _figures(self, metric: str) -> Floats:
        """Each repeat's figures of the test queries: where they test, and where they validate."""
        test = [repeat.test[metric] for repeat in self.repeats]
        return np.array([test, [repeat.in_validation(metric) for repeat in self.repeats]])

    def pairs_with(self, other: "Row") -> bool:
        """Whether both rows were trained on the same folds, repeat by repeat."""
        ours, theirs = ([repeat.test_folds for repeat in row.repeats] for row in (self, other))
        return self.trained and other.trained and np.array_equal(ours, theirs)

    def beside(self, other: Self) -> Self:
        """A configuration with only the repeats that another has too, if there are any."""
        theirs = {one.repeat for one in other.jobs}
        shared = [one for one in self.jobs if one.repeat in theirs] or self.jobs
        return replace(self, repeats=[one.figures for one in shared], jobs=shared)

    @property
    def fair(self) -> bool:
        """Whether the validation figure is one that no stopping or tuning has seen."""
        return all(one.job.summary.fair_validation for one in competing(self.jobs))

    @property
    def summary(self) -> Summary:
        """The summary of a configuration's first job."""
        return self.jobs[0].job.summary

    @property
    def cpu_seconds(self) -> float | None:
        """The cost of one repeat, with its features. For a selected row, of the whole search.

        Features that the jobs of a repeat share count once.
        """
        costs = [one.job.summary.cpu_seconds for one in self.jobs]
        for jobs in grouped(self.jobs, lambda one: one.repeat).values():
            costs += union(*(one.job.summary.feature_seconds for one in jobs)).values()
        return sum(costs) / len(self.repeats) if costs else None

    @property
    def trials(self) -> list[int]:
        """The distinct numbers of tuning trials per fold among the row's jobs."""
        return sorted({one.job.summary.trials for one in self.jobs})

    @property
    def configurations(self) -> int:
        return len({one.configuration for one in competing(self.jobs)})


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectedRow(Row):
    """The row that chooses among its jobs in each seed and fold."""

    selection: Selection = field(repr=False)
    baselines: Sequence[ScoredJob] = field(default=(), repr=False)
    """Those that competed with the jobs."""

    @classmethod
    def among(
        cls, name: str, jobs: Sequence[ScoredJob], metric: str, baselines: Sequence[ScoredJob] = ()
    ) -> Self:
        selection = select(jobs, metric, baselines)
        return cls(
            name, "selected", selection.repeats, jobs, selection=selection, baselines=baselines
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendRow(Row):
    """The row that averages the scores of its good jobs in each seed and fold."""

    blend: Blend = field(repr=False)

    def scores(self) -> pl.DataFrame:
        """`query`, `document` and `score` of every test candidate, in the first repeat."""
        return self.blend.runs[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class RunRow(Row):
    """A run file that another system made."""

    path: Path

    @classmethod
    def of(cls, name: str, path: Path, figures: pl.DataFrame) -> Self:
        """`figures` has a column per metric, and a row per `query` in the other rows' order."""
        test = {column.name: column.to_numpy() for column in figures.drop("query")}
        folds = np.ones(len(figures), np.int64)
        repeat = QueryMetrics(test, {}, folds, folds[:0])
        return cls(name, "run", [repeat], trained=False, path=path)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaselineRow(Row):
    """A ranking that the jobs store beside their own."""

    method: str
    """Such as `bm25`. The name adds what tells it from other rows of that method."""
    strength: dict[str, float] = field(repr=False)
    """The validation means over all seeds, by which the baseline to test against is chosen."""
    holders: Sequence[StoredJob] = field(repr=False)
    """The jobs that store it in the `column` of their rows. The first has the first repeat."""
    column: str = field(repr=False)

    @cached_property
    def validation(self) -> dict[str, float]:
        return {} if self.flattered else self.strength

    @property
    def sources(self) -> list[StoredJob]:
        """For each repeat, a job that holds its scores."""
        if self.column == "score":
            return list(self.holders)

        def repeat(job: StoredJob) -> Hashable:
            summary = job.summary
            figure = round(summary.baselines[self.method][summary.metric], 10)
            return (summary.seed, summary.split) if self.trained else figure

        return [alike[0] for alike in grouped(self.holders, repeat).values()]


@dataclass(frozen=True, eq=False)
class Pair:
    """Two rows to test against each other, and the group that each test query belongs to."""

    row: Row
    other: Row
    metric: str
    groups: Ints = field(repr=False)

    @cached_property
    def differences(self) -> Floats:
        """`row` minus `other`, per group."""
        gaps = self.row.queries[self.metric] - self.other.queries[self.metric]
        return significance.group_means(gaps, self.groups)

    @cached_property
    def training(self) -> Variance:
        """What training adds to the variance of the mean difference."""
        ours = self.row.training(self.metric, self.groups, self.other)
        if self.row.pairs_with(self.other):
            return ours
        return ours.plus(self.other.training(self.metric, self.groups, self.row))


@dataclass(frozen=True, eq=False)
class Contrast:
    """A pair with the outcome of its test."""

    pair: Pair
    p: float
    p_holm: float
    family: int
    """The number of distinct tests that Holm's correction spans."""

    @property
    def difference(self) -> float:
        """The mean over groups, which is what was tested."""
        return float(self.pair.differences.mean())

    @property
    def p_plain(self) -> float:
        """The ordinary paired t-test over groups, without the variance of training."""
        return float(significance.t_test(self.pair.differences))

    @property
    def interval(self) -> tuple[float, float] | None:
        return significance.confidence_interval(self.pair.differences, training=self.pair.training)

    @property
    def record(self) -> tuple[int, int, int]:
        """The groups for which the row wins, ties and loses."""
        return significance.wins_ties_losses(self.pair.differences)

    @property
    def significant(self) -> bool:
        """Whether the test fires, and the rows' means over queries differ in the same direction."""
        pair = self.pair
        shown = pair.row.test[pair.metric] - pair.other.test[pair.metric]
        return self.p_holm < LEVEL and shown * self.difference > 0

    def change(self, metric: str) -> float | None:
        """The row's test mean relative to the other's: 0.1 is a tenth higher."""
        ours, theirs = self.pair.row.test.get(metric), self.pair.other.test.get(metric)
        return ours / theirs - 1 if theirs and ours is not None else None


def spread_of(figures: Sequence[float]) -> float | None:
    return stdev(figures) if len(figures) > 1 else None


def contrasts(
    pairs: Sequence[Pair], test: str = "t", on_request: Collection[Pair] = ()
) -> dict[Pair, Contrast]:
    """Test the pairs as one family, with Holm's correction across the distinct ones.

    A pair with the same differences as another counts once, and a pair of equal rows not at all.
    A pair that is shown only `on_request` is corrected for the others, but not they for it.
    """
    if on_request:
        usual = [pair for pair in pairs if pair not in on_request]
        return contrasts(pairs, test) | contrasts(usual, test)
    if test not in TESTS:
        raise unknown("test", test, TESTS)
    differing = (pair for pair in pairs if abs(pair.differences).max() >= significance.ROUNDING)
    twins = grouped(differing, lambda pair: (pair.differences.round(10) + 0.0).tobytes()).values()
    tested = {max(same, key=lambda pair: pair.training.value): same for same in twins}
    # Holm multiplies the smallest p-value by the family's size, so it must be able to be small.
    rounds = max(10_000, 200 * len(tested)) - 1
    raw: dict[Pair, float] = {}
    for alike in grouped(tested, lambda pair: len(pair.differences)).values():
        gaps = np.stack([pair.differences for pair in alike])
        training = Variance(*np.transpose([pair.training for pair in alike]))
        p_values = (
            significance.t_test(gaps, training)
            if test == "t"
            else significance.randomisation_test(gaps, rounds, training=training)
        )
        raw |= zip(alike, p_values.tolist(), strict=True)
    adjusted = dict(zip(raw, significance.holm(list(raw.values())).tolist(), strict=True))
    found = {pair: (raw[one], adjusted[one]) for one, same in tested.items() for pair in same}
    return {pair: Contrast(pair, *found.get(pair, (1.0, 1.0)), len(tested)) for pair in pairs}
