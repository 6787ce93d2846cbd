"""Arrays that lie in a temporary file, mapped to memory, if they are too large to be held.

Code that reads and writes such an array a block of rows at a time needs to know nothing more.
"""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurank.home import is_writable
from neurank.io.atomic import needing_room
from neurank.machine import usable_memory

SMALL_BYTES = 1 << 24
"""An array of up to this size is always held."""
MEMORY_SHARE = 1 / 4
"""A larger one is held if it takes no more than this share of the free memory."""
MOST_RUNS = 4096
"""Asking ahead for more runs of rows than this would slow a file that is in memory already."""

_folder: ContextVar[Path | None] = ContextVar("spill folder", default=None)


class _Spilled(mmap.mmap):
    """The mapping of a file without a name, which goes with its last mapping, even in a crash."""

    descriptor: int


@contextmanager
def spilling_to(folder: str | Path | None) -> Iterator[None]:
    """Keep the files in this folder, and not among the system's, which may lie in memory."""
    token = _folder.set(Path(folder) if folder and is_writable(Path(folder)) else None)
    try:
        yield
    finally:
        _folder.reset(token)


def spill_folder() -> Path:
    """Where large temporary files go."""
    folder = _folder.get() or Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def new_array(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros, in memory or else in a file."""
    if fits(math.prod(shape) * np.dtype(dtype).itemsize):
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=spill_folder()) as file:
        return _mapped(file.fileno(), shape, dtype)


def set_aside(array: NDArray[Any]) -> NDArray[Any]:
    """A copy of the array in a file."""
    with tempfile.TemporaryFile(dir=spill_folder()) as file:
        copy = _mapped(file.fileno(), array.shape, array.dtype)
    copy[:] = array
    return copy


def lengthened(matrix: NDArray[Any], rows: int) -> NDArray[Any]:
    """A matrix from `new_array`, with zeros up to so many rows. It must have no other users."""
    shape = rows, matrix.shape[1]
    if isinstance(matrix.base, _Spilled):
        return _mapped(matrix.base.descriptor, shape, matrix.dtype)
    if fits(math.prod(shape) * matrix.itemsize, held=matrix.nbytes):
        matrix.resize(shape, refcheck=False)  # It remaps the pages, so none is held twice.
        return matrix
    longer = new_array(shape, matrix.dtype)
    longer[: len(matrix)] = matrix
    return longer


def fits(size: int, held: int = 0) -> bool:
    """Whether so many bytes should lie in memory, of which `held` do already."""
    return size <= SMALL_BYTES or size <= MEMORY_SHARE * (usable_memory() + held)


def mapping_of(array: NDArray[Any]) -> mmap.mmap | None:
    """The mapped file that an array lies in, if any."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return owner if isinstance(owner, mmap.mmap) else None


def read_rows(matrix: NDArray[Any], rows: NDArray[np.int64]) -> NDArray[Any]:
    """`matrix[rows]`. A file is first asked for each run of rows, all at once.

    Left alone, the system would wait for one run after another, and read far around each.
    """
    if not matrix.flags.c_contiguous:
        return matrix[rows]
    mapping = mapping_of(matrix)
    if mapping is not None and matrix.size and hasattr(mmap, "MADV_WILLNEED"):
        row_bytes = matrix.strides[0]
        first_byte = matrix.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
        ascending = np.sort(rows, axis=None)
        gaps = np.flatnonzero(np.diff(ascending) > 1)
        if rows.size and len(gaps) < MOST_RUNS:
            starts = first_byte + row_bytes * ascending[np.append(0, gaps + 1)]
            ends = first_byte + row_bytes * (ascending[np.append(gaps, -1)] + 1)
            starts -= starts % mmap.PAGESIZE
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
                mapping.madvise(mmap.MADV_WILLNEED, start, end - start)
    return matrix.take(rows, axis=0)


def _mapped(descriptor: int, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array over all of an open file, which is lengthened for it."""
    size, before = math.prod(shape) * np.dtype(dtype).itemsize, os.fstat(descriptor).st_size
    with needing_room(spill_folder()):
        if hasattr(os, "posix_fallocate") and size > before:
            # Without its room taken now, a full disk would kill the process when a page is written.
            os.posix_fallocate(descriptor, before, size - before)
        os.ftruncate(descriptor, size)
    mapping = _Spilled(descriptor, size)
    mapping.descriptor = os.dup(descriptor)
    weakref.finalize(mapping, os.close, mapping.descriptor)
    return np.ndarray(shape, dtype, buffer=mapping)
