"""Quantile bins for numeric columns, and the test that finds the columns that need them.

A value fills the bins below it and part of its own (Gorishniy et al., 2022). `noise` does not reach
the bins. `bins=auto` fits a linear ranker on at most 40,000 rows, and asks whether the errors that
it makes for different groups of queries agree within a bin.

- With 3 standard errors in 16 bins, or fewer in a sample, a column gets 16. If a tenth of the
  columns pass, and at least three, all get them.
- With 5 standard errors in 128 bins beyond those 16, it gets 128, and an input that peaks at each
  of their edges. At most six columns get these.
"""

from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import numpy as np
from scipy.sparse import coo_array

from neurank.data.means import centred, ridge_within_lists
from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.neural.column_statistics import PreprocessedRows, nearest_quantiles
from neurank.rankers.neural.preprocess import ColumnStatistics, Preprocessed
from neurank.rankers.ranks import TOP_RANK
from neurank.settings import Whole

BinCount = Whole | Literal["auto"]

COARSE, FINE = 16, 128
"""The numbers of bins that `auto` chooses between, besides none."""
COARSE_Z, FINE_Z = 3.0, 5.0
"""The evidence, in standard errors, that earns a column so many. Needless fine bins overfit."""
MOST_FINE_COLUMNS = 6
WIDESPREAD = 0.1
"""If this share of the columns needs bins, and three at least, so probably do the others."""
SAMPLE = 40_000
"""About the most rows that bins are tested and fitted on."""
RIDGE = 100.0
PRIOR_ROWS = 10
"""A bin weighs in the test as if it had this many more rows, so that tiny ones count little."""


@dataclass(frozen=True)
class Bins:
    """A value fills the bins below it and part of its own (Gorishniy et al., 2022)."""

    table: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    """For each bin: its column, lower edge, width and mean."""
    peaks: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The bins whose upper edge also gets an input that is 0 away from that edge, by which a
    network can tell one value from its neighbours."""


def fit_bins(
    statistics: ColumnStatistics, train: RankingSet, inputs: PreprocessedRows, count: BinCount
) -> Bins:
    """Up to `count` bins for each column that is no part of a vector, or those that it needs."""
    in_vectors = set(chain(*statistics.query_blocks, *statistics.document_blocks))
    columns = [place for place in range(len(statistics.centres)) if place not in in_vectors]
    if not (count and columns):
        return Bins()
    rows = _sample(train)
    sample = inputs.take(rows)
    counts = _needed(statistics, train, sample, rows, columns) if count == "auto" else None
    tables, has_peak = [Bins().table], []
    for index, place in enumerate(columns):
        most = int(count if counts is None else counts[index])
        values = np.sort(sample.values.numpy()[:, place])
        edges = _edges(values, most)
        if len(edges) > 2:  # A single bin would repeat the column.
            starts, widths = edges[:-1], np.diff(edges).clip(1e-4)
            means = ((values - starts[:, None]) / widths[:, None]).clip(0, 1).mean(1)
            tables.append(np.column_stack([np.full(len(starts), place), starts, widths, means]))
            has_peak += [count == "auto" and most == FINE] * (len(starts) - 1) + [False]
    return Bins(np.concatenate(tables), np.flatnonzero(has_peak))


def _needed(
    statistics: ColumnStatistics,
    train: RankingSet,
    sample: Preprocessed,
    rows: Ints,
    columns: list[int],
) -> Ints:
    """For each column, the number of bins in which it explains what a linear ranker cannot."""
    values = sample.values.numpy()[:, columns]
    ranks = sample.ranks.numpy() / np.float32(TOP_RANK)
    queries = np.unique(train.query_index[rows], return_inverse=True)[1]
    linear, labels = np.hstack([values, ranks]), train.labels[rows]
    weights = ridge_within_lists(linear, labels, queries, RIDGE)
    residuals = centred(labels - linear @ weights, queries)
    owners = train.groups if train.groups.n_unique() > 1 else train.queries
    groups = owners.rank("dense").to_numpy()[train.query_index[rows]]

    coarse_z, fine_z = np.zeros((2, len(columns)))
    for index, column in enumerate(values.T):
        ascending = np.sort(column)
        coarse, fine = (_edges(ascending, n)[1:].searchsorted(column) for n in (COARSE, FINE))
        coarse_z[index] = agreement(residuals, coarse, groups)
        if columns[index] not in statistics.categories:  # Their values have embeddings.
            fine_z[index] = agreement(centred(residuals, coarse), fine, groups)

    # The evidence grows with the number of rows, and a sample holds only a share of it.
    is_curved = coarse_z > COARSE_Z * len(rows) / len(train.labels)
    is_widespread = is_curved.sum() >= max(WIDESPREAD * len(columns), 3)
    counts = np.where(is_curved | is_widespread, COARSE, 0)
    strongest = np.argsort(-fine_z)[:MOST_FINE_COLUMNS]
    counts[strongest[fine_z[strongest] > FINE_Z]] = FINE
    return counts


def agreement(residuals: Floats, bins: Ints, groups: Ints) -> float:
    """How far the residuals of different groups agree within a bin, in standard errors.

    With s the sum of one group's residuals in a bin, it adds up s * s' over all pairs of groups.
    That has mean 0 unless a bin says something about a group that it was not fitted on.

    >>> round(agreement(np.ones(3), bins=np.zeros(3, int), groups=np.arange(3)) ** 2, 6)
    3.0
    """
    sums = coo_array((residuals, (bins, groups))).tocsr()
    squares = sums.power(2).sum(axis=1)
    products = sums.sum(axis=1) ** 2 - squares
    variances = 2 * (squares**2 - sums.power(4).sum(axis=1))
    weights = 1 / (np.bincount(bins) + PRIOR_ROWS)
    variance = weights**2 @ variances
    return float(weights @ products / np.sqrt(variance)) if variance > 0 else 0.0


def _edges(ascending: np.ndarray, count: int) -> np.ndarray:
    return np.unique(nearest_quantiles(ascending, np.linspace(0, 1, count + 1)))


def _sample(train: RankingSet) -> Ints:
    """The rows of as many whole queries as it takes to reach `SAMPLE`."""
    order = np.argsort(shuffle_keys(train.queries, seed=2**42), kind="stable")
    taken = np.zeros(len(train), bool)
    taken[order[: np.searchsorted(train.sizes[order].cumsum(), SAMPLE) + 1]] = True
    return np.flatnonzero(taken.repeat(train.sizes))
