"""The guard that keeps every command from writing over an input or a stored job."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from neurank.errors import FileError, NeurankError
from neurank.study.job_files import is_job, job_files, owning_job, read_config

NOT_INPUTS = ("out", "cache", "options", "logger", "hydra", "decimal", "_target_")
"""Settings whose value may spell an existing path that is not read."""
REPORT_ENDINGS = (".html", ".md", ".tex")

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
    if out.is_file():
        found = list(dict.fromkeys(_with_job_inputs(inputs)))
        files = [(what, file) for what, path in found for file in _input_files(path)]
        code = (file for folder in config_dirs for file in _files_under(Path(folder), set()))
        files += [("--config-dir", file) for file in code if file.suffix in (".py", ".yaml")]
        for what, file in files:
            if file.is_file() and file.samefile(out):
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
                yield from ((key, path) for path in paths if os.path.exists(path))


def _with_job_inputs(inputs: Iterable[tuple[str, FilePath]]) -> Iterator[tuple[str, Path]]:
    for what, given in inputs:
        path = Path(given)
        job = owning_job(path.resolve() / "model.json") or path
        yield what, job
        if is_job(job):
            with suppress(FileError):  # Whoever opens the job reports the damage.
                for key, named in named_paths(read_config(job)):
                    yield f"a job's {key}", named


def _input_files(path: Path) -> Iterable[Path]:
    if not path.is_dir():
        return [path]
    if is_job(path):
        return job_files(path)
    return (file for file in _files_under(path, set()) if not _is_result(file))


def _files_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """The files at any depth, through links, except jobs and the reports beside them."""
    nested, real = bool(visited), folder.resolve()
    if real in visited:
        return
    visited.add(real)
    with suppress(PermissionError):
        entries = list(folder.iterdir())
        folders = [entry for entry in entries if entry.is_dir()]
        results = nested and any(map(is_job, folders))
        for file in set(entries).difference(folders):
            if not (results and file.stem.startswith("report")):
                yield file
        for inner in folders:
            if not inner.name.startswith(".") and not is_job(inner):
                yield from _files_under(inner, visited)


def _is_result(file: Path) -> bool:
    """Whether a file in a data folder is a report or one of our runs, which no reader takes."""
    if file.suffix in REPORT_ENDINGS:
        return True
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as lines:
        return bool(re.fullmatch(rb"\S+ Q0 \S+ \d+ \S+ neurank\S*\n", lines.readline(4096)))
