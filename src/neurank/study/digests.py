"""Digests of all that decides a result: settings, data, files and code."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import json
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import neurank
from neurank.io.files import file_digest

PACKAGE = Path(neurank.__file__).parent
LIBRARIES = (
    *("neurank", "torch", "pytorch-lightning", "lightgbm", "scikit-learn"),
    *("numpy", "scipy", "polars", "numba", "optuna"),
)


def digest(*values: Any) -> str:
    """SHA-256 over plain values, arrays, tables, the content of paths, and dataclasses of these."""
    return hashlib.sha256(json.dumps(values, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, pl.Series):
        return value.to_frame()
    if isinstance(value, pl.DataFrame):
        # Row hashes hold for one version of polars, and that version is digested beside them.
        return [value.columns, value.hash_rows().to_numpy() if len(value) else None]
    if isinstance(value, Path) and value.is_dir():
        files = (f for f in value.rglob("*") if f.is_file())
        return {str(f.relative_to(value)): f for f in files if not f.name.startswith(".")}
    if isinstance(value, Path):
        return file_digest(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"Cannot digest a {type(value).__name__}.")


def table_digest(table: pl.DataFrame) -> str:
    """A digest of a set of rows that holds across versions, to compare stored jobs by."""
    return hashlib.sha256(table.sort(pl.all()).write_csv().encode()).hexdigest()[:16]


def node_digest(node: Mapping[str, Any]) -> str:
    """A digest of a config node that counts files by content and a user's code by its source."""
    return digest({key: _source(key, value) or value for key, value in leaves(node)})


def sources_digest(node: Mapping[str, Any]) -> str:
    """A digest of just the files and the code that a config node names."""
    return digest({key: found for key, value in leaves(node) if (found := _source(key, value))})


def own_code_digest(node: Mapping[str, Any]) -> str | None:
    """A digest of the user's code that a config node names, if it names any."""
    found = {_outside_code(value) for key, value in leaves(node) if key.endswith("_target_")}
    return digest(sorted(filter(None, found)))[:16] if any(found) else None


def leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A node's settings by dotted key, less where things are cached."""
    for name, value in node.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{name}.")
        elif name != "cache":
            yield f"{prefix}{name}", value


def _source(key: str, value: Any) -> list[Any] | None:
    if key.endswith("_target_"):
        return [value, _outside_code(value)]
    return [Path(value)] if names_file(key, value) else None


def names_file(key: str, value: Any) -> bool:
    """Whether a setting is the path of an input."""
    return (
        key.rpartition(".")[2] in ("path", "join", "model", "qrels", "profile")
        and isinstance(value, str)
        and Path(value).exists()
    )


@cache
def versions() -> dict[str, str]:
    """The versions of neurank and the libraries that its figures depend on."""
    return {name: importlib.metadata.version(name) for name in LIBRARIES}


@cache
def code_digest(*packages: str) -> str:
    """A digest of the versions, neurank's top-level modules and the named packages."""
    files = [*PACKAGE.glob("*.py"), *(f for p in packages for f in (PACKAGE / p).rglob("*.py"))]
    return digest(versions(), {file.relative_to(PACKAGE).as_posix(): file for file in files})


@cache
def _outside_code(target: str) -> str | None:
    """A digest of the user's module behind an imported `target`, and of their own that it uses."""
    root = target.partition(".")[0]
    if root == "neurank":
        return None
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), str(PACKAGE))
    found: dict[str, Path] = {}
    waiting = [target]
    while waiting:
        name = waiting.pop()
        if "." in name:
            waiting.append(name.rpartition(".")[0])
        source = getattr(sys.modules.get(name), "__file__", None)
        if name in found or not source or not source.endswith(".py"):
            continue
        if name.partition(".")[0] == root or not any(map(Path(source).is_relative_to, libraries)):
            found[name] = Path(source)
            waiting += _imports(found[name], sys.modules[name].__package__)
    return digest(found)


def _imports(source: Path, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
