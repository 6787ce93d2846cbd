"""XGBoost's ranking objectives."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, import_extra, unknown
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import DEFAULT_METRIC, Measure
from neurank.progress import track
from neurank.rankers.click_objective import ClickObjective
from neurank.rankers.clicks import Correction, Treatment, has_click_counts
from neurank.rankers.column_settings import with_positions
from neurank.rankers.library import LibraryRanker, column_share, leaves_for
from neurank.rankers.reuse import reused
from neurank.rankers.row_order import in_shown_order
from neurank.settings import Amount, Count, Name, Positive, Seed, Share, Unhashed, Whole

xgboost = import_extra("xgboost", "trees")

_REPLACED = {
    **dict.fromkeys(["eval_metric", "disable_default_eval_metric"], "metric"),
    "random_state": "seed",
    **dict.fromkeys(["nthread", "n_jobs"], "threads"),
}


class XGBoost(LibraryRanker):
    """XGBoost's LambdaMART, `rank:ndcg`, on the metric's gains and stopped by the metric.

    `model_` is the model in XGBoost's binary JSON.

    Args:
        objective: XGBoost's name of a loss.
        n_estimators: The most trees.
        early_stopping_rounds: Stop after this many trees without a better validation metric. 0
            keeps every tree.
        learning_rate: The factor on each tree.
        max_depth: The depth of a tree. Unset, it is 3 to 7, by the number of training queries.
        subsample: The share of rows for each tree.
        colsample_bytree: The share of columns for each tree. Unset, it is 0.7, but at least eight
            columns.
        min_child_weight: The least sum of second derivatives per leaf.
        reg_lambda: The L2 penalty on the leaves.
        **others: Any other parameter of `xgboost.train`, or an alias of one.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]] * 30, [0, 1, 1, 0] * 30
        >>> ranker = XGBoost(n_estimators=5).fit(X, y, group=[4] * 30)
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    native_suffix: ClassVar[str] = ".ubj"
    aliases: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(["num_boost_round", "num_round"], "n_estimators"),
        "eta": "learning_rate",
        "lambda": "reg_lambda",
        "alpha": "reg_alpha",
        "min_split_loss": "gamma",
    }

    def __init__(
        self,
        *,
        metric: str = DEFAULT_METRIC,
        seed: Seed = 0,
        threads: Unhashed[Count] = 1,
        ranks: bool = False,
        ensemble: Count = 1,
        teacher: Name | None = None,
        correction: Correction = "auto",
        objective: str = "rank:ndcg",
        n_estimators: Count = 1000,
        early_stopping_rounds: Whole = 100,
        learning_rate: Positive = 0.05,
        max_depth: Whole | None = None,
        subsample: Share = 0.7,
        colsample_bytree: Share | None = None,
        min_child_weight: Amount = 1.0,
        reg_lambda: Amount = 10.0,
        **others: Any,
    ) -> None:
        super().__init__(
            metric=metric,
            seed=seed,
            threads=threads,
            ranks=ranks,
            ensemble=ensemble,
            teacher=teacher,
            correction=correction,
            objective=objective,
            n_estimators=n_estimators,
            early_stopping_rounds=early_stopping_rounds,
            learning_rate=learning_rate,
            max_depth=max_depth,
            subsample=subsample,
            colsample_bytree=colsample_bytree,
            min_child_weight=min_child_weight,
            reg_lambda=reg_lambda,
            **others,
        )

    def click_treatments(self) -> list[Treatment]:
        if self._is_unbiased:
            return ["sessions"]
        tuned = any(name.startswith(("lambdarank_", "ndcg_")) for name in self.settings)
        is_default = self.settings["objective"] == "rank:ndcg" and not tuned
        return ["click_model", "weights", "none"] if is_default else ["weights", "none"]

    @property
    def _is_unbiased(self) -> bool:
        return str(self.settings.get("lambdarank_unbiased")).lower() in ("true", "1")

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        given = _in_xgboosts_form(with_positions(self._given(_REPLACED), train))
        if self._is_unbiased:
            train = in_shown_order(train, "lambdarank_unbiased")
        rounds, patience = given.pop("n_estimators"), given.pop("early_stopping_rounds")
        column_weights = given.pop("feature_weights", None)
        threads = self._threads(train)
        params = {
            "max_depth": int(np.log2(leaves_for(train))) + 1,
            "colsample_bytree": column_share(train),
            "disable_default_eval_metric": True,
            "seed": self._sampling_seed(train),
            "nthread": threads,
            "verbosity": 0,
        } | given
        labels, ranks = train.labels, given["objective"].startswith("rank:")
        if given["objective"] == "rank:ndcg" and "ndcg_exp_gain" not in given:
            labels, params["ndcg_exp_gain"] = Measure.of(train, self.metric).gains, False
        elif given["objective"] == "rank:map":
            labels = (labels >= train.scale.relevant_from).astype(np.float64)
        self.curves_ = {}
        try:
            max_bin = given.get("max_bin")
            rows, held_out = _binned(train, valid, ranks, max_bin, column_weights, threads)
            rows.set_label(labels)
            _refuse_unused(params, rows)
            checks: dict[str, Any] = {}
            if valid:
                judge = self.judge(valid)
                checks = {
                    "evals": [(held_out, "v")],
                    "custom_metric": lambda scores, _: ("metric", judge(scores)),
                    "early_stopping_rounds": patience or None,
                    "maximize": True,
                }
            if has_click_counts(train):
                checks["obj"] = ClickObjective(train, pairs=True)
            booster = xgboost.train(
                params, rows, rounds, verbose_eval=False, callbacks=[_Progress(rounds)], **checks
            )
        except xgboost.core.XGBoostError as error:
            reason = str(error).partition("\nStack trace")[0].strip(" .\n")
            raise NeurankError(f"XGBoost refused: {reason}. Check the settings.") from error
        self._booster = booster[: booster.best_iteration + 1] if valid and patience else booster
        self.model_ = bytes(self._booster.save_raw("ubj"))
        if valid and not patience:
            self._keep_last_step(valid)
        return self

    def predict(self, data: RankingSet) -> Floats:
        self._booster.set_param("nthread", self._threads(data))
        scores = self._booster.inplace_predict(data.matrix, predict_type="margin")
        return np.asarray(scores, np.float64)

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model_))

    def native_model(self, names: Sequence[str] = ()) -> bytes:
        if not names:
            return self.model_
        named = self._booster.copy()
        named.feature_names = [re.sub(r"[\[\]<]", "_", name) for name in names]  # It refuses these.
        return bytes(named.save_raw("ubj"))

    def refit_settings(self) -> dict[str, Any] | None:
        return self._as_given({"n_estimators": self._booster.num_boosted_rounds()})


