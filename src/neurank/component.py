"""What features, encoders and rankers share: a scikit-learn estimator that saves without pickle."""

import functools
import hashlib
import json
import pkgutil
from collections.abc import Callable, Iterator
from inspect import Parameter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, clone

from neurank.errors import FileError, NeurankError, unknown
from neurank.io.arrays import read_arrays, write_arrays
from neurank.io.atomic import whole_file
from neurank.settings import SettingRole, check_settings, declared
from neurank.upgrade import FORMAT, upgraded_settings

FilePath = str | PathLike[str]


class NotFittedError(NeurankError, exceptions.NotFittedError):
    """A component was used before `fit`."""


class Safetensors(bytes):
    """A large network's weights. `save` writes them to a file of their own, beside the others."""

    @functools.cached_property
    def file_name(self) -> str:
        """It follows from the content, so that the folds of a model share equal weights."""
        return f"{hashlib.sha256(self).hexdigest()[:16]}.safetensors"


class Component(BaseEstimator):
    """Settings are the arguments of `__init__`; learned state is the attributes that end in `_`.

    State is made of NumPy arrays (numbers or text), bytes, plain values, other components, and
    lists and text-keyed dicts of these. A subclass that keeps to that can be saved with no code of
    its own; any other overrides `get_state` and `set_state`. `fit` checks the settings against
    their annotations.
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

    def check_settings(self) -> None:
        """Raise a `NeurankError` for a setting that its annotation does not admit."""
        group = self.settings_group or type(self).__name__
        check_settings(type(self), self.get_params(deep=False), group)

    def set_params(self, **settings: Any) -> Self:
        """Change settings in place. `encoder__dimensions=64` reaches into a part or a `partial`."""
        known = self.get_params(deep=False)
        for name in list(settings):
            owner, _, argument = name.partition("__")
            if owner not in known:
                raise unknown(f"{type(self).__name__} setting", name, known)
            code = settings.get(owner, known[owner])
            if argument and isinstance(code, functools.partial):
                settings[owner] = functools.partial(code, **{argument: settings.pop(name)})
        super().set_params(**settings)
        return self

    def clone(self, **changes: Any) -> Self:
        """An unfitted copy, with some settings changed."""
        twin: Self = clone(self)
        return twin.set_params(**changes)

    def chosen_settings(self) -> dict[str, Any]:
        """The values that `fit` used for settings that were left open, for a job's `config.yaml`.

        By default they are those of the fitted components that it holds, as in `base.noise`.
        """
        parts = _components(self.get_params(deep=False))
        chosen: dict[str, Any] = {}
        for held in _components({k: v for k, v in vars(self).items() if _is_state(k)}).values():
            if path := _most_alike(held, parts):
                chosen |= {f"{path[1:]}.{k}": v for k, v in held.chosen_settings().items()}
        return chosen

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
        """Write settings and state to one `.npz` file. A setting that is code is left out.

        A fine-tuned model's weights go to `.safetensors` files in the same folder.
        """
        arrays: dict[str, Any] = {}
        manifest = json.dumps({"format": FORMAT, **_pack(self._contents(), arrays)})
        for name in [name for name in arrays if isinstance(arrays[name], Safetensors)]:
            with whole_file(Path(path).parent / name) as draft:
                draft.write_bytes(arrays.pop(name))
        write_arrays(path, {"manifest": np.frombuffer(manifest.encode(), np.uint8), **arrays})

    def restore(self, path: FilePath) -> Self:
        """Take the settings and state that `save` wrote, keeping the settings that are code."""
        return self._adopt(_read(path))

    @classmethod
    def load(cls, path: FilePath, **code: Any) -> Self:
        """Rebuild a saved component. `code` gives the settings that are code, such as a loss."""
        return cls._built(_read(path), code)

    def _check_input(self, data: Any) -> None:
        """Raise a `NeurankError` if `fit` was given the wrong kind of data."""

    def _contents(self) -> dict[str, Any]:
        """What is saved. A component in the state notes the part that can give it its code."""
        parts = _components(self.get_params(deep=False))

        def saved(held: Component) -> dict[str, Any]:
            return held._as_part() | {"$like": _most_alike(held, parts)}

        return self._settings_contents() | {"state": _replaced(self.get_state(), saved)}

    def _settings_contents(self) -> dict[str, Any]:
        settings = self.get_params(deep=False)
        return {
            "settings": {
                name: value
                for name, value in settings.items()
                if _is_data(value) and self._role(name) is not SettingRole.UNHASHED
            },
            "parts": {
                name: _replaced(value, Component._as_part)
                for name, value in settings.items()
                if _components(value)
            },
            # The code itself is not saved, but the plain values that it was given are.
            "arguments": {
                name: {key: item for key, item in value.keywords.items() if _is_data(item)}
                for name, value in settings.items()
                if isinstance(value, functools.partial)
            },
        }

    def _as_part(self) -> dict[str, Any]:
        """What is saved of a component that another one holds, fitted or not."""
        is_fitted = not hasattr(self, "__sklearn_is_fitted__") or self.__sklearn_is_fitted__()
        contents = self._contents() if is_fitted else self._settings_contents()
        return contents | {"$class": _class_name(type(self))}

    @classmethod
    def _built(cls, contents: dict[str, Any], code: dict[str, Any]) -> Self:
        owner: type = cls
        required = [name for name, one in declared(owner).items() if one.default is Parameter.empty]
        parts = {
            name: _rebuilt(part, None, {})
            for name, part in contents["parts"].items()
            if name in required and name not in code
        }
        settings = cls._upgraded(contents["settings"]) | parts | code
        if lacking := [name for name in required if name not in settings]:
            raise NeurankError(
                f"A saved {cls.__name__} does not hold its setting {lacking[0]}, which is code. "
                "Give it again to load, or give the part that has it."
            )
        return cls(**settings)._take(contents)

    def _take(self, contents: dict[str, Any]) -> Self:
        return self._adopt(contents) if "state" in contents else self._adopt_settings(contents)

    def _adopt(self, contents: dict[str, Any]) -> Self:
        self._adopt_settings(contents)
        parts = _components(self.get_params(deep=False))
        self.set_state(_rebuilt(contents["state"], None, parts))
        return self

    def _adopt_settings(self, contents: dict[str, Any]) -> Self:
        settings = self._upgraded(contents["settings"])
        self.set_params(**{k: v for k, v in settings.items() if not self._keeps(k)})
        for name, arguments in contents.get("arguments", {}).items():
            if isinstance(code := getattr(self, name), functools.partial):
                self.set_params(**{name: functools.partial(code, **arguments)})
        return self.set_params(**_rebuilt(contents["parts"], self.get_params(deep=False), {}))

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


def _components(value: Any, path: str = "") -> dict[str, Component]:
    """The components in a value, and those in their settings, by their dotted paths."""
    if isinstance(value, Component):
        return {path: value} | _components(value.get_params(deep=False), path)
    found: dict[str, Component] = {}
    for key, item in _items(value).items():
        found |= _components(item, f"{path}.{key}")
    return found


def _items(value: Any) -> dict[Any, Any]:
    """The items of a dict, or those of a list by their places. Anything else has none."""
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _replaced(value: Any, replace: Callable[[Component], Any]) -> Any:
    """`value` with each of its components replaced."""
    if isinstance(value, Component):
        return replace(value)
    if isinstance(value, dict):
        return {key: _replaced(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replaced(item, replace) for item in value]
    return value


def _rebuilt(saved: Any, current: Any, parts: dict[str, Component]) -> Any:
    """`saved` with components in place of their contents.

    A file holds no code, so each takes that from the component in its place in `current`, or from
    the one of `parts` that it is like.
    """
    if isinstance(saved, dict) and ("$class" in saved or isinstance(current, Component)):
        if saved.get("$like") in parts:
            current = parts[saved["$like"]].clone()
        name = saved.get("$class")  # Formats 1 and 2 have none.
        if name is None or type(current).__name__ == name.rpartition(".")[2]:
            return current._take(saved)
        return _known_class(name)._built(saved, {})
    currents = _items(current)
    if isinstance(saved, dict):
        return {key: _rebuilt(item, currents.get(key), parts) for key, item in saved.items()}
    if isinstance(saved, list):
        return [_rebuilt(item, currents.get(place), parts) for place, item in enumerate(saved)]
    return saved


def _most_alike(held: Component, parts: dict[str, Component]) -> str | None:
    """The path of the part that `held` may be a clone of: of its class, and nearest in its code."""
    code = {name: value for name, value in held.get_params().items() if not _is_data(value)}

    def likeness(path: str) -> tuple[int, int]:
        theirs = parts[path].get_params()
        same_class = sum(type(theirs.get(name)) is type(value) for name, value in code.items())
        return same_class, sum(
            repr(theirs.get(name)) == repr(value) for name, value in code.items()
        )

    same_class = [path for path, part in parts.items() if type(part) is type(held)]
    return max(same_class, key=likeness, default=None)


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _known_class(name: str) -> type[Component]:
    """A component's class. Opening a file imports no module but neurank's rankers."""
    if name.startswith("neurank.rankers."):
        pkgutil.resolve_name(name)
    for kind in _subclasses(Component):
        if _class_name(kind) == name:
            return kind
    raise NeurankError(f"The saved model holds a {name}. Import that class, and then open it.")


def _subclasses(kind: type[Component]) -> Iterator[type[Component]]:
    """The newest first, as a notebook may have defined a class again."""
    for child in reversed(kind.__subclasses__()):
        yield child
        yield from _subclasses(child)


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
    if isinstance(value, Safetensors):
        arrays[value.file_name] = value
        return {"$safetensors": value.file_name}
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
        if "$safetensors" in item:
            return _read_weights(Path(path).with_name(item["$safetensors"]))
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


def _read_weights(file: Path) -> Safetensors:
    weights = Safetensors(file.read_bytes() if file.is_file() else b"")
    if weights.file_name != file.name:
        raise ValueError(f"{file.name} is missing from its folder, or damaged")
    return weights
