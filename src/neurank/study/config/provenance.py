"""Where a job came from: its command line, the git commit, and the user's modules."""

import logging
import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from neurank.errors import listing
from neurank.results.job_files import MODULES
from neurank.results.store import StoredJob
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


def note_changes(jobs: Sequence[StoredJob], now: Origin) -> None:
    """Say what has changed since the jobs that are about to be run again."""
    recorded = [job for job in jobs if job.summary.origin]
    if not recorded:
        return
    last = max(recorded, key=lambda job: job.summary.finished)
    then = Origin(**last.summary.origin)
    if then.command != now.command:
        log.info("The job was first run in %s as: %s", then.directory, then.command)
    if then.commit and then.commit != now.commit:
        log.info("The git commit was %s, and is now %s.", then.commit, now.commit or "unknown")
    changed = {name: job for job in recorded for name in _changed_modules(job)}
    if changed:
        copies = next(iter(changed.values())).path / MODULES
        log.info(
            "Changed or not found since the last run: %s. For the code that ran then, give "
            "--config-dir %s before any other.",
            listing(sorted(changed)),
            copies,
        )


def _changed_modules(job: StoredJob) -> list[str]:
    """Those of a job's copies that differ from what Python would import now."""
    changed = []
    for file, source in job.modules().items():
        name = ".".join(Path(file).with_suffix("").parts).removesuffix(".__init__")
        if user_files(name).get(file) != source:
            changed.append(file)
    return changed
