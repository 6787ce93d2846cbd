"""Remove a job, and nothing that the user put into its folder."""

import shutil
from contextlib import suppress
from pathlib import Path

from neurank.results.job_files import MODULES, job_files
from neurank.results.store import baseline_folder


def remove_job(folder: Path) -> None:
    """Delete a job's own files and its baseline. The folder goes too, if that leaves it empty."""
    if folder.is_symlink():  # The job itself belongs to another result folder.
        folder.unlink()
        return
    shutil.rmtree(baseline_folder(folder), ignore_errors=True)
    for compiled in list((folder / MODULES).rglob("__pycache__")):
        shutil.rmtree(compiled)
    for file in job_files(folder):
        file.unlink(missing_ok=True)
    for inner in [*sorted(folder.rglob("*/"), reverse=True), folder]:
        with suppress(OSError):  # It is not empty.
            inner.rmdir()
