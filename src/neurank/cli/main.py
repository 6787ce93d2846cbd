"""The `neurank` command: dispatch on the first word, and print errors without a traceback."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from neurank.errors import OUT_OF_MEMORY, NeurankError, unknown
from neurank.interrupts import interruptible

COMMANDS = {
    "run": "Cross-validate one configuration, or sweep with -m",
    "report": "Compare the jobs in a result folder",
    "jobs": "List a result folder's jobs, compare two, or remove some",
    "features": "Write the feature matrix as a LETOR file",
    "refit": "Train what the folds chose on all the data",
    "score": "Rank new data with a saved model",
    "export": "Write a model for ONNX Runtime, RankLib or its own library",
    "eval": "Evaluate TREC runs against qrels",
    "fetch": "Download and prepare a real collection",
    "collect": "Gather a city's places as a tables folder",
    "suggest": "Suggest places, with descriptions",
    "train-descriptions": "Train the trees that choose descriptions",
}

USAGE = "\n".join(
    [
        "usage: neurank COMMAND [OPTIONS] [KEY=VALUE ...]\n",
        "Learning to rank: from your data to a table with significance tests.\n",
        *(f"  {name:<20}{job}" for name, job in COMMANDS.items()),
        "\n`neurank COMMAND --help` says more, and `neurank --version` gives the version.",
    ]
)


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if argv is None:
        atexit.register(_collect_once)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Tables hold signs that other encodings lack.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        if command in ("-h", "--help", "help"):
            print(USAGE)
        elif command == "--version":
            from importlib.metadata import version

            print(f"neurank {version('neurank')}")
        elif command in COMMANDS:
            from neurank.home import redirect_caches
            from neurank.machine import keep_threads_within_grant
            from neurank.progress import show_notes

            redirect_caches()
            keep_threads_within_grant()
            show_notes()
            with _interrupted_by_sigterm(), interruptible():
                importlib.import_module(f"neurank.cli.{command.replace('-', '_')}").main(arguments)
        else:
            raise unknown("command", command, COMMANDS)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (NeurankError, OSError, MemoryError) as error:
        message = OUT_OF_MEMORY if isinstance(error, MemoryError) else error
        print(f"Error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(
            "Interrupted. Finished work is kept; run the command again to resume.", file=sys.stderr
        )
        return 143 if isinstance(interrupt, _Terminated) else 130
    return 0


def _collect_once() -> None:
    """At its exit, Python would search the libraries' objects for cycles several times over."""
    gc.collect()
    gc.freeze()


class _Terminated(KeyboardInterrupt):
    """The process got SIGTERM."""


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """Unwind on SIGTERM as on Ctrl-C, which stops workers and removes half-written files."""

    def interrupt(*_: object) -> NoReturn:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
