"""A training fold as LightGBM's binned `Dataset`, which the trials of a search share."""

from typing import Any

import lightgbm
import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.reuse import reused
from neurank.rankers.row_order import display_positions

POSITION_BIAS = "lambdarank_position_bias_regularization"
"""With this setting, LightGBM gets the display positions, and learns a bias for each."""
LONGEST_LIST = 10_000
"""LightGBM refuses a longer query."""
MOST_GRADES = 10_000
"""LightGBM walks through every distinct label for each query."""
ALSO_BINNING = ("seed", "device_type", "forcedsplits_filename", "num_threads", "verbosity")
"""What binning reads besides the settings that LightGBM lists as a data set's."""


def binned(train: RankingSet, categories: list[int], params: dict[str, Any]) -> lightgbm.Dataset:
    """The rows as LightGBM bins them for `params`."""
    binning = lightgbm.Dataset(None, params=params).get_params()
    binning |= {name: params[name] for name in ALSO_BINNING if name in params}
    if params["feature_pre_filter"] and "min_data_in_leaf" in params:
        binning["min_data_in_leaf"] = params["min_data_in_leaf"]
    return _dataset(train, categories, binning, POSITION_BIAS in params)


def grades(gains: Floats) -> tuple[Ints, list[float]]:
    """LightGBM wants labels that index a table of gains, so any label can be one."""
    table, places = np.unique(gains, return_inverse=True)
    if len(table) > MOST_GRADES:
        raise NeurankError(
            f"LambdaMART takes up to {MOST_GRADES:,} distinct labels, and this data has "
            f"{len(table):,}. Round the labels, or use ranker=mart."
        )
    return places, table.tolist()


@reused
def _dataset(
    train: RankingSet, categories: list[int], binning: dict[str, Any], with_positions: bool
) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        train.matrix,
        train.labels,
        weight=train.row_weights,
        group=_groups(train.sizes),
        position=display_positions(train, POSITION_BIAS).astype(np.int32)
        if with_positions
        else None,
        categorical_feature=categories,
        params=binning,
    ).construct()


def _groups(sizes: Ints) -> Ints:
    """Query sizes, a list that is too long cut into even parts. Its rows are in random order."""
    parts = -(-sizes // LONGEST_LIST)
    part = np.arange(parts.sum()) - np.repeat(parts.cumsum() - parts, parts)
    return (sizes.repeat(parts) + part) // parts.repeat(parts)
