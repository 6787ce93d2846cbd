"""Each query's figures under a report's metrics and convention."""

from collections.abc import Sequence
from functools import cache, cached_property

import polars as pl

from neurank.evaluation.metrics import Metric
from neurank.evaluation.runs import with_relevant
from neurank.results.cohorts import Cohort
from neurank.results.selection import QueryMetrics, grouped
from neurank.results.store import StoredJob


class Measurer:
    """Measures the jobs of one cohort alike, from their stored figures where those will do."""

    def __init__(self, cohort: Cohort, metrics: Sequence[str], skip_empty: bool) -> None:
        self.cohort, self.metrics, self.skip_empty = cohort, metrics, skip_empty
        self.queries = cache(self._queries)

    def figures(self, job: StoredJob, prefix: str = "") -> QueryMetrics:
        """The figures of a job, or with a `prefix` of a baseline, less the skipped queries."""
        queries = self.queries(job)
        if self.skipped:
            queries = queries.filter(~pl.col("query").is_in(self.skipped))
        return QueryMetrics.of(queries, self.metrics, prefix)

    def all_figures(self, job: StoredJob, prefix: str = "") -> QueryMetrics:
        """As `figures`, with the skipped queries."""
        return QueryMetrics.of(self.queries(job), self.metrics, prefix)

    @cached_property
    def skipped(self) -> list[str]:
        """Under `skip_empty`, the validation and test queries that have nothing relevant."""
        if not self.skip_empty:
            return []
        empty: set[str] = set()
        convention = self.cohort.convention
        for first, *_ in grouped(self.cohort.jobs, lambda job: job.summary.split).values():
            for (part,), rows in first.rows().partition_by("part", as_dict=True).items():
                kept = with_relevant(rows, first.summary.scales[part], convention)
                empty |= set(rows["query"]) - set(kept)
        return sorted(empty)

    def _queries(self, job: StoredJob) -> pl.DataFrame:
        """A frame like the job's `queries.parquet`, with all of its queries."""
        summary, convention = job.summary, self.cohort.convention
        # The user's own code may have changed since the job ran.
        stored = {name for name in summary.test if not Metric.parse(name).is_own}
        if convention == summary.convention and set(self.metrics) <= stored:
            return job.queries
        return job.evaluate(self.metrics, convention)
