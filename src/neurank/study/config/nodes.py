"""Check, walk and instantiate config nodes: mappings whose `_target_` takes their other keys."""

import glob
import inspect
import json
import logging
import os
import re
import sys
import urllib.parse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import MISSING

from neurank.errors import NeurankError, unknown
from neurank.io.shards import matches
from neurank.settings import InputFile, Name, Names, Setting, SettingRole, declared
from neurank.study.config.schema import Node

# Hydra logs a failed import before it raises, and Python would print that above our own message.
logging.getLogger("hydra.utils").addHandler(logging.NullHandler())

HYDRA_KEYS = ("_target_", "_partial_", "_args_", "_convert_", "_recursive_")
DATA_NODES = ("data", "test_data")
DATA_SETTINGS = {
    "name": Setting(Name | None, None),
    "join": Setting(InputFile | list[InputFile] | None, None),
    "join_keys": Setting(dict[str, Name | None] | None, None),
    "join_features": Setting(Names, None),
    "join_ignore": Setting(Names, None),
}
STUDY_SETTINGS = {
    **dict.fromkeys(DATA_NODES, DATA_SETTINGS),
    "ranker": {"space": Setting(dict[str, Any] | None, None)},
}
"""Keys of a group's node that the study reads, and that its target never gets."""
SET_BY_STUDY = {
    **dict.fromkeys(DATA_NODES, ("model_columns",)),
    "ranker": ("metric", "seed", "threads", "trainer", "callbacks"),
}
"""Arguments of a group's target that come from outside its node."""
TRAINING_ONLY = ("ranker.scheduler.", "ranker.module.")
"""Parts that a saved model does not need, so that an override may name their class."""
LIBRARIES = ("sklearn", "torch", "pytorch_lightning", "lightning", "lightgbm", "numpy", "scipy")
"""Packages whose targets count by version, and whose defaults are not written out."""


@dataclass(frozen=True)
class Leaf:
    """One setting of a node, by dotted key."""

    key: str
    value: Any
    role: SettingRole | None = None
    may_name_file: bool = True
    """Whether its type leaves open that it is the path of an input."""

    def paths(self) -> list[Path]:
        """The existing files and folders that the setting names."""
        if self.role is not SettingRole.INPUT and (self.role or not self.may_name_file):
            return []
        texts = (os.path.expanduser(text) for text in _texts(self.value) if str(text).strip("/"))
        return [Path(name) for text in texts for name in _matches(text)]


def _matches(text: str) -> list[str]:
    """A path, or the matches of a pattern such as `data/*` or `*.txt`. `s_cat*` names columns."""
    if os.path.exists(text):
        return [text]
    is_pattern = re.search(r"[*?]", text) and re.search(r"\w/|\.\w+$", text)
    return sorted(glob.glob(text, recursive=True)) if is_pattern else []


def target_of(node: Node) -> Callable[..., Any]:
    """Import a node's class or function."""
    name = node["_target_"]
    try:
        target: Callable[..., Any] = get_object(name)
    except (ImportError, ValueError) as error:
        if isinstance(error.__cause__, NeurankError):
            raise error.__cause__ from None
        raise NeurankError(
            f"Cannot import {name}: {error.__cause__ or error!r}. "
            "A module of your own must lie in a --config-dir, or be installed."
        ) from error
    return target


def is_library(target: str) -> bool:
    """Whether an import path belongs to Python or to a library that neurank depends on."""
    return target.partition(".")[0] in (*LIBRARIES, *sys.stdlib_module_names)


def settings_of(node: Node, key: str) -> dict[str, Setting]:
    """The settings that a node at `key` declares."""
    if "_target_" not in node:
        return dict(STUDY_SETTINGS.get(key, {}))
    target = target_of(node)
    # A library checks its own arguments, and its `Path` may as well be an output.
    foreign = _declared_by(target, is_library)
    return {
        name: Setting(Any, setting.default) if name in foreign else setting
        for name, setting in _declared(target).items()
    } | STUDY_SETTINGS.get(key, {})


