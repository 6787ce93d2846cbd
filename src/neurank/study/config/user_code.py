"""Find the source of a user's module and of their other modules that it imports."""

import ast
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from neurank.study.config.nodes import is_library

INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())

_last_read: dict[str, tuple[ModuleSpec | None, bytes]] = {}


def user_sources(target: str) -> dict[str, bytes]:
    """The source behind an import path, by module. Nothing is imported to find it.

    Imports inside functions count too. Installed packages count only if `target` is in them.
    """
    return _walk(target)[0]


def user_files(target: str) -> dict[str, bytes]:
    """As `user_sources` without installed packages, by the path under which each is importable."""
    files = {}
    for name, source in user_sources(target).items():
        spec = _find(name)
        assert spec is not None
        if not _is_installed(spec):
            is_package = spec.submodule_search_locations is not None
            files[name.replace(".", "/") + ("/__init__.py" if is_package else ".py")] = source
    return files


def package_versions(target: str) -> dict[str, str]:
    """The versions of the other installed packages that the code behind `target` imports."""
    names = (name for package in _walk(target)[1] for name in _distributions().get(package, ()))
    return {name: importlib.metadata.version(name) for name in names}


_distributions = cache(importlib.metadata.packages_distributions)


def _walk(target: str) -> tuple[dict[str, bytes], set[str]]:
    root, found, waiting, seen = target.partition(".")[0], {}, [target], set()
    installed = set()
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in seen or package == "neurank" or is_library(name):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0] or name)
        spec = _find(name)
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            continue
        if package == root or not _is_installed(spec):
            found[name] = _source(name, spec.origin)
            waiting += _imports(found[name], spec.parent)
        else:
            installed.add(package)
    return found, installed


def _is_installed(spec: ModuleSpec) -> bool:
    return any(map(Path(str(spec.origin)).is_relative_to, INSTALLED))


def _find(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if name == "__main__" and (script := getattr(sys.modules[name], "__file__", None)):
        return ModuleSpec(name, None, origin=script)
    if not parent:
        with suppress(ValueError):
            return importlib.util.find_spec(name)
    elif (package := _find(parent)) and (folders := package.submodule_search_locations):
        # By its last word alone, since a namespace package would look for its imported parent.
        spec = PathFinder.find_spec(name.rpartition(".")[2], list(folders))
        if spec:
            spec.name = name
        return spec
    return None


def _source(name: str, file: str) -> bytes:
    """The text that this process runs: a loaded module keeps it until it is loaded again."""
    loaded = getattr(sys.modules.get(name), "__spec__", None)
    then, text = _last_read.get(file, (None, None))
    if text is None or loaded is None or not (then is None or then is loaded):
        text = Path(file).read_bytes()
    _last_read[file] = loaded, text
    return text


@cache
def _imports(source: bytes, package: str | None) -> list[str]:
    names: list[str] = []
    with suppress(SyntaxError):  # Python reports it if the module is ever imported.
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import():
                    names += [alias.name for alias in node.names]
                case ast.ImportFrom():
                    base = "." * node.level + (f"{node.module}." if node.module else "")
                    names += [base + alias.name for alias in node.names]
                case ast.Call(
                    func=ast.Name(id="import_module" | "__import__")
                    | ast.Attribute(attr="import_module"),
                    args=[ast.Constant(value=str(name)), *_],
                ):
                    names.append(name)
    resolved = []
    for name in names:
        with suppress(ImportError):
            resolved.append(importlib.util.resolve_name(name, package))
    return resolved
