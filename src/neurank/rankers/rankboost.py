"""RankBoost (Freund, Iyer, Schapire and Singer, 2003): boosted stumps on pairs."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from neurank.compiled import compiled
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats, Ints
from neurank.progress import track
from neurank.rankers.blocks import ROWS_A_BLOCK, map_blocks
from neurank.rankers.column import LAST
from neurank.rankers.linear.weighted import Matrix
from neurank.rankers.ranker import Ranker, require_width
from neurank.settings import Count, Whole
from neurank.threads import in_threads

MOST_THRESHOLDS = 250
MOST_EDGE = 1 - 1e-9
"""Keeps the weight of a perfect stump finite."""
LEAST_LOSS = 1e-12
"""Below this mean loss the pairs are all in order, and more rounds would only overflow."""


@dataclass(kw_only=True, eq=False)
class RankBoost(Ranker):
    """A sum of stumps: `alphas_[i]` where column `columns_[i]` exceeds `thresholds_[i]`.

    A missing value exceeds nothing. `missing_` marks the columns that had any in training.

    Each round adds the stump that orders the most pair weight, and then raises the weight of the
    pairs that are still out of order. A pair's weight is a product of one factor per row, so
    running sums stand for all pairs. A column with gaps also gets the stump "is present".

    Args:
        rounds: Stumps to fit. The validation queries choose how many of them to keep.
        thresholds: Thresholds at equal steps down from a column's maximum.
        quantiles: Further thresholds at equal shares of the rows, which a skewed column needs. With
            `thresholds`, at most 250.
        signed: Whether a stump may count against a row, for columns in which lower is better.

    Example:
        >>> ranker = RankBoost().fit([[0.1], [0.9], [0.4], [0.2]], [0, 1, 1, 0], group=[2, 2])
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    family: ClassVar[str] = "trees"

    rounds: Count = 300
    thresholds: Count = 10
    quantiles: Whole = 10
    signed: bool = True

    @property
    def scores_rows_alone(self) -> bool:
        return True

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        if self.thresholds + self.quantiles > MOST_THRESHOLDS:
            raise NeurankError(
                f"Keep ranker.thresholds plus ranker.quantiles to {MOST_THRESHOLDS}."
            )
        by_label = np.lexsort((train.labels, train.query_index))
        cuts, bins = self._bin(train.matrix, by_label)
        self.curves_: dict[str, list[float]] = {"loss": []}
        weights = np.ones(len(train)) if train.weights is None else train.weights
        stumps = self._boost(cuts, bins, train.labels[by_label], train.offsets, weights)
        if valid:
            judge, scores = self.judge(valid), np.zeros(len(valid.labels))
            for column, threshold, alpha in stumps:
                scores += alpha * (valid.matrix[:, column] > np.float64(threshold))
                judge(scores)
            curve = self.curves_["validation"] = judge.curve
            stumps = stumps[: int(np.argmax(curve)) + 1] if curve else stumps
        columns, self.thresholds_, self.alphas_ = np.reshape(stumps, (-1, 3)).T.copy()
        self.columns_ = columns.astype(np.int64)
        return self

    def predict(self, data: RankingSet) -> Floats:
        require_width(data, len(self.missing_))
        return stump_sum(data.matrix, self.columns_, self.thresholds_, self.alphas_)

    def refit_settings(self) -> dict[str, Any] | None:
        return {"rounds": max(len(self.alphas_), 1)}

    def _bin(self, matrix: Matrix, rows: Ints) -> tuple[Floats, NDArray[np.uint8]]:
        """Each column's thresholds from the highest, and for each value the first that it exceeds.

        A column's thresholds are padded with NaN, at least once: the bin of what exceeds none.
        """
        cuts = np.full((matrix.shape[1], self.thresholds + self.quantiles + 2), np.nan)
        self.missing_ = np.zeros(matrix.shape[1], bool)
        threads = self.threads if len(matrix) > ROWS_A_BLOCK else 1
        ordered = in_threads(lambda column: np.sort(matrix[:, column]), range(len(cuts)), threads)
        for column, values in enumerate(ordered):
            known = values[: np.searchsorted(values, np.float32(np.nan))]
            self.missing_[column] = len(known) < len(values)
            if len(known):
                lowest, highest = known[[0, -1]].tolist()
                step = (lowest - highest) / self.thresholds
                even = np.cumsum([highest, *[step] * (self.thresholds - 1)])
                quantiles = known[np.arange(self.quantiles) * len(known) // max(self.quantiles, 1)]
                found = {*even.tolist(), *quantiles.tolist(), *[LAST] * int(self.missing_[column])}
                cuts[column, : len(found)] = sorted(found, reverse=True)
        return cuts, _bins(matrix, rows, cuts.T.copy())

    def _boost(
        self, cuts: Floats, bins: NDArray[np.uint8], labels: Floats, offsets: Ints, weights: Floats
    ) -> list[tuple[int, float, float]]:
        """The column, threshold and weight of each stump. A query's rows come by rising label."""
        scores, stumps, pairs = np.zeros(len(labels)), [], 0.0

        def potentials(first: int, last: int) -> tuple[float, Floats]:
            return _potentials(
                scores, labels, offsets[first : last + 1], weights[first:last], bins, cuts.shape[1]
            )

        for _ in track(range(self.rounds), "Rounds"):
            parts = map_blocks(potentials, offsets, self.threads)
            total = sum(weight for weight, _ in parts)
            pairs = pairs or total
            if not LEAST_LOSS * pairs < total < np.inf:
                break
            edges = np.sum([sums for _, sums in parts], axis=0).cumsum(axis=1) / total
            strengths = np.where(np.isnan(cuts), 0, np.abs(edges) if self.signed else edges)
            if strengths.max() < LEAST_LOSS:
                break
            # Of stumps that differ only by rounding, take the first.
            best = np.argmax(strengths > strengths.max() * (1 - 1e-10))
            column, cut = divmod(int(best), cuts.shape[1])
            alpha = float(np.arctanh(edges[column, cut].clip(-MOST_EDGE, MOST_EDGE)))
            scores += alpha * (bins[:, column] <= cut)
            stumps.append((column, cuts[column, cut], alpha))
            self.curves_["loss"].append(total / pairs)
        return stumps


@compiled()
def stump_sum(matrix: Matrix, columns: Ints, thresholds: Floats, alphas: Floats) -> Floats:
    """For each row, the sum of the alphas whose threshold it exceeds."""
    scores = np.zeros(len(matrix))
    for row in range(len(matrix)):
        for stump in range(len(columns)):
            scores[row] += alphas[stump] * (matrix[row, columns[stump]] > thresholds[stump])
    return scores


@compiled()
def _bins(matrix: Matrix, rows: Ints, cuts: Floats) -> NDArray[np.uint8]:
    """How many of its column's `cuts` each value does not exceed. Counting beats searching here."""
    bins = np.zeros(matrix.shape, np.uint8)
    for place, row in enumerate(rows):
        for cut in range(len(cuts)):
            for column in range(matrix.shape[1]):
                level = cuts[cut, column]
                bins[place, column] += ~np.isnan(level) & ~(matrix[row, column] > level)
    return bins


@compiled(nogil=True)
def _potentials(
    scores: Floats,
    labels: Floats,
    offsets: Ints,
    weights: Floats,
    bins: NDArray[np.uint8],
    width: int,
) -> tuple[float, Floats]:
    """The weight of all pairs, and by column and bin that of the pairs to win less those to lose.

    A pair weighs exp(worse row's score) * exp(-better row's score). So running sums over the
    rows, by label, stand for all pairs, and none is ever listed.
    """
    total, sums = 0.0, np.zeros((bins.shape[1], width))
    factors, wins = np.empty(offsets[-1] - offsets[0]), np.empty(offsets[-1] - offsets[0])
    for query in range(len(offsets) - 1):
        start, end = offsets[query], offsets[query + 1]
        if labels[start] == labels[end - 1]:
            continue
        middle = (scores[start:end].min() + scores[start:end].max()) / 2
        seen = worse = 0.0
        for row in range(start, end):
            if row > start and labels[row] > labels[row - 1]:
                worse = seen
            factors[row - start] = np.exp(scores[row] - middle)
            wins[row - start] = weights[query] * worse / factors[row - start]
            seen += factors[row - start]
            total += wins[row - start]
        seen = better = 0.0
        for row in range(end - 1, start - 1, -1):
            if row < end - 1 and labels[row] < labels[row + 1]:
                better = seen
            seen += 1 / factors[row - start]
            potential = wins[row - start] - weights[query] * better * factors[row - start]
            for column in range(bins.shape[1]):
                sums[column, bins[row, column]] += potential
    return total, sums
