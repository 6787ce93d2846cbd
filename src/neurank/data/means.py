"""Means by key, and the linear model of what is left within each list."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def mean_per_key(
    values: np.ndarray, keys: Ints, weights: Floats | None = None, count: int = 0
) -> Floats:
    """The mean of the values with each key, from 0 up to at least `count`. It is 0 without any.

    >>> mean_per_key(np.array([1, 4, 5]), keys=np.array([0, 0, 2]), weights=np.array([2, 1, 1]))
    array([2., 0., 5.])
    """
    sums = np.bincount(keys, values if weights is None else values * weights, count)
    totals = np.bincount(keys, weights, count)
    return sums / np.where(totals, totals, 1)


def centred(values: np.ndarray, keys: Ints) -> Floats:
    """Each value less the mean of those with its key."""
    return np.asarray(values - mean_per_key(values, keys)[keys])


def ridge_within_lists(columns: np.ndarray, targets: Floats, lists: Ints, penalty: float) -> Floats:
    """The weights of a ridge regression in which each list has an intercept of its own."""
    inputs: np.ndarray = np.empty(columns.shape)
    for place, column in enumerate(columns.T):
        inputs[:, place] = centred(column, lists)
    curvature = inputs.T @ inputs + penalty * np.eye(inputs.shape[1])
    return np.asarray(np.linalg.solve(curvature, inputs.T @ centred(targets, lists)))
