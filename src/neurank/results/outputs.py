"""The guard that keeps every command from writing over an input or a stored job."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from neurank.errors import FileError, NeurankError
from neurank.io.checksums import read_checked
from neurank.io.shards import matches
from neurank.results.job_files import (
    REFIT_FILE,
    is_job,
    job_files,
    jobs_in,
    owning_job,
    read_config,
)

NOT_INPUTS = ("out", "cache", "options", "logger", "hydra", "decimal", "_target_")
"""Settings whose value may spell an existing path that is not read."""
REPORT_ENDINGS = (".html", ".md", ".tex")
RESULT_START = re.compile(
    rb"\S+ Q0 \S+ \d+ \S+ neurank"  # A run, then a report as CSV, JSON and text.
    rb"|name,kind,data,simulated,"
    rb'|\{\s+"rows": \[\s+\{\s+"name": .*\s+"kind": '
    rb"|All data sets\s|.*: [\d,]+ test quer"
)

FilePath = str | os.PathLike[str]


def output_file(config: Mapping[str, Any], config_dirs: Sequence[FilePath] = ()) -> Path:
    """A command's `out`, checked against every file and folder that its settings name."""
    if not config["out"]:
        raise NeurankError("out is not set. Add out=FILE.")
    return check_output(config["out"], named_paths(config), config_dirs)


def check_output(
    out: FilePath, inputs: Iterable[tuple[str, FilePath]] = (), config_dirs: Sequence[FilePath] = ()
) -> Path:
    """Return `out`, or raise a `FileError` if writing it would destroy an input.

    Files are compared by identity, so links and other spellings of a path make no difference.
    The files of any job folder are always protected.

    Args:
        out: The file that is about to be written.
        inputs: The setting and the path of each input. A folder stands for the files in it. A job
            folder stands for the job's own files and for the inputs in its `config.yaml`.
        config_dirs: Folders whose config options and modules are inputs.
    """
    out = Path(out)
    if job := owning_job(out.resolve()) or owning_job(out.absolute()):
        raise FileError(out, f"This file belongs to the job {job.name}. Write to another file.")
    for what, file in _protected(out, inputs, config_dirs) if out.is_file() else ():
        if os.path.isfile(file) and file.samefile(out):
            raise FileError(
                out, f"Writing this could destroy an input ({what}). Write to another file."
            )
    return out


def named_paths(
    settings: Mapping[str, Any], prefix: str = "", base: Path = Path()
) -> Iterator[tuple[str, Path]]:
    """Each setting that names an existing file or folder, also one relative to `data.path`."""
    if prefix == "data." and isinstance(settings.get("path"), str):
        base = Path(settings["path"])
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if name in NOT_INPUTS or key == "data.name":
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Mapping):
                yield from named_paths(item, f"{key}.", base)
            elif item and isinstance(item, str | os.PathLike):
                paths = {Path(os.path.expanduser(item)), base / item}
                if key.startswith("data."):  # Elsewhere a pattern names columns.
                    paths = {match for path in paths for match in matches(path)}
                yield from ((key, path) for path in paths if os.path.exists(path))


def _with_job_inputs(inputs: Iterable[tuple[str, FilePath]]) -> Iterator[tuple[str, Path]]:
    for what, given in inputs:
        path = Path(given)
        if (path / REFIT_FILE).is_file():
            with suppress(FileError):
                trained_from = read_checked(path / REFIT_FILE).get("inputs", {})
                yield from ((f"a refit's {key}", Path(one)) for one, key in trained_from.items())
        blended = jobs_in(path) if what == "model" and path.is_dir() else []
        for job in blended or [owning_job(path.resolve() / "model.json") or path]:
            yield what, job
            if is_job(job):
                with suppress(FileError):  # Whoever opens the job reports the damage.
                    for key, named in named_paths(read_config(job)):
                        yield f"a job's {key}", named


def _protected(
    out: Path, inputs: Iterable[tuple[str, FilePath]], config_dirs: Sequence[FilePath]
) -> Iterator[tuple[str, Path]]:
    for what, path in dict.fromkeys(_with_job_inputs(inputs)):
        if not path.is_dir():
            yield what, path
        elif is_job(path):
            yield from ((what, file) for file in job_files(path))
        elif (record := path / REFIT_FILE).is_file():  # Its models are guarded as jobs' are.
            yield what, record
        elif not _is_result(out):
            yield from ((what, file) for file in _files_under(path, set()))
    for folder in config_dirs if out.resolve().suffix in (".py", ".yaml") else ():
        yield from (("--config-dir", file) for file in _files_under(Path(folder), set()))


def _files_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """The files at any depth, through links, except those of jobs and of hidden folders."""
    if folder.resolve() in visited or not os.access(folder, os.R_OK | os.X_OK):
        return
    visited.add(folder.resolve())
    for entry in folder.iterdir():
        if not entry.is_dir():
            yield entry
        elif not entry.name.startswith(".") and not is_job(entry):
            yield from _files_under(entry, visited)


def _is_result(file: Path) -> bool:
    """Whether a file in a data folder is a report or one of our runs, which no reader takes."""
    ending = file.resolve().suffix
    with file.open("rb") as content:
        return ending in REPORT_ENDINGS or bool(RESULT_START.match(content.read(4096)))
