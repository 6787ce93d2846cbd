"""The neural ranker: a scorer, a loss and the settings that train them."""

import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import nn

from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.batches import Batches
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.inputs import InputTransform, Transform
from neurank.rankers.neural.losses import LOSSES, Loss, lambdarank
from neurank.rankers.neural.schedulers import Interval, Scheduler
from neurank.rankers.neural.scorers import Attention, Perceptron
from neurank.rankers.neural.stopping import held_out_parts
from neurank.rankers.ranker import Ranker, require_width
from neurank.settings import Amount, Count, Means
from neurank.threads import one_torch_thread

LossName = Literal["ranknet", "lambdarank", "lambdaloss", "listnet", "listmle", "approx_ndcg"]
Dropout = Annotated[float, Field(ge=0, lt=1), Means("a number from 0 up, and below 1")]
TRAINER_ARGUMENTS = {"epochs": "max_epochs", "accelerator": "accelerator"}
"""The ranker's settings that are also arguments of the Trainer, and their names there."""


@dataclass(kw_only=True, eq=False)
class NeuralRanker(Ranker):
    """Any scorer trained by any loss, and stopped early by the metric.

    Training minimises the mean over queries of `loss(scorer(features), labels)` with AdamW, and
    keeps the averaged weights of the epoch with the best validation `metric`. The settings are
    described below, field by field.

    Example:
        >>> from neurank.data.ranking_set import RankingSet
        >>> data = RankingSet.from_rows(
        ...     [[3.0], [1.0], [2.0]], ["x"], ["q"] * 3, ["a", "b", "c"], labels=[2, 0, 1]
        ... )
        >>> ranker = NeuralRanker(loss="listnet", noise=0, trainer={"max_epochs": 3})
        >>> scores = ranker.fit(data).predict(data)
        >>> data.labels[scores.argsort()].tolist()
        [0.0, 1.0, 2.0]
    """

    family: ClassVar[str] = "neural"

    loss: LossName | Loss = "ranknet"
    """A name, or a function of scores, labels and mask."""
    scorer: Literal["mlp", "linear", "attention"] | Callable[[int], nn.Module] = "mlp"
    """A name, or a function from the number of inputs to a module."""
    width: Count = 32
    """The units in each hidden layer."""
    layers: Count = 1
    """The number of hidden layers."""
    heads: Count = 2
    """The attention scorer's heads. It must divide `width`."""
    transform: Transform = "asinh"
    """What is done to a column before it is standardised."""
    noise: Amount = 0.5
    """The standard deviation of Gaussian noise added to the standardised inputs in training."""
    sparsity: Amount = 1.25
    """An input weight shrinks to 0 unless its gradient is about this many standard errors."""
    dropout: Dropout = 0.0
    """The chance that a hidden unit is dropped in training."""
    weight_decay: Amount = 0.0
    """AdamW's decay: each step shrinks the weights by this times the learning rate."""
    learning_rate: Amount = 0.02
    """AdamW's step size."""
    scheduler: Scheduler | None = None
    """How the step size changes: a name, or a function from the optimiser to a scheduler."""
    scheduler_interval: Interval | None = None
    """When the scheduler advances. Unset: after each epoch, and one_cycle after each step."""
    batch_size: Count | None = None
    """The most queries in a step. Unset: a quarter of the training queries, up to 128."""
    epochs: Count = 100
    """The most passes over the training queries."""
    patience: Count = 10
    """Stop after this many validations without a better metric."""
    ensemble: Count = 1
    """The number of networks, trained together, whose scores are averaged."""
    stop_on: Literal["valid", "held_out"] = "valid"
    """With held_out, each member stops on a fifth of the training people, its own."""
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    """Where Lightning trains. With auto, on one GPU if there is one."""
    trainer: Mapping[str, Any] | None = None
    """Arguments of Lightning's `Trainer`."""
    callbacks: Sequence[Any] | Mapping[str, Any] | None = None
    """Lightning callbacks. Each fit runs fresh copies, and leaves them in `callbacks_`."""
    module: Callable[..., Any] | None = None
    """A subclass of `RankingModule` to train with."""

    @property
    def scores_rows_alone(self) -> bool:
        return self.scorer in ("mlp", "linear")

    def check_settings(self) -> None:
        super().check_settings()
        if self.scorer == "attention" and self.width % self.heads:
            raise NeurankError(f"ranker.heads={self.heads} must divide ranker.width={self.width}.")

    def warm_up(self) -> None:
        super().warm_up()
        # Lightning, and the compiler that a process's first optimiser imports.
        for module in ("neurank.rankers.neural.trainer", "torch._dynamo"):
            importlib.import_module(module)

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        """Without `valid`, members stop on held-out parts of `train`."""
        # Lightning takes seconds to import, and scoring has no need of it.
        from neurank.rankers.neural.metric import RankingMetric
        from neurank.rankers.neural.module import Arrays, RankingModule
        from neurank.rankers.neural.trainer import as_list, run_trainer, seeded

        arguments = self._trainer_arguments()
        callbacks = deepcopy(as_list(self.callbacks) + as_list(arguments.pop("callbacks", None)))
        transform = InputTransform.fit(train.matrix, self.transform)
        features = transform(train.matrix)
        useful = _with_preferences(train)
        if not valid or self.stop_on == "held_out":
            valid, watched = train, held_out_parts(train, self.ensemble, self.seed)
            studied = useful & ~watched
            studied[~studied.any(1)] = useful  # Too few queries to spare any.
        else:
            watched = np.ones((self.ensemble, len(valid)), bool)
            studied = np.tile(useful, (self.ensemble, 1))
        arrays = Arrays(
            train_features=features,
            valid_features=features if valid is train else transform(valid.matrix),
            labels=train.labels,
            shares=studied / studied.sum(1, keepdims=True).clip(min=1),
        )
        steps = Batches(
            train.offsets,
            np.flatnonzero(useful),
            most_lists=self.batch_size or min(math.ceil(useful.sum() / 4), 128),
            members=self.ensemble,
            rng=np.random.default_rng(self.seed),
        )
        with seeded(self.seed), one_torch_thread():
            module = (self.module or RankingModule)(
                Ensemble([self._scorer(transform.width) for _ in range(self.ensemble)]),
                self._loss(train.scale),
                RankingMetric(Measure.of(valid, self.metric), watched),
                arrays,
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
                scheduler=self.scheduler,
                scheduler_interval=self.scheduler_interval,
                sparsity=self.sparsity,
                noise=self.noise,
                patience=self.patience,
            )
            if not isinstance(module, RankingModule):
                raise NeurankError("ranker.module must be a subclass of RankingModule.")
            checks = Batches(valid.offsets, members=self.ensemble)
            run_trainer(module, steps, checks, arguments, callbacks)
        self.transform_, self.weights_ = asdict(transform), module.best.weights
        self.best_epochs_, self.curves_ = module.best.epochs, module.curves
        self.callbacks_ = callbacks
        return self

    def get_state(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_state().items() if name != "callbacks_"}

    def predict(self, data: RankingSet) -> NDArray[np.float64]:
        """The members' mean.

        It is worked out in double precision and rounded to single, so that equal rows tie and a
        query's scores do not depend on which others share its batch.
        """
        transform = InputTransform(**self.transform_)
        require_width(data, len(transform.centres))
        inputs = torch.from_numpy(transform(data.matrix))
        scores = torch.zeros(len(inputs))
        with torch.random.fork_rng(devices=[]), torch.no_grad(), one_torch_thread():
            members = [self._member(i, transform.width) for i in range(len(self.best_epochs_))]
            for _, rows, mask in Batches(data.offsets):
                features = inputs[rows].double()
                mean = torch.stack([member(features, mask) for member in members]).mean(0)
                scores[rows[mask]] = mean[mask].float()
        return scores.double().numpy()

    def _trainer_arguments(self) -> dict[str, Any]:
        arguments = dict(self.trainer or {})
        if arguments.get("max_steps", -1) != -1 and self.epochs == type(self).epochs:
            arguments.setdefault("max_epochs", -1)  # As in Lightning.
        for name, argument in TRAINER_ARGUMENTS.items():
            value, given = getattr(self, name), arguments.get(argument)
            if given is None:
                arguments[argument] = value
            elif value not in (given, getattr(type(self), name)):
                raise NeurankError(f"ranker.{name} and trainer.{argument} differ. Give only one.")
        return arguments

    def _loss(self, scale: LabelScale) -> Loss:
        if self.loss == "lambdarank":
            return partial(lambdarank, metric=self.metric, scale=scale)
        return self.loss if callable(self.loss) else LOSSES[self.loss]

    def _scorer(self, columns: int) -> nn.Module:
        if callable(self.scorer):
            return self.scorer(columns)
        hidden = [] if self.scorer == "linear" else [self.width] * self.layers
        if self.scorer == "attention":
            return Attention(columns, hidden, self.dropout, self.heads)
        return Perceptron(columns, hidden, self.dropout)

    def _member(self, index: int, columns: int) -> nn.Module:
        member = self._scorer(columns)
        try:
            member.load_state_dict({k: torch.tensor(v[index]) for k, v in self.weights_.items()})
        except RuntimeError as error:
            raise NeurankError(
                "The model's weights do not fit its scorer. A scorer of your own is not saved: "
                "pass the same one again, as in NeuralRanker.load(path, scorer=...)."
            ) from error
        return member.double().eval()


def _with_preferences(data: RankingSet) -> NDArray[np.bool_]:
    """The queries whose labels differ. No order of the others is better than any other."""
    starts = data.offsets[:-1]
    return np.maximum.reduceat(data.labels, starts) > np.minimum.reduceat(data.labels, starts)
