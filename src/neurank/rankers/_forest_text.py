"""A forest in LightGBM's text format, in which all trees are saved, scored and exported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurank.rankers._lightgbm_text import MISSING_GO_LEFT, NAN_IS_MISSING
from neurank.rankers._tree_shuffles import Nodes


def forest_text(trees: Sequence[Nodes], columns: int, params: Mapping[str, Any]) -> str:
    """The model of these trees, which notes the `params` that it was grown with."""
    blocks = [f"Tree={number}\n{_tree(nodes)}\n\n" for number, nodes in enumerate(trees)]
    head = _lines(
        version=["v4"],
        num_class=[1],
        num_tree_per_iteration=[1],
        label_index=[0],
        max_feature_idx=[columns - 1],
        objective=["regression"],
        feature_names=[f"Column_{column}" for column in range(columns)],
        feature_infos=["[-inf:inf]"] * columns,
        tree_sizes=[len(block) for block in blocks],
    )
    notes = "".join(f"[{name}: {value}]\n" for name, value in params.items())
    tail = f"end of trees\n\nparameters:\n{notes}\nend of parameters\n"
    return "".join([f"tree\naverage_output\n{head}\n", *blocks, tail])


def _tree(nodes: Nodes) -> str:
    """Splits and leaves are numbered apart, and a child that is leaf n is written as -n - 1."""
    inner = nodes["left"] > 0
    splits, leaves = nodes[inner], nodes[~inner]
    numbers = np.where(inner, inner.cumsum() - 1, -(~inner).cumsum())
    return _lines(
        num_leaves=[len(leaves)],
        num_cat=[0],
        split_feature=splits["column"].tolist(),
        split_gain=splits["gain"].round(6).tolist(),
        threshold=splits["threshold"].tolist(),
        decision_type=(NAN_IS_MISSING + MISSING_GO_LEFT * splits["missing_left"]).tolist(),
        left_child=numbers[splits["left"]].tolist(),
        right_child=numbers[splits["right"]].tolist(),
        leaf_value=leaves["value"].tolist(),
        leaf_count=leaves["count"].tolist(),
        internal_value=splits["value"].round(6).tolist(),
        internal_count=splits["count"].tolist(),
        is_linear=[0],
        shrinkage=[1],
    )


def _lines(**fields: list[Any]) -> str:
    return "".join(f"{name}={' '.join(map(str, values))}\n" for name, values in fields.items())
