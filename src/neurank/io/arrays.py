"""Named arrays in an `.npz` file that neurank wrote, read with their checksums verified."""

import io
import zipfile
import zlib
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurank.errors import FileError

DAMAGED = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
"""What `zipfile` and NumPy raise, depending on the byte that is wrong."""


def read_arrays(path: str | PathLike[str]) -> dict[str, NDArray[Any]]:
    """Every array of the file, or a `FileError` if it is absent or damaged.

    `np.load` stops where an array's header tells it to, which can be short of the checksum.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
    except DAMAGED as error:
        raise FileError(path, f"The file is missing or damaged ({error}).") from error
