"""The examination curve: how likely each position is to be looked at, relative to the first."""

import numpy as np

from neurank.data.clicks.impressions import Floats, Impressions

SMOOTHNESS = 1.0
"""The penalty on a change in the curve's slope, with both axes logarithmic."""
FLATNESS = 1.0
"""The penalty on the slope itself, so that a log that says nothing gives a flat curve."""
MOST_STEPS = 100


def examination_curve(strata: Impressions) -> Floats:
    """The chance of examination at each position from 1 on, relative to the first that was shown.

    Each row of `strata` is a set of impressions that are equally attractive, so that its clicks
    fall on its positions in proportion to `count * examination`. The curve maximises the likelihood
    of that, by Newton's method. Where clicks are few, the penalties bend it toward a power law.
    """
    from scipy.sparse import csr_array

    last = int(strata.positions.max(initial=1))
    if last == 1:
        return np.ones(1)
    cells = strata.rows, strata.positions - 1
    counts, clicks = (csr_array((x, cells)) for x in (strata.counts, strata.clicks))
    clicked = np.flatnonzero(clicks.sum(axis=1))
    counts, totals, observed = counts[clicked], clicks.sum(axis=1)[clicked], clicks.sum(axis=0)

    penalty, logs = _penalty(last), np.zeros(last)
    for _ in range(MOST_STEPS):
        exposures = counts * np.exp(logs)
        shares = exposures / exposures.sum(axis=1)[:, None]
        expected = shares.T @ totals
        gradient = observed - expected - penalty @ logs
        curvature = np.diag(expected) - (shares.T @ (shares * totals[:, None])).toarray() + penalty
        step = np.linalg.solve(curvature[1:, 1:], gradient[1:])
        logs[1:] += step / max(1, abs(step).max())
        if abs(step).max() < 1e-8:
            break
    first = strata.positions.min() - 1
    logs[:first] = logs[first]
    return np.exp(logs - logs[first])


def _penalty(last: int) -> Floats:
    """The matrix P for which `logs @ P @ logs` is the penalty."""
    widths = np.diff(np.log(np.arange(1, last + 1)))[:, None]
    slopes = np.diff(np.eye(last), axis=0) / widths
    bends = np.diff(slopes, axis=0)
    rough = bends.T @ (bends / widths[1:])
    return np.asarray(SMOOTHNESS * rough + FLATNESS * slopes.T @ (slopes * widths))
