"""Small simulated ranking sets, for tests of rankers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurank.data.columns import ColumnInfo
from neurank.data.ranking_set import RankingSet

COLUMNS = ("s_cat", "s_rev", "price", "noise", "constant")


def lists(
    matrix: ArrayLike, labels: ArrayLike, sizes: ArrayLike, columns: Sequence[str] | None = None
) -> RankingSet:
    """Queries of the given sizes, from consecutive rows."""
    labels, sizes = np.asarray(labels), np.asarray(sizes)
    matrix = np.reshape(matrix, (len(labels), -1))
    queries = [f"q{query:05}" for query in np.repeat(range(len(sizes)), sizes)]
    names = columns or [str(number + 1) for number in range(matrix.shape[1])]
    return RankingSet.from_rows(matrix, names, queries, list(map(str, range(len(labels)))), labels)


def planted(queries: int = 40, seed: int = 0, gaps: bool = False) -> RankingSet:
    """Labels rise with `s_cat` and `s_rev` and fall with `price`, all on unlike scales.

    The first query has one candidate, and the second nothing relevant. With `gaps`, a tenth
    of the values are missing, and all of one more column.
    """
    random = np.random.default_rng(seed)
    sizes = np.r_[1, random.integers(8, 16, queries - 1)]
    causes = random.normal(size=(sizes.sum(), len(COLUMNS)))
    merit = causes[:, :3] @ [0.7, 1.0, -0.5] + random.normal(0, 0.2, len(causes))
    labels = np.digitize(merit, [0.5, 1.5])
    labels[1 : 1 + sizes[1]] = 0
    matrix = causes * [0.001, 300, 2, 10_000, 0] + [0, -50, 40, 0, 7]
    if not gaps:
        return lists(matrix, labels, sizes, COLUMNS)
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    return lists(np.c_[matrix, np.full(len(matrix), np.nan)], labels, sizes, (*COLUMNS, "empty"))


def branded(queries: int, brands: str = "abcdefgh", seed: int = 0) -> RankingSet:
    """Lists whose category `brand` alone decides the label: a, d and f are relevant.

    A twentieth of the rows have no brand. The other columns are noise.
    """
    random = np.random.default_rng(seed)
    codes = random.integers(len(brands), size=queries * 10)
    matrix = np.c_[random.normal(size=(len(codes), len(COLUMNS))), codes]
    matrix[random.random(len(codes)) < 0.05, -1] = np.nan
    labels = np.isin(np.array(list(brands))[codes], list("adf")) & ~np.isnan(matrix[:, -1])
    data = lists(matrix, labels, [10] * queries, (*COLUMNS, "brand"))
    return replace(data, info={"brand": ColumnInfo(vocabulary=tuple(brands))})
