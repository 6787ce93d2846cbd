"""The rows that a model has to beat to be worth having."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf

import polars as pl

from neurank.report.measured import Measured, measured
from neurank.report.rows import Row
from neurank.study.selection import Figures, grouped
from neurank.study.store import StoredJob

Reader = Callable[[pl.DataFrame, str], Figures]
"""Gives the figures in the columns that have a prefix."""


def baselines(
    jobs: Sequence[Measured], configurations: Sequence[Row], metric: str, figures: Reader
) -> list[Row]:
    """The baselines that a board's jobs hold. `metric` is the one that selects."""
    oldest_first = sorted(jobs, key=lambda each: each.job.summary.finished)
    by_standing = sorted(jobs, key=lambda each: standing(each.job))
    frames = {name: each.queries for each in by_standing for name in each.job.summary.baselines}
    fixed = [
        Row(name, "baseline", [figures(queries, f"baseline/{name}/")], trained=False)
        for name, queries in frames.items()
        if name != "best_column"
    ]
    trained = {
        "best_column": _best_column(oldest_first, figures),
        "without_personal": _without_personal(configurations, metric, jobs[0].convention, figures),
    }
    return fixed + [Row(name, "baseline", repeats) for name, repeats in trained.items() if repeats]


def standing(job: StoredJob) -> tuple[float, str]:
    """A fixed baseline comes from the newest job that cut its candidates least, or not at all."""
    return job.summary.settings.get("data.depth") or inf, job.summary.finished


def _best_column(jobs: Sequence[Measured], figures: Reader) -> list[Figures]:
    """In each repeat, that of the job with the most columns. It has no fair validation figure."""
    having = (each for each in jobs if "best_column" in each.job.summary.baselines)
    repeats = grouped(having, lambda each: (each.job.summary.seed, each.job.summary.split))
    widest = (
        max(reversed(repeats[key]), key=lambda each: len(each.job.summary.columns))
        for key in sorted(repeats)
    )
    return [replace(figures(m.queries, "baseline/best_column/"), validation={}) for m in widest]


def _without_personal(
    configurations: Sequence[Row], metric: str, convention: str, figures: Reader
) -> list[Figures]:
    """That of the best configuration by validation, among those that ran without such columns."""
    for row in sorted(configurations, key=lambda row: -row.validation[metric]):
        if jobs := [job for one in row.candidates if (job := one.job.without_personal)]:
            return [figures(measured(job, [*row.test], convention).queries, "") for job in jobs]
    return []
