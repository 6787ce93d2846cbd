"""A row of a report, and the paired tests between rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import Literal, Self

import numpy as np

from neurank.errors import unknown
from neurank.evaluation import significance
from neurank.evaluation.kernels import Floats, Ints
from neurank.study.selection import Candidate, Figures, Selection, grouped, select
from neurank.study.summary import Summary

LEVEL = 0.05
TESTS = {"t": "paired t-test", "randomisation": "paired randomisation test"}


@dataclass(frozen=True, eq=False)
class Row:
    """One system on one data set, averaged over its repeats."""

    name: str
    kind: Literal["configuration", "selected", "baseline", "run"]
    repeats: Sequence[Figures] = field(repr=False)
    candidates: Sequence[Candidate] = field(default=(), repr=False)
    """A configuration's jobs, or all those that a selected row chose among."""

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
        parts = [repeat.validation for repeat in self.repeats]
        return {metric: fmean(part[metric].mean() for part in parts) for metric in parts[0]}

    def spread(self, metric: str) -> float | None:
        """The standard deviation of the repeats' test means, if there are several."""
        means = [float(repeat.test[metric].mean()) for repeat in self.repeats]
        return stdev(means) if len(means) > 1 else None

    @property
    def summary(self) -> Summary:
        """The summary of a configuration's first job."""
        return self.candidates[0].job.summary

    @property
    def cpu_seconds(self) -> float | None:
        """The cost of one repeat. For a selected row that is the cost of the whole search."""
        costs = [one.job.summary.cpu_seconds for one in self.candidates]
        return sum(costs) / len(self.repeats) if costs else None

    @property
    def trials(self) -> list[int]:
        """The distinct numbers of tuning trials per fold among the row's jobs."""
        return sorted({one.job.summary.trials for one in self.candidates})

    @property
    def configurations(self) -> int:
        return len({one.configuration for one in self.candidates})


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectedRow(Row):
    """The row that chooses among its candidates in each seed and fold."""

    selection: Selection = field(repr=False)

    @classmethod
    def among(cls, name: str, candidates: Sequence[Candidate], metric: str) -> Self:
        selection = select(candidates, metric)
        return cls(name, "selected", selection.repeats, candidates, selection=selection)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two rows to test against each other, and the person that each test query belongs to."""

    row: Row
    other: Row
    metric: str
    people: Ints = field(repr=False)

    @cached_property
    def differences(self) -> Floats:
        """`row` minus `other`, per person."""
        gaps = self.row.queries[self.metric] - self.other.queries[self.metric]
        return significance.group_means(gaps, self.people)


@dataclass(frozen=True, eq=False)
class Contrast:
    """A pair with the outcome of its test."""

    pair: Pair
    p: float
    p_holm: float

    @property
    def difference(self) -> float:
        """The mean over people, which is what was tested."""
        return float(self.pair.differences.mean())

    @property
    def interval(self) -> tuple[float, float] | None:
        return significance.confidence_interval(self.pair.differences)

    @property
    def record(self) -> tuple[int, int, int]:
        """The people for whom the row wins, ties and loses."""
        return significance.wins_ties_losses(self.pair.differences)

    @property
    def significant(self) -> bool:
        return self.p_holm < LEVEL

    def change(self, metric: str) -> float | None:
        """The row's test mean relative to the other's: 0.1 is a tenth higher."""
        ours, theirs = self.pair.row.test.get(metric), self.pair.other.test.get(metric)
        return ours / theirs - 1 if theirs and ours is not None else None


def contrasts(pairs: Sequence[Pair], test: str = "t") -> dict[Pair, Contrast]:
    """Test the pairs as one family, with Holm's correction across all of them."""
    if test not in TESTS:
        raise unknown("test", test, TESTS)
    # Holm multiplies the smallest p-value by the family's size, so it must be able to be small.
    rounds = max(10_000, 200 * len(pairs)) - 1
    raw: dict[Pair, float] = {}
    for alike in grouped(pairs, lambda pair: len(pair.differences)).values():
        gaps = np.stack([pair.differences for pair in alike])
        p_values = (
            significance.t_test(gaps)
            if test == "t"
            else significance.randomisation_test(gaps, rounds)
        )
        raw |= zip(alike, p_values.tolist(), strict=True)
    adjusted = significance.holm(list(raw.values())).tolist()
    return {pair: Contrast(pair, raw[pair], p) for pair, p in zip(raw, adjusted, strict=True)}
