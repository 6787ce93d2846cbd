"""Start the process of a sweep's worker. This module loads quickly, so that one can start early."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NamedTuple

from neurank.study.machine import THREAD_VARIABLES, cores


class Process(NamedTuple):
    """A process that runs `side_by_side.serve`, and our end of its pipe."""

    handle: "subprocess.Popen[bytes]"
    pipe: Connection


_early: list[Process] = []


def start(threads: int) -> Process:
    """A worker whose libraries use up to so many threads."""
    if threads == 1 and _early:
        return _early.pop()
    ours, theirs = Pipe()
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    code = (
        "from neurank.garbage import collect_rarely; collect_rarely(); "
        f"from neurank.study.side_by_side import serve; serve({theirs.fileno()}, {os.getpid()})"
    )
    # The worker inherits this, so Ctrl-C reaches it only as our SIGTERM.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        command, kept = [sys.executable, "-P", "-c", code], [theirs.fileno()]
        handle = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, pass_fds=kept)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        theirs.close()
    return Process(handle, ours)


@contextmanager
def head_start() -> Iterator[None]:
    """Let a first worker import its libraries while this process does, if it has a core."""
    if os.name == "posix" and cores() > 1:
        _early.append(start(1))
    try:
        yield
    finally:
        dismiss_early()


def dismiss_early() -> None:
    """End the worker of `head_start` if it was not taken."""
    while _early:
        handle, pipe = _early.pop()
        handle.kill()
        handle.wait()
        pipe.close()
