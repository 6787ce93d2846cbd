"""Keep the order of values that 32-bit floats cannot tell apart.

The matrix holds 32-bit floats, as the networks and XGBoost do. They turn a likelihood of 1e-60 into
0 and a probability of 0.999999999 into 1. Such a column is stored on another scale, which keeps its
order. No label is involved. A model remembers the scale, and puts new data on it.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

SAMPLE = 8192
MOST_MERGED = 10
"""Rounding merges two or three of a sample's values now and then, but never this many."""
LEAST = 1e-35
"""LightGBM takes anything smaller for 0."""
THIN_TAIL = 0.1
"""If a smaller share of the values is erased, the others stay as they are."""
_LEAST_UNIT, _NEAR_ONE = 1e-250, 1e-17
_TAIL_START, _TAIL_ROOT = 1e-25, 32
"""The tail begins at 1e-25, and its 32nd root lifts even the smallest double above `LEAST`."""


@dataclass(frozen=True)
class Rescaling:
    """A rising function that keeps 0 at 0, which is what a sparse file leaves out.

    It is the logit of a probability, `asinh((x - centre) / unit)`, or a root of only the `tail`
    of values within `unit` of 0.
    """

    kind: Literal["logit", "asinh", "tail"]
    centre: float = 0
    unit: float = 1
    """Within this distance of the centre, the logit and asinh are about linear."""

    def apply(self, values: Doubles) -> Doubles:
        """From the values as given to those that are stored."""
        return self._unshifted(values) - self._unshifted(np.zeros(1))

    def invert(self, stored: Doubles) -> Doubles:
        """From stored values back to those that were given, to about four digits."""
        unshifted = stored + self._unshifted(np.zeros(1))
        if self.kind == "tail":
            values = self._power_of_tail(unshifted, _TAIL_ROOT)
        elif self.kind == "asinh":
            values = self.centre + self.unit * np.sinh(unshifted)
        else:
            inside = unshifted.clip(*self._unshifted(np.array([0.0, 1.0])))
            odds = np.exp(inside) * self.unit
            values = (odds - self.unit) / (1 + odds) + (unshifted - inside)
        return np.where(stored == 0, 0, values)

    def _unshifted(self, values: Doubles) -> Doubles:
        if self.kind == "tail":
            return self._power_of_tail(values, 1 / _TAIL_ROOT)
        if self.kind == "asinh":
            return np.arcsinh((values - self.centre) / self.unit)
        inside = values.clip(0, 1)  # The function goes on rising outside, for new data.
        return np.log1p(inside / self.unit) - np.log(1 - inside + _NEAR_ONE) + (values - inside)

    def _power_of_tail(self, values: Doubles, power: float) -> Doubles:
        share = np.minimum(abs(values), self.unit) / self.unit
        return np.where(share < 1, np.sign(values) * self.unit * share**power, values)


def needed_rescaling(values: NDArray[Any]) -> Rescaling | None:
    """The scale that a column needs, or None if 32-bit floats keep its values apart.

    >>> needed_rescaling(1 - np.logspace(-12, -9, 20)).kind
    'logit'
    >>> needed_rescaling(np.linspace(0, 1, 20)) is None
    True
    """
    if values.dtype != np.float64:
        return None
    sample = values[:: len(values) // SAMPLE + 1]
    distinct = np.unique(sample[np.isfinite(sample)])
    # Doubles that differ only in their last bits, as 0.1 + 0.2 and 0.3 do, are one value.
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-14 * abs(distinct)]
    with np.errstate(over="ignore"):
        rounded = np.where(abs(distinct) < LEAST, 0, distinct).astype(np.float32)
    floats, merged = np.unique(rounded, return_counts=True)
    if merged.max(initial=0) < min(MOST_MERGED, max(3, len(distinct) / 2)):
        return None
    crowded = floats[merged.argmax()]
    only_crowd = np.count_nonzero(merged >= MOST_MERGED) == 1
    if crowded == 0 and only_crowd and merged.max() < THIN_TAIL * len(distinct):
        # A logarithm would make outliers of these few, which a linear ranker cannot bear.
        return Rescaling("tail", unit=_TAIL_START)
    smallest = max(float(abs(distinct[distinct != 0]).min()), _LEAST_UNIT)
    if distinct[0] >= 0 and distinct[-1] <= 1 and crowded in (0, 1):
        return Rescaling("logit", unit=smallest)
    if crowded == 0:
        return Rescaling("asinh", unit=smallest)
    # Elsewhere, a crowd among ordinary values is only the rounding error of some computation.
    if 2 * len(floats) > len(distinct) or np.isinf(crowded):
        return None
    centre = float(np.median(distinct[rounded == crowded]))
    return Rescaling("asinh", centre, float(np.median(abs(distinct - centre))))


def stored(values: NDArray[Any], rescaling: Rescaling | None) -> NDArray[np.float32]:
    """Values as the matrix holds them."""
    if rescaling is not None:
        values = rescaling.apply(values.astype(np.float64))
    return values.astype(np.float32, copy=False)
