"""Send a job's settings, curves and figures to a logger: while it trains, or once it is stored."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from neurank.rankers.curves import Destination, sending_to
from neurank.results.store import StoredJob
from neurank.study.loggers import Csv, Point, Tracker, job_loggers

log = logging.getLogger(__name__)

WORK_PER_WRITE = 20
"""Points wait until this many times the last write's duration has passed, so a slow logger gets
them in batches and takes a small share of the time."""
LONGEST_WAIT_SECONDS = 10


@contextmanager
def tracked(logger: Any, folder: Path, settings: Mapping[str, Any]) -> Iterator[None]:
    """Log the job that the block leaves in `folder`, whether it trains it or finds it there.

    Args:
        logger: The instantiated `logger` config: one logger, several by name, or none.
        folder: The job's folder, which names the run.
        settings: The job's settings by dotted key.
    """
    runs = [_Run(one, folder.name, settings) for one in job_loggers(logger, folder.parent)]

    def receive(values: Mapping[str, float], step: int) -> None:
        for run in runs:
            run.add([(name, step, float(value)) for name, value in values.items()])

    finished = False
    try:
        with sending_to(Destination(receive, folder.parent / ".lightning", folder.name)):
            yield
        for run in runs:
            run.add(_figures(StoredJob.open(folder)))
        finished = True
    finally:
        for run in runs:
            run.close(finished)


def _figures(job: StoredJob) -> list[Point]:
    curves = [(f"fold{n}/{name}", step, value) for n, name, step, value in job.curves.iter_rows()]
    return curves + [
        (f"{part}/{metric}", 0, value)
        for part, means in (("validation", job.summary.validation), ("test", job.summary.test))
        for metric, value in means.items()
    ]


class _Run:
    """One job in one logger. It sends no point twice, and a failure only ends the logging."""

    def __init__(self, logger: Csv | Tracker, job: str, settings: Mapping[str, Any]) -> None:
        self.logger, self.failed, self.due = logger, False, 0.0
        self.waiting: list[Point] = []
        self.held: set[Point] = set()
        self._attempt(lambda: self.held.update(logger.open(job, settings)))

    def add(self, points: list[Point]) -> None:
        self.waiting += [point for point in points if not (self.failed or point in self.held)]
        if time.monotonic() >= self.due:
            self._write()

    def close(self, finished: bool) -> None:
        self._write()
        self._attempt(lambda: self.logger.close(finished))

    def _attempt(self, action: Callable[[], object]) -> None:
        if self.failed:
            return
        try:
            action()
        except Exception as error:  # A tracker can fail in any way, and the job matters more.
            self.failed = True
            log.warning(
                "The %s logger failed: %s. Results are stored as usual. Once that is mended, run "
                "the same command again to log them.",
                type(self.logger).__name__,
                " ".join(str(error).split()).rstrip("."),
            )
            with suppress(Exception):
                self.logger.close(finished=False)

    def _write(self) -> None:
        points, self.waiting, start = self.waiting, [], time.monotonic()
        if points:
            self._attempt(lambda: self.logger.write(points))
            self.held.update(points)
            end = time.monotonic()
            self.due = end + min(WORK_PER_WRITE * (end - start), LONGEST_WAIT_SECONDS)
