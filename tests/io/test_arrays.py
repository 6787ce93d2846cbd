"""Arrays in neurank's own `.npz` files."""

import zipfile

import numpy as np
import pytest

from neurank.errors import FileError
from neurank.io.arrays import read_arrays, write_arrays

ARRAYS = {
    "weights": np.random.default_rng(0).normal(size=(400, 500)).T,
    "counts": np.arange(200_000) % 3,
    "names": ["a", "b"],
}


def test_only_arrays_that_shrink_are_compressed_and_all_come_back(tmp_path):
    write_arrays(file := tmp_path / "arrays.npz", ARRAYS)
    with zipfile.ZipFile(file) as archive:
        stored = [x.filename for x in archive.infolist() if x.compress_type == zipfile.ZIP_STORED]
    assert stored == ["weights.npy"]
    np.testing.assert_equal(read_arrays(file), ARRAYS)


def test_a_wrong_byte_in_an_uncompressed_array_is_noticed(tmp_path):
    write_arrays(file := tmp_path / "arrays.npz", ARRAYS)
    content = bytearray(file.read_bytes())
    content[100_000] ^= 1
    file.write_bytes(content)
    with pytest.raises(FileError, match="damaged"):
        read_arrays(file)
