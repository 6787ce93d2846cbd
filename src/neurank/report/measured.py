"""Which of a folder's jobs count, and their figures under a report's metrics and convention."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from neurank.evaluation.metrics import DEFAULT_METRIC
from neurank.progress import track
from neurank.study.current import newest
from neurank.study.store import StoredJob


@dataclass(frozen=True)
class Measured:
    """A job with a frame like `queries.parquet`, under the report's convention."""

    job: StoredJob
    queries: pl.DataFrame
    convention: str


def measure(
    jobs: Sequence[StoredJob], metrics: Sequence[str], convention: str | None
) -> tuple[list[Measured], dict[Path, Path]]:
    """The jobs that count, and the folders that they supersede."""
    current, superseded = newest(jobs)
    return [
        measured(job, metrics, convention or job.summary.convention)
        for job in track(current, "Reading jobs")
    ], superseded


def measured(job: StoredJob, metrics: Sequence[str], convention: str) -> Measured:
    summary = job.summary
    needed = list(dict.fromkeys([*(metrics or summary.test), summary.metric, DEFAULT_METRIC]))
    stored = convention == summary.convention and set(needed) <= set(summary.test)
    return Measured(job, job.queries if stored else job.evaluate(needed, convention), convention)
