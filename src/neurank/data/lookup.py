"""Finding ids among others."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


def positions(ids: pl.Series, among: pl.Series) -> NDArray[np.int64]:
    """Where each of `ids` first occurs in `among`; -1 if it does not."""
    index = pl.DataFrame({"id": among}).with_row_index().unique("id", keep="first")
    found = pl.DataFrame({"id": ids}).join(index, on="id", how="left", maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()
