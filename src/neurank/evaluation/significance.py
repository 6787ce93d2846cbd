"""Paired tests, Holm's correction and confidence intervals.

A test takes paired differences along the last axis, so one call can test many systems. For
cross-validated models, also give it their `training_variance`.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from neurank.errors import NeurankError
from neurank.evaluation.training_variance import Variance

Floats = NDArray[np.float64]

ROUNDING = 1e-12
"""Metrics lie between 0 and 1, so a smaller difference than this is rounding error."""
SIGNS_AT_ONCE = 2**21
UNTRAINED = Variance()


def group_means(values: ArrayLike, groups: ArrayLike) -> Floats:
    """Average within groups, such as over each person's queries.

    Args:
        values: A figure per query.
        groups: The group of each query.

    Returns:
        The mean of each group, in the groups' sorted order.

    >>> group_means([1.0, 0.2, 0.0], ["b", "a", "b"]).tolist()
    [0.2, 0.5]
    """
    index = np.unique(np.asarray(groups), return_inverse=True)[1]
    return np.bincount(index, np.asarray(values, np.float64)) / np.bincount(index)


def t_test(differences: ArrayLike, training: Variance = UNTRAINED) -> Floats:
    """Student's paired t-test: `t = mean / (std / sqrt(n))`, with `n - 1` degrees of freedom.

    Args:
        differences: One system's figure minus the other's, per pair.
        training: A variance to add to `std**2 / n`. Satterthwaite gives the degrees of freedom.

    Returns:
        The two-tailed p-value. It is 1 with no difference, or only one pair.

    >>> round(float(t_test([0.1, 0.2, 0.3])), 4)
    0.0742
    """
    gaps = _cleaned(differences)
    pairs = gaps.shape[-1]
    if pairs < 2:
        return np.ones(gaps.shape[:-1])
    mean = np.abs(gaps.mean(-1))
    variance, freedom = Variance(gaps.var(-1, ddof=1) / pairs, pairs - 1).plus(training)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(mean == 0, 1.0, 2 * stdtr(freedom, -mean / np.sqrt(variance)))


def randomisation_test(
    differences: ArrayLike, rounds: int = 9999, seed: int = 0, training: Variance = UNTRAINED
) -> Floats:
    """Fisher's randomisation test: how often swapping pairs gives as large a mean difference.

    Args:
        differences: One system's figure minus the other's, per pair.
        rounds: How many ways to swap are drawn. If there are no more than that, all are tried.
        seed: Seeds the draws.
        training: A variance that swapping pairs does not show. The observed difference is first
            shrunk by as much as this weakens the t-test.

    Returns:
        The two-tailed p-value, which is never below `1 / (rounds + 1)`.

    >>> float(randomisation_test([0.1, 0.2, 0.3]))
    0.25
    """
    gaps = _cleaned(differences)
    pairs = gaps.shape[-1]
    observed = np.abs(gaps.sum(-1))
    if pairs > 1 and np.any(training.value):
        t = -stdtrit(pairs - 1, t_test(gaps, training).clip(min=1e-100) / 2)
        # The sum that a swap of these differences has when its t statistic is `t`.
        shrunk = t * np.sqrt(pairs * np.square(gaps).sum(-1) / (pairs - 1 + t**2))
        observed = np.where(training.value, np.minimum(observed, shrunk), observed)
    observed = observed[..., None] - ROUNDING * pairs
    if 2**pairs <= rounds:
        swaps = np.arange(2**pairs) >> np.arange(pairs)[:, None] & 1
        return (np.abs(gaps @ (1.0 - 2 * swaps)) >= observed).mean(-1)
    random, extreme = np.random.default_rng(seed), np.ones(gaps.shape[:-1])
    block = max(SIGNS_AT_ONCE // pairs, 1)
    for done in range(0, rounds, block):
        swaps = random.integers(2, size=(pairs, min(block, rounds - done)), dtype=np.int8)
        extreme += (np.abs(gaps @ (1.0 - 2 * swaps)) >= observed).sum(-1)
    return extreme / (rounds + 1)


def holm(p_values: ArrayLike) -> Floats:
    """Holm's correction, which bounds the chance of any false positive in a family of tests.

    The `i`-th smallest of `m` p-values becomes `max((m - j + 1) * p[j] for j <= i)`, at most 1.

    Args:
        p_values: One per test.

    Returns:
        The adjusted p-values, in the same order.

    >>> holm([0.04, 0.01]).tolist()
    [0.04, 0.02]
    """
    raw = np.asarray(p_values, np.float64)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return adjusted.clip(max=1)


def confidence_interval(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    level: float = 0.95,
    training: Variance = UNTRAINED,
) -> tuple[float, float] | None:
    """Student's interval for a mean, with a cluster-robust standard error.

    Args:
        values: A figure per query.
        groups: The group of each query, such as its person. A group counts as one observation.
        level: The confidence level.
        training: A variance to add to that of the mean, as in `t_test`.

    Returns:
        The lower and upper end, or None with fewer than two groups.

    >>> [round(end, 3) for end in confidence_interval([0.4, 0.5, 0.6])]
    [0.252, 0.748]
    """
    sample = np.asarray(values, np.float64)
    labels = np.arange(len(sample)) if groups is None else np.asarray(groups)
    distinct, index = np.unique(labels, return_inverse=True)
    if (count := len(distinct)) < 2:
        return None
    mean = sample.mean()
    residuals = np.bincount(index, sample - mean)
    sampling = np.square(residuals).sum() * count / (count - 1) / len(sample) ** 2
    variance, freedom = Variance(sampling, count - 1).plus(training)
    margin = stdtrit(freedom, (1 + level) / 2) * np.sqrt(variance)
    return float(mean - margin), float(mean + margin)


def wins_ties_losses(differences: ArrayLike) -> tuple[int, int, int]:
    """Count the pairs in which one system is better, equal and worse.

    Args:
        differences: Its figure minus the other's, per pair.

    Returns:
        How many differences are above, at and below zero.

    >>> wins_ties_losses([0.1, 0.0, -0.2, 0.3])
    (2, 1, 1)
    """
    gaps = _cleaned(differences)
    return int((gaps > 0).sum()), int((gaps == 0).sum()), int((gaps < 0).sum())


def _cleaned(differences: ArrayLike) -> Floats:
    gaps = np.asarray(differences, np.float64)
    if not np.isfinite(gaps).all():
        raise NeurankError("A paired test needs a finite figure for both systems in every pair.")
    return np.where(np.abs(gaps) < ROUNDING, 0.0, gaps)
