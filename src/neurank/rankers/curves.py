"""How a ranker reports its learning curves while it trains, without knowing who listens."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Destination:
    """Where the current fit's curves and files go."""

    receive: Callable[[Mapping[str, float], int], None] | None = None
    root: Path = Path("lightning_logs")
    """The folder for files that training writes, such as checkpoints and profiles."""
    job: str = ""
    sections: tuple[str, ...] = ()
    """The fold and the trial, such as ("fold2", "trial7")."""


_destination = ContextVar("destination", default=Destination())  # noqa: B039  It is frozen.


def log_metrics(values: Mapping[str, float], step: int) -> None:
    """Send one step of a ranker's learning curves to the job's logger, if there is one.

    Args:
        values: A number for each curve, under the name that it has in `curves_`.
        step: The position of these values in their curves, from 1.

    Example:
        >>> with sending_to(Destination(print)), section("fold1"):
        ...     log_metrics({"validation": 0.5}, step=1)
        {'fold1/validation': 0.5} 1
    """
    to = destination()
    if to.receive:
        to.receive({"/".join((*to.sections, name)): v for name, v in values.items()}, step)


def destination() -> Destination:
    """The destination in force."""
    return _destination.get()


@contextmanager
def sending_to(to: Destination) -> Iterator[None]:
    """Direct the curves and files of every fit in this block."""
    token = _destination.set(to)
    try:
        yield
    finally:
        _destination.reset(token)


@contextmanager
def section(name: str) -> Iterator[None]:
    """File the curves and files of every fit in this block under `name`, a fold or a trial."""
    with sending_to(replace(destination(), sections=(*destination().sections, name))):
        yield
