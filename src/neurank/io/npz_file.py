"""A user's `.npz` file of ids and vectors, as a `Table`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from neurank.errors import FileError
from neurank.io.arrays import DAMAGED
from neurank.io.faults import shorten
from neurank.io.files import check_zip
from neurank.io.table import Table, normal_name


def read_npz(path: str | Path, keys: Sequence[str]) -> Table:
    """Arrays with one entry per row if one is among `keys`, or else a vector under each id."""
    try:
        check_zip(path)
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: np.asarray(file[name]) for name in file.files}
        arrays = {n: np.strings.decode(a) if a.dtype.kind == "S" else a for n, a in arrays.items()}
    except (*DAMAGED, MemoryError) as error:
        raise FileError(
            path,
            f"It cannot be read ({error}). Save vectors of one length, without Python objects: "
            "np.savez(FILE, ids=np.array(ids, dtype=str), vectors=matrix).",
        ) from None
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufSU":
            raise FileError(path, f"'{name}' is neither a list nor a matrix of numbers or ids.")
    keyed = not set(map(normal_name, keys)).isdisjoint(map(normal_name, arrays))
    if len({len(array) if keyed else array.shape for array in arrays.values()}) != 1:
        by_shape = {array.shape: f"{name} {array.shape}" for name, array in arrays.items()}
        shapes = shorten(", ".join(by_shape.values()))
        raise FileError(
            path, f"The arrays differ in length: {shapes}. Give ids, and a vector for each."
        )
    if not keyed:
        arrays = {
            "id": np.array(list(arrays)),
            "vector": np.stack([a.ravel() for a in arrays.values()]),
        }
    return Table(path, pl.DataFrame([pl.Series(name, array) for name, array in arrays.items()]))
