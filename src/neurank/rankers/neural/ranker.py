"""The neural ranker: a scorer, a loss and the settings that train them."""

import importlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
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
from neurank.garbage import collect_if_due
from neurank.rankers.neural.batches import Batches, scoring_batches
from neurank.rankers.neural.encoder import Encoder
from neurank.rankers.neural.encoding import Encoding, encode
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.inputs import InputTransform, Transform
from neurank.rankers.neural.losses import LOSSES, Loss
from neurank.rankers.neural.network import network
from neurank.rankers.neural.objective import LambdaRank, Objective
from neurank.rankers.neural.recipe import WIDTH, Recipe, StopOn, for_size
from neurank.rankers.neural.schedulers import Interval, Scheduler
from neurank.rankers.neural.scorers import Attention, Perceptron
from neurank.rankers.neural.scoring import Scoring
from neurank.rankers.neural.stopping import held_out_parts
from neurank.rankers.ranker import Ranker, require_width
from neurank.rankers.validation import halves
from neurank.settings import Amount, Count, Means, Share, Whole
from neurank.threads import one_torch_thread

LossName = Literal[
    "ranknet", "lambdarank", "lambdaloss", "gain_pairs", "listnet", "listmle", "approx_ndcg"
]
Dropout = Annotated[float, Field(ge=0, lt=1), Means("a number from 0 up, and below 1")]
TRAINER_ARGUMENTS = {"epochs": "max_epochs", "accelerator": "accelerator"}
"""The ranker's settings that are also arguments of the Trainer, and their names there."""
TRAINER_LIMITS = ("max_epochs", "min_epochs", "max_steps", "min_steps")
ON_DEVICE = {"devices", "precision", "strategy"}
"""The Trainer's arguments that may be meant for a GPU."""
GPU_STEP = 10**8
"""With fewer rows times weights in a step, a core is done before a GPU's kernels are launched."""


