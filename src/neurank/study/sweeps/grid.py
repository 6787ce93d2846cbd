"""Expand overrides, and an experiment's grids, into the overrides of each job."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser

from neurank.errors import NeurankError

Axes = dict[str, list[str]]
"""For each key, the overrides that give it each of its values."""


def axes(overrides: Iterable[str]) -> Axes:
    """Read Hydra's sweep syntax. Hydra must be running. The last override of a key counts."""
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    found = {}
    for override in parser.parse_overrides(list(overrides)):
        key = override.get_key_element()
        if not override.is_discrete_sweep():
            found[key.lstrip("+")] = [str(override.input_line)]
        else:
            found[key.lstrip("+")] = [
                f"{key}={value}" for value in override.sweep_string_iterator()
            ]
        if not found[key.lstrip("+")]:
            raise NeurankError(f"{key} has no value. Check its range or glob.")
    return found


def expand(
    given: Axes,
    shared: Mapping[str, Any],
    grids: Sequence[Mapping[str, Any]],
    rewrite: Callable[[Sequence[str]], list[str]],
) -> list[list[str]]:
    """Each job of each grid, once. A grid adds to `shared`, and `given` replaces both.

    Jobs on the same data follow each other, so that it is read once.
    """
    jobs = {}
    for grid in grids or [{}]:
        own = axes(rewrite([f"{key}={_text(value)}" for key, value in {**shared, **grid}.items()]))
        merged = own | given
        for values in itertools.product(*merged.values()):
            chosen = dict(zip(merged, values, strict=True))
            # A grid's settings of its own ranker or features do not carry over to another.
            replaced = tuple(f"{key}." for key in own if chosen[key] not in own[key])
            job = [
                text for key, text in chosen.items() if key in given or not key.startswith(replaced)
            ]
            jobs[frozenset(job)] = job
    by_data: dict[frozenset[str], list[list[str]]] = {}
    for job in jobs.values():
        data = frozenset(text for text in job if text.lstrip("+").startswith("data"))
        by_data.setdefault(data, []).append(job)
    return list(itertools.chain(*by_data.values()))


def inner_numbers(given: Axes) -> set[str]:
    """The overrides whose whole number lies between two others of its key.

    A setting admits a range, so these need no check before a sweep starts.
    """
    inner: set[str] = set()
    for overrides in given.values():
        values = {text: text.partition("=")[2] for text in overrides}
        numbers = {text: int(value) for text, value in values.items() if value.isdecimal()}
        inner.update(sorted(numbers, key=numbers.__getitem__)[1:-1])
    return inner


def _text(value: Any) -> str:
    return "null" if value is None else str(value)
