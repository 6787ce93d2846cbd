"""What happens around a step: the L1 penalty, weight averaging, the best epoch and the curves."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn
from torch.nn.functional import softshrink
from torchmetrics import MeanMetric

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.rankers.neural.data import Batch
from neurank.rankers.neural.member_weights import member_weights
from neurank.rankers.validation import BestStep, Judge, halves


class AfterStep(Callback):
    """Calls `after_step` whenever the optimiser has stepped, and not while gradients accumulate."""

    steps = 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step > self.steps:
            self.steps = trainer.global_step
            with torch.no_grad():
                self.after_step(trainer)

    def after_step(self, trainer: Trainer) -> None:
        raise NotImplementedError


class L1Penalty(AfterStep):
    """Pulls each member's input weights toward zero, and its embeddings twice as hard.

    A gradient that is z standard errors from 0 over an epoch of n steps moves its weight by about
    z / sqrt(z^2 + n) of Adam's learning rate per step. The pull cancels that much.
    """

    def __init__(self, ensemble: Iterable[Any], sparsity: float) -> None:
        pulled = []
        for member in ensemble:
            pulled.append((member.input_weights(), sparsity))
            if member.interaction:
                pulled.append((member.interaction.document.weight, sparsity))
            if member.embeddings:
                pulled.append((member.embeddings.weight, 2 * sparsity))
        self.pulled = [(weights, z) for weights, z in pulled if weights is not None and z]

    def after_step(self, trainer: Trainer) -> None:
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        steps = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        for weights, z in self.pulled:
            if weights.requires_grad:
                weights.copy_(softshrink(weights, rate * z / math.sqrt(z**2 + steps)))


class WeightAverage(AfterStep):
    """Puts a running average in place of the weights while they are validated, and at the end.

    It is the mean over all steps so far, each weighted by about the square of its number.
    """

    def __init__(self, ensemble: nn.Module) -> None:
        self.weights = [weights for weights in ensemble.parameters() if weights.requires_grad]
        self.averages: list[Tensor] = []
        self.set_aside: list[Tensor] = []

    def after_step(self, trainer: Trainer) -> None:
        if not self.averages:
            self.averages = [weights.clone() for weights in self.weights]
        for average, weights in zip(self.averages, self.weights, strict=True):
            average.lerp_(weights, 3 / (self.steps + 3))

    def on_validation_start(self, *_: Any) -> None:
        self.set_aside = [weights.detach().clone() for weights in self.weights]
        self._put_in(self.averages)

    def on_validation_end(self, *_: Any) -> None:
        self._put_in(self.set_aside)

    def on_train_end(self, *_: Any) -> None:
        self._put_in(self.averages)

    def state_dict(self) -> dict[str, Any]:
        return {"averages": self.averages}

    @torch.no_grad()
    def _put_in(self, values: list[Tensor]) -> None:
        for weights, value in zip(self.weights, values, strict=False):  # None before a first step.
            weights.copy_(value)


class BestEpoch(Callback):
    """Measures each member at each validation, keeps its best weights, and stops training.

    A member whose patience has run out stays as it was, however long the others go on.

    Args:
        ensemble: The members.
        valid: The queries that are validated.
        watched: Members by those queries: the ones that count for each member.
        metric: What is measured.
        patience: How many validations may pass without a better one. With None, they choose
            nothing, and the last weights are kept.
        weighs: Whether the members differ, so that each needs a factor on its scores.
    """

    def __init__(
        self,
        ensemble: nn.ModuleList,
        valid: RankingSet,
        watched: NDArray[np.bool_],
        metric: str,
        patience: int | None,
        weighs: bool = False,
    ) -> None:
        self.valid, self.metric, self.weighs = valid, metric, weighs
        self.ensemble, self.watched, self.chooses = ensemble, watched, patience is not None
        self.judges = [Judge(valid, metric, patience, latest_of_equals=True) for _ in ensemble]
        self.best = [BestStep(patience, latest_of_equals=True) for _ in ensemble]
        self.weights: list[dict[str, np.ndarray]] = [{} for _ in ensemble]
        self.epochs = np.zeros(len(ensemble), np.int64)
        self.first_rows = valid.offsets[:-1]
        self.scores = np.zeros((len(ensemble), len(valid.labels)), np.float32)
        self.kept_scores = np.zeros_like(self.scores)
        self.scored = np.zeros(len(valid.labels), bool)
        """The rows that were scored: all, unless the Trainer limits its validation batches."""
        self.value = math.nan
        """The members' mean metric at the latest validation."""
        self.epoch = -1
        """Lightning's count, from 0. It is -1 for the weights that training starts from."""
        self.validated_step = 0
        self.fixed_epochs: Sequence[int] = ()
        """The epoch that each member keeps, from 1, if validation is not to choose it."""

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.epoch = trainer.current_epoch

    def on_validation_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.scores[:], self.scored[:] = 0, False

    def on_validation_batch_end(
        self, trainer: Trainer, module: LightningModule, scores: Any, batch: Batch, *_: Any
    ) -> None:
        if not trainer.sanity_checking:
            rows = batch.rows[batch.mask].numpy(force=True)
            self.scores[:, rows] = scores[:, batch.mask].float().numpy(force=True)
            self.scored[rows] = True

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        if trainer.world_size > 1:
            self._gather(trainer, module.device)
        _require_finite(self.scores, self.epoch)
        self.validated_step = trainer.global_step
        enough_epochs = self.epoch + 1 >= (trainer.min_epochs or 0)
        may_stop = enough_epochs and trainer.global_step >= (trainer.min_steps or 0)
        values = []
        for member, (judge, best) in enumerate(zip(self.judges, self.best, strict=True)):
            counted = self.watched[member] & self.scored[self.first_rows]
            values.append(judge.offer(self.scores[member], counted, may_stop))
            if self.chooses and best.offer(values[-1], may_stop):
                self._keep(member)
        self.value = float(np.mean(values))
        trainer.should_stop |= all(best.finished for best in self.best)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not self.fixed_epochs:
            return
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        average = next(one for one in callbacks if isinstance(one, WeightAverage))
        average.on_validation_start()
        for member, epoch in enumerate(self.fixed_epochs):
            if epoch == self.epoch + 1:
                self._keep(member)
        average.on_validation_end()
        trainer.should_stop |= self.epoch + 1 >= max(self.fixed_epochs)

    def keep_last_if_unchosen(self) -> None:
        """Call it after training. A member that no validation chose for keeps its last weights."""
        for index, member in enumerate(self.ensemble):
            if not self.weights[index]:
                for weights in member.parameters():
                    _require_finite(_array(weights), self.epoch)
                self._keep(index)

    def choices_by_half(self) -> Floats:
        """The ensemble's scores if each half of the validation queries had made the choices."""
        choices = np.stack([judge.choices for judge in self.judges], axis=1)
        by_half = zip(choices, halves(self.valid), strict=True)
        return np.array([self._factors(one, half) @ one / len(one) for one, half in by_half])

    def factors(self) -> Floats:
        """What each member's scores are multiplied by in the ensemble's mean."""
        return self._factors(self.kept_scores, np.full(len(self.valid), self.chooses))

    def _factors(self, scores: np.ndarray, counted: NDArray[np.bool_]) -> Floats:
        if not self.weighs:
            return np.ones(len(scores))
        counted = counted & self.watched.all(axis=0) & self.scored[self.first_rows]
        return member_weights(scores, self.valid, self.metric, counted)

    def _gather(self, trainer: Trainer, device: torch.device) -> None:
        """Give every device the scores of all, so that all make the same choices."""
        own = torch.from_numpy(np.vstack([self.scores, self.scored])).to(device)
        totals = trainer.strategy.reduce(own, reduce_op="sum").numpy(force=True)
        sums, counts = totals[:-1], totals[-1]
        self.scores, self.scored = sums / counts.clip(min=1), counts > 0

    def _keep(self, member: int) -> None:
        state = self.ensemble[member].state_dict()
        self.weights[member] = {name: _array(tensor) for name, tensor in state.items()}
        self.epochs[member] = self.epoch
        self.kept_scores[member] = self.scores[member]