@dataclass(kw_only=True, eq=False)
class NeuralRanker(Ranker):
    """Any scorer trained by any loss, and stopped early by the metric.

    Training minimises the mean over queries of `loss(scorer(features), labels)` with AdamW, and
    keeps the averaged weights of the epoch with the best validation `metric`. `preset` fills the
    settings left at None, and `recipe_` shows how.

    Args:
        preset: With auto, unset settings follow the training fold's size. plain is a small fixed
            network.
        loss: A name, or a function of scores, labels and mask.
        scorer: A name, or a function from the number of inputs to a module.
        width: The units in each hidden layer.
        layers: The number of hidden layers.
        heads: The attention scorer's heads. It must divide `width`.
        transform: What is done to a column before it is standardised: `asinh`; `log1p`, which keeps
            the sign; `quantile`, the normal deviate of a value's percentile; or `standard`,
            nothing.
        bins: Each column is also encoded piecewise-linearly in this many quantile bins. Unset: 16
            from 1,000 training queries or 20,000 training rows, and otherwise none.
        ranks: Whether each value's rank within its list is an input too.
        embedding: The size of a category's embedding. Those of a large vocabulary start near zero,
            where `sparsity` holds them until the data says otherwise.
        interaction: The rank of a bilinear term between the query's and the document's vector
            blocks.
        noise: The standard deviation of Gaussian noise added to the standardised inputs in
            training.
        input_dropout: The chance that an input is dropped in training, or a category's value taken
            as unseen.
        column_dropout: The share of training queries that lose some whole columns in each epoch.
            Use 0.3 for a model that must rank where whole columns are missing. It teaches only what
            the other columns say about the training labels.
        reuse_noise: Whether noise and input dropout are read from a pool that is drawn once. False
            draws them for each step, which is slower and repeats the scores of release 0.1.
        sparsity: An L1 pull: an input weight shrinks to 0 unless its gradient is about this many
            standard errors. It silences useless columns on a few hundred queries, and fades as the
            data grows. Raise it for wide vectors.
        dropout: The chance that a hidden unit is dropped in training.
        weight_decay: AdamW's decay: each step shrinks the weights by this times the learning rate.
        learning_rate: AdamW's step size.
        scheduler: How the step size changes: a name, or a function from the optimiser to a
            scheduler.
        scheduler_interval: When the scheduler advances. Unset: after each epoch, and one_cycle
            after each step.
        batch_size: The most queries in a step. Unset: a quarter of the training queries, up to a
            limit.
        epochs: The most passes over the training queries.
        patience: Stop after this many validations without a better metric.
        ensemble: The number of networks, trained together, whose scores are averaged.
        stop_on: What chooses the epoch. With held_out, each member's own fifth of the training
            people.
        accelerator: Where Lightning trains. With auto, on one GPU if there is one and a step is
            large enough to be faster there.
        trainer: Arguments of Lightning's `Trainer`.
        callbacks: Lightning callbacks. Each fit runs fresh copies, and leaves them in `callbacks_`.
        module: A subclass of `RankingModule` to train with.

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
    takes_categories: ClassVar[bool] = True

    preset: Literal["auto", "plain"] = "auto"
    loss: LossName | Loss = "ranknet"
    scorer: Literal["mlp", "linear", "attention"] | Callable[[int], nn.Module] = "mlp"
    width: Count | None = None
    layers: Count | None = None
    heads: Count = 2
    transform: Transform = "asinh"
    bins: Whole | None = None
    ranks: bool = False
    embedding: Whole = 8
    interaction: Whole = 0
    noise: Amount | None = None
    input_dropout: Dropout | None = None
    column_dropout: Share | None = None
    reuse_noise: bool = True
    sparsity: Amount | None = None
    dropout: Dropout = 0.0
    weight_decay: Amount = 0.0
    learning_rate: Amount | None = None
    scheduler: Scheduler | None = None
    scheduler_interval: Interval | None = None
    batch_size: Count | None = None
    epochs: Count | None = None
    patience: Count | None = None
    ensemble: Count = 1
    stop_on: StopOn | None = None
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    trainer: Mapping[str, Any] | None = None
    callbacks: Sequence[Any] | Mapping[str, Any] | None = None
    module: Callable[..., Any] | None = None

    @property
    def scores_rows_alone(self) -> bool:
        return self._rowwise and not self.ranks

    def check_settings(self) -> None:
        super().check_settings()
        width = self.width or (Recipe.width if self.preset == "plain" else WIDTH)
        if self.scorer == "attention" and width % self.heads:
            raise NeurankError(f"ranker.heads={self.heads} must divide ranker.width={width}.")

    def warm_up(self) -> None:
        super().warm_up()
        # Lightning, and the compiler that a process's first optimiser imports.
        for module in ("neurank.rankers.neural.trainer", "torch._dynamo"):
            importlib.import_module(module)

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        """Without `valid`, members stop on held-out parts of `train`."""
        # Lightning takes seconds to import, and scoring has no need of it.
        from neurank.rankers.neural.direct import DirectModule
        from neurank.rankers.neural.metric import RankingMetric
        from neurank.rankers.neural.module import RankingModule
        from neurank.rankers.neural.trainer import as_list, run_trainer, seeded

        collect_if_due()  # Earlier Trainers, which hold their batches and weights.
        useful = _with_preferences(train)
        recipe = self._recipe(train, int(useful.sum()), bool(valid))
        options = self._trainer_arguments(recipe)
        callbacks = deepcopy(as_list(self.callbacks) + as_list(options.pop("callbacks", None)))
        hooked = callbacks or self.scheduler or options.keys() - {"accelerator", *TRAINER_LIMITS}
        if recipe.stop_on == "held_out":
            checked, watched = train, held_out_parts(train, self.ensemble, self.seed)
            studied = useful & ~watched
            studied[~studied.any(1)] = useful  # Too few queries to spare any.
        else:
            checked = valid or train
            watched = np.ones((self.ensemble, len(checked)), bool)
            studied = np.tile(useful, (self.ensemble, 1))
            if not valid:
                options["limit_val_batches"] = 0
        shares = studied / studied.sum(1, keepdims=True).clip(min=1)
        shares *= 1 if train.weights is None else train.weights
        steps = Batches(
            train.offsets,
            np.flatnonzero(useful),
            most_lists=recipe.batch_size,
            members=self.ensemble,
            rng=np.random.default_rng(self.seed),
            rotate=not self.reuse_noise,
        )
        with seeded(self.seed), one_torch_thread(self.threads):
            apart = None if recipe.stop_on == "held_out" else valid
            encoding, *rows = encode(train, apart, self.transform, self.ranks)
            encoding = encoding.with_bins(rows[0], recipe.bins)
            encoder = Encoder(encoding, recipe, packed=self._rowwise and self.reuse_noise)
            module = (self.module or (RankingModule if hooked else DirectModule))(
                self._ensemble(encoding, encoder, self.ensemble),
                encoder,
                Objective(self._loss(train.scale), *map(torch.tensor, (train.labels, shares))),
                RankingMetric(Measure.of(checked, self.metric), watched, halves(checked)),
                *rows,
                weight_decay=self.weight_decay,
                scheduler=self.scheduler,
                scheduler_interval=self.scheduler_interval,
            )
            del rows
            if not isinstance(module, RankingModule):
                raise NeurankError("ranker.module must be a subclass of RankingModule.")
            whole = encoder.packed and not {"limit_val_batches", "overfit_batches"} & set(options)
            checks = scoring_batches(checked.offsets, self.ensemble, whole)
            options["accelerator"] = _accelerator(options, steps, module.ensemble)
            run_trainer(module, steps, checks, options, callbacks)
        self.encoding_, self.recipe_ = asdict(encoding), asdict(recipe)
        self.transform_, self.weights_ = self.encoding_.pop("transform"), module.best.kept
        self.best_epochs_, self.curves_ = module.best.epochs, module.curves
        self.callbacks_ = callbacks
        if valid:
            chose = np.zeros(len(valid), bool) if recipe.stop_on == "held_out" else module.validated
            choices, rows_chose = self.judge(valid).choices, chose.repeat(valid.sizes)
            if not chose.all():
                choices[:] = self.predict(valid)
            for choice, best in zip(choices, module.best_by_half, strict=True):
                if chose.any():
                    choice[rows_chose] = best.kept["scores"].mean(0)[rows_chose]
        return self

    def get_state(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_state().items() if name != "callbacks_"}

    def predict(self, data: RankingSet) -> NDArray[np.float64]:
        """The mean of the members' scores."""
        return self._scoring(data).scores(data, self.threads)

    def _shuffled_scores(
        self, data: RankingSet, orders: NDArray[np.int64]
    ) -> Iterator[NDArray[np.float64]]:
        if isinstance(self.scorer, str) and type(self).predict is NeuralRanker.predict:
            return self._scoring(data).shuffled(data, orders)
        return super()._shuffled_scores(data, orders)

    @property
    def _rowwise(self) -> bool:
        return self.scorer in ("mlp", "linear")

    def _adopt(self, contents: dict[str, Any]) -> Self:
        settings, state = contents["settings"], contents["state"]
        if "preset" not in settings:  # Format 1.
            settings |= {"preset": "plain", "ranks": False}
            state |= {"encoding_": {}, "recipe_": {k: settings[k] for k in ("width", "layers")}}
        return super()._adopt(contents)

    def _recipe(self, train: RankingSet, useful: int, validated: bool) -> Recipe:
        """The settings, with the preset's values for those that are unset."""
        given = {
            name: value for name in asdict(Recipe()) if (value := getattr(self, name)) is not None
        }
        limits = [self.epochs, self.patience, self.scheduler]
        limits += [(self.trainer or {}).get(name) for name in TRAINER_LIMITS]
        unasked = validated and self.stop_on is None and all(limit is None for limit in limits)
        recipe = Recipe()
        if self.preset == "auto":
            sized, fixed = self.scorer in ("mlp", "attention"), self.stop_on == "nothing"
            size = len(train), train.people.n_unique(), len(train.labels)
            recipe = for_size(*size, sized=sized, may_fix_epochs=unasked or fixed)
        given.setdefault("batch_size", min(math.ceil(useful / 4), recipe.batch_size))
        recipe = replace(recipe, **given)
        lacks_fold = recipe.stop_on == "valid" and not validated
        return replace(recipe, stop_on="held_out") if lacks_fold else recipe

    def _trainer_arguments(self, recipe: Recipe) -> dict[str, Any]:
        options = dict(self.trainer or {})
        if options.get("max_steps", -1) != -1 and self.epochs is None:
            options.setdefault("max_epochs", -1)  # As in Lightning.
        for name, argument in TRAINER_ARGUMENTS.items():
            value, given = getattr(self, name), options.get(argument)
            if given is None:
                options[argument] = getattr(recipe, name, value)
            elif value not in (given, getattr(type(self), name)):
                raise NeurankError(f"ranker.{name} and trainer.{argument} differ. Give only one.")
        return options

    def _loss(self, scale: LabelScale) -> Loss:
        if self.loss == "lambdarank":
            return LambdaRank(self.metric, scale)
        return self.loss if callable(self.loss) else LOSSES[self.loss]

    def _ensemble(self, encoding: Encoding, encoder: Encoder, members: int) -> Ensemble:
        recipe = encoder.recipe
        hidden = [] if self.scorer == "linear" else [recipe.width] * recipe.layers
        scorer: Callable[[int], nn.Module] = partial(
            Perceptron, hidden=hidden, dropout=self.dropout
        )
        if callable(self.scorer):
            scorer = self.scorer
        elif self.scorer == "attention":
            scorer = partial(Attention, hidden=hidden, dropout=self.dropout, heads=self.heads)
        parts = scorer, encoding, encoder.width, self.embedding, self.interaction
        return Ensemble([network(*parts) for _ in range(members)])

    def _scoring(self, data: RankingSet) -> Scoring:
        encoding = Encoding(transform=InputTransform(**self.transform_), **self.encoding_)
        require_width(data, len(encoding.transform.centres))
        encoder = Encoder(encoding, Recipe(**self.recipe_), packed=self._rowwise)
        with torch.random.fork_rng(devices=[]):
            ensemble = self._ensemble(encoding, encoder, len(self.best_epochs_))
        try:
            ensemble.stacked.load_state_dict({k: torch.tensor(v) for k, v in self.weights_.items()})
        except RuntimeError as error:
            raise NeurankError(
                "The model's weights do not fit its scorer. A scorer of your own is not saved: "
                "pass the same one again, as in NeuralRanker.load(path, scorer=...)."
            ) from error
        return Scoring(encoding, encoder, ensemble.double().eval())


def _accelerator(options: Mapping[str, Any], steps: Batches, ensemble: Ensemble) -> Any:
    """The Trainer's accelerator, which is the CPU if the choice is free and the steps are small."""
    free = options["accelerator"] == "auto" and not options.keys() & ON_DEVICE
    rows_per_step = steps.lengths[steps.queries].sum() / max(len(steps), 1)
    weights = sum(part.numel() for part in ensemble.parameters())
    return "cpu" if free and rows_per_step * weights < GPU_STEP else options["accelerator"]


def _with_preferences(data: RankingSet) -> NDArray[np.bool_]:
    """The queries whose labels differ. No order of the others is better than any other."""
    starts = data.offsets[:-1]
    return np.maximum.reduceat(data.labels, starts) > np.minimum.reduceat(data.labels, starts)
