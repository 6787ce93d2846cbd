"""How much each member of an ensemble counts, where the members differ in their settings."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats, Ints
from neurank.evaluation.metrics import Measure

PAIRS = 30_000
"""The number of pairs of candidates that are drawn to fit the weights."""
PULL = 1.0
"""The penalty on the sum of the squared shares, against a loss that is summed over the queries."""


def member_weights(
    scores: np.ndarray, data: RankingSet, metric: str, counted: NDArray[np.bool_]
) -> Floats:
    """A factor for each member's scores, such that their mean ranks the `counted` queries best.

    Each member's scores are put on one scale, and their shares minimise the pairwise logistic
    loss. The shares are pulled toward equal ones, which they are if no query is counted.

    Args:
        scores: Members by the rows of `data`.
        data: Queries that the members did not train on, if any is counted.
        metric: Its gains weigh the pairs.
        counted: The queries whose labels may be read.
    """
    centred = data.centred(scores.astype(float))
    spreads = centred.std(axis=1)
    if not spreads.all():
        return np.ones(len(scores))
    better, worse, weights = _pairs(data, metric, counted)
    shares = np.ones(len(scores))
    if weights.any():
        margins = (centred[:, better] - centred[:, worse]) / spreads[:, None]
        shares = _stacked(margins, weights * counted.sum() / weights.sum())
    factors: Floats = shares / shares.mean() * spreads.mean() / spreads
    return factors


def _pairs(data: RankingSet, metric: str, counted: NDArray[np.bool_]) -> tuple[Ints, Ints, Floats]:
    """A sample of the rows that `gain_pairs` compares, and what is left of each pair's weight."""
    measure = Measure.of(data, metric)
    gains = measure.gains * (measure.norms * counted).repeat(data.sizes)
    if not gains.any():
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    rng = np.random.default_rng(0)
    better = rng.choice(len(gains), PAIRS, p=gains / gains.sum())
    queries = data.query_index[better]
    worse = data.offsets[queries] + rng.integers(data.sizes[queries])
    return better, worse, (1 - gains[worse] / gains[better]).clip(min=0)


def _stacked(margins: Floats, weights: Floats) -> Floats:
    """The positive coefficients of a logistic regression on members by pairs of margins."""

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        logits, total = coefficients @ margins, coefficients.sum()
        shares = coefficients / total
        loss = weights @ np.logaddexp(0, -logits) + PULL * shares @ shares
        pull = 2 * PULL * (shares - shares @ shares) / total
        return loss, pull - margins @ (weights * expit(-logits))

    equal = np.full(len(margins), 1 / len(margins))
    bounds = [(1e-3, None)] * len(margins)
    coefficients: Floats = minimize(loss_and_gradient, equal, jac=True, bounds=bounds).x
    return coefficients
