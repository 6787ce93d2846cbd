"""A RankingSet in a folder, from which its matrix is mapped to memory."""

import io
import json
import zlib
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurank.data.columns import ColumnInfo
from neurank.data.precision import Rescaling
from neurank.data.ranking_set import LabelScale, RankingSet, Role
from neurank.data.text.collection import TextCollection, Texts
from neurank.io.arrays import read_arrays
from neurank.io.atomic import whole_file
from neurank.io.mapped import freeze, keep_rows, map_matrix, write_matrix

MOST_FOLDS = 5
"""Each fold that is kept takes the room of the matrix once more."""
REST = "rest.npz"


def save_set(data: RankingSet, folder: str | PathLike[str]) -> None:
    """Write data for `open_set`. The format is for a cache, and may change with any version.

    A fold's queries lie scattered, and rankers need their rows in one piece. So the parts of the
    folds that the data brings are written too, and `take` maps them in place of making a copy.

    Example:
        >>> import tempfile
        >>> data = RankingSet.from_rows([[0.5], [0.5]], ["bm25"], ["q", "q"], ["a", "b"], [0, 1])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save_set(data, folder)
        ...     open_set(folder)
        RankingSet(1 queries, 2 rows, 1 columns)
    """
    folder, arrays = Path(folder), dict[str, Any]()
    for earlier in folder.glob("matrix-*"):
        earlier.unlink()
    # Named by its content, so that a process with an earlier set open never maps this one's rows.
    file = folder / f"matrix-{zlib.crc32(np.ascontiguousarray(data.matrix).data):08x}.npy"
    write_matrix(file, data.matrix)
    rest = vars(data) | {"matrix": file.name}
    if data.roles is not None and data.roles.shape[1] <= MOST_FOLDS:
        freeze(matrix := map_matrix(file))
        for fold in data.roles.T:
            for role in set(fold.tolist()) - {Role.UNUSED}:
                keep_rows(matrix, np.flatnonzero(np.repeat(fold == role, data.sizes)))

    def packed(value: Any) -> Any:
        if isinstance(value, LabelScale | ColumnInfo):
            return asdict(value)
        if isinstance(value, TextCollection | Texts):
            return {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, np.generic):
            return value.item()
        name, kind = f"array{len(arrays)}", type(value).__name__
        if isinstance(value, pl.Series | pl.DataFrame):
            pl.DataFrame(value).write_ipc(buffer := io.BytesIO())
            value = np.frombuffer(buffer.getbuffer(), np.uint8)
        arrays[name] = value
        return [kind, name]

    manifest = np.frombuffer(json.dumps(rest, default=packed).encode(), np.uint8)
    with whole_file(folder / REST) as draft:
        np.savez(draft, manifest=manifest, allow_pickle=False, **arrays)


def open_set(folder: str | PathLike[str]) -> RankingSet:
    """The data that `save_set` wrote, or a `FileError` if a file is absent or damaged.

    The matrix is read-only, and all processes that open the folder share it.
    """
    arrays = read_arrays(Path(folder, REST))
    rest = json.loads(arrays["manifest"].tobytes())

    def unpacked(value: Any) -> Any:
        match value:
            case ["ndarray", name]:
                return arrays[name]
            case ["DataFrame", name]:
                return pl.read_ipc(arrays[name].tobytes())
            case ["Series", name]:
                return unpacked(["DataFrame", name]).to_series()
        return value

    freeze(matrix := map_matrix(Path(folder, str(rest["matrix"]))))
    rest |= {
        "columns": tuple(rest["columns"]),
        "scale": LabelScale(**rest["scale"]),
        "baselines": {name: unpacked(scores) for name, scores in rest["baselines"].items()},
        "role_columns": {role: unpacked(values) for role, values in rest["role_columns"].items()},
        "info": {name: _info(**about) for name, about in rest["info"].items()},
    }
    if collection := rest["collection"]:
        texts = Texts(**{name: unpacked(value) for name, value in collection["texts"].items()})
        rest["collection"] = TextCollection(texts, unpacked(collection["candidates"]))
    rest |= {name: unpacked(value) for name, value in rest.items() if isinstance(value, list)}
    return RankingSet(**rest | {"matrix": matrix})


def _info(
    vocabulary: list[str] | None, rescaling: dict[str, Any] | None, **others: Any
) -> ColumnInfo:
    return ColumnInfo(
        vocabulary=None if vocabulary is None else tuple(vocabulary),
        rescaling=None if rescaling is None else Rescaling(**rescaling),
        **others,
    )
