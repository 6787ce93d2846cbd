"""Named arrays in an `.npz` file of neurank's own, read with their checksums verified."""

import zipfile
import zlib
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurank.errors import FileError
from neurank.io.atomic import whole_file

DAMAGED = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
"""What `zipfile` and NumPy raise, depending on the byte that is wrong."""
PIECES, PIECE_VALUES = 16, 2048
"""The sample of an array by which its compression is tried."""
WORTH_COMPRESSING = 0.5
"""An array is stored as it is unless it shrinks to this share."""


def read_arrays(path: str | PathLike[str]) -> dict[str, NDArray[Any]]:
    """Every array of the file, or a `FileError` if it is absent or damaged."""
    try:
        # `np.load` stops where an array's header tells it to, which can be short of the checksum.
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} fails its checksum")
        with np.load(path) as arrays:
            return dict(arrays)
    except DAMAGED as error:
        raise FileError(path, f"The file is missing or damaged ({error}).") from error


def write_arrays(path: str | PathLike[str], arrays: Mapping[str, Any]) -> None:
    """As `np.savez_compressed`, but whole or not at all, and compressed only where that pays."""
    with (
        whole_file(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            member = f"{name}.npy"
            entry = zipfile.ZipInfo(member) if _hardly_shrinks(array) else member
            with archive.open(entry, "w", force_zip64=True) as file:
                np.save(file, array)


def _hardly_shrinks(array: Any) -> bool:
    """Whether it is large and dense, as weights are. Compressing those takes longer than a fit."""
    values = np.asarray(array)
    if values.size < PIECES * PIECE_VALUES:
        return False
    starts = np.arange(PIECES) * (values.size // PIECES)
    sample = b"".join(values.flat[start : start + PIECE_VALUES].tobytes() for start in starts)
    return len(zlib.compress(sample, 1)) > WORTH_COMPRESSING * len(sample)
