"""A training fold as LightGBM's binned `Dataset`, which the trials of a search share."""

from typing import Any

import lightgbm
import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.reuse import reused

LONGEST_LIST = 10_000
"""LightGBM refuses a longer query."""
MOST_GRADES = 10_000
"""LightGBM walks through every distinct label for each query."""
ALSO_BINNING = ("seed", "device_type", "forcedsplits_filename", "num_threads", "verbosity")
"""What binning reads besides the settings that LightGBM lists as a data set's."""


def binned(train: RankingSet, categories: list[int], params: dict[str, Any]) -> lightgbm.Dataset:
    """The rows as LightGBM would bin them for `params`. Train with `feature_pre_filter` off."""
    binning = lightgbm.Dataset(None, params=params).get_params()
    binning |= {name: params[name] for name in ALSO_BINNING if name in params}
    return _bins(train, categories, binning).for_leaves_of(params.get("min_data_in_leaf", 20))


def grades(gains: Floats) -> tuple[Ints, list[float]]:
    """LightGBM wants labels that index a table of gains, so any label can be one."""
    table, places = np.unique(gains, return_inverse=True)
    if len(table) > MOST_GRADES:
        raise NeurankError(
            f"LambdaMART takes up to {MOST_GRADES:,} distinct labels, and this data has "
            f"{len(table):,}. Round the labels, or use ranker=mart."
        )
    return places, table.tolist()


class _Bins:
    """LightGBM drops the columns that no split into large enough leaves can use.

    That changes which columns a tree draws, so the bins serve only the sizes of leaves that keep
    the same columns. Larger leaves never keep more, which makes those sizes a range.
    """

    def __init__(self, train: RankingSet, categories: list[int], binning: dict[str, Any]) -> None:
        self.train, self.categories, self.binning = train, categories, binning
        self.kept: list[bool] = []
        self.sizes: list[int] = []

    def for_leaves_of(self, size: int) -> lightgbm.Dataset:
        if not (self.sizes and min(self.sizes) <= size <= max(self.sizes)):
            self.rows = lightgbm.Dataset(
                self.train.matrix,
                self.train.labels,
                weight=self.train.row_weights,
                group=_groups(self.train.sizes),
                categorical_feature=self.categories,
                params=self.binning | {"min_data_in_leaf": size},
            ).construct()
            # With the filter on, LightGBM would refuse to train with smaller leaves.
            self.rows.params = {**(self.rows.params or {}), "feature_pre_filter": False}
            kept = [self.rows.feature_num_bin(i) > 0 for i in range(len(self.train.columns))]
            self.sizes = [*self.sizes, size] if kept == self.kept else [size]
            self.kept = kept
        return self.rows


_bins = reused(_Bins)


def _groups(sizes: Ints) -> Ints:
    """Query sizes, a list that is too long cut into even parts. Its rows are in random order."""
    parts = -(-sizes // LONGEST_LIST)
    part = np.arange(parts.sum()) - np.repeat(parts.cumsum() - parts, parts)
    return (sizes.repeat(parts) + part) // parts.repeat(parts)
