"""A scikit-learn estimator's scores with one column shuffled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers._tree_shuffles import NODE, Forest, Matrix, Nodes, shuffled_scores
from neurank.rankers.ranker import rescored_shuffles

PLAIN_LOSSES = ("squared_error", "absolute_error", "quantile")
"""With the others, a prediction is the exponential of the trees' sum."""
FIELDS = {name: name for name in ("value", "left", "right")} | {
    "column": "feature_idx",
    "threshold": "num_threshold",
    "missing_left": "missing_go_to_left",
}
"""scikit-learn's names for the fields of a node."""


def estimator_shuffles(estimator: Any, rows: Floats, orders: Ints) -> Iterator[Floats]:
    """For each column of `rows`, the fitted estimator's predictions under each of `orders`."""
    pools = ThreadpoolController()

    def score(matrix: Matrix) -> Floats:
        shared = matrix.view()
        shared.flags.writeable = False  # A step that works in place then makes a copy.
        # Shuffling makes no new value that would need a check.
        with pools.limit(limits=1), config_context(assume_finite=True):
            return np.ravel(estimator.predict(shared))

    if not _is_sum_of_trees(estimator):
        return rescored_shuffles(rows, orders, score)
    # scikit-learn has no public way to these trees.
    trees = [_nodes(tree.nodes) for (tree,) in estimator._predictors]
    return shuffled_scores(Forest(trees), rows, orders, score)


def _is_sum_of_trees(estimator: Any) -> bool:
    """With categories, the trees number the columns differently."""
    return (
        type(estimator) is HistGradientBoostingRegressor
        and estimator.loss in PLAIN_LOSSES
        and estimator.is_categorical_ is None
    )


def _nodes(theirs: Nodes) -> Nodes:
    nodes = np.zeros(len(theirs), NODE)
    for ours, name in FIELDS.items():
        nodes[ours] = theirs[name]
    return nodes
