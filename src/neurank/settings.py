"""The types of settings, and the one place that checks them.

A setting is an argument of a reader, feature, encoder or ranker. Its annotation says which values
it takes and what role it has::

    @dataclass(kw_only=True, eq=False)
    class Nearest(Feature):
        vectors_file: InputFile  # Hashed by its content.
        neighbours: Count = 10
        seed: Seed = 0
"""

import enum
import functools
import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpec,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from neurank.errors import NeurankError, unknown

P = ParamSpec("P")
T = TypeVar("T")


class SettingRole(enum.Enum):
    """What a setting means for the identity of a result."""

    INPUT = "input"
    """It names a file or folder, which counts by its content and is never overwritten."""
    SEED = "seed"
    """Jobs that differ only in seeds are repeats of one configuration."""
    UNHASHED = "unhashed"
    """It says where or how to run, changes no score, and is not saved with a model."""


@dataclass(frozen=True)
class Means:
    """Completes the sentence "KEY must be ..." for an `Annotated` type."""

    text: str


Count = Annotated[int, Field(ge=1), Means("a whole number from 1 up")]
Whole = Annotated[int, Field(ge=0), Means("a whole number from 0 up")]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), Means("a number from 0 up")]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), Means("a number above 0")]
Share = Annotated[float, Field(ge=0, le=1), Means("a number from 0 to 1")]
PositiveShare = Annotated[float, Field(gt=0, le=1), Means("a number above 0, and at most 1")]
Name = Annotated[str | int | float, Means("a name")]
"""The name of a column or the like. On the command line, a name made of digits is a number."""
Names = Annotated[Name | Sequence[Name] | None, Means("a name or a list of names")]
"""Read it with `listed`."""

Seed = Annotated[Whole, SettingRole.SEED]
InputFile = Annotated[str | Path, SettingRole.INPUT, Means("the path of a file or folder")]
InputFiles = Annotated[
    InputFile | Sequence[InputFile], Means("a path, a pattern or a list of them")
]
"""One table, which may lie in many files."""
LabelMap = Annotated[
    Mapping[Name | bool, float], Means("a grade for each word, as in {bad:0,good:1}")
]
Unhashed = Annotated[T, SettingRole.UNHASHED]
"""Wraps the type of a setting that changes no score: `device: Unhashed[str] = "cpu"`."""


@dataclass(frozen=True)
class Setting:
    """One argument of a class or function, as it is declared."""

    hint: Any
    default: Any
    """`inspect.Parameter.empty` if the setting is required."""

    @property
    def role(self) -> SettingRole | None:
        """The role that the type declares, also inside a union or a list."""
        return _role(self.hint)

    def check(self, key: str, value: Any) -> None:
        """Raise a `NeurankError` that names `key` if the type does not admit `value`."""
        if value is self.default or self._admits(value):
            return
        alternatives = _alternatives(self.hint)
        choices = [c for one in alternatives if get_origin(one) is Literal for c in get_args(one)]
        if choices and isinstance(value, str):
            raise unknown(key, value, map(str, choices))
        if all(map(_is_group, alternatives)) and not isinstance(value, Mapping):
            raise NeurankError(f"{key} is a group of settings. Write {key}.NAME=VALUE.")
        raise NeurankError(f"{key} must be {_described(self.hint)}, not {value!r}.")

    def _admits(self, value: Any) -> bool:
        value = value.item() if isinstance(value, np.generic) else value
        with suppress(ValidationError):
            return bool(self._validator.validate_python([value]))
        # A config file spells a tuple as a list and a path as text, as JSON does.
        with suppress(ValidationError, TypeError, NotImplementedError):
            return bool(self._validator.validate_json(json.dumps([value], default=os.fspath)))
        return False

    @functools.cached_property
    def _validator(self) -> TypeAdapter[Any]:
        # Inside a list, because pydantic takes no config for a bare dataclass.
        config = ConfigDict(strict=True, arbitrary_types_allowed=True)
        return TypeAdapter(list[self.hint], config=config)  # type: ignore[name-defined]


@functools.cache
def declared(owner: Callable[..., Any]) -> dict[str, Setting]:
    """The named arguments of a class or function. One without an annotation takes anything."""
    parameters = inspect.signature(owner).parameters.values()
    hints: dict[str, Any] = {}
    for annotated in (owner, owner.__init__) if inspect.isclass(owner) else (owner,):
        with suppress(NameError):  # An annotation names what only a type checker imports.
            hints |= get_type_hints(annotated, include_extras=True)
    return {
        p.name: Setting(hints.get(p.name, Any), p.default)
        for p in parameters
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }


def check_settings(owner: Callable[..., Any], values: Mapping[str, Any], group: str = "") -> None:
    """Check `values` against the annotations of `owner`. Undeclared names are passed over.

    Args:
        owner: The class or function that takes the settings.
        values: The settings by name.
        group: What messages put before a name, such as "ranker" or "data.holdout".
    """
    for name, setting in declared(owner).items():
        if name in values:
            setting.check(f"{group}.{name}" if group else name, values[name])


def checked(group: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Decorate a function, such as a reader, so that each call checks its arguments."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            check_settings(function, signature.bind(*args, **kwargs).arguments, group)
            return function(*args, **kwargs)

        return call

    return decorate


def takes(settings: type) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Decorate a function whose `**settings` are the fields of a dataclass, to declare them."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        shared = inspect.signature(settings).parameters.values()
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
        function.__annotations__ |= inspect.get_annotations(settings)
        return function

    return decorate


def only_if(test: Callable[[Any], bool]) -> AfterValidator:
    """The note for an `Annotated` type that admits the values that pass `test`."""

    def validate(value: Any) -> Any:
        if not test(value):
            raise ValueError
        return value

    return AfterValidator(validate)


def listed(names: object) -> list[str]:
    """A setting that takes one name or several, as a list of text."""
    if names is None:
        return []
    return [str(name) for name in names] if isinstance(names, list | tuple) else [str(names)]


def _role(hint: Any) -> SettingRole | None:
    found = (one if isinstance(one, SettingRole) else _role(one) for one in get_args(hint))
    return next(filter(None, found), None)


def _alternatives(hint: Any) -> list[Any]:
    """The members of a union, without None and without their annotations."""
    if get_origin(hint) is Annotated:
        return _alternatives(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [one for member in get_args(hint) for one in _alternatives(member)]
    return [] if hint is NoneType else [hint]


def _is_group(hint: Any) -> bool:
    return is_dataclass(hint) or (get_origin(hint) or hint) in (Mapping, dict)


_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    NoneType: "null",
    Callable: "a function",
}


def _described(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        texts = [note.text for note in arguments if isinstance(note, Means)]
        return texts[-1] if texts else _described(arguments[0])
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(_described, arguments)))
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin in (list, tuple, Sequence):
        return f"a list, each item {_described(arguments[0])}"
    if _is_group(hint):
        return "a group of settings" + (f", each {_described(arguments[1])}" if arguments else "")
    return _WORDS.get(origin or hint) or f"a {getattr(hint, '__name__', hint)}"