class LearningCurves(Callback):
    """Records `loss` and `validation`, and shows them to other callbacks and to the loggers.

    A validation before the first epoch is the one point of the curve `pretrained`.
    """

    def __init__(self, best: BestEpoch, batches: int) -> None:
        self.best, self.batches = best, batches
        self.curves: dict[str, list[float]] = {"loss": [], "validation": []}
        self.loss = MeanMetric(nan_strategy="disable")  # A NaN must show that training diverged.

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.loss.to(module.device)

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        if outputs and "loss" in outputs:
            self.loss.update(outputs["loss"])

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.sanity_checking:
            curve = "pretrained" if self.best.epoch < 0 else "validation"
            self._record(trainer, module, {curve: self.best.value})

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.enable_validation:
            self._record(trainer, module, {})

    def _record(self, trainer: Trainer, module: LightningModule, values: dict[str, float]) -> None:
        if self.loss.update_called:
            # Lightning has divided each loss by the number of batches that it accumulates.
            of_batch = self.loss.compute().item() * trainer.accumulate_grad_batches
            _require_finite(of_batch, self.best.epoch)
            values["loss"] = of_batch * self.batches / len(self.best.ensemble)
            self.loss.reset()
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value)
            module.log(name, value, prog_bar=True, logger=False)
        # A logger gets the place in the stored curves as its step, and not Lightning's count.
        for logger in trainer.loggers if trainer.is_global_zero else ():
            logger.log_metrics(values, step=max(map(len, self.curves.values())))


def _array(tensor: Tensor) -> np.ndarray:
    """A copy on the CPU, in single precision."""
    single = tensor.float() if tensor.is_floating_point() else tensor
    return single.numpy(force=True).copy()


def _require_finite(values: np.ndarray | float, epoch: int) -> None:
    if not np.isfinite(values).all():
        raise NeurankError(
            f"Training diverged in epoch {epoch + 1}. Lower ranker.learning_rate, raise "
            "trainer.precision if you lowered it, or check that your own loss and its gradient "
            "are finite on padded lists."
        )
