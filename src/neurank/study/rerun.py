"""Run a stored job again, wherever the classes that it used live today."""

from collections.abc import Mapping
from typing import Any


def with_current_targets(stored: Any, option: Any) -> Any:
    """A node of a job's `config.yaml`, with each `_target_` taken from its config option.

    A stored `_target_` is an import path of the release that wrote it. The option's name is
    stable, so the option says which class to use and the job supplies only the settings.
    """
    if not (isinstance(stored, Mapping) and isinstance(option, Mapping)):
        return stored
    node = {name: with_current_targets(value, option.get(name)) for name, value in stored.items()}
    return node | {name: option[name] for name in ("_target_",) if name in option}
