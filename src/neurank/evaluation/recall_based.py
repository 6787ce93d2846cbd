"""R-precision and bpref, whose cut-off is each query's number of relevant documents.

Both give a total per query, not yet divided by that number. Ties are averaged over their orders.
"""

import numpy as np

from neurank.evaluation.kernels import Floats, Ints


def r_precision(scores: Floats, gains: Floats, offsets: Ints, relevant: Floats) -> Floats:
    """The relevant rows among each query's first `relevant`."""
    query, above, tied = _places(scores, np.ones(len(scores)), offsets)
    chance = ((relevant[query] - above) / tied).clip(0, 1)
    return _totals(query, gains * chance, len(relevant))


def bpref(
    scores: Floats, gains: Floats, bad: Floats, offsets: Ints, relevant: Floats, rejected: Floats
) -> Floats:
    """The relevant rows, each less its penalty for the `bad` rows above it.

    `relevant` and `rejected` count each query's judged documents of either sort, ranked or not.
    """
    query, above, tied = _places(scores, bad, offsets)
    # From 0 to `tied` more bad rows come first, each equally often. Only `cap` of them count.
    cap = relevant[query]
    uncapped = (cap - above).clip(0, tied + 1)
    ahead = cap - uncapped * (cap - above - (uncapped - 1) / 2) / (tied + 1)
    penalty = ahead / np.minimum(relevant, rejected).clip(min=1)[query]
    return _totals(query, gains * (1 - penalty), len(relevant))


def _places(scores: Floats, counted: Floats, offsets: Ints) -> tuple[Ints, Floats, Floats]:
    """For each row: its query, and that query's `counted` rows with a higher and an equal score."""
    query = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    keys = query * len(scores) + np.unique(-scores, return_inverse=True)[1]
    group = np.unique(keys, return_inverse=True)[1]
    tied = _totals(group, counted)
    earlier_queries = np.concatenate([[0], counted.cumsum()])[offsets[query]]
    return query, (tied.cumsum() - tied)[group] - earlier_queries, tied[group]


def _totals(groups: Ints, values: Floats, count: int = 0) -> Floats:
    return np.bincount(groups, values, count).astype(np.float64)
