"""Which of a folder's jobs count, and their figures under a report's metrics and convention."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from neurank.evaluation.metrics import DEFAULT_METRIC
from neurank.progress import track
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
    """The newest job of each configuration, seeds and data set.

    Also gives the folders that those supersede. A configuration's newest job also supersedes its
    other seeds if they ran on other input or code, since a row must not average the two.
    """
    newest: dict[tuple, Measured] = {}
    latest_of: dict[tuple, StoredJob] = {}
    superseded = {}
    latest_first = sorted(jobs, key=lambda job: (job.summary.finished, job.path), reverse=True)
    for job in track(latest_first, "Reading jobs"):
        key = job.summary.slot
        data_seeds = [seed for seed in key[2] if seed[0].startswith("data.")]
        latest = latest_of.setdefault((*key[:2], *data_seeds), job)
        stale = job.summary.sources != latest.summary.sources
        if key in newest or stale:
            winner = newest[key].job if key in newest else latest
            if job.path != winner.path:
                superseded[job.path] = winner.path
            continue
        newest[key] = _measured(job, metrics, convention or job.summary.convention)
    return sorted(newest.values(), key=lambda each: each.job.path), superseded


def _measured(job: StoredJob, metrics: Sequence[str], convention: str) -> Measured:
    summary = job.summary
    needed = list(dict.fromkeys([*(metrics or summary.test), summary.metric, DEFAULT_METRIC]))
    stored = convention == summary.convention and set(needed) <= set(summary.test)
    return Measured(job, job.queries if stored else job.evaluate(needed, convention), convention)
