"""Matrices in files that are mapped to memory, so that all processes share one copy of them."""

import hashlib
import mmap
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from neurank.errors import FileError
from neurank.io.atomic import whole_file

Matrix = NDArray[np.float32]
Rows = NDArray[np.int64]

BLOCK_CELLS = 1 << 22
TRAILER = 24
"""A file ends with three 64-bit numbers: its rows, its columns and its CRC-32."""


class _Mapping(mmap.mmap):
    """The memory behind a mapped matrix."""

    path: Path
    checksum: int


def write_matrix(path: Path, matrix: Matrix, rows: Rows | None = None) -> int:
    """Write a matrix, or some of its rows, and return the checksum."""
    shape = np.array([len(matrix if rows is None else rows), matrix.shape[1]], np.int64)
    checksum = 0
    with whole_file(path) as draft, draft.open("wb") as file:
        for block in chain[np.ndarray](row_blocks(matrix, rows), [shape]):
            content = block.tobytes()
            checksum = zlib.crc32(content, checksum)
            file.write(content)
        file.write(np.int64(checksum).tobytes())
    return checksum


def map_matrix(path: Path, checksum: int | None = None) -> Matrix:
    """A written matrix, once its checksum is verified. Writing into it leaves the file as it is."""
    try:
        with path.open("rb") as file:
            mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_COPY)
            found, left = 0, len(mapping) - 8
            while left > 0 and (content := file.read(min(left, 1 << 20))):
                found, left = zlib.crc32(content, found), left - len(content)
        rows, columns, written = np.frombuffer(mapping[-TRAILER:], np.int64).tolist()
    except (FileNotFoundError, ValueError) as error:
        raise FileError(path, "The file is missing or damaged. Save it again.") from error
    whole = 4 * rows * columns + TRAILER == len(mapping)
    if not whole or found != written or checksum not in (None, found):
        raise FileError(path, "The file is damaged. Save it again.")
    mapping.path, mapping.checksum = path, found
    return np.ndarray((rows, columns), np.float32, mapping)


def is_mapped(matrix: Matrix) -> bool:
    """Whether this is all of a mapped matrix, and is read-only, so that it equals its file."""
    return isinstance(matrix.base, _Mapping) and not matrix.flags.writeable


def freeze(matrix: Matrix) -> None:
    """Make a matrix read-only if it is mapped. Nothing may have been written into it."""
    if isinstance(matrix.base, _Mapping):
        matrix.flags.writeable = False


def release(matrix: Matrix) -> None:
    """Give back the pages of a frozen matrix. They come from the file again when they are read."""
    if is_mapped(matrix) and hasattr(mmap, "MADV_DONTNEED"):
        _mapping(matrix).madvise(mmap.MADV_DONTNEED)


def row_blocks(matrix: Matrix, rows: Rows | None = None) -> Iterator[Matrix]:
    """A matrix, or some of its rows, in blocks. Of a frozen one, a block at a time is resident."""
    step = max(1, BLOCK_CELLS // max(1, matrix.shape[1]))
    for start in range(0, max(1, len(matrix if rows is None else rows)), step):
        yield matrix[start : start + step] if rows is None else matrix[rows[start : start + step]]
        release(matrix)


def keep_rows(matrix: Matrix, rows: Rows) -> None:
    """Write some rows of a frozen matrix beside it, for `take_rows` to map."""
    if not (path := _rows_file(matrix, rows)).exists():
        write_matrix(path, matrix, rows)


def take_rows(matrix: Matrix, rows: Rows) -> Matrix:
    """`matrix[rows]`, which is mapped if those rows are kept. It is always the caller's own."""
    if not is_mapped(matrix):
        return matrix[rows]
    if (path := _rows_file(matrix, rows)).exists():
        try:
            return map_matrix(path)
        except FileError:
            return map_matrix(path, write_matrix(path, matrix, rows))
    taken, done = np.empty((len(rows), matrix.shape[1]), np.float32), 0
    for block in row_blocks(matrix, rows):
        taken[done : done + len(block)] = block
        done += len(block)
    return taken


def derived(matrix: Matrix, recipe: str, compute: Callable[[], Matrix]) -> Matrix:
    """What `compute` makes of a frozen matrix, mapped from a file beside it.

    `recipe` is a digest of all else that it depends on. Only the latest recipe's file is kept.
    """
    mapping = _mapping(matrix)
    if not os.access(mapping.path.parent, os.W_OK):
        return compute()
    prefix = f"derived-{mapping.path.stem}-{mapping.checksum:08x}-"
    path = mapping.path.with_name(f"{prefix}{recipe[:24]}{mapping.path.suffix}")
    with FileLock(mapping.path.with_name(f"{prefix}.lock")):
        with suppress(FileError):
            return map_matrix(path)
        for earlier in path.parent.glob(f"{prefix}*{path.suffix}"):
            with suppress(PermissionError):  # Windows keeps a file that is mapped.
                earlier.unlink()
        return map_matrix(path, write_matrix(path, compute()))


def _mapping(matrix: Matrix) -> _Mapping:
    assert isinstance(matrix.base, _Mapping)
    return matrix.base


def _rows_file(matrix: Matrix, rows: Rows) -> Path:
    mapping, name = _mapping(matrix), hashlib.sha256(rows.tobytes()).hexdigest()[:24]
    return mapping.path.with_name(f"rows-{mapping.checksum:08x}-{name}{mapping.path.suffix}")
