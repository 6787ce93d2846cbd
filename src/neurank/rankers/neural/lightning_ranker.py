"""What the rankers that Lightning trains share: a loss, an optimiser's settings and a Trainer."""

import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import nn

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.rankers.clicks import has_click_counts
from neurank.rankers.neural.losses import LOSSES, Loss, gain_pairs_mse, lambdarank
from neurank.rankers.neural.own_code import ImportPath, own_loss
from neurank.rankers.neural.recipe import as_members
from neurank.rankers.neural.schedulers import Interval, Scheduler
from neurank.rankers.ranker import Ranker
from neurank.settings import Amount, Count, Means

if TYPE_CHECKING:
    from neurank.rankers.neural.callbacks import BestEpoch
    from neurank.rankers.neural.data import RankingData

    LossName = str
else:
    LossName = Literal[*LOSSES]
Dropout = Annotated[float, Field(ge=0, lt=1), Means("a number from 0 up, and below 1")]
TRAINER_ARGUMENTS = {"epochs": "max_epochs", "accelerator": "accelerator"}
"""The ranker's settings that are also arguments of the Trainer, and their names there."""


@dataclass(kw_only=True, eq=False)
class LightningRanker(Ranker):
    """A ranker whose network learns by a ranking loss. A subclass builds the network and its data.

    The network takes a batch's inputs and mask, gives scores as members by queries by candidates,
    and lists its members in `ensemble`.

    Args:
        loss: A name; or a function or module of scores, labels and mask, or its import path. Unset:
            ranknet, or kl with a `teacher`.
        weight_decay: AdamW's decay: each step shrinks the weights by this times the learning rate.
        learning_rate: AdamW's step size.
        scheduler: How the step size changes: a name, or a function from the optimiser to a
            scheduler.
        scheduler_interval: When the scheduler advances. Unset: after each epoch, and after each
            step for one_cycle or where only `max_steps` ends the schedule.
        patience: Stop after this many validations without a better metric.
        accelerator: Where Lightning trains. With auto, on one GPU if there is one and a step is
            large enough to be faster there.
        trainer: Arguments of Lightning's `Trainer`.
        callbacks: Lightning callbacks. Each fit runs fresh copies, and leaves them in `callbacks_`.
        module: A subclass of `RankingModule` to train with.
    """

    family: ClassVar[str] = "neural"

    loss: LossName | ImportPath | Loss | None = None
    weight_decay: Amount = 0.0
    scheduler: Scheduler | None = None
    scheduler_interval: Interval | None = None
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    trainer: Mapping[str, Any] | None = None
    callbacks: Sequence[Any] | Mapping[str, Any] | None = None
    module: Callable[..., Any] | None = None
    epochs: Count | None = None

    def chosen_settings(self) -> dict[str, Any]:
        return super().chosen_settings() | (
            {"loss": self._default_loss} if self.loss is None else {}
        )

    def warm_up(self) -> None:
        super().warm_up()
        importlib.import_module("neurank.rankers.neural.trainer")
        torch.optim.SGD([torch.zeros(1)])  # A process's first optimiser imports the compiler.

    def get_state(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_state().items() if name != "callbacks_"}

    def _train(
        self,
        network: nn.Module,
        data: "RankingData",
        best: "BestEpoch",
        arguments: Mapping[str, Any],
        learning_rate: float,
        penalties: Sequence[Any] = (),
        from_epoch_0: bool = False,
    ) -> None:
        """Run the Trainer, and leave `curves_` and `callbacks_`. The weights are in `best`."""
        from neurank.rankers.neural.click_model import ClickModel
        from neurank.rankers.neural.trainer import as_list, run_trainer

        arguments = dict(arguments)
        callbacks = deepcopy(as_list(self.callbacks) + as_list(arguments.pop("callbacks", None)))
        train = data.splits["train"].data
        module = self._module(network, learning_rate, train)
        if has_click_counts(train):
            module.click_model = ClickModel(train)
        self.curves_ = run_trainer(
            module, data, best, penalties, arguments, callbacks, from_epoch_0
        )
        self.callbacks_ = callbacks

    def _follows_validation(self) -> bool:
        """Whether validation may do more in training than choose an epoch."""
        from neurank.rankers.neural.trainer import as_list

        arguments = self.trainer or {}
        callbacks = as_list(self.callbacks) + as_list(arguments.get("callbacks"))
        is_monitored = any(getattr(one, "monitor", None) == "validation" for one in callbacks)
        may_plateau = self.scheduler == "plateau" or callable(self.scheduler)
        return is_monitored or may_plateau or "val_check_interval" in arguments

    def _record_choices(self, valid: RankingSet, best: "BestEpoch | None") -> None:
        """Give the judge the scores that each half would choose. `best` is given if they chose."""
        choices = self.judge(valid).choices
        chose = best.scored if best else np.zeros(len(valid.labels), bool)
        if best and chose.any():
            choices[:] = best.choices_by_half()
        if not chose.all():
            choices[:, ~chose] = self.predict(valid)[~chose]

    def _module(self, network: nn.Module, learning_rate: float, train: RankingSet) -> Any:
        from neurank.rankers.neural.module import RankingModule

        losses = [self._loss(loss, train) for loss in as_members(self.loss)]
        module = (self.module or RankingModule)(
            network,
            losses if len(losses) > 1 else losses[0],
            learning_rate=learning_rate,
            weight_decay=self.weight_decay,
            scheduler=self.scheduler,
            scheduler_interval=self.scheduler_interval,
        )
        if not isinstance(module, RankingModule):
            raise NeurankError("ranker.module must be a subclass of RankingModule.")
        return module

    @property
    def _default_loss(self) -> str:
        """RankNet's would take a teacher's slightest preference as seriously as its strongest."""
        return "ranknet" if self.teacher is None else "kl"

    def _loss(self, loss: str | Loss | None, train: RankingSet) -> Loss:
        loss = self._default_loss if loss is None else loss
        if loss == "lambdarank":
            return partial(lambdarank, metric=self.metric, scale=train.scale)
        if loss == "gain_pairs_mse":
            mean, deviation = float(train.labels.mean()), float(train.labels.std())
            return partial(gain_pairs_mse, mean=mean, deviation=deviation or 1.0)
        if isinstance(loss, str) and loss in LOSSES:
            return LOSSES[loss]
        return own_loss(loss)

    def _trainer_arguments(self, epochs: int, validates: bool) -> dict[str, Any]:
        """`epochs` is the ranker's own setting, or what stands in for it if that is unset."""
        arguments = dict(self.trainer or {})
        if not validates:
            arguments["limit_val_batches"] = 0
        if arguments.get("max_steps", -1) != -1 and self.epochs is None:
            arguments.setdefault("max_epochs", -1)  # As in Lightning.
        for name, argument in TRAINER_ARGUMENTS.items():
            value, given = getattr(self, name), arguments.get(argument)
            if given is None:
                arguments[argument] = epochs if name == "epochs" else value
            elif value not in (given, getattr(type(self), name)):
                raise NeurankError(f"ranker.{name} and trainer.{argument} differ. Give only one.")
        return arguments


@contextmanager
def seeded_on_cpu(seed: int) -> Iterator[None]:
    """Afterwards the caller has its random state back. Unlike `seeded`, it needs no Lightning."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
