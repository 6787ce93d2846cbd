"""Digests that identify an input, and checksums that reveal a damaged file."""

import functools
import hashlib
import json
import os
import zlib
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurank.errors import FileError
from neurank.io.atomic import whole_file


def checksum(file: Path) -> int:
    """The CRC-32 of a file."""
    found = 0
    with file.open("rb") as stream:
        while content := stream.read(1 << 20):
            found = zlib.crc32(content, found)
    return found


def digest(*values: Any) -> str:
    """SHA-256 over plain values, arrays, tables, the content of files, and dataclasses of these."""
    return hashlib.sha256(json.dumps(values, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, pl.Series):
        return value.to_frame()
    if isinstance(value, pl.DataFrame):
        # Row hashes hold for one version of polars, and that version is digested beside them.
        return [value.columns, value.hash_rows().to_numpy() if len(value) else None]
    if isinstance(value, Path):
        return file_digest(value)
    if is_dataclass(value):
        names = (field.name for field in fields(value) if field.name != "id_columns")
        return {name: getattr(value, name) for name in names}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"Cannot digest a {type(value).__name__}.")


def file_digest(path: str | Path) -> str:
    """SHA-256 of a file, which is read once while it stays the same."""
    if not Path(path).is_file():
        raise FileError(path, "There is no such file. Check the path.")
    status = Path(path).stat()
    return _sha256(Path(path).resolve(), status.st_size, status.st_ctime_ns)


def folder_digest(folder: Path) -> str:
    """SHA-256 of the files' names and content, without dot-files, which hold download dates."""
    digest, found = hashlib.sha256(), os.walk(folder, followlinks=True)
    for path in sorted(Path(parent, file) for parent, _, files in found for file in files):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            digest.update(name.as_posix().encode() + file_digest(path).encode())
    return digest.hexdigest()


def table_digest(table: pl.DataFrame) -> str:
    """A digest of a set of rows that holds across versions, to compare stored jobs by."""
    return hashlib.sha256(table.sort(pl.all()).write_csv().encode()).hexdigest()[:16]


def write_checked(path: Path, values: Mapping[str, Any]) -> None:
    """Write a JSON object, with a `checksum` of its values."""
    stored = json.loads(json.dumps(dict(values)))
    with whole_file(path) as draft:
        draft.write_text(
            json.dumps(stored | {"checksum": _values_checksum(stored)}, indent=2) + "\n"
        )


def read_checked(path: Path) -> dict[str, Any]:
    """The values that `write_checked` wrote, or a `FileError` if the file is absent or damaged.

    A file of format 1 may lack the checksum.
    """
    try:
        values = dict(json.loads(path.read_bytes()))
    except FileNotFoundError as error:
        raise FileError(path, "is missing") from error
    except (OSError, ValueError, TypeError) as error:
        raise FileError(path, "is damaged") from error
    unchecked = values.get("format") == 1 and "checksum" not in values
    if not unchecked and values.pop("checksum", None) != _values_checksum(values):
        raise FileError(path, "is damaged or was edited")
    return values


@functools.cache
def _sha256(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _values_checksum(values: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())
