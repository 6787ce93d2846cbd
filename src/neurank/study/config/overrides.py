"""Rewrite the overrides that people type into those that Hydra needs."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, is_dataclass
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.errors import HydraException

from neurank.errors import NeurankError
from neurank.settings import declared
from neurank.study.config.nodes import mentions
from neurank.study.config.schema import (
    GROUPS,
    OPTIONAL_GROUPS,
    TEST_DATA_GROUP,
    VERBATIM,
    JobConfig,
)


@dataclass(frozen=True)
class Rewriter:
    """Rewrites the overrides of one command. Rewriting twice changes nothing more."""

    schema: type
    groups: Collection[str]
    """The config groups that are in the defaults list already."""
    takes_path: Callable[[str], bool]
    """Whether the setting with a dotted key is declared as a path."""

    def __call__(self, override: str) -> str:
        typed, equals, value = override.partition("=")
        key = key_of(override)
        if typed.startswith("~") and key in self.groups:
            return self._choice(key, "null")
        if not equals or typed.startswith("~") or key.startswith("hydra") or "@" in key:
            return override
        if key in self.groups and not value.startswith("{"):
            return self._choice(key, value)
        if (
            key in ("data.holdout", "test_data.holdout")
            and not value.startswith("{")
            and value != "null"
        ):
            key += ".kind"
        parsed = parse(value)
        if parsed and parsed.is_interval_sweep():
            group, _, name = key.replace("ranker.space.", "ranker.").partition(".")
            if group != "ranker" or not name:
                raise NeurankError(
                    f"{key} cannot be searched: tune.trials searches only a ranker's settings. "
                    f"Sweep over a list of values, as in -m {key}=A,B."
                )
            return f"++ranker.space.{name.replace('.', '__')}={quote(value)}"
        # A setting whose default is in Python is absent from the YAML, so it has to be added.
        added = "." in key or (typed.startswith("+") and key in declared(self.schema))
        return f"{f'++{key}' if added else typed}={self._quoted(key, value)}"

    def _choice(self, group: str, value: str) -> str:
        if value == "null" and group in GROUPS:
            raise NeurankError(f"{group} cannot be left out. Give {group}=NAME.")
        if group in OPTIONAL_GROUPS and "null" in value.split(","):
            value = ",".join("[]" if name == "null" else name for name in value.split(","))
        return f"{TEST_DATA_GROUP if group == 'test_data' else group}={value}"

    def _quoted(self, key: str, value: str) -> str:
        if value in ("", "null") or (value[0] in "'\"" and parse(value)):
            return value
        if self._is_verbatim(key):
            return _literal(value)
        parsed, parts = parse(value), value.split(",")
        is_text = parsed and not parsed.is_sweep_override() and parsed.value() == value
        if is_text and not value.startswith("~"):
            return value
        if parsed and not value.startswith("~"):
            # A file's name may read as a number or a sweep, so only the type can tell.
            if not (any(map(os.path.exists, (value, *parts))) and self.takes_path(key)):
                return value
        elif re.fullmatch(r"[\[{'\"].*|\w+\(.*\)", value) and not os.path.exists(value):
            return value  # Meant as Hydra's syntax, so its error is the one to show.
        if self.schema is not JobConfig or os.path.exists(os.path.expanduser(value)):
            return _literal(value)
        return ",".join(map(_literal, parts))

    def _is_verbatim(self, key: str) -> bool:
        hint: Any = self.schema
        for name in key.split("."):
            if not (isinstance(hint, type) and is_dataclass(hint) and name in declared(hint)):
                return False
            hint = declared(hint)[name].hint
        return mentions(hint, VERBATIM)


def key_of(override: str) -> str:
    """The key of an override, without its prefix."""
    return override.partition("=")[0].lstrip("+~")


@cache
def parse(value: str) -> Override | None:
    """`value` as Hydra reads it, or None if Hydra cannot."""
    try:
        return OverridesParser.create().parse_overrides([f"key={value}"])[0]
    except HydraException:
        return None


def search_range(span: Any) -> Any:
    """An entry of `ranker.space`, with Hydra's `interval(A,B)` as `low`, `high` and `log`."""
    parsed = parse(span) if isinstance(span, str) else None
    if parsed and isinstance(interval := parsed.value(), IntervalSweep):
        return {"low": interval.start, "high": interval.end, "log": "log" in interval.tags}
    return span


def quote(text: str) -> str:
    """`text` as one string in Hydra's override grammar."""
    return "'" + re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + (m[2] and "\\'"), text) + "'"


def _literal(text: str) -> str:
    return quote(os.path.expanduser(text))
