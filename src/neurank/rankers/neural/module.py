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
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.losses import Loss
from neurank.rankers.neural.metric import RankingMetric
from neurank.rankers.neural.schedulers import Interval, Scheduler, scheduler_config
from neurank.rankers.neural.stopping import BestWeights


@dataclass(frozen=True, kw_only=True)
class Arrays:
    """What batches index. It moves to the device once."""

    train_features: NDArray[np.float32]
    valid_features: NDArray[np.float32]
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

    train_features: Tensor
    valid_features: Tensor

    def __init__(
        self,
        ensemble: Ensemble,
        loss: Loss,
        metric: RankingMetric,
        arrays: Arrays,
        *,
        learning_rate: float,
        weight_decay: float,
        scheduler: Scheduler | None,
        scheduler_interval: Interval | None,
        sparsity: float,
        noise: float,
        patience: int,
    ) -> None:
        super().__init__()
        self.ensemble, self.loss, self.metric = ensemble, loss, metric
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.scheduler, self.scheduler_interval = scheduler, scheduler_interval
        self.sparsity, self.noise = sparsity, noise
        for name in ("train_features", "valid_features"):
            self.register_buffer(name, torch.from_numpy(getattr(arrays, name)), persistent=False)
        # Not buffers, which half precision would round.
        self.labels, self.shares = torch.from_numpy(arrays.labels), torch.from_numpy(arrays.shares)
        self.average = AveragedModel(ensemble, avg_fn=_favour_recent).requires_grad_(False)
        self.best = BestWeights(
            self.average.get_submodule("module.stacked"), ensemble.size, patience
        )
        self.curves: dict[str, list[float]] = {"loss": [], "validation": []}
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
        dtype = torch.promote_types(self.train_features.dtype, torch.float32)
        self.labels, self.shares = (x.to(dtype).to(self.device) for x in (self.labels, self.shares))

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """This batch's part of the mean loss over queries, summed over the members."""
        features = self.train_features[batch.rows]
        if self.noise:
            features += self.noise * torch.randn_like(features)
        scores = self.ensemble(features, batch.mask).to(self.labels.dtype)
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
        scores = self.average(self.valid_features[batch.rows], batch.mask)
        self.metric.update(scores[:, batch.mask], batch.rows[batch.mask], batch.queries)

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            self._require_finite(self.metric.scores)
            values = self.metric.compute().reshape(-1).numpy()
            self._record(validation=float(values.mean()))
            self.best.update(self.current_epoch, values, may_finish=self._may_stop())
            self.trainer.should_stop |= bool(self.best.finished.all())
        self.metric.reset()

    def on_train_epoch_end(self) -> None:
        if not self.trainer.enable_validation:
            self._record()

    def on_train_end(self) -> None:
        if not self.curves["validation"]:
            self._require_finite(*self.average.parameters())
            self.best.update(self.current_epoch - 1, np.zeros(self.ensemble.size))

    def on_fit_end(self) -> None:
        """Let the inputs go. The Trainer's cycles keep this module alive for several folds more."""
        del self.train_features, self.valid_features, self.labels, self.shares

    @torch.no_grad()
    def _shrink_input_weights(self) -> None:
        """Pull the input weights toward zero.

        A gradient that is z standard errors from 0 over an epoch of n steps moves its weight by
        about z / sqrt(z^2 + n) of Adam's learning rate per step. The pull cancels that much.
        """
        if z := self.sparsity:
            trainer = self.trainer
            rate = trainer.optimizers[0].param_groups[0]["lr"]
            steps = trainer.num_training_batches / trainer.accumulate_grad_batches
            weights = next(self.ensemble.parameters())
            weights.copy_(softshrink(weights, rate * z / math.sqrt(z**2 + math.ceil(steps))))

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
