"""A scikit-learn estimator's scores with one column shuffled."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers._tree_shuffles import Matrix, Scorer, Splits, shuffled_scores
from neurank.rankers.ranker import rescored_shuffles

PLAIN_LOSSES = ("squared_error", "absolute_error", "quantile")
"""With the others, a prediction is the exponential of the trees' sum."""


def estimator_shuffles(estimator: Any, rows: Floats, orders: Ints) -> Iterator[Floats]:
    """For each column of `rows`, the fitted estimator's predictions under each of `orders`."""
    pools = ThreadpoolController()

    def scorer(model: Any) -> Scorer:
        def score(matrix: Matrix) -> Floats:
            shared = matrix.view()
            shared.flags.writeable = False  # A step that works in place then makes a copy.
            # Shuffling makes no new value that would need a check.
            with pools.limit(limits=1), config_context(assume_finite=True):
                return np.ravel(model.predict(shared))

        return score

    if not _is_sum_of_trees(estimator):
        return rescored_shuffles(rows, orders, scorer(estimator))
    splits, whole = _splits(estimator), scorer(estimator)
    return shuffled_scores(splits, rows, orders, whole, lambda own: scorer(_part(estimator, own)))


def _is_sum_of_trees(estimator: Any) -> bool:
    """With categories, the trees number the columns differently."""
    return (
        type(estimator) is HistGradientBoostingRegressor
        and estimator.loss in PLAIN_LOSSES
        and estimator.is_categorical_ is None
    )


def _splits(boosted: Any) -> Splits:
    """scikit-learn has no public way to these trees."""
    trees = [tree.nodes[tree.nodes["is_leaf"] == 0] for (tree,) in boosted._predictors]
    owners, nodes = np.repeat(np.arange(len(trees)), list(map(len, trees))), np.concatenate(trees)
    return Splits(owners, nodes["feature_idx"], nodes["num_threshold"])


def _part(boosted: Any, trees: Ints) -> Any:
    part = copy.copy(boosted)
    part._predictors = [boosted._predictors[tree] for tree in trees]
    return part
