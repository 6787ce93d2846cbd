"""Which of a result folder's jobs are up to date, and which data set each belongs to."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from neurank.results.selection import grouped
from neurank.results.store import StoredJob
from neurank.results.summary import Summary


def up_to_date(jobs: Sequence[StoredJob]) -> tuple[list[StoredJob], dict[Path, Path]]:
    """The jobs that ran on the latest version of everything that they read, by path.

    This is the only place where the time of a job matters: the latest version of an input is the
    one that the last job to read it saw.

    Returns:
        Those jobs, and for the folder of each other one, that of a job which supersedes it.
    """
    latest: dict[Hashable, object] = {}
    current: list[StoredJob] = []
    outdated: list[StoredJob] = []
    for job in sorted(jobs, key=lambda job: (job.summary.finished, job.path), reverse=True):
        versions = _versions(job)
        for source, version in versions.items():
            latest.setdefault(source, version)
        is_current = all(latest[source] == version for source, version in versions.items())
        (current if is_current else outdated).append(job)
    current.sort(key=lambda job: job.path)
    outdated.sort(key=lambda job: job.path)
    by_slot = {job.summary.slot: job.path for job in reversed(current)}
    by_data = {job.summary.data_title: job.path for job in reversed(current)}
    superseded = {
        job.path: by_slot.get(job.summary.slot) or by_data[job.summary.data_title]
        for job in outdated
    }
    return current, superseded


def _versions(job: StoredJob) -> dict[Hashable, object]:
    """Each source that a job may share with others, and the version of it that the job saw."""
    summary = job.summary
    if not summary.sources:  # A result in memory.
        return {}
    data_set = summary.data_title, job.name
    reading = str(sorted(item for item in summary.settings.items() if _is_reading(item[0])))
    data_seeds = str(sorted(item for item in summary.seeds.items() if _is_reading(item[0])))
    return {
        **{("file", data_set, path): content for path, content in summary.inputs.items()},
        # A digest of the data holds for one way to read it, and for one version of the code.
        ("data", data_set, reading, summary.sources["code"]): summary.sources["data"],
        ("test data", data_set, reading, summary.sources["code"]): summary.sources.get("test_data"),
        # A row must not average seeds that ran on different code.
        ("configuration", data_set, summary.configuration, data_seeds): summary.sources,
    }


def _is_reading(setting: str) -> bool:
    return setting.partition(".")[0] in ("data", "test_data") and setting != "data.name"


def with_distinct_names(jobs: Sequence[StoredJob]) -> list[StoredJob]:
    """The jobs, with `train.csv` renamed `2023/train.csv` and `2024/train.csv` if both occur.

    An edited file keeps its path and a moved one its content, so both stay one data set.
    """
    placed = (job for job in jobs if job.summary.data_path)
    names: dict[tuple[str, str | None], str] = {}
    for name, namesakes in grouped(placed, lambda job: job.summary.data).items():
        by_path = grouped(namesakes, lambda job: str(job.summary.data_path))
        contents = {path: _contents(by_path[path]) for path in sorted(by_path)}
        homes = {
            path: next(other for other in contents if _any_same(contents[path], contents[other]))
            for path in contents
        }
        if len(tails := _tails(set(homes.values()))) > 1:
            names |= {(name, path): tails[home] for path, home in homes.items()}
    return [
        replace(job, summary=replace(job.summary, data=names[key]))
        if (key := (job.summary.data, job.summary.data_path)) in names
        else job
        for job in jobs
    ]


def _contents(jobs: Sequence[StoredJob]) -> list[Summary]:
    """One summary for each way in which the latest version of a path was read."""
    summaries = (job.summary for job in up_to_date(jobs)[0])
    return list({(one.sources["data"], one.sources["code"]): one for one in summaries}.values())


def _any_same(ours: Sequence[Summary], theirs: Sequence[Summary]) -> bool:
    return any(_same(one, other) for one, other in product(ours, theirs))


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