def _in_xgboosts_form(settings: dict[str, Any]) -> dict[str, Any]:
    """XGBoost would take the items of a list for names, so positions go as a tuple or as text."""
    settings = dict(settings)
    if "feature_weights" in settings:
        settings["feature_weights"] = list(settings["feature_weights"])
    if isinstance(signs := settings.get("monotone_constraints"), list):
        settings["monotone_constraints"] = tuple(signs)
    if isinstance(groups := settings.get("interaction_constraints"), list | tuple):
        settings["interaction_constraints"] = json.dumps(groups)
    return settings


@reused
def _binned(
    train: RankingSet,
    valid: RankingSet | None,
    ranks: bool,
    max_bin: int | None,
    column_weights: list[float] | None,
    threads: int,
) -> tuple[Any, Any]:
    """Both sets for XGBoost, without labels. If it `ranks`, weights are per query."""
    options = {
        "feature_types": ["c" if name in train.categories else "q" for name in train.columns],
        "enable_categorical": True,
        "nthread": threads,
    }
    rows = xgboost.QuantileDMatrix(
        train.matrix,
        max_bin=max_bin,
        feature_weights=column_weights,
        **options,
        group=train.sizes if ranks else None,
        weight=train.weights if ranks else train.row_weights,
    )
    # In the bins of training, a category's unseen code would become the last known one.
    return rows, xgboost.DMatrix(valid.matrix, **options) if valid else None


class _Progress(xgboost.callback.TrainingCallback):  # type: ignore[name-defined]
    def __init__(self, rounds: int) -> None:
        super().__init__()
        self.steps = track(range(rounds), "Trees")

    def after_iteration(self, *_: Any) -> bool:
        next(self.steps)
        return False


def _refuse_unused(params: dict[str, Any], rows: Any) -> None:
    """XGBoost only warns of a parameter or a device that it does not use, and trains without it."""
    config = json.loads(xgboost.Booster(params, [rows]).save_config())
    device = params.get("device", "cpu")
    if device != "cpu" and config["learner"]["generic_param"]["device"] == "cpu":
        raise NeurankError(
            f"XGBoost cannot use ranker.device={device} here. It needs a GPU, and the package "
            "xgboost in place of xgboost-cpu, which the 'trees' extra installs on Linux."
        )
    known = {"verbosity", "objective", *_keys(config)}
    for name in sorted(params.keys() - known):
        raise unknown("XGBoost setting for this objective and booster called", name, sorted(known))


def _keys(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (name for name, value in node.items() if isinstance(value, str))
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _keys(child)