def role_of(setting: Setting | None) -> SettingRole | None:
    """A setting's role. One that takes a `Path` and declares no other role is an input."""
    if setting is None:
        return None
    return setting.role or (SettingRole.INPUT if mentions(setting.hint, Path) else None)


def mentions(hint: Any, part: Any) -> bool:
    """Whether `part` occurs anywhere in a type annotation."""
    return hint is part or any(mentions(argument, part) for argument in get_args(hint))


def with_defaults(node: Any, key: str) -> Any:
    """`node`, checked, with the Python defaults of its targets written out."""
    if isinstance(node, list):
        return [with_defaults(item, f"{key}.{number}") for number, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if key == "ranker":
        node = _with_one_space(node)
    node = {name: with_defaults(value, f"{key}.{name}") for name, value in node.items()}
    if "_target_" not in node:
        return node
    _check(node, key)
    if node.get("_partial_") or "_args_" in node or is_library(node["_target_"]):
        return node
    return node | {
        name: list(setting.default) if isinstance(setting.default, tuple) else setting.default
        for name, setting in _declared(target_of(node)).items()
        if name not in (*node, *SET_BY_STUDY.get(key, ())) and _is_plain(setting.default)
    }


def build(node: Any, key: str, **arguments: Any) -> Any:
    """Check a node and instantiate it. `arguments` are objects to pass to its target as well."""
    if not isinstance(node, dict):
        return node
    if key == "ranker":
        node = _with_one_space(node)
    with_defaults(node, key)
    settings = {k: v for k, v in node.items() if k not in STUDY_SETTINGS.get(key, ())}
    # Hydra would read objects that are dataclasses as more config, so they are bound afterwards.
    recipe = {"_convert_": "all"} | settings | ({"_partial_": True} if arguments else {})
    try:
        built = instantiate(_protected(recipe))
    except InstantiationException as error:
        raise error.__cause__ or NeurankError(str(error)) from None
    return built(**arguments) if arguments else built


def leaves(node: Any, key: str = "", parent: Leaf | None = None) -> Iterator[Leaf]:
    """Every setting in a node, with the role that its own type or its group's declares."""
    parent = parent or Leaf(key, node)
    if isinstance(node, list) and _has_target(node):
        node = dict(enumerate(node))
    if not isinstance(node, Mapping):
        yield Leaf(key, node, parent.role, parent.may_name_file)
        return
    settings = settings_of(dict(node), key)
    for name, value in node.items():
        child = parent
        if name in HYDRA_KEYS and name != "_args_":
            child = Leaf(key, value, parent.role, may_name_file=False)
        elif "_target_" in node and parent.role is not SettingRole.UNHASHED:
            child = Leaf(key, value, role_of(settings.get(name)), _is_open(node, key, name))
        yield from leaves(value, f"{key}.{name}" if key else name, child)


def default_leaves(node: Any, key: str) -> Iterator[Leaf]:
    """The Python defaults that `with_defaults` cannot write out, such as a `Path` or a factory."""
    for name, value in node.items() if isinstance(node, dict) else ():
        yield from default_leaves(value, f"{key}.{name}")
    if isinstance(node, dict) and "_target_" in node and not is_library(node["_target_"]):
        target = target_of(node)
        made = {f.name: f.default_factory for f in fields(target)} if is_dataclass(target) else {}
        for name, setting in settings_of(node, key).items():
            role, is_open = role_of(setting), _is_open(node, key, name)
            if name not in node and (is_open or role is SettingRole.INPUT):
                factory = made.get(name)
                value = factory() if callable(factory) else setting.default
                yield Leaf(f"{key}.{name}", value, role, is_open)


def with_absolute_paths(node: Any, key: str) -> Any:
    """`node` with each existing path made absolute, in the settings that are declared as paths."""
    if not isinstance(node, dict):
        return node
    settings = settings_of(node, key)

    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(absolute, value))
        return os.path.abspath(value) if isinstance(value, str) and matches(value) else value

    def rewritten(name: str, value: Any) -> Any:
        if role_of(settings.get(name)) is SettingRole.INPUT and not isinstance(value, dict):
            return absolute(value)
        # The files that a reader's groups of settings name lie in the data's folder.
        return value if key in DATA_NODES else with_absolute_paths(value, f"{key}.{name}")

    return {name: rewritten(name, value) for name, value in node.items()}


