"""What a click log showed where, whether it holds sessions or their sums.

A `RankingSet` is a click log if it has the role column `position`. A session's row is one
impression, and its label is the click. An aggregated row has the role columns `positions`,
`impressions` and `clicks`, each with an entry for every place at which the row was shown. Its label
is its click rate, and its `position` the mean.
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.means import mean_per_key
from neurank.data.ranking_set import RankingSet

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

NOT_SHOWN = 0
"""The position in a list that has true grades and was never shown."""


def is_click_log(data: RankingSet) -> bool:
    """Whether the labels depend on where the rows were shown."""
    return "position" in data.role_columns


def was_shown(data: RankingSet) -> NDArray[np.bool_]:
    """For each list, whether it has impressions."""
    return np.asarray(data.role_columns["position"][data.offsets[:-1]] != NOT_SHOWN)


class Impressions(NamedTuple):
    """Entries that each say how often a row was shown at a position, and clicked there."""

    rows: Ints
    positions: Ints
    counts: Floats
    clicks: Floats

    @classmethod
    def of(cls, data: RankingSet) -> Self:
        columns = data.role_columns
        if "impressions" in columns:
            shown = np.nonzero(columns["impressions"])
            parts = (columns[role][shown] for role in ("positions", "impressions", "clicks"))
            return cls(shown[0], *parts)
        rows = np.flatnonzero(columns["position"] != NOT_SHOWN)
        positions = columns["position"][rows].astype(np.int64)
        return cls(rows, positions, np.ones(len(rows)), data.labels[rows])

    def where(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(*(column[kept] for column in self._asdict().values()))

    def summed(self, new_rows: Ints) -> Self:
        """One entry for each new row and position. `new_rows` has one for each present row."""
        entries = pl.DataFrame(self._replace(rows=new_rows[self.rows])._asdict())
        sums = entries.group_by("rows", "positions").sum().sort("rows", "positions")
        return type(self)(*(column.to_numpy() for column in sums))

    def per_row(self, values: Floats, rows: int) -> Floats:
        """For each of `rows` rows, the mean of its entries' values, by their counts."""
        return mean_per_key(values, self.rows, self.counts, rows)

    def rates(self, rows: int) -> Floats:
        """For each of `rows` rows, its clicks per impression."""
        return self.per_row(self.clicks / self.counts, rows)

    def as_role_columns(self, rows: int) -> dict[str, NDArray[np.generic]]:
        """The columns of an aggregated log. The entries must be in the order of their rows."""
        slots = np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)

        def table(values: Floats | Ints) -> NDArray[np.generic]:
            filled = np.zeros((rows, slots.max(initial=0) + 1), values.dtype)
            filled[self.rows, slots] = values
            return filled

        return {
            "position": self.per_row(self.positions.astype(np.float64), rows),
            "positions": table(self.positions),
            "impressions": table(self.counts),
            "clicks": table(self.clicks),
        }


def impressions_per_row(data: RankingSet) -> Floats:
    """How often each row was shown."""
    if "impressions" in data.role_columns:
        return np.asarray(data.role_columns["impressions"].sum(axis=1))
    return np.ones(len(data.labels))


def sessions_per_list(data: RankingSet) -> Floats:
    """The number of sessions that each list stands for: the impressions of its commonest row."""
    return np.maximum.reduceat(impressions_per_row(data), data.offsets[:-1])
