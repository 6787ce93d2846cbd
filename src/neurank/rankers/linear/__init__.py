"""Ridge regression within queries, solved in closed form."""

from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.rankers.linear.weighted import WeightedSum
from neurank.settings import Amount
from neurank.threads import in_threads

QUERIES_AT_ONCE = 500


@dataclass(kw_only=True, eq=False)
class Linear(WeightedSum):
    """Least squares on how a candidate's columns and label differ from its query's means.

    That is the squared loss on pairs, so a query that is easy as a whole teaches it nothing.
    With standardised columns x and both centred per query, it minimises

        mean((w · x − label)²) + l2 · |w|².

    Args:
        l2: The penalty on the squared standardised weights, against the mean squared error.

    Example:
        >>> ranker = Linear().fit([[0.1], [0.9], [0.4], [0.2]], [0, 1, 1, 0], group=[2, 2])
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    uses_validation: ClassVar[bool] = False

    l2: Amount = 0.01

    def solve(self, train: RankingSet, valid: RankingSet | None) -> tuple[Floats, float]:
        def block_products(first: int) -> Floats:
            offsets = train.offsets[first : first + QUERIES_AT_ONCE + 1]
            rows, sizes = slice(offsets[0], offsets[-1]), np.diff(offsets)
            block = np.vstack([self.standardised(train, rows), train.labels[rows]])
            means = np.add.reduceat(block, offsets[:-1] - offsets[0], axis=1) / sizes
            block -= means.repeat(sizes, axis=1)
            if train.weights is not None:
                block *= np.sqrt(train.weights[first : first + QUERIES_AT_ONCE]).repeat(sizes)
            return block @ block.T / len(train.labels)

        parts = in_threads(block_products, range(0, len(train), QUERIES_AT_ONCE), self.threads)
        products = reduce(np.add, parts)
        penalised = products[:-1, :-1] + self.l2 * np.eye(len(train.columns))
        return np.linalg.lstsq(penalised, products[:-1, -1])[0].astype(np.float64), 0.0
