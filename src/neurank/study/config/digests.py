"""Digests of all that decides a result: settings, data, files and code."""

import hashlib
import importlib.metadata
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import neurank
from neurank.io.checksums import digest
from neurank.settings import SettingRole, listed
from neurank.study.config.nodes import TRAINING_ONLY, Leaf, default_leaves, leaves
from neurank.study.config.schema import DataConfig
from neurank.study.config.user_code import package_versions, user_files, user_sources

PACKAGE = Path(neurank.__file__).parent
LIBRARIES = (
    *("neurank", "torch", "pytorch-lightning", "lightgbm", "scikit-learn"),
    *("numpy", "scipy", "polars", "numba", "optuna"),
)


def is_hashed(leaf: Leaf, config: DataConfig) -> bool:
    """Whether a setting bears on results. One that points into `OUT/.cache` does not."""
    if leaf.role is None and isinstance(leaf.value, str):
        return not f"{leaf.value}/".startswith(f"{config.out}/.cache/")
    return leaf.role is not SettingRole.UNHASHED


def settings_digest(nodes: Mapping[str, Any], config: DataConfig) -> str:
    """A digest of the settings of some nodes, without the paths of their declared inputs."""
    found = (leaf for key, node in nodes.items() for leaf in leaves(node, key))
    return digest(
        {
            leaf.key: leaf.value
            for leaf in found
            if is_hashed(leaf, config) and not (leaf.role is SettingRole.INPUT and leaf.paths())
        }
    )


def sources_digest(nodes: Mapping[str, Any], config: DataConfig) -> str:
    """A digest of the files and of the user's code that some nodes name."""
    outputs = {Path(place).resolve() for place in (config.out, config.cache) if place}
    sources: dict[str, Any] = {}
    for key, node in nodes.items():
        for leaf in (*leaves(node, key), *default_leaves(node, key)):
            if names := _import_paths(leaf):
                code = [*map(_user_code, names), *map(package_versions, names)]
                sources[leaf.key] = [*names, *code]
            elif key != "trainer" and is_hashed(leaf, config) and (paths := leaf.paths()):
                sources[leaf.key] = [_content(path, outputs) for path in paths]
    return digest(sources)


def own_code_digest(nodes: Mapping[str, Any]) -> str | None:
    """A digest of the user's code that some nodes name, if they name any."""
    needed = (leaf for leaf in leaves(nodes) if not leaf.key.startswith(TRAINING_ONLY))
    scoring = (leaf for leaf in needed if not leaf.key.endswith(".loss"))
    found = {_user_code(name) for leaf in scoring for name in _import_paths(leaf)}
    return digest(sorted(filter(None, found)))[:16] if any(found) else None


def own_modules(nodes: Mapping[str, Any]) -> dict[str, bytes]:
    """The source of each of the user's modules that some nodes name or import, by its file."""
    names = (name for leaf in leaves(nodes) for name in _import_paths(leaf))
    return {file: source for name in names for file, source in user_files(name).items()}


def _import_paths(leaf: Leaf) -> list[str]:
    """The code that a setting's value names."""
    if leaf.key.startswith("ranker.") and leaf.key.endswith((".loss", ".scorer")):
        return [name for name in listed(leaf.value) if "." in name]
    if leaf.key == "metrics.own":
        return list(leaf.value)
    return [leaf.value] if leaf.key.endswith("._target_") else []


def _user_code(target: str) -> str | None:
    sources = user_sources(target)
    return (
        digest({name: hashlib.sha256(text).hexdigest() for name, text in sources.items()})
        if sources
        else None
    )


def _content(path: Path, outputs: set[Path], above: tuple[Path, ...] = ()) -> Any:
    """A file, or a folder's files by name, without hidden ones and without what jobs write."""
    real = path.resolve()
    if not os.access(path, os.R_OK) or real in (*outputs, *above):
        return None
    if not path.is_dir():
        return path if path.is_file() else None
    names = (name for name in os.listdir(path) if not name.startswith((".", "__pycache__")))
    found = {name: _content(path / name, outputs, (*above, real)) for name in names}
    return {name: content for name, content in found.items() if content}


@cache
def versions() -> dict[str, str]:
    """The versions of neurank and the libraries that its figures depend on."""
    return {name: importlib.metadata.version(name) for name in LIBRARIES}


@cache
def code_digest(*packages: str) -> str:
    """A digest of the versions, neurank's top-level modules and the named packages."""
    files = [*PACKAGE.glob("*.py"), *(f for p in packages for f in (PACKAGE / p).rglob("*.py"))]
    return digest(versions(), {file.relative_to(PACKAGE).as_posix(): file for file in files})
