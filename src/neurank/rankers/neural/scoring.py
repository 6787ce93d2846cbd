"""Score with a trained ensemble, on the CPU and without Lightning."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neurank.data.ranking_set import RankingSet
from neurank.rankers.neural.batches import Batch, scoring_batches
from neurank.rankers.neural.encoder import Encoder
from neurank.rankers.neural.encoding import Encoding
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.network import Extended
from neurank.rankers.neural.scorers import Layered
from neurank.threads import each, one_torch_thread, sharing


@dataclass(frozen=True)
class Scoring:
    """Gives the members' mean score.

    It is worked out in double precision and rounded to single, so that equal rows tie and a
    query's scores do not depend on which others share its batch.
    """

    encoding: Encoding
    encoder: Encoder
    ensemble: Ensemble

    def scores(self, data: RankingSet, threads: int = 1) -> NDArray[np.float64]:
        scores, packed = torch.zeros(len(data.matrix)), self.encoder.packed
        with sharing(threads):
            held = self.encoding.rows(data)

        @torch.no_grad()
        def score(batch: Batch) -> None:
            inputs, codes = self.encoder(held, batch)
            given = [inputs.double()] if packed else inputs.double()
            rows = batch.rows[batch.mask]
            scores[rows] = self.ensemble.scores(batch, given, codes).mean(0)[: len(rows)].float()

        # Under `vmap`, a scorer's weights are swapped during a call, which threads cannot share.
        with one_torch_thread(threads if packed else 1):
            each(score, list(scoring_batches(data.offsets, self.ensemble.size, packed)))
        return scores.double().numpy()

    def shuffled(
        self, data: RankingSet, orders: NDArray[np.int64]
    ) -> Iterator[NDArray[np.float64]]:
        """For each column, a `Layered` scorer's scores with that column in each of these orders.

        Shuffling within queries only moves the inputs made from that column, so the first layer's
        output is corrected for those, and not worked out again.
        """
        shuffling = _Shuffling(self, data)
        for column in range(len(data.columns)):
            yield shuffling.scores(column, torch.from_numpy(orders)).double().numpy()


class _Shuffling:
    """Holds each batch's first layer, and gives the scores with one column in other orders."""

    @torch.no_grad()
    @one_torch_thread()
    def __init__(self, scoring: Scoring, data: RankingSet) -> None:
        self.encoding, self.ensemble = scoring.encoding, scoring.ensemble
        self.encoder = Encoder(self.encoding, scoring.encoder.recipe, packed=True)
        self.held, network = self.encoding.rows(data), self.ensemble.stacked
        self.extended = network if isinstance(network, Extended) else None
        scorer = self.ensemble.scorer
        assert isinstance(scorer, Layered)
        self.weights, self.sums = scorer.weights[0], []
        self.batches = [*scoring_batches(data.offsets, self.ensemble.size, scoring.encoder.packed)]
        for batch in self.batches:
            inputs, codes = self.encoder(self.held, batch)
            self.sums.append(scorer.first_layer(inputs.double(), self._embedded(codes)))

    @torch.no_grad()
    @one_torch_thread()
    def scores(self, column: int, orders: Tensor) -> Tensor:
        places, inputs = self.encoder.of_column(self.held, column)
        weights, inputs = self.weights[..., places], inputs.double()
        scores = torch.empty(orders.shape)
        for row, order in zip(scores, orders, strict=True):
            for batch, sums in zip(self.batches, self.sums, strict=True):
                rows, taken, count = batch.packed, order[batch.packed], int(batch.offsets[-1])
                moved = inputs.index_select(1, taken) - inputs.index_select(1, rows)
                sums = sums.baddbmm(weights, moved.expand(len(weights), -1, -1))
                if column in self.encoding.categories:
                    sums += self._moved_embedding(column, rows, taken)
                members = self.ensemble.from_sums(batch, sums) + self._crossed(column, rows, taken)
                row[rows[:count]] = members.mean(0)[:count].float()
        return scores

    def _embedded(self, codes: Tensor) -> Tensor | None:
        return self.extended.embedded(codes) if self.extended else None

    def _moved_embedding(self, column: int, rows: Tensor, taken: Tensor) -> Tensor | int:
        codes, index = self.held.codes, self.encoding.categories.index(column)
        before, after = (
            self._embedded(x) for x in (codes[rows], _moved(codes, index, rows, taken))
        )
        if before is None or after is None:
            return 0
        return self.weights[..., self.encoder.width :] @ (after - before).mT

    def _crossed(self, column: int, rows: Tensor, taken: Tensor) -> Tensor | int:
        if not (self.extended and self.extended.interaction):
            return 0
        values = _moved(self.held.values, column, rows, taken)
        return self.extended.interaction(values.double())


def _moved(matrix: Tensor, column: int, rows: Tensor, taken: Tensor) -> Tensor:
    """These rows of a matrix, with one column taken from other rows."""
    part = matrix.index_select(0, rows)
    part[:, column] = matrix[taken, column]
    return part
