"""How much training adds to the variance of a cross-validated mean.

A test over people takes their figures as independent. They are not: the people of one fold share
a fitted model, which was lucky or not, and each person's data trains the other folds' models.

The folds' estimate has Nadeau and Bengio's correction for overlapping training sets. Seeds on the
same folds count as one draw of the training data. Fixed baselines and outside runs add no variance,
and two rows with different seeds or folds each add their own.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtri

Floats = NDArray[np.float64]

CHANCE = 0.9
"""The quantile of the F distribution up to which a spread of means is put down to chance."""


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


class _Spread(NamedTuple):
    """An analysis of variance, scaled to the variance of the overall mean."""

    observed: Variance
    """From the spread of the folds' or the seeds' means."""
    expected: Variance
    """What the noise of single figures alone would make of `observed`."""

    def excess(self, sampling: float) -> Variance:
        """What chance does not explain. `sampling` is the variance that the plain test uses.

        With so few means, `observed` is often far above `expected` by chance, and counting all of
        that would hide real differences. So there is a margin. It shrinks where `expected` is
        small beside `sampling`, as chance then cannot sway the test.
        """
        observed, expected = self
        margin = fdtri(observed.freedom, expected.freedom, CHANCE) - 1
        if expected.value < sampling:
            margin *= expected.value / sampling
        return Variance(observed.value - expected.value * (1 + margin), observed.freedom)


def training_variance(
    values: ArrayLike,
    folds: ArrayLike,
    people: ArrayLike | None = None,
    validation: ArrayLike | None = None,
) -> Variance:
    """The variance of a cross-validated mean beyond that between people.

    It is the larger of two estimates, which overlap and so are not added. Each counts only what
    exceeds chance by a margin, which is at most the 90% point of the F distribution.

    - Folds: the variance between the `K` folds' models, times `1 / J + 1 / (K - 1)` for `J`
      distinct folds in all. The second term is Nadeau and Bengio's correction for overlapping
      training sets.
    - Seeds: the variance between the `S` repeats' means, over `S`.

    Args:
        values: Repeats by queries: one system's figures, or its differences from another's.
        folds: Of the same shape: the fold that tested each query.
        people: Whose each query is. By default each is its own person.
        validation: Of the same shape: each query's figure in another fold, where it validated, or
            NaN. Models are then compared on the same queries, so it does not matter which queries
            a fold has. Without it, they are compared by their folds' means.

    Returns:
        What `t_test`, `randomisation_test` and `confidence_interval` take as `training`. It is 0
        for one repeat that has a single fold, or a fold for each person.

    >>> values, folds = [[0.1, 0.1, 0.2, 0.2, 0.3, 0.3]], [[1, 1, 2, 2, 3, 3]]
    >>> found = training_variance(values, folds)
    >>> round(float(found.value), 5), found.freedom
    (0.00833, 2)
    >>> training_variance(values, folds, validation=values).value  # All models agree.
    0.0
    """
    figures, tested_in = np.atleast_2d(np.asarray(values, np.float64)), np.atleast_2d(folds)
    changes = figures - np.asarray(np.nan if validation is None else validation)
    if people is not None:
        _, first, index = np.unique(np.asarray(people), return_index=True, return_inverse=True)
        figures, changes = _by_person(figures, index), _by_person(changes, index)
        tested_in = tested_in[:, first]
    repeats, count = figures.shape
    if count < 2:
        return Variance()
    spreads = [_between_folds(figures, changes, tested_in)]
    if repeats > 1:
        spreads.append(_between_seeds(figures))
    sampling = figures.mean(0).var(ddof=1) / count
    estimates = [spread.excess(sampling) for spread in spreads if spread]
    return max([Variance(), *estimates], key=lambda each: each.value)


def _by_person(figures: Floats, index: NDArray[np.int64]) -> Floats:
    return np.array([np.bincount(index, row) for row in figures]) / np.bincount(index)


def _between_folds(
    figures: Floats, changes: Floats, tested_in: NDArray[np.int64]
) -> _Spread | None:
    # Repeats on the same folds share their training data, so together they are one draw of it.
    draws = defaultdict(list)
    for repeat, row in enumerate(tested_in):
        draws[row.tobytes()].append(repeat)
    spreads = []
    for same in draws.values():
        folds = tested_in[same[0]]
        # A change holds the luck of two models.
        paired = _one_way(changes[same].mean(0) / np.sqrt(2), folds, len(draws))
        if spread := paired or _one_way(figures[same].mean(0), folds, len(draws)):
            spreads.append(spread)
    if not spreads:
        return None
    observed, expected = zip(*spreads, strict=True)
    return _Spread(_pooled(observed), _pooled(expected))


def _one_way(figures: Floats, folds: NDArray[np.int64], draws: int) -> _Spread | None:
    """One draw's analysis by fold, of the figures that are known. It needs several in a fold."""
    known = ~np.isnan(figures)
    figures = figures[known]
    _, index, sizes = np.unique(folds[known], return_inverse=True, return_counts=True)
    count, k = len(figures), len(sizes)
    if not 1 < k <= count / 2:
        return None
    means = np.bincount(index, figures) / sizes
    between = sizes @ (means - figures.mean()) ** 2 / (k - 1)
    within = np.square(figures - means[index]).sum() / (count - k)
    size = (count - sizes @ sizes / count) / (k - 1)
    scale = (1 / (k * draws) + 1 / (k - 1)) / size
    return _Spread(Variance(between * scale, k - 1), Variance(within * scale, count - k))


def _pooled(variances: Sequence[Variance]) -> Variance:
    values, freedoms = zip(*variances, strict=True)
    return Variance(np.mean(values), sum(freedoms))


def _between_seeds(figures: Floats) -> _Spread:
    """A two-way analysis, by repeat and person."""
    repeats, count = figures.shape
    between = figures.mean(1).var(ddof=1) / repeats
    left = figures - figures.mean(0) - figures.mean(1, keepdims=True) + figures.mean()
    freedom = (repeats - 1) * (count - 1)
    interaction = np.square(left).sum() / freedom / figures.size
    return _Spread(Variance(between, repeats - 1), Variance(interaction, freedom))
