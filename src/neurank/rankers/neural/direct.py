"""Training without autograd, where every part of a step is compiled."""

import torch
from torch import Tensor

from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.compiled import suits
from neurank.rankers.neural.compiled.layers import Passes
from neurank.rankers.neural.compiled.losses import total_and_slopes
from neurank.rankers.neural.module import RankingModule
from neurank.rankers.neural.scorers import Perceptron


class DirectModule(RankingModule):
    """A `RankingModule` that uses Lightning's manual optimisation where it can.

    The gradients are the same to the last bit, and a small step takes a quarter less time. Nothing
    may have to act between a loss and its step, as a callback, a scheduler or clipping does.
    """

    def on_fit_start(self) -> None:
        super().on_fit_start()
        scorer = self.ensemble.stacked
        compiled = self.encoder.packed and suits(self.train_rows.values)
        if not compiled or self.objective.kind is None:
            return
        if isinstance(scorer, Perceptron) and scorer.hidden and not scorer.dropout:
            self.automatic_optimization = False
            self._learned = scorer.weights
            self._arrays = [weights.numpy(force=True) for weights in self._learned]

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        if self.automatic_optimization:
            return super().training_step(batch, batch_idx)
        blocks, _ = self.encoder.inputs(self.train_rows, batch, corrupt=True)
        passes = Passes(blocks, self._arrays)
        loss, slopes = total_and_slopes(passes.forward(), *self.objective.lists(batch))
        for weights, gradient in zip(self._learned, passes.backward(slopes), strict=True):
            weights.grad = torch.from_numpy(gradient)
        self.optimizers().step()  # type: ignore[union-attr]
        return torch.scalar_tensor(loss)
