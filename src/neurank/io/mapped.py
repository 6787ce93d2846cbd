"""Matrices in `.npy` files that are mapped to memory, so that all processes share one copy."""

import errno
import hashlib
import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurank.errors import FileError
from neurank.io.atomic import whole_file
from neurank.io.checksums import checksum, read_checked, write_checked
from neurank.io.spill import fits, mapping_of, new_array, read_rows

T = TypeVar("T")
Matrix = NDArray[np.float32]
Rows = NDArray[np.int64]

BLOCK_CELLS = 1 << 22


def write_matrix(path: Path, matrix: Matrix, rows: Rows | None = None) -> None:
    """Write a matrix, or some of its rows, with the file's checksum beside it."""
    shape = len(matrix if rows is None else rows), matrix.shape[1]
    header = {"descr": matrix.dtype.str, "fortran_order": False, "shape": shape}
    # `np.save` would need a copy of the rows, and its error does not tell a full disk.
    with whole_file(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(block.tobytes() for block in row_blocks(matrix, rows))
    write_checked(path.with_suffix(".json"), {"file": checksum(path)})


def map_matrix(path: Path) -> Matrix:
    """A written matrix, once its checksum is verified. Writing into it leaves the file as it is."""
    written = read_checked(path.with_suffix(".json"))["file"]
    if not path.is_file() or checksum(path) != written:
        raise FileError(path, "The file is missing or damaged. Save it again.")
    return np.asarray(mapped_copy(lambda mode: np.load(path, mmap_mode=mode)))


def mapped_copy(map_with: Callable[[Any], T]) -> T:
    """A mapping that is copied on write, or read-only if Linux finds it too large for that."""
    try:
        return map_with("c")
    except OSError as error:
        if error.errno != errno.ENOMEM:
            raise
        return map_with("r")


def is_mapped(matrix: Matrix) -> bool:
    """Whether this is all of a mapped matrix, and is read-only, so that it equals its file."""
    return isinstance(matrix.base, np.memmap) and not matrix.flags.writeable


def freeze(matrix: Matrix) -> None:
    """Make a matrix read-only if it is mapped. Nothing may have been written into it."""
    if isinstance(matrix.base, np.memmap):
        matrix.flags.writeable = False


def release(matrix: Matrix) -> None:
    """Give back the pages of a frozen matrix. They come from the file again when they are read."""
    if is_mapped(matrix) and hasattr(mmap, "MADV_DONTNEED"):
        _mapping(matrix).base.madvise(mmap.MADV_DONTNEED)


def row_blocks(matrix: Matrix, rows: Rows | None = None) -> Iterator[Matrix]:
    """A matrix, or some of its rows, in blocks. Of a frozen one, a block at a time is resident."""
    step = max(1, BLOCK_CELLS // max(1, matrix.shape[1]))
    for start in range(0, max(1, len(matrix if rows is None else rows)), step):
        part = slice(start, start + step)
        yield matrix[part] if rows is None else read_rows(matrix, rows[part])
        release(matrix)


def stacked(blocks: Iterable[Matrix], shape: tuple[int, int]) -> Matrix:
    """Blocks of rows as one matrix, which lies in a file if it is too large for memory."""
    whole, done = new_array(shape), 0
    for block in blocks:
        whole[done : done + len(block)] = block
        done += len(block)
    return whole


def by_column(matrix: Matrix, places: Sequence[int] | slice = slice(None)) -> Matrix:
    """Some columns, each in one piece. It reads the matrix once, and not once per column."""
    columns, done = new_array((matrix[:0, places].shape[1], len(matrix))), 0
    for block in row_blocks(matrix) if len(columns) else ():
        columns[:, done : done + len(block)] = block[:, places].T
        done += len(block)
    return columns


def keep_rows(matrix: Matrix, rows: Rows) -> None:
    """Write some rows of a frozen matrix beside it, for `take_rows` to map."""
    write_matrix(_rows_file(matrix, rows), matrix, rows)


def take_rows(matrix: Matrix, rows: Rows) -> Matrix:
    """`matrix[rows]`, which is mapped if those rows are kept. It is always the caller's own."""
    if mapping_of(matrix) is None and fits(len(rows) * matrix[:1].nbytes):
        return matrix[rows]
    if is_mapped(matrix) and (path := _rows_file(matrix, rows)).exists():
        try:
            return map_matrix(path)
        except FileError:
            keep_rows(matrix, rows)
            return map_matrix(path)
    return stacked(row_blocks(matrix, rows), (len(rows), matrix.shape[1]))


def _mapping(matrix: Matrix) -> Any:
    """The `np.memmap` behind a mapped matrix."""
    return matrix.base


def _rows_file(matrix: Matrix, rows: Rows) -> Path:
    path, name = Path(_mapping(matrix).filename), hashlib.sha256(rows.tobytes()).hexdigest()[:24]
    return path.with_stem(f"{path.stem}-rows-{name}")
