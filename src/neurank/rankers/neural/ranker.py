"""The neural ranker: a scorer, a loss and the settings that train them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.rankers.clicks import Treatment
from neurank.rankers.ensemble import held_out_parts
from neurank.rankers.neural.batches import SCORING_ROWS, ShuffledListBatches
from neurank.rankers.neural.bins import BinCount, Bins, fit_bins
from neurank.rankers.neural.column_statistics import preprocess_fold
from neurank.rankers.neural.lightning_ranker import (
    Dropout,
    LightningRanker,
    LossName,
    seeded_on_cpu,
)
from neurank.rankers.neural.losses import Loss
from neurank.rankers.neural.network import Network
from neurank.rankers.neural.own_code import (
    SCORER_SETTINGS,
    ImportPath,
    find_scorer,
    own_defaults,
    settings_taken,
)
from neurank.rankers.neural.preprocess import ColumnStatistics, Transform
from neurank.rankers.neural.query_weights import loss_weights, with_preferences
from neurank.rankers.neural.recipe import (
    FEW_EPOCHS,
    FEW_QUERIES,
    WIDTH,
    PerMember,
    Recipe,
    StopOn,
    as_members,
    for_data,
    given_or,
    in_turn,
)
from neurank.rankers.neural.scorers import SCORERS, Scorer
from neurank.rankers.neural.scoring import score
from neurank.rankers.neural.upgrade import upgraded
from neurank.rankers.ranker import require_width
from neurank.settings import Amount, Count, Share, Whole
from neurank.threads import one_torch_thread

if TYPE_CHECKING:
    ScorerName = str
else:
    ScorerName = Literal[*SCORERS]
AnyLoss = LossName | ImportPath | Loss
TRAINER_LIMITS = ("max_epochs", "min_epochs", "max_steps", "min_steps")
PROBE_PERCENTILES = [5, 30, 50, 70, 95]


@dataclass(kw_only=True, eq=False)
class NeuralRanker(LightningRanker):
    """Any scorer trained by any loss, and stopped early by the metric.

    Training minimises the mean over queries of `loss(scorer(features), labels)` with AdamW, and
    keeps the averaged weights of the epoch with the best validation `metric`. `preset` fills the
    settings left at None, and `recipe_` shows how. `loss`, `bins`, `noise` and `input_dropout`
    may be lists, with a value for each member of the ensemble in turn.

    Args:
        preset: With auto, unset settings follow the training fold. plain is a small fixed network.
        scorer: A name; or a module's class or its import path, built from the number of inputs.
            `width`, `layers`, `heads` and `dropout` are passed to one that has such arguments.
        width: The units in each hidden layer.
        layers: The number of hidden layers.
        heads: The attention scorer's heads. It must divide `width`. Unset: 2.
        transform: What is done to a column before it is standardised: `asinh`; `log1p`, which keeps
            the sign; `quantile`, the normal deviate of a value's percentile; or `standard`,
            nothing.
        bins: Each column is also encoded piecewise-linearly in this many quantile bins. Unset:
            auto, which gives a column none, 16 or 128, by a test on the training fold.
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
        sparsity: An L1 penalty: an input weight shrinks to 0 unless its gradient is about this many
            standard errors. It silences useless columns on a few hundred queries, and fades as the
            data grows. Raise it for wide vectors.
        dropout: The chance that a hidden unit is dropped in training. Unset: 0.
        batch_size: The most queries in a step. Unset: a quarter of the training queries, up to a
            limit.
        epochs: The most passes over the training queries.
        ensemble: The number of networks, trained together, whose scores are averaged. If their
            settings differ, the validation queries weight them.
        stop_on: What chooses the epoch. With held_out, each member's own fifth of the training
            groups, such as people.
        kept_epochs: The epoch whose weights each member keeps, in place of a choice by `stop_on`.
            A refit gets it from the folds, and `member_weights` too.
        member_weights: The factor on each member's scores, in place of one from validation.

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

    takes_categories: ClassVar[bool] = True

    loss: AnyLoss | PerMember[AnyLoss] | None = None  # type: ignore[assignment]
    preset: Literal["auto", "plain"] = "auto"
    scorer: ScorerName | ImportPath | Scorer = "mlp"
    width: Count | None = None
    layers: Count | None = None
    heads: Count | None = None
    transform: Transform = "asinh"
    bins: BinCount | PerMember[BinCount] | None = None
    ranks: bool = False
    embedding: Whole = 8
    interaction: Whole = 0
    noise: Amount | PerMember[Amount] | None = None
    input_dropout: Dropout | PerMember[Dropout] | None = None
    column_dropout: Share | None = None
    sparsity: Amount | None = None
    dropout: Dropout | None = None
    learning_rate: Amount | None = None
    batch_size: Count | None = None
    epochs: Count | None = None
    patience: Count | None = None
    ensemble: Count = 1
    stop_on: StopOn | None = None
    kept_epochs: Count | Sequence[Count] | None = None
    member_weights: Sequence[Amount] | None = None

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        """Without `valid`, members stop on held-out parts of `train`."""
        # Lightning takes seconds to import, and scoring has no need of it.
        from neurank.rankers.neural.callbacks import BestEpoch, L1Penalty
        from neurank.rankers.neural.data import RankingData, Split
        from neurank.training import seeded

        recipe = self._recipe(train, validated=bool(valid))
        if recipe.stop_on == "held_out":
            checked = train
            watched = held_out = held_out_parts(train, self.ensemble, self.seed)
        else:
            checked = valid or train
            watched = np.ones((self.ensemble, len(checked)), bool)
            held_out = np.zeros((self.ensemble, len(train)), bool)
        weights = loss_weights(train, held_out)
        studied = np.flatnonzero(weights.any(0))
        lists = ShuffledListBatches(
            train.offsets, studied, recipe.batch_size, self.ensemble, self.seed
        )

        with seeded(self.seed), one_torch_thread(self.threads):
            statistics, inputs, checked_inputs = preprocess_fold(
                train, checked, self.transform, self.ranks
            )
            counts = in_turn(recipe.bins, self.ensemble)
            fitted = {count: fit_bins(statistics, train, inputs, count) for count in set(counts)}
            bins = [fitted[count] for count in counts]
            differ = self._members_differ(recipe)
            if not differ and self._needs_no_stopping(train, bins, validated=bool(valid)):
                recipe = replace(recipe, epochs=self.epochs or FEW_EPOCHS, stop_on="nothing")
            validates = bool(valid) or recipe.stop_on == "held_out"
            arguments = self._trainer_arguments(recipe.epochs, validates)
            validation = Split(checked, checked_inputs, watched)
            data = RankingData(Split(train, inputs, weights), validation, lists)
            network = self._untrained(statistics, recipe, bins)
            self._try_out(network, checked)
            patience = None if recipe.stop_on == "nothing" else recipe.patience
            best = BestEpoch(network.ensemble, checked, watched, self.metric, patience, differ)
            penalty = L1Penalty(network.ensemble, recipe.sparsity)
            if self.kept_epochs is not None:
                best.fixed_epochs = in_turn(self.kept_epochs, self.ensemble)
            self._train(network, data, best, arguments, recipe.learning_rate, [penalty])

        self.statistics_ = asdict(statistics)
        self.recipe_ = asdict(recipe) | {"epochs": arguments["max_epochs"]}
        self.bins_ = [asdict(one) for one in bins]
        self.weights_ = best.weights
        self.factors_ = best.factors()
        if self.member_weights is not None:
            self.factors_ = np.array(in_turn(self.member_weights, self.ensemble), float)
        self.best_epochs_ = best.epochs
        self.probe_scores_ = self._probe(self.network())
        if valid:
            self._record_choices(valid, best if recipe.stop_on == "valid" else None)
        return self

    def predict(self, data: RankingSet) -> NDArray[np.float64]:
        """The mean of the members' scores."""
        require_width(data, len(self.statistics_["centres"]))
        offsets = data.offsets
        if self.scores_rows_alone and data.sizes.max(initial=0) > SCORING_ROWS:
            offsets = np.arange(len(data.matrix) + 1)  # Such a list is too large for one batch.
        threads = self.threads if self._has_our_scorer else 1  # Another may keep state in a call.
        return score(self._scoring_network(), data.matrix, offsets, threads)

    def network(self) -> Network:
        """A copy of the trained network, which takes raw columns in the order of training."""
        statistics, recipe = ColumnStatistics(**self.statistics_), Recipe(**self.recipe_)
        try:
            with seeded_on_cpu(self.seed):  # Tensors outside its state get the draws of training.
                network = self._untrained(statistics, recipe, [Bins(**x) for x in self.bins_])
            for member, weights in zip(network.ensemble, self.weights_, strict=True):
                member.load_state_dict({name: torch.tensor(x) for name, x in weights.items()})
        except (RuntimeError, TypeError) as error:
            raise NeurankError(
                "The model's weights do not fit its scorer. A scorer of your own is not saved: "
                "pass the same one again, as in NeuralRanker.load(path, scorer=...)."
            ) from error
        network.factors = torch.tensor(self.factors_).float()
        return network.eval()

    @property
    def scores_rows_alone(self) -> bool:
        return self.scorer in ("mlp", "linear") and not self.ranks

    def click_treatments(self) -> list[Treatment]:
        """The click model replaces the loss, so auto takes it only if that is unset or `deep`'s."""
        is_default = as_members(self.loss)[0] in (None, "gain_pairs", "gain_pairs_mse")
        if is_default and self.module is None:
            return ["click_model", "weights", "none"]
        return ["weights", "click_model", "none"]

    def idle_settings(self) -> list[str]:
        """The settings that the scorer does not take."""
        taken = settings_taken(find_scorer(self.scorer))
        return [name for name in SCORER_SETTINGS if name not in taken]

    def chosen_settings(self) -> dict[str, Any]:
        return self.recipe_

    def refit_settings(self) -> dict[str, Any] | None:
        """With the preset's values too, as the epochs were chosen for those."""
        if self._follows_validation():
            return None
        recipe = {name: value for name, value in self.recipe_.items() if value is not None}
        del recipe["stop_on"], recipe["patience"]
        if recipe["epochs"] < 0:  # Only `max_steps` ends the training.
            del recipe["epochs"]
        kept = (self.best_epochs_ + 1).clip(min=1)
        return recipe | {"kept_epochs": kept.tolist(), "member_weights": self.factors_.tolist()}

    def check_settings(self) -> None:
        super().check_settings()
        width = self.width or (Recipe.width if self.preset == "plain" else WIDTH)
        heads = self.heads or Recipe.heads
        if self.scorer == "attention" and width and heads and width % heads:
            raise NeurankError(f"ranker.heads={heads} must divide ranker.width={width}.")
        for name in () if self._has_our_scorer else self.idle_settings():
            if getattr(self, name) is not None:
                raise NeurankError(
                    f"ranker.{name} does not reach your scorer. Leave it out, or give the scorer "
                    f"an argument called {name} that nothing else sets."
                )

    def _adopt(self, contents: dict[str, Any]) -> Self:
        return super()._adopt(upgraded(contents))

    @property
    def _has_our_scorer(self) -> bool:
        return isinstance(self.scorer, str) and self.scorer in SCORERS

    def _scoring_network(self) -> Network:
        """The trained network, which is built and checked again only if an attribute changes."""
        sources = [value for name, value in vars(self).items() if not name.startswith("_")]
        network, built_from = vars(self).get("_network_cache", (None, ()))
        if list(map(id, sources)) == list(map(id, built_from)):
            return network
        network = self.network()
        expected = vars(self).get("probe_scores_")  # Formats 1 and 2 have none.
        if expected is not None and not np.allclose(self._probe(network), expected, 1e-3, 1e-4):
            raise NeurankError(
                "The network no longer gives the scores that it gave after training, so its code "
                "or its arguments have changed. Undo the change, or train again."
            )
        self._network_cache = network, sources
        return network

    def _recipe(self, train: RankingSet, validated: bool) -> Recipe:
        """The settings, with the preset's values for those that are unset."""
        recipe = Recipe()
        if self.preset == "auto":
            recipe = for_data(len(train), train.people.n_unique(), linear=self.scorer == "linear")
        values = asdict(recipe)
        values["batch_size"] = min(math.ceil(with_preferences(train).sum() / 4), recipe.batch_size)
        values |= own_defaults(find_scorer(self.scorer))
        values |= {name: given_or(getattr(self, name), value) for name, value in values.items()}
        values |= dict.fromkeys(self.idle_settings())
        recipe = Recipe(**values)
        if self.kept_epochs is not None:
            return replace(recipe, stop_on="nothing")
        lacks_fold = recipe.stop_on == "valid" and not validated
        return replace(recipe, stop_on="held_out") if lacks_fold else recipe

    def _needs_no_stopping(self, train: RankingSet, bins: Sequence[Bins], validated: bool) -> bool:
        """Whether the preset replaces a choice of epoch that would mostly be noise."""
        limits = [self.epochs, self.patience, self.scheduler]
        limits += [(self.trainer or {}).get(name) for name in TRAINER_LIMITS]
        unasked = validated and self.stop_on is None and all(x is None for x in limits)
        has_preset = self.preset == "auto" and self.scorer != "linear"
        has_preset &= self.kept_epochs is None
        is_smooth = len(train) < FEW_QUERIES and not any(len(one.table) for one in bins)
        return has_preset and is_smooth and (unasked or self.stop_on == "nothing")

    def _members_differ(self, recipe: Recipe) -> bool:
        losses = in_turn(self.loss, self.ensemble)
        settings = list(zip(losses, recipe.regimes(self.ensemble), strict=True))
        return settings.count(settings[0]) < self.ensemble

    def _untrained(
        self, statistics: ColumnStatistics, recipe: Recipe, bins: Sequence[Bins]
    ) -> Network:
        scorer = find_scorer(self.scorer)
        settings = {name: getattr(recipe, name) for name in settings_taken(scorer)}
        given = {name: value for name, value in settings.items() if value is not None}
        sized = partial(scorer, **given)
        return Network(statistics, recipe, bins, sized, self.embedding, self.interaction)

    def _probe(self, network: Network) -> NDArray[np.float64]:
        """The scores of a made-up list, by which a model notices that its code has changed."""
        statistics = ColumnStatistics(**self.statistics_)
        rows = statistics.quantiles[:, PROBE_PERCENTILES].T.astype(np.float32)
        rows[:, list(statistics.categories)] = np.nan
        with seeded_on_cpu(self.seed):
            return score(network, rows, np.array([0, len(rows)]), threads=1)

    def _try_out(self, network: Network, data: RankingSet) -> None:
        """Score one list, which gives lazy layers their shapes, and see that `sparsity` acts."""
        columns = torch.tensor(data.matrix[None, : min(data.sizes[0], SCORING_ROWS)])
        modes = {module: module.training for module in network.modules()}
        with torch.no_grad():
            network.eval()(columns, torch.ones(columns.shape[:2], dtype=torch.bool))
        for module, training in modes.items():  # A scorer may hold a part that it never trains.
            module.training = training
        if self.sparsity and network.ensemble[0].input_weights() is None:  # type: ignore[operator]
            raise NeurankError(
                "ranker.sparsity does not reach your scorer, which has no weight for each input. "
                "Give ranker.sparsity=0."
            )
