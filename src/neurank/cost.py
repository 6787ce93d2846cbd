"""The CPU time of work that is done once and then reused.

Whoever reuses a result is charged for it again, so a cost owes nothing to the state of a cache.
"""

import time
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

Costs = dict[str, float]
"""The seconds of each piece of work, by `LABEL#ID`. A piece that is charged twice counts once."""


@dataclass
class _Meter:
    costs: Costs = field(default_factory=dict)
    nested_seconds: float = 0.0


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


_elsewhere: list[float] = []


def add_time_elsewhere(seconds: float) -> None:
    """Count the CPU time that another process has spent on this one's work."""
    _elsewhere.append(seconds)


def _clock() -> float:
    return time.process_time() + sum(_elsewhere)


def piece(label: str, identifier: str | None = None) -> str:
    """The name of a piece of work. Without an `identifier` it is like no other."""
    return f"{label}#{identifier or uuid.uuid4().hex}"


@contextmanager
def metered(name: str) -> Iterator[Costs]:
    """The costs of a block: what it is charged, and its own time as the piece `name`.

    A metered block around this one pays for it only through `charge`.
    """
    outer, meter = _meter.get(), _Meter()
    token, started = _meter.set(meter), _clock()
    try:
        yield meter.costs
    finally:
        _meter.reset(token)
    seconds = _clock() - started
    meter.costs[name] = seconds - meter.nested_seconds
    if outer:
        outer.nested_seconds += seconds


def own_time() -> float:
    """A CPU clock that stands still during reusable work, which is charged apart."""
    meter = _meter.get()
    return _clock() - (meter.nested_seconds if meter else 0)


def charge(costs: Mapping[str, float]) -> None:
    """Add reused work to the costs of the metered block that is running, if there is one."""
    if meter := _meter.get():
        meter.costs |= union(meter.costs, costs)


def remembered(known: dict[Hashable, Any], key: Hashable, label: str, work: Callable[[], T]) -> T:
    """Do `work` only if `known` lacks its result, and charge for it every time."""
    if key not in known:
        with metered(piece(label)) as costs:
            result = work()
        known[key] = result, costs
    result, costs = known[key]
    charge(costs)
    return result


def union(*costs: Mapping[str, float]) -> Costs:
    """All the work in `costs`, with what they share counted once."""
    merged: Costs = {}
    for one in costs:
        merged |= {name: max(seconds, merged.get(name, 0)) for name, seconds in one.items()}
    return merged


def by_label(costs: Mapping[str, float]) -> dict[str, float]:
    """The seconds of all the pieces with each label."""
    seconds: dict[str, float] = {}
    for name, own in costs.items():
        label = name.rpartition("#")[0]
        seconds[label] = seconds.get(label, 0) + own
    return seconds
