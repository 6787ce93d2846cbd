"""The LightningModule: an ensemble learns by a loss, and each member keeps its best epoch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import softshrink
from torch.optim.swa_utils import AveragedModel

from neurank.errors import NeurankError
from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.encoding import Encoder, Rows
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.losses import Loss
from neurank.rankers.neural.metric import RankingMetric
from neurank.rankers.neural.network import PULLS
from neurank.rankers.neural.schedulers import Interval, Scheduler, scheduler_config
from neurank.rankers.neural.stopping import BestEpochs


@dataclass(frozen=True, kw_only=True)
class Arrays:
    """What batches index. It moves to the device once."""

    train: Rows
    valid: Rows
    labels: NDArray[np.float64]
    shares: NDArray[np.float64]
    """Members by training queries: each query's weight in the member's loss."""


class RankingModule(LightningModule):
    """Trains a `NeuralRanker`. Pass a subclass as its `module` to change how.

    The optimiser moves `ensemble`. What is validated and kept is its running average. A subclass
    may replace `training_step`, `configure_optimizer` and `configure_optimizers`; any other hook
    that this class defines must call `super()`.

    Example:
        >>> class Logged(RankingModule):
        ...     def training_step(self, batch, batch_idx):
        ...         loss = super().training_step(batch, batch_idx)
        ...         self.log("step_loss", loss)
        ...         return loss
    """

    def __init__(
        self,
        ensemble: Ensemble,
        encoder: Encoder,
        loss: Loss,
        metric: RankingMetric,
        arrays: Arrays,
        *,
        weight_decay: float,
        scheduler: Scheduler | None,
        scheduler_interval: Interval | None,
        packed: bool,
    ) -> None:
        """With `packed`, the scorer gets a batch's rows as one list without padding."""
        super().__init__()
        self.ensemble, self.encoder, self.loss, self.metric = ensemble, encoder, loss, metric
        self.recipe, self.packed = encoder.recipe, packed
        self.learning_rate, self.weight_decay = self.recipe.learning_rate, weight_decay
        self.scheduler, self.scheduler_interval = scheduler, scheduler_interval
        # Not buffers, which half precision would round.
        self.train_rows, self.valid_rows = arrays.train, arrays.valid
        self.labels, self.shares = torch.from_numpy(arrays.labels), torch.from_numpy(arrays.shares)
        self.average = AveragedModel(ensemble, avg_fn=_favour_recent).requires_grad_(False)
        self.best, *self.best_by_half = (
            BestEpochs(ensemble.size, self.recipe.patience) for _ in metric.parts
        )
        self.curves: dict[str, list[float]] = {"loss": [], "validation": []}
        self.validated = np.zeros(metric.watched.shape[1], bool)
        """The validation queries that took part in choosing an epoch."""
        self._losses: list[Tensor] = []
        self._steps = 0

    def configure_optimizer(self) -> torch.optim.Optimizer:
        """The optimiser, to which `configure_optimizers` adds the ranker's scheduler."""
        # Under mixed precision a fused step unscales the gradients itself, too late to clip them.
        fused = not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
        learned = [weights for weights in self.parameters() if weights.requires_grad]
        return torch.optim.AdamW(
            learned, self.learning_rate, weight_decay=self.weight_decay, fused=fused
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.configure_optimizer()
        if self.scheduler is None:
            return optimizer
        config = scheduler_config(self.scheduler, self.scheduler_interval, optimizer, self.trainer)
        return {"optimizer": optimizer, "lr_scheduler": config}

    def on_fit_start(self) -> None:
        dtype = self.encoder.blank.dtype
        shared = self.valid_rows is self.train_rows

        def moved(rows: Rows) -> Rows:
            return Rows(*(x.to(self.device) for x in rows._replace(values=rows.values.to(dtype))))

        self.train_rows = moved(self.train_rows)
        self.valid_rows = self.train_rows if shared else moved(self.valid_rows)
        wide = torch.promote_types(dtype, torch.float32)
        self.labels, self.shares = (x.to(wide).to(self.device) for x in (self.labels, self.shares))

    def scores(self, batch: Batch) -> Tensor:
        """Members by queries by candidates: of training rows, or in validation of the average."""
        _, rows, mask = batch
        lists = torch.arange(len(rows), device=rows.device)[:, None].expand_as(rows)
        if self.packed:
            rows, lists, mask = (x[batch.mask][None] for x in (rows, lists, mask))
        held = self.train_rows if self.training else self.valid_rows
        inputs, codes = self.encoder(
            Rows(*(x[rows] for x in held)), lists if self.training else None
        )
        scores: Tensor = (self.ensemble if self.training else self.average)(inputs, mask, codes)
        if self.packed:  # Padding repeats the last real score before it.
            places = batch.mask.flatten().cumsum(0) - 1
            scores = scores[:, 0].index_select(1, places).unflatten(1, batch.mask.shape)
        return scores

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """This batch's part of the mean loss over queries, summed over the members."""
        scores = self.scores(batch).to(self.labels.dtype)
        labels, mask = (x.repeat(len(scores), 1) for x in (self.labels[batch.rows], batch.mask))
        losses = self.loss(scores.flatten(0, 1), labels, mask)
        if losses.shape != (len(mask),):
            raise NeurankError(
                f"A loss must give one value per query, shape ({len(mask)},), not "
                f"{tuple(losses.shape)}. Reduce over the candidates only."
            )
        return (losses * self.shares[:, batch.queries].flatten()).sum()

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        trainer = self.trainer
        if outputs and "loss" in outputs:
            self._losses.append(outputs["loss"])
        if trainer.global_step > self._steps:  # Not while gradients accumulate.
            self._steps = trainer.global_step
            self._shrink_input_weights()
            self.average.update_parameters(self.ensemble)
        ends_epoch = batch_idx + 1 == trainer.num_training_batches
        last = ends_epoch and trainer.current_epoch + 1 == trainer.max_epochs
        if last or self._steps == trainer.max_steps or (trainer.should_stop and self._may_stop()):
            # Only validated weights are kept, and this makes Lightning validate the last ones.
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1
            trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        scores = self.scores(batch)
        self.metric.update(scores[:, batch.mask], batch.rows[batch.mask], batch.queries)

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            self._require_finite(self.metric.scores)
            values, *by_half = self.metric.compute().reshape(-1, self.ensemble.size).numpy()
            self._record(validation=float(values.mean()))
            if self.recipe.stop_on != "nothing":
                epoch, may_stop = self.current_epoch, self._may_stop()
                self.best.update(epoch, values, self._weights(), may_stop)
                for best, own in zip(self.best_by_half, by_half, strict=True):
                    best.update(epoch, own, {"scores": self.metric.scores}, may_stop)
                self.validated = self.metric.seen.cpu().numpy().copy()
                self.trainer.should_stop |= bool(self.best.finished.all())
        self.metric.reset()

    def on_train_epoch_end(self) -> None:
        if not self.trainer.enable_validation:
            self._record()

    def on_fit_end(self) -> None:
        if not self.best.kept:
            self._require_finite(*self.average.parameters())
            self.best.update(self.current_epoch - 1, np.zeros(self.ensemble.size), self._weights())
        # The Trainer's cycles keep this module alive for several folds more.
        del self.train_rows, self.valid_rows, self.labels, self.shares

    def _weights(self) -> dict[str, Tensor]:
        return self.average.get_submodule("module.stacked").state_dict()

    @torch.no_grad()
    def _shrink_input_weights(self) -> None:
        """Pull the input weights toward zero, and embeddings harder.

        A gradient that is z standard errors from 0 over an epoch of n steps moves its weight by
        about z / sqrt(z^2 + n) of Adam's learning rate per step. The pull cancels that much.
        """
        if sparsity := self.recipe.sparsity:
            trainer = self.trainer
            rate = trainer.optimizers[0].param_groups[0]["lr"]
            steps = trainer.num_training_batches / trainer.accumulate_grad_batches
            for index, (name, weights) in enumerate(self.ensemble.stacked.named_parameters()):
                if z := sparsity * (1 if index == 0 else PULLS.get(name, 0)):
                    pull = rate * z / math.sqrt(z**2 + math.ceil(steps))
                    weights.copy_(softshrink(weights, pull))

    def _may_stop(self) -> bool:
        epochs, steps = self.trainer.min_epochs or 0, self.trainer.min_steps or 0
        batches = self.trainer.fit_loop.epoch_loop.total_batch_idx + 1
        return batches >= epochs * self.trainer.num_training_batches and self._steps >= steps

    def _record(self, **values: float) -> None:
        """Add a point to the curves, and show it to callbacks and loggers."""
        if self._losses:
            # Lightning has divided each loss by the number of batches that it accumulates.
            batches = (
                len(self.trainer.train_dataloader or ()) * self.trainer.accumulate_grad_batches
            )
            total = torch.stack(self._losses).sum()
            self._require_finite(total)
            values["loss"] = total.item() * (batches / len(self._losses)) / self.ensemble.size
            self._losses.clear()
        for name, value in values.items():
            self.curves[name].append(value)
        # `self.log` would be slower, and would count steps otherwise than the stored curves.
        self.trainer.callback_metrics.update({k: torch.tensor(v) for k, v in values.items()})
        if self.trainer.progress_bar_callback:
            self.trainer.progress_bar_metrics.update(values)
        for logger in self.loggers:
            logger.log_metrics(values, step=max(map(len, self.curves.values())))

    def _require_finite(self, *tensors: Tensor) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            raise NeurankError(
                f"Training diverged in epoch {self.current_epoch + 1}. Lower ranker.learning_rate, "
                "raise trainer.precision if you lowered it, or check that your own loss and its "
                "gradient are finite on padded lists."
            )


def _favour_recent(average: Tensor, weights: Tensor, steps: Tensor | int) -> Tensor:
    """The mean over all steps so far, each weighted by about the square of its number."""
    return average + (weights - average) * (3 / (steps + 4))
