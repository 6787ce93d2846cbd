"""The LightningModule: an ensemble learns by a loss, and each member keeps its best epoch."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn.functional import softshrink
from torch.optim import Optimizer

from neurank.errors import NeurankError
from neurank.rankers.neural.batches import Batch
from neurank.rankers.neural.encoder import Encoder
from neurank.rankers.neural.encoding import Rows
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.metric import RankingMetric
from neurank.rankers.neural.network import PULLS
from neurank.rankers.neural.objective import Objective
from neurank.rankers.neural.schedulers import Interval, Scheduler, scheduler_config
from neurank.rankers.neural.stopping import BestEpochs

KEPT_INPUTS = 2**24
"""Validation inputs are encoded only once if there are no more of them than this."""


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
        objective: Objective,
        metric: RankingMetric,
        train_rows: Rows,
        valid_rows: Rows,
        *,
        weight_decay: float,
        scheduler: Scheduler | None,
        scheduler_interval: Interval | None,
    ) -> None:
        super().__init__()
        self.ensemble, self.encoder, self.metric = ensemble, encoder, metric
        self.recipe = encoder.recipe
        self.learning_rate, self.weight_decay = self.recipe.learning_rate, weight_decay
        self.scheduler, self.scheduler_interval = scheduler, scheduler_interval
        # Not buffers, which half precision would round.
        self.objective, self.train_rows, self.valid_rows = objective, train_rows, valid_rows
        self.average = deepcopy(ensemble).requires_grad_(False).eval()
        self.best, *self.best_by_half = (
            BestEpochs(ensemble.size, self.recipe.patience) for _ in metric.parts
        )
        self.curves: dict[str, list[float]] = {"loss": [], "validation": []}
        self.validated = np.zeros(metric.watched.shape[1], bool)
        """The validation queries that took part in choosing an epoch."""
        self._losses: list[Tensor] = []
        self._steps = 0
        self._valid_inputs: dict[int, tuple[Tensor | list[Tensor], Tensor]] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning notes each hook's name here, and `Module` would check it for being a weight.
        (object if name == "_current_fx_name" else LightningModule).__setattr__(self, name, value)

    def configure_optimizer(self) -> Optimizer:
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
        self.objective = self.objective.to(self.device, dtype)
        own, mean = (e.stacked.state_dict(keep_vars=True) for e in (self.ensemble, self.average))
        names = dict(self.ensemble.stacked.named_parameters()) | own  # Parameters come first.
        self._tracked = [(name, own[name], mean[name]) for name in names]

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, *_: Any) -> Batch:
        if device.type == "cpu":
            return batch
        # CUDA reads ordinary memory before the call returns, so nothing need wait for the copy.
        return Batch(*(part.to(device, non_blocking=device.type == "cuda") for part in batch))

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """This batch's part of the mean loss over queries, summed over the members."""
        inputs = self.encoder.inputs(self.train_rows, batch, corrupt=True)
        return self.objective(self.ensemble.scores(batch, *inputs), batch)

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Optimizer) -> None:
        """As `optimizer.zero_grad()`, whose profiling hooks take a twentieth of a small step."""
        for group in optimizer.param_groups:
            for weights in group["params"]:
                weights.grad = None

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        trainer = self.trainer
        if outputs and "loss" in outputs:
            self._losses.append(outputs["loss"])
        if trainer.global_step > self._steps:  # Not while gradients accumulate.
            self._steps = trainer.global_step
            with torch.no_grad():
                self._shrink_input_weights()
                self._update_average()
        ends_epoch = batch_idx + 1 == trainer.num_training_batches
        last = ends_epoch and trainer.current_epoch + 1 == trainer.max_epochs
        if last or self._steps == trainer.max_steps or (trainer.should_stop and self._may_stop()):
            # Only validated weights are kept, and this makes Lightning validate the last ones.
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1
            trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None

    def on_validation_model_eval(self) -> None:
        """Validation runs the average, which is never in training mode."""
        self.training = False

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        inputs = self._valid_inputs.get(batch_idx) or self.encoder.inputs(self.valid_rows, batch)
        if len(self.valid_rows.values) * self.encoder.width <= KEPT_INPUTS:
            self._valid_inputs[batch_idx] = inputs
        self.metric.update(self.average.scores(batch, *inputs), batch)

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            scores = torch.from_numpy(self.metric.scores)
            self._require_finite(scores.sum())
            values, *by_half = self.metric.compute()
            self._record(validation=float(values.mean()))
            if self.recipe.stop_on != "nothing":
                epoch, may_stop = self.current_epoch, self._may_stop()
                self.best.update(epoch, values, self._weights(), may_stop)
                for best, own in zip(self.best_by_half, by_half, strict=True):
                    best.update(epoch, own, {"scores": scores}, may_stop)
                self.validated = self.metric.seen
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
        del self.train_rows, self.valid_rows, self.objective, self._valid_inputs
        self.encoder.forget_draws()

    def _weights(self) -> dict[str, Tensor]:
        return {name: mean for name, _, mean in self._tracked}

    def _update_average(self) -> None:
        """The mean over all steps so far, each weighted by about the square of its number."""
        share = 3 / (self._steps + 3) if self._steps > 1 else 1.0
        for _, weights, mean in self._tracked:
            if weights.requires_grad:
                mean.lerp_(weights, share)
            else:
                mean.copy_(weights)

    def _shrink_input_weights(self) -> None:
        """Pull the input weights toward zero, and embeddings harder.

        A gradient that is z standard errors from 0 over an epoch of n steps moves its weight by
        about z / sqrt(z^2 + n) of Adam's learning rate per step. The pull cancels that much.
        """
        if sparsity := self.recipe.sparsity:
            trainer = self.trainer
            rate = trainer.optimizers[0].param_groups[0]["lr"]
            steps = trainer.num_training_batches / trainer.accumulate_grad_batches
            for index, (name, weights, _) in enumerate(self._tracked):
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
