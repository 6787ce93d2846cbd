"""LinearCatRev: a mixture of the category and review scores."""

import logging
import math
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import UnsupportedError
from neurank.evaluation.kernels import Floats
from neurank.progress import track
from neurank.rankers.linear.ranked_lists import RankedLists
from neurank.rankers.linear.weighted import WeightedSum, combine
from neurank.settings import Count

SCORES = ("s_cat", "s_rev")
MOST_MIXTURES = 5000
"""With many columns the grid is coarsened until it has no more points than this."""

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class Interpolation(WeightedSum):
    """Tries every mixture on a grid, and keeps the best by the training metric in `mixture_`.

    This is LinearCatRev. It mixes the standardised columns whose names start with `s_cat` or
    `s_rev`, and refuses data with neither. Of equal mixtures the most even wins. With many columns,
    the grid is coarsened to at most 5,000 mixtures.

    Args:
        steps: The weights are multiples of 1 / `steps`, and sum to 1.
    """

    uses_validation: ClassVar[bool] = False

    steps: Count = 20

    def idle_settings(self) -> list[str]:
        return ["ranks"]

    def solve(self, train: RankingSet, valid: RankingSet | None) -> tuple[Floats, float]:
        used = [i for i, name in enumerate(train.columns) if name.startswith(SCORES)]
        names = [train.columns[i] for i in used]
        if not used:
            raise UnsupportedError(
                "ranker=interpolation mixes the s_cat and s_rev columns, and there is none. "
                "Use venue data with features=ltr_all or features=full."
            )
        for score in SCORES:
            if not any(name.startswith(score) for name in names):
                log.warning("Interpolation has no %s column, and uses %s.", score, ", ".join(names))
        columns = self.standardised(train)[used]
        lists, grid = RankedLists(train, self.metric, self.threads), _grid(len(used), self.steps)
        values = np.array([lists.rank(combine(columns, mix)) for mix in track(grid, "Mixtures")])
        best = grid[values > values.max() - 1e-12]
        weights = np.zeros(len(train.columns))
        weights[used] = most_even = best[(best**2).sum(axis=1).argmin()]
        self.mixture_ = dict(zip(names, most_even.tolist(), strict=True))
        return weights, 0.0


def _grid(columns: int, steps: int) -> Floats:
    """Every way to share `steps` equal parts among the columns, by stars and bars."""
    steps = min(steps, MOST_MIXTURES)
    while steps > 1 and math.comb(steps + columns - 1, steps) > MOST_MIXTURES:
        steps -= 1
    places = steps + columns - 1
    bars = [(-1, *chosen, places) for chosen in combinations(range(places), columns - 1)]
    return (np.diff(bars) - 1) / steps
