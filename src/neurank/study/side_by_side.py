"""Run a sweep's jobs in this process and, once it has gone on for a while, in further ones too.

This process never waits for a worker to start, so workers cannot slow a short sweep down. That is
what a pool of processes lacks, and so is a way to stop workers that lets them tidy up.
"""

import logging
import os
import pickle
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue

from neurank import progress
from neurank.study.processes import dismiss_early, start
from neurank.study.worker import Outcome

WAIT_SECONDS = 0.1
"""A sweep that ends sooner, as when few jobs are left, starts no worker."""
GRACE_SECONDS = 3
"""How long a worker may take to stop before it is killed."""

Job = list[str]
Attempt = Callable[[Job], Outcome]


def side_by_side(
    attempt: Attempt, jobs: Sequence[Job], processes: int, threads: int
) -> Iterator[Outcome]:
    """Each job's outcome, about as it ends. Close the iterator to stop the workers.

    A job that fails while there are workers is tried again here once the others have ended, as it
    may have lacked memory, a GPU, or code that only this process has.

    Args:
        attempt: Runs one job. It must be picklable.
        jobs: Each job's overrides.
        processes: How many run jobs, this one included.
        threads: The most threads for the libraries of each worker.
    """
    if processes == 1 or threads > 1:
        dismiss_early()
    if processes == 1:
        yield from map(attempt, jobs)
        return
    crew, again = _Crew(attempt, jobs, threads), []
    lanes = [threading.Thread(target=crew.lane, daemon=True) for _ in range(processes - 1)]
    try:
        for lane in lanes:
            lane.start()
        for _ in jobs:
            if crew.ended.empty() and (job := crew.take()) is not None:
                outcome = attempt(job)
            else:
                outcome = crew.ended.get()
            if outcome.status == "failed" and crew.workers:
                again.append(outcome.overrides)
            else:
                yield outcome
    finally:
        crew.stop()
    yield from map(attempt, again)


class _Crew:
    """The jobs that wait, and the workers that take them. A thread attends to each worker."""

    def __init__(self, attempt: Attempt, jobs: Sequence[Job], threads: int) -> None:
        self.attempt, self.waiting = pickle.dumps(attempt), deque(jobs)
        self.ended: SimpleQueue[Outcome] = SimpleQueue()
        self.workers: list[subprocess.Popen[bytes]] = []
        self.stopped, self.starting = threading.Event(), threading.Lock()
        self.threads = threads

    def take(self) -> Job | None:
        with suppress(IndexError):
            return self.waiting.popleft()
        return None

    def lane(self) -> None:
        """Start a worker, and give it jobs until there are none or it dies."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # It must wake the main thread.
        self.stopped.wait(WAIT_SECONDS)
        with suppress(EOFError, OSError), ExitStack() as closing:
            with self.starting:
                if not self.waiting:
                    return
                worker, ours = start(self.threads)
                self.workers.append(worker)
            closing.enter_context(ours)
            ours.send_bytes(self.attempt)
            ours.recv()  # It is ready.
            while (job := self.take()) is not None:
                answer = Outcome(job, "failed", "Its worker died.")
                try:
                    ours.send(job)
                    while isinstance(message := ours.recv(), logging.LogRecord):
                        logging.getLogger(message.name).handle(message)
                    answer = message
                finally:
                    self.ended.put(answer)

    def stop(self) -> None:
        with self.starting:
            self.waiting.clear()
        self.stopped.set()
        deadline = time.monotonic() + GRACE_SECONDS
        try:
            for worker in self.workers:
                worker.terminate()
            for worker in self.workers:
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(deadline - time.monotonic())
        finally:
            for worker in self.workers:
                worker.kill()
                worker.wait()


def serve(descriptor: int, parent: int) -> None:
    """A worker's life: run each job that comes through the pipe, and send its notes and outcome."""
    os.set_inheritable(descriptor, False)
    pipe = Connection(descriptor)
    notes = logging.getLogger("neurank")
    notes.addHandler(_Notes(pipe))
    notes.setLevel(logging.INFO)
    progress.console.quiet = progress.log.disabled = True
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    try:
        attempt = pipe.recv()  # It imports libraries, which would report an interruption.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        pipe.send(None)
        while True:
            pipe.send(attempt(pipe.recv()))
    except (EOFError, OSError, KeyboardInterrupt):
        pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


class _Notes(QueueHandler):
    """Sends log records to the sweep's own process, which shows each note once."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__(SimpleQueue())
        self.pipe = pipe

    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            self.pipe.send(record)


def _end_with(parent: int) -> None:
    """Stop this worker if the sweep's own process was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)
