"""The LightningModule: a network learns by a loss."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import Optimizer

from neurank.errors import NeurankError
from neurank.rankers.neural.click_model import ClickModel
from neurank.rankers.neural.data import Batch
from neurank.rankers.neural.losses import Loss
from neurank.rankers.neural.recipe import as_members, in_turn
from neurank.rankers.neural.schedulers import Interval, Scheduler, scheduler_config


class RankingModule(LightningModule):
    """Trains a neural or fine-tuned ranker. Pass a subclass as its `module` to change how.

    The L1 penalty, the running average of the weights and the best epoch are in `callbacks`.

    Example:
        >>> class Logged(RankingModule):
        ...     def training_step(self, batch, batch_idx):
        ...         loss = super().training_step(batch, batch_idx)
        ...         self.log("step_loss", loss)
        ...         return loss
    """

    def __init__(
        self,
        network: Any,
        loss: Loss | list[Loss],
        *,
        learning_rate: float,
        weight_decay: float,
        scheduler: Scheduler | None,
        scheduler_interval: Interval | None,
    ) -> None:
        super().__init__()
        self.network = network
        self.loss = loss
        self.member_losses: list[Loss] = in_turn(loss, len(network.ensemble))
        self.learned_losses = nn.ModuleList(x for x in as_members(loss) if isinstance(x, nn.Module))
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.scheduler = scheduler
        self.scheduler_interval = scheduler_interval
        self.click_model: ClickModel | None = None
        """For a click log, it may take the place of the loss."""

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """This batch's part of the mean loss over queries, summed over the ensemble's members."""
        scores = self.network(batch.inputs, batch.mask)  # Members by queries by candidates.
        if self.click_model:
            losses = self.click_model(scores, batch)
        else:
            members = zip(self.member_losses, scores, strict=True)
            losses = torch.stack([self.query_losses(loss, one, batch) for loss, one in members])
        return (losses * batch.weights).sum()

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """The scores, which the callback `BestEpoch` measures."""
        return self.network(batch.inputs, batch.mask)

    def query_losses(self, loss: Loss, scores: Tensor, batch: Batch) -> Tensor:
        """The loss of each query for one member's scores, in at least single precision."""
        dtype = torch.promote_types(scores.dtype, torch.float32)
        losses = loss(scores.to(dtype), batch.labels.to(dtype), batch.mask)
        if losses.shape != (len(scores),):
            raise NeurankError(
                f"A loss must give one value per query, shape ({len(scores)},), not "
                f"{tuple(losses.shape)}. Reduce over the candidates only."
            )
        return losses

    @property
    def ensemble(self) -> nn.ModuleList:
        """The network's members, whose weights are what a model saves."""
        return self.network.ensemble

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
