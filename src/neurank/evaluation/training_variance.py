"""How much training adds to the variance of a cross-validated mean.

A test over people takes their figures as independent. They are not: the people of one fold share
a fitted model, which was lucky or not, and each person's data trains the other folds' models.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


class Variance(NamedTuple):
    """The estimated variance of a mean, with its degrees of freedom. Either may be an array."""

    value: Any = 0.0
    freedom: Any = 1.0

    def plus(self, other: "Variance") -> "Variance":
        """The sum, with Satterthwaite's degrees of freedom."""
        total = self.value + other.value
        parts = np.square(self.value) / self.freedom + np.square(other.value) / other.freedom
        with np.errstate(divide="ignore", invalid="ignore"):
            return Variance(total, np.where(parts > 0, total**2 / parts, self.freedom))


def training_variance(
    values: ArrayLike, folds: ArrayLike, people: ArrayLike | None = None
) -> Variance:
    """The variance of a cross-validated mean beyond that between people.

    It is the largest of three estimates, which overlap and so are not added:

    - Folds: the variance between the `K` folds' means, less what their people explain, times
      `1 / J + 1 / (K - 1)` for `J` distinct folds in all. The second term is Nadeau and Bengio's
      correction for overlapping training sets.
    - Seeds: the variance between the `S` repeats' means, less what their people explain, over `S`.
    - Splits: where repeats draw other folds, the variance of a person's figure between them, over
      the number of figures. It comes from other people's data, which the test counts only once.

    Args:
        values: Repeats by queries: one system's figures, or its differences from another's.
        folds: Of the same shape: the fold that tested each query.
        people: Whose each query is. By default each is its own person.

    Returns:
        What `t_test`, `randomisation_test` and `confidence_interval` take as `training`. It is 0
        for one repeat that has a single fold, or a fold for each person.

    >>> found = training_variance([[0.1, 0.1, 0.2, 0.2, 0.3, 0.3]], [[1, 1, 2, 2, 3, 3]])
    >>> round(float(found.value), 5), found.freedom
    (0.00833, 2)
    """
    figures, tested_in = np.atleast_2d(np.asarray(values, np.float64)), np.atleast_2d(folds)
    if people is not None:
        _, first, index = np.unique(np.asarray(people), return_index=True, return_inverse=True)
        figures = np.array([np.bincount(index, row) for row in figures]) / np.bincount(index)
        tested_in = tested_in[:, first]
    repeats, count = figures.shape
    if count < 2:
        return Variance()
    # Repeats on the same folds share their training data, so together they are one draw of it.
    draws = defaultdict(list)
    for repeat, row in enumerate(tested_in):
        draws[row.tobytes()].append(repeat)
    splits = np.array([figures[same].mean(0) for same in draws.values()])
    estimates = [_between_folds(splits, tested_in[[same[0] for same in draws.values()]])]
    if repeats > 1:
        excess = figures.mean(1).var(ddof=1) - _interaction(figures) / count
        estimates.append(Variance(excess / repeats, repeats - 1))
    if len(splits) > 1:
        freedom = (len(splits) - 1) * (count - 1)
        estimates.append(Variance(_interaction(splits) / splits.size, freedom))
    return max(Variance(), *estimates, key=lambda each: each.value)


def _between_folds(splits: Floats, tested_in: NDArray[np.int64]) -> Variance:
    """From a one-way analysis of variance of each split."""
    estimates, freedom = [], 0
    for figures, folds in zip(splits, tested_in, strict=True):
        _, index, sizes = np.unique(folds, return_inverse=True, return_counts=True)
        count, k = len(figures), len(sizes)
        if not 1 < k <= count / 2:
            continue
        means = np.bincount(index, figures) / sizes
        between = sizes @ (means - figures.mean()) ** 2 / (k - 1)
        within = np.square(figures - means[index]).sum() / (count - k)
        size = (count - sizes @ sizes / count) / (k - 1)
        estimates.append((between - within) / size * (1 / (k * len(splits)) + 1 / (k - 1)))
        freedom += k - 1
    return Variance(np.mean(estimates), freedom) if estimates else Variance()


def _interaction(figures: Floats) -> float:
    """The mean square that is left without each repeat's and each person's mean."""
    left = figures - figures.mean(0) - figures.mean(1, keepdims=True) + figures.mean()
    return float(np.square(left).sum() / (len(figures) - 1) / (figures.shape[1] - 1))
