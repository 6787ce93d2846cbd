"""Remove a job, and nothing that the user put into its folder or changed there."""

import shutil
from contextlib import suppress
from pathlib import Path

from neurank.errors import FileError
from neurank.io.checksums import checksum, read_checked
from neurank.results.job_files import MODULES, job_files, owning_job
from neurank.results.store import baseline_folder


def remove_job(folder: Path) -> None:
    """Delete a job's own files and its baseline. The folder goes too, if that leaves it empty."""
    if folder.is_symlink():  # The job itself belongs to another result folder.
        folder.unlink()
        return
    shutil.rmtree(baseline_folder(folder), ignore_errors=True)
    set_edited_config_aside(folder)
    written = _checksums(folder)
    files = [file for file in job_files(folder) if _is_own(file, folder, written)]
    files += (folder / MODULES).rglob("__pycache__/*.pyc")
    inside = [file for file in files if file.parent.resolve().is_relative_to(folder.resolve())]
    for file in inside:
        file.unlink(missing_ok=True)
    holders = {parent for file in inside for parent in file.relative_to(folder).parents}
    for holder in sorted(holders, reverse=True):
        with suppress(OSError):  # It is not empty.
            (folder / holder).rmdir()


def set_edited_config_aside(folder: Path) -> None:
    """Rename a `config.yaml` that the user may have edited to run a variant of the job."""
    config, written = folder / "config.yaml", _checksums(folder).get("config.yaml")
    if written is not None and config.is_file() and checksum(config) != written:
        config.replace(folder / f"config.changed-{checksum(config):08x}.yaml")


def _checksums(folder: Path) -> dict[str, int | None]:
    """Those of the files that the job wrote, or none if its `metrics.json` is damaged."""
    with suppress(FileError, OSError, KeyError, TypeError, ValueError):
        return dict(read_checked(folder / "metrics.json")["files"])
    return {}


def _is_own(file: Path, folder: Path, written: dict[str, int | None]) -> bool:
    name = file.relative_to(folder).as_posix()
    if name.startswith(f"{MODULES}/"):
        return checksum(file) == written.get(name)
    if not written:
        return owning_job(file) == folder
    return name in written or not name.endswith(".npz")
