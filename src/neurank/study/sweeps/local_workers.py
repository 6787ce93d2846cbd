"""Run a sweep's jobs in joblib's worker processes, which are spawned and never forked."""

import logging
import os
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import dataclass
from logging.handlers import BufferingHandler

from joblib import Parallel, delayed, parallel_config

from neurank import progress
from neurank.machine import end_with
from neurank.study.job.outcome import Job, Outcome

DIED = "Its process was killed or crashed, also when it ran alone. It may have lacked memory."

Attempt = Callable[[Job], Outcome]
Note = tuple[str, int, str]
"""A logger's name, a level and a message."""


@dataclass(frozen=True)
class Workers:
    """So many processes, with so many threads each. They last for as long as one sweep."""

    count: int
    threads: int
    sweep_id: str

    def run(self, attempt: Attempt, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        """Each job's outcome as it ends. Closing the generator kills the workers.

        When one worker dies, joblib stops them all. Each job that was under way then resumes
        alone, which shows the one at fault, and gives it all the memory.
        """
        batches = deque([list(jobs)])
        while batches:
            batch = batches.popleft()
            unfinished = batch.copy()
            try:
                with closing(self._outcomes(attempt, batch)) as outcomes:
                    for outcome in outcomes:
                        unfinished.remove(outcome.overrides)
                        yield outcome
            except BrokenExecutor:
                if len(batch) == 1:
                    yield Outcome(batch[0], "failed", DIED)
                else:
                    under_way, waiting = unfinished[: self.count], unfinished[self.count :]
                    batches += [*([job] for job in under_way), waiting]

    def _outcomes(self, attempt: Attempt, jobs: list[Job]) -> Generator[Outcome, None, None]:
        with parallel_config(backend="loky", inner_max_num_threads=self.threads):
            parallel = Parallel(
                self.count,
                batch_size=1,
                return_as="generator_unordered",
                initializer=_prepare_worker,
                initargs=(os.getpid(), self.threads, self.sweep_id),
            )
        results = parallel(delayed(_with_notes)(attempt, job) for job in jobs)
        try:
            for outcome, notes in results:
                for name, level, message in notes:
                    logging.getLogger(name).log(level, "%s", message)
                yield outcome
        finally:
            with warnings.catch_warnings(action="ignore"):  # It counts the cancelled jobs.
                results.close()


def _prepare_worker(parent: int, threads: int, sweep_id: str) -> None:
    """joblib reuses its workers while these arguments stay the same, so only within a sweep."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep's own process answers Ctrl-C.
    os.environ["POLARS_MAX_THREADS"] = str(threads)  # joblib limits the other libraries.
    logging.getLogger("neurank").setLevel(logging.INFO)
    progress.console.quiet = progress.log.disabled = True
    end_with(parent)  # joblib leaves its workers behind if the sweep is killed.


def _with_notes(attempt: Attempt, job: Job) -> tuple[Outcome, list[Note]]:
    """A job's outcome and what it logged, which the sweep's own process shows once."""
    handler = BufferingHandler(capacity=sys.maxsize)
    logging.getLogger("neurank").addHandler(handler)
    try:
        outcome = attempt(job)
    finally:
        logging.getLogger("neurank").removeHandler(handler)
    return outcome, [(note.name, note.levelno, note.getMessage()) for note in handler.buffer]
