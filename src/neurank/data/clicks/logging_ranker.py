"""What the positions in a log show of the ranker that made it. No click is read."""

import numpy as np

from neurank.data.clicks.impressions import (
    NOT_SHOWN,
    Floats,
    Ints,
    impressions_per_row,
    was_shown,
)
from neurank.data.clicks.pooling import distinct, row_keys
from neurank.data.means import mean_per_key, ridge_within_lists
from neurank.data.ranking_set import RankingSet
from neurank.io.mapped import row_blocks

STRATA = 30
SAMPLE = 100_000
"""About the most rows that the logging ranker is fitted on."""


def without_luck(values: Floats, log: RankingSet) -> Floats:
    """Values that follow from the rows' positions. A randomised list's rows get their mean."""
    if "randomised" not in log.role_columns:
        return values
    lists = log.query_index
    means = mean_per_key(values, lists, impressions_per_row(log))
    return np.where(log.role_columns["randomised"], means[lists], values)


def logged_order(log: RankingSet, items: Ints) -> Floats:
    """Scores by each item's mean position, in which the rows of a randomised list tie.

    A list that was never shown follows its query's sessions, and ends with what they never showed.
    """
    shown = was_shown(log)
    if not shown.all():
        items = distinct(row_keys(log))[1]
    positions = without_luck(log.role_columns["position"], log)
    means = mean_per_key(positions, items, impressions_per_row(log) * shown.repeat(log.sizes))
    return -np.where(means == NOT_SHOWN, means.max() + 1, means)[items].round(9)


def expected_by_features(sums: RankingSet, ranked: np.ndarray) -> dict[str, np.ndarray]:
    """Each pooled row's `expected_rank` and `stratum`, by a linear model of the `ranked` lists.

    The logging ranker seems to rate the rows of one stratum alike, and their places differ with
    their rivals. Their lists are also of a like length. Otherwise, in a log that keeps only the
    sessions with a click, the high click rates of short lists would count for the top positions.
    """
    ratings = _expected_log_positions(sums, ranked)
    by_rating = np.lexsort((ratings, sums.query_index))
    ranks = by_rating.argsort() - sums.offsets[:-1].repeat(sums.sizes) + 1
    bins = np.digitize(ratings, np.quantile(ratings, np.arange(1, STRATA) / STRATA))
    lengths = np.rint(2 * np.log2(sums.sizes)).repeat(sums.sizes)
    return {
        "expected_rank": ranks.astype(np.int32),
        "stratum": (lengths * STRATA + bins).astype(np.int16),
    }


def _expected_log_positions(sums: RankingSet, ranked: np.ndarray) -> Floats:
    numbers = [place for place, name in enumerate(sums.columns) if name not in sums.categories]
    if not ranked.any():
        return np.zeros(len(sums.labels))
    sample = sums.take(np.flatnonzero(ranked)[:: len(sums.labels) // SAMPLE + 1])

    def finite(matrix: np.ndarray) -> Floats:
        return np.nan_to_num(matrix[:, numbers].astype(np.float64), posinf=0, neginf=0)

    known = finite(sample.matrix)
    centres, spreads = known.mean(axis=0), np.where(np.ptp(known, axis=0), known.std(axis=0), 1)

    def squashed(matrix: np.ndarray) -> Floats:
        return np.asarray(np.arcsinh((finite(matrix) - centres) / spreads))

    places = np.log(sample.role_columns["position"])
    weights = ridge_within_lists(squashed(sample.matrix), places, sample.query_index, penalty=1)
    return np.concatenate([squashed(block) @ weights for block in row_blocks(sums.matrix)])
