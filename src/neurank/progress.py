"""Progress of long work: bars on a terminal, a plain line now and then in a log."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_EVERY_SECONDS = 20

T = TypeVar("T")

console = Console(stderr=True)
log = logging.getLogger(__name__)
_bars = Progress(
    *Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True
)


class _Notes(logging.Handler):
    """Prints above the bars. Every job of a sweep makes the same notes, so each is shown once."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()
        self.bars = True

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text not in self.shown or record.name == __name__:
            self.shown.add(text)
            console.out(
                f"Warning: {text}" if record.levelno > logging.INFO else text, highlight=False
            )


_notes = _Notes()


def show_notes(bars: bool = True) -> None:
    """Print neurank's log on standard error. Processes that share a terminal draw no `bars`."""
    _notes.shown.clear()
    _notes.bars = bars
    logging.getLogger("neurank").addHandler(_notes)
    logging.getLogger("neurank").setLevel(logging.INFO)


def track(
    items: Iterable[T], description: str, total: int | None = None, lines: bool = True
) -> Iterator[T]:
    """Yield `items` and show how far the loop has come. Loops may nest.

    A loop that logs each item itself needs no `lines` where there are no bars.
    """
    if total is None and isinstance(items, Sized):
        total = len(items)
    if console.is_terminal and _notes.bars:
        return _with_bar(items, description, total)
    return _with_lines(items, description, total) if lines else iter(items)


def _with_bar(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    task = _bars.add_task(description, total=total)
    _bars.start()
    try:
        for item in items:
            yield item
            _bars.advance(task)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks:
            _bars.stop()


def _with_lines(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > LOG_EVERY_SECONDS:
            log.info("%s: %d%s", description, done, f" of {total}" if total else "")
            last = time.monotonic()
