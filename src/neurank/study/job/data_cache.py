"""Parse a large feature file once, and keep it in the cache for all workers and sweeps to map."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from neurank.data.collection import VenueData
from neurank.data.formats.splits import possible_files
from neurank.data.letor.parsing import side_files
from neurank.data.ranking_set import RankingSet
from neurank.data.saved_set import open_set, save_set
from neurank.data.text.text_data import TextData
from neurank.errors import FileError
from neurank.io.checksums import digest, file_digest, read_checked, write_checked
from neurank.io.files import files_opened
from neurank.io.shards import files_under
from neurank.io.spill import spilling_to
from neurank.settings import listed
from neurank.study.config.digests import code_digest
from neurank.study.config.nodes import STUDY_SETTINGS, build, with_absolute_paths
from neurank.study.config.schema import Node

LEAST_BYTES = 32 << 20
"""Smaller files are parsed in about the time that it takes to start."""
READERS = ("neurank.data.letor.read_letor", "neurank.data.frame.read_frame")
CODE_OF_READERS = ("io", "data")
SETTLED_SECONDS = 3
"""A file that changed more recently could change again without getting another time stamp."""

Note = tuple[str, int, str]
"""A logger's name, a level and a message."""

log = logging.getLogger(__name__)


class Reading(NamedTuple):
    """A job's data, as it was read."""

    data: VenueData | TextData | RankingSet
    digest: str | None
    """Known only for a large file of features, which the cache keeps."""
    files: dict[str, str]
    """A digest of each file that the reader opened, by its path. Reports notice edits by them."""


def read_cached(node: Node, cache: str) -> Reading:
    """Read the data of a job, through the cache if it is a large file of features."""
    has_texts = node.get("query_text") or node.get("document_text")
    if node.get("_target_") not in READERS or has_texts or not cache or Path(cache).is_file():
        return _read(node, cache)
    if sum(file.stat().st_size for file in _files(node)) < LEAST_BYTES:
        return _read(node, cache)

    root = Path(cache, "data").absolute()

    def content() -> str:
        files = {str(file): _remembered_digest(file, root) for file in _files(node)}
        return digest(files, code_digest(*CODE_OF_READERS))[:24]

    settings = with_absolute_paths(node, "data").items()
    place = root / digest({k: v for k, v in settings if k not in STUDY_SETTINGS["data"]})[:24]
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(place.with_suffix(".lock")):
        entry = place / content()
        with suppress(FileError):
            about = read_checked(entry / "about.json")
            cached = Reading(open_set(entry), about["digest"], about["files"])
            _say(about["notes"])
            return cached
        with _recording() as notes:
            data, _, files = reading = _read(node, cache)
        _release_arrow_memory()
        if not isinstance(data, RankingSet) or content() != entry.name:
            return reading  # A file changed while it was read.
        shutil.rmtree(place, ignore_errors=True)  # With what earlier content or code left.
        log.info("Keeping the parsed data in %s", place)
        data_digest = digest(data)
        try:
            save_set(data, entry)
            write_checked(
                entry / "about.json", {"digest": data_digest, "files": files, "notes": notes}
            )
        except BaseException:
            shutil.rmtree(place, ignore_errors=True)
            raise
        return Reading(open_set(entry), data_digest, files)


def _read(node: Node, cache: str) -> Reading:
    with files_opened() as opened, spilling_to(cache):
        data = build(node, "data")
    files = {}
    for file in sorted({Path(os.path.abspath(file)) for file in opened if file.is_file()}):
        is_large = file.stat().st_size >= LEAST_BYTES and cache and not Path(cache).is_file()
        content = _remembered_digest(file, Path(cache, "data")) if is_large else file_digest(file)
        files[str(file)] = content[:16]
    return Reading(data, None, files)


def _release_arrow_memory() -> None:
    """Arrow would keep the memory of a Parquet file's table for as long as the job runs."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()


def _files(node: Node) -> list[Path]:
    """Every file that the reader may open."""
    files = []
    for path in (
        Path(one).absolute() for key in ("path", "qrels") for one in listed(node.get(key))
    ):
        files += possible_files(path) if path.is_dir() else files_under(path)
    files += [side for file in files for side in side_files(file)]
    return [file for file in dict.fromkeys(files) if file.is_file() and os.access(file, os.R_OK)]


def _remembered_digest(file: Path, root: Path) -> str:
    """A file's SHA-256. It is not read again while its size and time stamps stay the same."""
    status, memo = file.stat(), root / "files" / f"{digest(str(file))[:24]}.json"
    stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    with suppress(FileError):
        if (known := read_checked(memo))["stamp"] == stamp:
            return str(known["digest"])
    settled = time.time() - status.st_ctime > SETTLED_SECONDS
    found = file_digest(file)
    if settled:
        write_checked(memo, {"stamp": stamp, "digest": found})
    return found


@contextmanager
def _recording() -> Iterator[list[Note]]:
    """Collect what the readers log, such as a warning of a leak, to repeat it for the cache."""
    handler, notes = BufferingHandler(capacity=1 << 30), list[Note]()
    loggers = [logging.getLogger(f"neurank.{package}") for package in CODE_OF_READERS]
    before = [(logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    try:
        yield notes
    finally:
        for logger, (level, propagate) in zip(loggers, before, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate
        notes += [(record.name, record.levelno, record.getMessage()) for record in handler.buffer]
        _say(notes)


def _say(notes: list[Note]) -> None:
    for name, level, message in notes:
        logging.getLogger(name).log(level, "%s", message)
