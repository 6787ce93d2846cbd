"""Venue data whose candidates were retrieved from its catalogue."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import VenueData


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RetrievedData(VenueData):
    """A held-out venue that was not retrieved is no candidate, and counts as a miss."""

    fused: NDArray[np.float64]
    """The first stage's score of each candidate, over all collections in turn."""
    baseline_tops: pl.DataFrame | None = None
    """As in a `RankingSet`."""
