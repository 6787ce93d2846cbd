"""The baselines that compete with the configurations in `selected` and the blend."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from neurank.results.cohorts import Cohort
from neurank.results.selection import QueryMetrics, ScoredJob, grouped
from neurank.results.store import StoredJob

REPRODUCIBLE = ("mean_rating", "popularity", "bm25", "hybrid", "first_stage", "best_column")
"""The baselines that can rank new data, which has no labels."""


def may_compete(
    baselines: Iterable[str], settings: Mapping[str, Any], columns: Sequence[str]
) -> list[str]:
    """Those of a job's baselines that its saved model has the inputs for."""
    named = settings.get("columns.first_stage")
    lacks_first_stage = named is not None and str(named).removeprefix("-") not in columns
    names = [name for name in baselines if name in REPRODUCIBLE]
    return [name for name in names if not (name == "first_stage" and lacks_first_stage)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BaselineJob(StoredJob):
    """A stored baseline in the form of a job, with its scores in place of the ranker's."""

    method: str
    """Such as `bm25`."""
    holders: Sequence[StoredJob]
    """The jobs that store it. The summary and the rows are those of the first."""

    @classmethod
    def of(cls, method: str, holders: Sequence[StoredJob]) -> Self:
        own, name = holders[0].summary, rival_name(method, holders[0])
        # Of a whole catalogue, each ranking has its own top.
        candidates = "" if own.depth else own.candidates
        summary = replace(own, configuration=name, candidates=candidates)
        return cls(holders[0].path, summary, method=method, holders=holders)

    def rows(self) -> pl.DataFrame:
        scores = pl.col(f"baseline/{self.method}").fill_nan(None)
        return self.holders[0].rows().with_columns(score=scores)

    def scores(self) -> pl.Series:
        return self.rows()["score"]


def rival_name(method: str, holder: StoredJob) -> str:
    """What stands for a baseline where a configuration has its digest."""
    summary = holder.summary
    return f"{method} {summary.configuration} {summary.settings.get('columns.first_stage')}"


def rival_baselines(
    cohort: Cohort, figures: Callable[[StoredJob, str], QueryMetrics]
) -> list[ScoredJob]:
    """Each distinct baseline of each seed and split.

    Args:
        cohort: Its competitors hold the baselines.
        figures: Gives the figures in a job's columns that have some prefix.
    """
    jobs = [job for job in cohort.stored if cohort.competes(job)]
    rivals = []
    for method in REPRODUCIBLE:
        holding = [job for job in jobs if method in job.summary.rival_baselines]
        for holders in alike_holders(method, holding):
            measured = figures(holders[0], f"baseline/{method}/")
            rivals.append(ScoredJob(BaselineJob.of(method, holders), measured))
    return rivals


def alike_holders(method: str, jobs: Iterable[StoredJob]) -> list[list[StoredJob]]:
    """Group the jobs in which a baseline has the same seed, folds and means."""

    def key(job: StoredJob) -> str:
        return str((job.summary.seed, job.summary.split, job.summary.baselines[method]))

    return list(grouped(jobs, key).values())
