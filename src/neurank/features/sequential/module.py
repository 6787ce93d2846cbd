"""The LightningModule: the network learns by cross-entropy to predict each next item."""

from tempfile import TemporaryDirectory
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from neurank.features.embeddings.encoders.precision import default_precision
from neurank.features.sequential.batches import Batch, Batches
from neurank.features.sequential.network import CausalTransformer
from neurank.training import Housekeeping, contained

RULED_OUT = 1e4
"""Taken off the score of an item that the person has already, which is never recommended."""
WARM_UP = 0.05
"""The share of the steps in which the learning rate rises."""
FEWEST_STEPS = 100
"""Fewer steps share less decay, or a single one would wipe out the embeddings."""


class NextItemModule(LightningModule):
    """A sampled softmax over a batch's candidates, with the logQ correction for their sampling."""

    def __init__(
        self, network: CausalTransformer, learning_rate: float, weight_decay: float
    ) -> None:
        super().__init__()
        self.network = network
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        """The mean cross-entropy of the batch's next items."""
        states = self.network(batch.items, batch.people).flatten(0, 1)
        scores = self.network.scores(states, batch.candidates) - batch.log_chances
        scores = scores.sub(batch.seen.byte(), alpha=RULED_OUT)
        return torch.nn.functional.cross_entropy(scores, batch.answers)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """AdamW, with a rate that rises and then falls in a straight line to 0."""
        steps = self.trainer.estimated_stepping_batches
        embeddings = self.network.embedding.weight
        others = [weights for weights in self.parameters() if weights is not embeddings]
        # More ratings give more steps and need no more decay, so the steps share a fixed amount.
        decay = self.weight_decay / max(steps, FEWEST_STEPS) / self.learning_rate
        groups: list[dict[str, Any]] = [
            {"params": [embeddings], "weight_decay": decay},
            {"params": others},
        ]
        optimizer = torch.optim.AdamW(
            groups, self.learning_rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True
        )

        def rate(step: int) -> float:
            rising, falling = (step + 1) / steps / WARM_UP, (1 - step / steps) / (1 - WARM_UP)
            return min(rising, falling, 1)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }


def train(
    module: NextItemModule, batches: Batches, epochs: int, accelerator: str, precision: str
) -> None:
    """Fit on one device, in this process, and write no file."""
    if accelerator == "auto":
        has_gpu = torch.cuda.is_available() or torch.backends.mps.is_available()
        accelerator = "gpu" if has_gpu else "cpu"
    if precision == "auto":
        precision = default_precision("cpu" if accelerator == "cpu" else "cuda")
    with contained(), TemporaryDirectory() as empty:
        trainer = Trainer(
            max_epochs=epochs,
            accelerator=accelerator,
            devices=1,
            precision="bf16-mixed" if precision == "bfloat16" else "32-true",
            deterministic=accelerator != "cpu",  # A CPU repeats itself anyway, and sooner without.
            plugins=[LightningEnvironment()],
            callbacks=[Housekeeping()],
            default_root_dir=empty,  # Under Slurm, Lightning resumes from any checkpoint there.
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(module, batches)
