"""Learning-rate schedules: a few by name, or any of PyTorch's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from torch.optim import Optimizer, lr_scheduler

from neurank.errors import NeurankError

if TYPE_CHECKING:
    from pytorch_lightning import Trainer

Scheduler = Literal["cosine", "linear", "one_cycle", "plateau"] | Callable[..., Any]
Interval = Literal["epoch", "step"]

_BY_LENGTH: dict[str, Callable[[Optimizer, int], lr_scheduler.LRScheduler]] = {
    "cosine": lr_scheduler.CosineAnnealingLR,
    "linear": lambda optimizer, length: lr_scheduler.LinearLR(optimizer, 1.0, 0.0, length),
    "one_cycle": lambda optimizer, length: lr_scheduler.OneCycleLR(
        optimizer, [group["lr"] for group in optimizer.param_groups], length, cycle_momentum=False
    ),
}


def scheduler_config(
    kind: Scheduler, interval: Interval | None, optimizer: Optimizer, trainer: "Trainer"
) -> Any:
    """The scheduler as `configure_optimizers` gives it to Lightning."""
    ends_by_steps = isinstance(kind, str) and kind in _BY_LENGTH and trainer.max_epochs == -1
    interval = interval or ("step" if kind == "one_cycle" or ends_by_steps else "epoch")
    if callable(kind):
        try:
            scheduler = kind(optimizer)
        except (TypeError, ValueError) as error:
            raise NeurankError(f"Cannot build ranker.scheduler: {error}") from error
    elif kind == "plateau":
        scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, "max", factor=0.5, patience=3)
    else:
        scheduler = _BY_LENGTH[kind](optimizer, _length(kind, interval, trainer))
    if not isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
        return {"scheduler": scheduler, "interval": interval}
    if interval == "step":
        raise NeurankError("A plateau is measured by epoch. Use ranker.scheduler_interval=epoch.")
    return {
        "scheduler": scheduler,
        "monitor": "validation" if scheduler.mode == "max" else "loss",
        "frequency": trainer.check_val_every_n_epoch or 1,
    }


def _length(kind: str, interval: Interval, trainer: "Trainer") -> int:
    """The steps or epochs that training takes if it does not stop early."""
    if trainer.max_epochs == -1 and (trainer.max_steps == -1 or interval == "epoch"):
        raise NeurankError(
            f"ranker.scheduler={kind} needs trainer.max_epochs, or else trainer.max_steps and "
            "ranker.scheduler_interval=step."
        )
    steps = max(int(trainer.estimated_stepping_batches), 1)
    if interval == "step":
        return steps
    per_epoch = -(-int(trainer.num_training_batches) // trainer.accumulate_grad_batches)
    return -(-steps // max(per_epoch, 1))
