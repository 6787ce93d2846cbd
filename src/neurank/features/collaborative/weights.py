"""Sparse weights from venue to venue. Each keeps only its strongest, so any catalogue fits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_matrix

from neurank.features.collaborative.search import batch_size


def strongest(
    weights: Callable[[slice], csr_matrix | NDArray[Any]],
    shape: tuple[int, int],
    kept: int,
    step: int | None = None,
) -> csr_matrix:
    """A matrix with the `kept` largest magnitudes of each row. `weights` gives `step` rows."""
    blocks, step = [], step or batch_size(shape[1])
    for start in range(0, shape[0], step):
        block = weights(slice(start, start + step)).astype(np.float32)
        rows = block if isinstance(block, np.ndarray) else np.split(block.data, block.indptr[1:-1])
        for values in rows:
            if len(values) > kept:
                values[np.argpartition(-np.abs(values), kept)[kept:]] = 0
        block = csr_matrix(block)
        block.eliminate_zeros()
        blocks.append(block.copy())  # The copy lets go of the room of what was dropped.
    return stacked(blocks, shape[1])


def stacked(blocks: list[csr_matrix], width: int) -> csr_matrix:
    """The rows of all blocks, of which there may be none."""
    return sparse.vstack([csr_matrix((0, width), dtype=np.float32), *blocks], format="csr")


def packed(weights: csr_matrix) -> dict[str, Any]:
    """A square matrix as arrays that can be saved."""
    return {"values": weights.data, "columns": weights.indices, "offsets": weights.indptr}


def unpacked(arrays: dict[str, Any]) -> csr_matrix:
    """The matrix that was `packed`."""
    size = len(arrays["offsets"]) - 1
    return csr_matrix((arrays["values"], arrays["columns"], arrays["offsets"]), (size, size))
