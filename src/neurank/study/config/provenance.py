"""Where a job came from: its command line, the git commit, and the user's modules."""

import logging
import os
import shlex
import subprocess
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from neurank.errors import listing
from neurank.results.job_files import MODULES, is_job
from neurank.results.store import read_jobs
from neurank.results.superseded import up_to_date, with_distinct_names
from neurank.study.config.credentials import argument_without_secrets
from neurank.study.config.user_code import user_files

DESCRIBE_COMMIT = ("git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    """How a run was started. It is part of no job's hash."""

    command: str
    directory: str
    commit: str | None
    """That of the directory's repository, with `-dirty` if tracked files have been changed."""

    @classmethod
    def of(cls, arguments: Sequence[str]) -> Self:
        """That of `neurank run` with these arguments, here and now."""
        words = ["neurank", "run", *map(argument_without_secrets, arguments)]
        return cls(shlex.join(words), os.getcwd(), _commit())


def _commit() -> str | None:
    with suppress(OSError):  # There may be no git.
        described = subprocess.run(DESCRIBE_COMMIT, capture_output=True, text=True, check=False)
        return described.stdout.strip() or None
    return None


def note_changes(folder: Path, now: Origin) -> None:
    """Before a run, say what has changed since the jobs of its `out`, or the job that it reruns."""
    stored = read_jobs(folder, only=())[0] if folder.is_dir() else []
    jobs = [job for job in up_to_date(with_distinct_names(stored))[0] if job.summary.origin]
    jobs.sort(key=lambda job: job.summary.finished)
    rerun = [job for job in jobs if is_job(folder) or job.summary.origin["command"] == now.command]
    if rerun:
        then = Origin(**rerun[-1].summary.origin)
        if then.command != now.command:
            log.info("The job was first run in %s as: %s", then.directory, then.command)
        if then.commit and then.commit != now.commit:
            log.info("The git commit was %s, and is now %s.", then.commit, now.commit or "unknown")

    changed, checksum_now = {}, cache(_checksum_now)
    for job in jobs:
        for file, written in job.summary.modules.items():
            # Other jobs in the folder may have modules that this run is not meant to find.
            if (found := checksum_now(file)) != written and (found is not None or job in rerun):
                changed[file] = job
    if changed:
        log.info(
            "Changed or not found since the last run: %s. To run the old code, give "
            "--config-dir %s before any other.",
            listing(sorted(changed)),
            next(iter(changed.values())).path / MODULES,
        )


def _checksum_now(file: str) -> int | None:
    """That of the module which Python would import in place of a job's copy."""
    name = ".".join(Path(file).with_suffix("").parts).removesuffix(".__init__")
    source = user_files(name).get(file)
    return None if source is None else zlib.crc32(source)
