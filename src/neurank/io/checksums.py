"""Checksums, by which a damaged file is noticed."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from neurank.errors import FileError
from neurank.io.atomic import whole_file


def checksum(file: Path) -> int:
    """The CRC-32 of a file."""
    return zlib.crc32(file.read_bytes())


def table_digest(table: pl.DataFrame) -> str:
    """A digest of a set of rows that holds across versions, to compare stored jobs by."""
    return hashlib.sha256(table.sort(pl.all()).write_csv().encode()).hexdigest()[:16]


def write_checked(path: Path, values: Mapping[str, Any]) -> None:
    """Write a JSON object, with a `checksum` of its values."""
    stored = json.loads(json.dumps(dict(values)))
    with whole_file(path) as draft:
        draft.write_text(json.dumps(stored | {"checksum": _of(stored)}, indent=2) + "\n")


def read_checked(path: Path, keys_of_format1: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The values that `write_checked` wrote, or a `FileError` if the file is absent or damaged.

    Files of format 1 have no checksum. One passes if it has no keys but `keys_of_format1`.
    """
    try:
        values = dict(json.loads(path.read_bytes()))
    except FileNotFoundError as error:
        raise FileError(path, "is missing") from error
    except (OSError, ValueError, TypeError) as error:
        raise FileError(path, "is damaged") from error
    unchecked = values.get("format") == 1 and values.keys() <= keys_of_format1
    if not unchecked and values.pop("checksum", None) != _of(values):
        raise FileError(path, "is damaged or was edited")
    return values


def _of(values: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())
