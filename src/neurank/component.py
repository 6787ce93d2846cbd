"""What features, encoders and rankers share: a scikit-learn estimator that saves without pickle."""

import functools
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, clone

from neurank.errors import FileError, NeurankError, unknown
from neurank.io.arrays import read_arrays, write_arrays
from neurank.settings import SettingRole, check_settings, declared
from neurank.upgrade import FORMAT, upgraded_settings

FilePath = str | PathLike[str]


class NotFittedError(NeurankError, exceptions.NotFittedError):
    """A component was used before `fit`."""


class Component(BaseEstimator):
    """Settings are the arguments of `__init__`; learned state is the attributes that end in `_`.

    State is made of NumPy arrays (numbers or text), bytes, plain values, and lists and text-keyed
    dicts of these. A subclass that keeps to that can be saved with no code of its own; any other
    overrides `get_state` and `set_state`. `fit` checks the settings against their annotations.
    """

    settings_group: ClassVar[str] = ""
    """What messages put before a setting's name. By default it is the name of the class."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__repr__" not in vars(cls):  # Or `@dataclass` would put in its own.
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]
        if fit := vars(cls).get("fit"):
            cls.fit = _checking(fit)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if _is_state(name) and not any(map(_is_state, vars(self))):
                raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
            return object.__getattribute__(self, name)

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would inspect the signature six times for each clone and fit."""
        return list(super()._get_param_names())

    def check_settings(self) -> None:
        """Raise a `NeurankError` for a setting that its annotation does not admit."""
        group = self.settings_group or type(self).__name__
        check_settings(type(self), self.get_params(deep=False), group)

    def set_params(self, **settings: Any) -> Self:
        """Change settings in place. `encoder__dimensions=64` reaches into a part."""
        known = self.get_params(deep=False)
        for name in settings:
            if name.partition("__")[0] not in known:
                raise unknown(f"{type(self).__name__} setting", name, known)
        super().set_params(**settings)
        return self

    def clone(self, **changes: Any) -> Self:
        """An unfitted copy, with some settings changed."""
        twin: Self = clone(self)
        return twin.set_params(**changes)

    def get_state(self) -> dict[str, Any]:
        """What `fit` learned, as values that can be saved.

        A component that holds another library's model overrides this to put the model's own
        serialisation, as text or bytes, in its place.
        """
        return {name: value for name, value in vars(self).items() if _is_state(name)}

    def set_state(self, state: dict[str, Any]) -> None:
        """Take what `get_state` gave."""
        self.__dict__.update(state)

    def save(self, path: FilePath) -> None:
        """Write settings and state to one `.npz` file. A setting that is code is left out."""
        arrays: dict[str, Any] = {}
        manifest = json.dumps({"format": FORMAT, **_pack(self._contents(), arrays)})
        write_arrays(path, {"manifest": np.frombuffer(manifest.encode(), np.uint8), **arrays})

    def restore(self, path: FilePath) -> Self:
        """Take the settings and state that `save` wrote, keeping the settings that are code."""
        return self._adopt(_read(path))

    @classmethod
    def load(cls, path: FilePath, **code: Any) -> Self:
        """Rebuild a saved component. `code` gives the settings that are code, such as a loss."""
        contents = _read(path)
        return cls(**cls._upgraded(contents["settings"]) | code)._adopt(contents)

    def _check_input(self, data: Any) -> None:
        """Raise a `NeurankError` if `fit` was given the wrong kind of data."""

    def _contents(self) -> dict[str, Any]:
        settings = self.get_params(deep=False)
        parts = {name: part for name, part in settings.items() if isinstance(part, Component)}
        return {
            "settings": {
                name: value
                for name, value in settings.items()
                if _is_data(value) and self._role(name) is not SettingRole.UNHASHED
            },
            "parts": {name: part._contents() for name, part in parts.items()},
            "state": self.get_state(),
        }

    def _adopt(self, contents: dict[str, Any]) -> Self:
        settings = self._upgraded(contents["settings"])
        self.set_params(**{k: v for k, v in settings.items() if not self._keeps(k)})
        for name, part in contents["parts"].items():
            getattr(self, name)._adopt(part)
        self.set_state(contents["state"])
        return self

    @classmethod
    def _upgraded(cls, saved: dict[str, Any]) -> dict[str, Any]:
        return upgraded_settings(saved, [base.__name__ for base in cls.__mro__])

    def _keeps(self, name: str) -> bool:
        """Where to run is the caller's to say, and a file that is here replaces the saved path."""
        role = self._role(name)
        if role is SettingRole.INPUT:
            return Path(str(getattr(self, name))).exists()
        return role is SettingRole.UNHASHED

    def _role(self, name: str) -> SettingRole | None:
        owner: type = type(self)
        setting = declared(owner).get(name)
        return setting.role if setting else None


def _checking(fit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(fit)
    def checked_fit(self: Component, *args: Any, **kwargs: Any) -> Any:
        self.check_settings()
        if args:
            self._check_input(args[0])
        return fit(self, *args, **kwargs)

    return checked_fit


def _is_state(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _is_data(value: Any) -> bool:
    try:
        _pack(value, {})
    except TypeError:
        return False
    return True


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, its arrays and bytes moved to `arrays`."""
    name = f"array{len(arrays)}"
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, bytes | bytearray):
        arrays[name] = np.frombuffer(value, np.uint8)
        return {"$bytes": name}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _pack(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(
        f"A {type(value).__name__} cannot be saved. Keep learned state as NumPy arrays, bytes and "
        "plain values, in attributes whose names end in an underscore, or convert it in "
        "get_state and set_state."
    )


def _read(path: FilePath) -> dict[str, Any]:
    def unpack(item: dict[str, Any]) -> Any:
        if "$bytes" in item:
            return arrays[item["$bytes"]].tobytes()
        return arrays[item["$array"]] if "$array" in item else item

    try:
        arrays = read_arrays(path)
        contents: dict[str, Any] = json.loads(arrays["manifest"].tobytes(), object_hook=unpack)
    except (FileError, ValueError, KeyError) as error:
        cause = error.__cause__ or error
        raise FileError(path, f"not a whole saved model ({cause}). Save it again.") from error
    if contents["format"] > FORMAT:
        raise FileError(path, f"has format {contents['format']}. Upgrade neurank to read it.")
    return contents
