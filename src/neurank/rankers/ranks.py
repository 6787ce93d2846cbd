"""Each value's rank within its list, as a further input of any ranker."""

from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.io.spill import new_array
from neurank.rankers.neural.batches import ListBatches

TOP_RANK = 127
"""The rank of the top of a list, so that a rank fits in one byte."""

Array = TypeVar("Array", bound=Any)


def list_ranks(columns: Array, mask: Array, xp: ModuleType) -> Array:
    """Each value's mid-rank in its list, between -TOP_RANK and TOP_RANK. A missing one gets 0.

    That is the share of the list's values that are lower, less the share that are higher.

    Args:
        columns: Queries by candidates by columns.
        mask: Queries by candidates, and false where a list is padded.
        xp: The library of the arrays: `torch` inside a network, and otherwise `numpy`.

    Example:
        >>> values = np.array([[[0.3], [9.0], [0.3], [np.nan]]])
        >>> list_ranks(values, np.ones((1, 4), bool), np).ravel().tolist()
        [-42, 85, -42, 0]
    """
    present = mask[..., None] & ~xp.isnan(columns)
    # Equal values keep their order in both sorts, so they cancel in the difference.
    from_bottom = _sorted_places(xp.where(present, columns, xp.inf), xp)
    from_top = _sorted_places(xp.where(present, -columns, xp.inf), xp)
    lead = xp.asarray(xp.where(present, from_bottom - from_top, 0), dtype=xp.float64)
    count = present.sum(1)[:, None].clip(min=1)
    ranks: Array = xp.asarray((TOP_RANK * lead / count).round(), dtype=xp.int8)
    return ranks


def rank_name(column: str) -> str:
    """The name of the column that holds the ranks of `column`."""
    return f"rank({column})"


def rank_columns(data: RankingSet) -> set[str]:
    """The columns that hold the ranks of another."""
    return set(map(rank_name, data.columns)).intersection(data.columns)


def columns_to_rank(train: RankingSet) -> list[str]:
    """The numbers that vary within some list, are no part of a vector, and have no ranks yet."""
    ranks = rank_columns(train)
    skipped = {*train.categories, *ranks}
    return [
        name
        for name, varies in zip(train.columns, varies_within_queries(train), strict=True)
        if varies and not (name in skipped or rank_name(name) in ranks or train.about(name).block)
    ]


def with_ranks(data: RankingSet, columns: Sequence[str]) -> RankingSet:
    """`data` with the ranks of `columns`, from -1 to 1, after its own columns."""
    if not columns:
        return data
    places, width = [data.columns.index(name) for name in columns], len(data.columns)
    matrix = new_array((len(data.matrix), width + len(columns)))
    matrix[:, :width] = data.matrix
    for lists in ListBatches(data.offsets):
        values: NDArray[Any] = data.matrix[lists.rows][..., places]
        ranks = list_ranks(values, lists.mask, np)
        matrix[lists.rows[lists.mask], width:] = ranks[lists.mask] / TOP_RANK
    return replace(data, matrix=matrix, columns=(*data.columns, *map(rank_name, columns)))


def varies_within_queries(data: RankingSet) -> NDArray[np.bool_]:
    """For each column, whether some list has two values of it."""
    varies = np.zeros(len(data.columns), bool)
    for first in range(0, len(data), 256):
        offsets = data.offsets[first : first + 257]
        rows = data.matrix[offsets[0] : offsets[-1], ~varies]
        starts = offsets[:-1] - offsets[0]
        varies[~varies] = (np.fmax.reduceat(rows, starts) > np.fmin.reduceat(rows, starts)).any(0)
    return varies


def _sorted_places(columns: Any, xp: ModuleType) -> Any:
    """Where each value comes when its list is sorted."""
    order = xp.argsort(columns, axis=1, stable=True)
    query, place, column = (xp.arange(size) for size in order.shape)
    places = xp.empty_like(order)
    places[query[:, None, None], order, column] = place[:, None]
    return places