def is_ranker(node: Any) -> bool:
    """Whether a value is the node of a ranker."""
    if not (isinstance(node, dict) and "_target_" in node):
        return False
    return getattr(target_of(node), "settings_group", None) == "ranker"


def _with_one_space(node: Node) -> Node:
    """A ranker's node, whose search space takes in those of the rankers that it holds."""
    node = dict(node)
    for name in [name for name, value in node.items() if is_ranker(value)]:
        node[name] = _with_one_space(node[name])
        if held_space := node[name].pop("space", None):
            lifted = {f"{name}__{setting}": span for setting, span in held_space.items()}
            node["space"] = lifted | (node.get("space") or {})
    return node


def _check(node: Node, key: str) -> None:
    settings = settings_of(node, key)
    settings.pop("model_columns", None)
    for name, value in node.items():
        if name in ("loss", "scorer") and isinstance(value, dict) and not _has_target(value):
            raise NeurankError(
                f"To give a {name} arguments of its own, write in a ranker's YAML file: "
                f"{name}: {{_target_: MODULE.NAME, _partial_: true, ARGUMENT: VALUE}}"
            )
        if name in settings:
            if not (_has_target(value) or value == MISSING):
                settings[name].check(f"{key}.{name}", value)
        elif key in DATA_NODES and name == "path" and not _takes_any_name(target_of(node)):
            raise NeurankError(f"This data reads no file. Name its kind too, as in {key}=letor.")
        elif name not in HYDRA_KEYS and not _takes_any_name(target_of(node)):
            raise unknown("setting", f"{key}.{name}", (f"{key}.{known}" for known in settings))


def _declared(target: Callable[..., Any]) -> dict[str, Setting]:
    try:
        return declared(target)
    except (ValueError, TypeError):  # A function written in C may have no signature.
        return {}


@cache
def _declared_by(target: Callable[..., Any], is_module: Callable[[str], bool]) -> set[str]:
    """The settings that `target`, or a base class of it, declares in certain modules."""
    owners = inspect.getmro(target) if inspect.isclass(target) else (target,)
    chosen = (owner for owner in owners if is_module(getattr(owner, "__module__", None) or ""))
    return {name for owner in chosen for name in _declared(owner)}


def _is_neurank(module: str) -> bool:
    return module.partition(".")[0] == "neurank"


def _takes_any_name(target: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(target).parameters.values()
    except ValueError:
        return True
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _is_open(node: Mapping[str, Any], key: str, name: str) -> bool:
    """Whether a setting may name a file without saying so. neurank's own settings all say so."""
    if is_library(node["_target_"]) or name in STUDY_SETTINGS.get(key, ()):
        return False
    target = target_of(dict(node))
    if name in _declared_by(target, is_library) | _declared_by(target, _is_neurank):
        return False
    setting = _declared(target).get(name)
    return setting is None or get_origin(setting.hint) is not Literal


def _has_target(value: Any) -> bool:
    if isinstance(value, dict):
        return "_target_" in value or any(map(_has_target, value.values()))
    return isinstance(value, list) and any(map(_has_target, value))


def _is_plain(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return type(value) in (type(None), bool, int, float, str, list, tuple, dict)


def _texts(value: Any) -> Iterator[str | os.PathLike[str]]:
    if isinstance(value, str | os.PathLike):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _protected(value: Any) -> Any:
    """`value` with its text, which is resolved already, safe from being resolved again."""
    if isinstance(value, dict):
        return {name: _protected(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_protected, value))
    if isinstance(value, str) and ("${" in value or value == MISSING):
        return {"_target_": "urllib.parse.unquote", "string": urllib.parse.quote(value)}
    return value
