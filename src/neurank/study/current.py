"""Which of a result folder's jobs count, and which data set each belongs to."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurank.study.selection import grouped
from neurank.study.store import StoredJob
from neurank.study.summary import Summary


def newest(jobs: Sequence[StoredJob]) -> tuple[list[StoredJob], dict[Path, Path]]:
    """The newest job of each configuration, seeds and data set, by path.

    Also gives the folders that those supersede. A configuration's newest job also supersedes its
    other seeds if they ran on other input or code, since a row must not average the two.
    """
    current: dict[tuple, StoredJob] = {}
    latest_of: dict[tuple, StoredJob] = {}
    superseded = {}
    for job in sorted(jobs, key=lambda job: (job.summary.finished, job.path), reverse=True):
        key = job.summary.slot
        data_seeds = [seed for seed in key[2] if seed[0].startswith("data.")]
        latest = latest_of.setdefault((*key[:2], *data_seeds), job)
        if key not in current and job.summary.sources == latest.summary.sources:
            current[key] = job
        elif job.path != (winner := current.get(key, latest)).path:
            superseded[job.path] = winner.path
    return sorted(current.values(), key=lambda job: job.path), superseded


def with_distinct_names(jobs: Sequence[StoredJob]) -> list[StoredJob]:
    """The jobs, with `train.csv` renamed `2023/train.csv` and `2024/train.csv` if both occur.

    An edited file keeps its path and a moved one its content, so both stay one data set.
    """
    placed = (job.summary for job in jobs if job.summary.data_path)
    names: dict[tuple[str, str | None], str] = {}
    for name, summaries in grouped(placed, lambda summary: summary.data).items():
        latest = {str(s.data_path): s for s in sorted(summaries, key=lambda s: s.finished)}
        latest_first = sorted(latest, key=lambda path: latest[path].finished, reverse=True)
        homes = {
            path: next(other for other in latest_first if _same(latest[path], latest[other]))
            for path in latest
        }
        if len(tails := _tails(set(homes.values()))) > 1:
            names |= {(name, path): tails[home] for path, home in homes.items()}
    return [
        replace(job, summary=replace(job.summary, data=names[key]))
        if (key := (job.summary.data, job.summary.data_path)) in names
        else job
        for job in jobs
    ]


def _same(one: Summary, other: Summary) -> bool:
    if one.sources["data"] == other.sources["data"]:
        return True
    paths = [os.path.realpath(str(summary.data_path)) for summary in (one, other)]
    # Digests of the data hold for one version of the code. Across versions, the labels tell.
    alike = one.sources["code"] != other.sources["code"] and one.judgements == other.judgements
    return paths[0] == paths[1] or (alike and not all(map(os.path.exists, paths)))


def _tails(paths: set[str]) -> dict[str, str]:
    """The shortest endings by which the paths differ."""
    for depth in range(2, max(len(Path(path).parts) for path in paths)):
        tails = {path: Path(*Path(path).parts[-depth:]).as_posix() for path in paths}
        if len(set(tails.values())) == len(paths):
            return tails
    return {path: path for path in paths}
