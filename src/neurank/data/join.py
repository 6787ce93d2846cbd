"""A user's own columns and vectors, keyed by query id, document id or both."""

import logging
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.frame import NAMES, feature_matrix
from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError
from neurank.io.files import check_unpacking, shorten
from neurank.io.table import Table
from neurank.io.table_file import read_table

KEYS = {
    "query": (*NAMES["query"], "queries", "query_ids", "qids", "person", "user_id", "user"),
    "document": (*NAMES["document"], "documents", "document_ids", "doc_ids", "venues", "venue_ids"),
}
BARE_KEYS = ("id", "ids", "key", "keys", "Unnamed: 0", "__index_level_0__")
"""Names that stand for the document id in a file without any of `KEYS`."""

_DAMAGED = (
    OSError,
    ValueError,
    EOFError,
    MemoryError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)

log = logging.getLogger(__name__)


def join(data: RankingSet, path: str | Path) -> RankingSet:
    """`data` with the file's columns after its own. A row that the file lacks gets NaN."""
    keys, names, matrix = _read(path, KEYS)
    if taken := [name for name in names if name in data.columns]:
        raise FileError(path, f"The data already has a column '{taken[0]}'. Rename the file's.")
    ids = data.ids().select(keys.columns)
    index = ids.join(keys.with_row_index(), on=keys.columns, how="left", maintain_order="left")
    found, by = index["index"].is_not_null().to_numpy(), " and ".join(keys.columns)
    if not found.any():
        theirs, ours = (shorten(" ".join(table.row(0))) for table in (keys, ids))
        raise FileError(
            path,
            f"No id matches by {by}: the file has ids like '{theirs}', and the data like '{ours}'. "
            "Name the id column query or document, and use the data's ids.",
        )
    report = log.info if found.all() else log.warning
    report(
        "%s: %d columns joined by %s, covering %s of %s rows (%.1f%%).",
        *(path, len(names), by, f"{found.sum():,}", f"{len(found):,}", 100 * found.mean()),
    )
    joined = np.hstack([data.matrix, matrix[index["index"].fill_null(0).to_numpy()]])
    joined[~found, len(data.columns) :] = np.nan
    return replace(data, matrix=joined, columns=(*data.columns, *names))


def read_vectors(path: str | Path) -> tuple[list[str], NDArray[np.float32]]:
    """Venue ids and a vector for each, from a table or an .npz file."""
    keys, _, matrix = _read(path, {"document": KEYS["document"]})
    return keys["document"].to_list(), matrix


def _read(
    path: str | Path, kinds: dict[str, tuple[str, ...]]
) -> tuple[pl.DataFrame, list[str], NDArray[np.float32]]:
    """The file's ids, by kind, and its named columns."""
    names = [name for names in (*kinds.values(), BARE_KEYS) for name in names]
    table = _npz(path) if Path(path).suffix.lower() == ".npz" else read_table(path, expect=names)
    found = {kind: column for kind in kinds if (column := table.find(*kinds[kind]))}
    found = found or {"document": table.need("document", *BARE_KEYS)}
    keys = pl.DataFrame({kind: table.ids(column) for kind, column in found.items()})
    repeated = ~keys.to_struct().is_first_distinct()
    table.refuse(repeated, [*found.values()][-1], "appears twice", "Keep one row for each id.")
    if label := table.find(*NAMES["label"][:2]):
        log.warning("%s: '%s' is left out, as labels are not features.", path, label)
    return keys, *feature_matrix(table, [*found.values(), label])


def _npz(path: str | Path) -> Table:
    """Arrays with an entry a row; or else one vector an array, named by its id."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacking(path, unpacked, Path(path).stat().st_size)
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: np.asarray(file[name]) for name in file.files}
    except _DAMAGED as error:
        raise FileError(
            path,
            f"It cannot be read ({error}). Save vectors of one length, without Python objects: "
            "np.savez(FILE, ids=np.array(ids, dtype=str), vectors=matrix).",
        ) from None
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufSU":
            raise FileError(path, f"'{name}' is neither a list nor a matrix of numbers or ids.")
    heads = Table(path, pl.DataFrame(schema=dict.fromkeys(arrays, pl.String)))
    keyed = heads.find(*KEYS["query"], *KEYS["document"], *BARE_KEYS)
    if len({len(array) if keyed else array.shape for array in arrays.values()}) != 1:
        shapes = shorten(
            ", ".join(
                {array.shape: f"{name} {array.shape}" for name, array in arrays.items()}.values()
            )
        )
        raise FileError(
            path, f"The arrays differ in length: {shapes}. Give ids, and a vector for each."
        )
    if not keyed:
        arrays = {
            "id": np.array(list(arrays)),
            "vector": np.stack([a.ravel() for a in arrays.values()]),
        }
    columns = {
        name: np.strings.decode(array, errors="replace") if array.dtype.kind == "S" else array
        for name, array in arrays.items()
    }
    return Table(path, pl.DataFrame([pl.Series(name, array) for name, array in columns.items()]))
