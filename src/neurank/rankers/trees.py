"""MART, LambdaMART and random forests, grown by LightGBM with RankLib's defaults."""

import functools
import inspect
import sys
from typing import Any, ClassVar, Self

import lightgbm
import numpy as np
from lightgbm.basic import LightGBMError
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats, Ints
from neurank.evaluation.metrics import DEFAULT_METRIC, Measure
from neurank.progress import track
from neurank.rankers._lightgbm_settings import main_name, refuse_idle
from neurank.rankers.curves import log_metrics
from neurank.rankers.ranker import Ranker, require_width
from neurank.settings import Count, Positive, Seed, Share, Unhashed, Whole, check_settings

LONGEST_LIST = 10_000
"""LightGBM refuses a longer query."""
MOST_GRADES = 10_000
"""LightGBM walks through every distinct label for each query."""
CELLS_A_THREAD = 1_000_000
"""With less of the matrix than this to itself, a thread spends its time waiting."""
SHARED = ("metric", "seed", "threads")
"""The settings of every ranker. All others go to LightGBM."""


class Trees(Ranker):
    """Takes every LightGBM setting, under its main name or an alias. `model_` is its text."""

    family: ClassVar[str] = "trees"
    implied: ClassVar[dict[str, Any]]
    """The LightGBM settings that make this ranker what it is."""

    def __init__(self, **settings: Any) -> None:
        self.settings: dict[str, Any] = {}
        self.set_params(**settings)

    @property
    def scores_rows_alone(self) -> bool:
        return True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SHARED} | self.settings

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name in SHARED:
                setattr(self, name, value)
            else:
                self.settings[name] = value
        self._resolved()
        return self

    def _resolved(self) -> dict[str, Any]:
        """The settings by their main names. An alias replaces a default, but nothing else."""
        defaults = {k: p.default for k, p in inspect.signature(type(self)).parameters.items()}
        resolved: dict[str, Any] = {}
        for name, value in self.settings.items():
            main = main_name(name)
            if main in resolved and resolved[main] not in (value, defaults.get(main)):
                names = " and ".join(f"ranker.{n}" for n in self.settings if main_name(n) == main)
                raise NeurankError(
                    f"{names} are one setting. Give only ranker.{main}=, which tuning then leaves."
                )
            resolved[main] = value
        return {name: value for name, value in resolved.items() if value is not None}

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        settings = self._resolved()
        check_settings(type(self), settings, "ranker")  # Also those given by an alias.
        refuse_idle(settings, self.implied | settings)
        if any(name.endswith("bagging_fraction") for name in settings):
            settings.setdefault("bagging_freq", 1)  # LightGBM's default of 0 switches bagging off.
        # Threads must share out dense columns, never the terms of a sum. Rows are faster for
        # data that is too small ever to get a second thread.
        layout = "force_row_wise" if train.matrix.size < 2 * CELLS_A_THREAD else "force_col_wise"
        params = {
            "deterministic": True,
            layout: not (settings.get("force_row_wise") or settings.get("force_col_wise")),
            "is_enable_sparse": False,
            "verbosity": -1,
            **self.implied,
            **settings,
            "metric": "None",
            "seed": self.seed % 2**31,
            "num_threads": self._threads(train),
        }
        try:
            self.model_ = self._grow(params, train, valid or None).model_to_string()
        except (LightGBMError, TypeError) as error:
            reason = str(error).strip(" .\n")
            raise NeurankError(
                f"LightGBM refused: {reason}. Check the ranker's settings."
            ) from error
        if not np.isfinite(self.predict(train.take([0]))).all():
            raise NeurankError(
                "A tree drew no rows, or training diverged. "
                "Raise ranker.bagging_fraction, or lower ranker.learning_rate."
            )
        return self

    def predict(self, data: RankingSet) -> Floats:
        booster = load_booster(self.model_)
        require_width(data, booster.num_feature())
        scores = booster.predict(data.matrix, raw_score=True, num_threads=self._threads(data))
        # A forest's raw score is the sum of its trees.
        return np.asarray(scores) / (booster.num_trees() if self.averaged_ else 1)

    def _grow(
        self, params: dict[str, Any], train: RankingSet, valid: RankingSet | None
    ) -> lightgbm.Booster:
        self.averaged_ = params.get("boosting") in ("rf", "random_forest")
        labels: NDArray[Any] = train.labels
        if params["objective"] == "lambdarank" and "label_gain" not in params:
            measure = Measure.of(train, self.metric)
            labels, params["label_gain"] = _grades(measure.gains)
            params.setdefault("lambdarank_truncation_level", len(measure.weights))
        categories = params.pop("categorical_feature", [])
        if not isinstance(categories, list):
            raise NeurankError("ranker.categorical_feature is a list of positions, such as [0,3].")
        groups = _groups(train.sizes)
        rows = lightgbm.Dataset(train.matrix, labels, group=groups, categorical_feature=categories)

        curve: list[float] = []
        self.curves_ = {"validation": curve} if valid else {}
        checks: dict[str, Any] = {}
        if valid:
            judge = Measure.of(valid, self.metric)

            def evaluate(scores: NDArray[Any], _: lightgbm.Dataset) -> tuple[str, float, bool]:
                curve.append(judge.mean(scores))
                log_metrics({"validation": curve[-1]}, len(curve))
                return self.metric, curve[-1], True

            checks = {"valid_sets": [rows.create_valid(valid.matrix)], "feval": evaluate}
        else:
            params["early_stopping_round"] = 0
        steps = track(range(params["num_iterations"]), "Trees")
        return lightgbm.train(
            params, rows, callbacks=[lambda _: next(steps)], keep_training_booster=True, **checks
        )

    def _threads(self, data: RankingSet) -> int:
        # On macOS, LightGBM's OpenMP runtime and torch's can crash when both run threads.
        if sys.platform == "darwin" and "torch" in sys.modules:
            return 1
        return max(1, min(self.threads, data.matrix.size // CELLS_A_THREAD))


class Mart(Trees):
    """Boosted regression trees on the labels. The metric only says when to stop."""

    implied: ClassVar[dict[str, Any]] = {"objective": "regression"}

    def __init__(
        self,
        *,
        metric: str = DEFAULT_METRIC,
        seed: Seed = 0,
        threads: Unhashed[Count] = 1,
        num_iterations: Count = 1000,
        num_leaves: Count | None = 10,
        learning_rate: Positive | None = 0.1,
        max_bin: Count | None = 255,
        min_data_in_leaf: Whole | None = 1,
        early_stopping_round: Whole | None = 100,
        **others: Any,
    ) -> None:
        super().__init__(
            metric=metric,
            seed=seed,
            threads=threads,
            num_iterations=num_iterations,
            num_leaves=num_leaves,
            learning_rate=learning_rate,
            max_bin=max_bin,
            min_data_in_leaf=min_data_in_leaf,
            early_stopping_round=early_stopping_round,
            **others,
        )


class LambdaMart(Mart):
    """Boosted trees on pairs, weighted by the metric's gains down to the metric's depth.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]] * 30, [0, 1, 1, 0] * 30
        >>> ranker = LambdaMart(num_iterations=5).fit(X, y, group=[4] * 30)
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    implied: ClassVar[dict[str, Any]] = {"objective": "lambdarank"}


class RandomForest(Trees):
    """The mean of regression trees, each on a sample of rows, with columns drawn at each split."""

    implied: ClassVar[dict[str, Any]] = {
        "objective": "regression",
        "boosting": "rf",
        "bagging_freq": 1,
    }

    def __init__(
        self,
        *,
        metric: str = DEFAULT_METRIC,
        seed: Seed = 0,
        threads: Unhashed[Count] = 1,
        num_iterations: Count = 300,
        num_leaves: Count | None = 100,
        bagging_fraction: Share | None = 0.632,
        feature_fraction_bynode: Share | None = 0.3,
        max_bin: Count | None = 63,
        min_data_in_leaf: Whole | None = 1,
        **others: Any,
    ) -> None:
        super().__init__(
            metric=metric,
            seed=seed,
            threads=threads,
            num_iterations=num_iterations,
            num_leaves=num_leaves,
            bagging_fraction=bagging_fraction,
            feature_fraction_bynode=feature_fraction_bynode,
            max_bin=max_bin,
            min_data_in_leaf=min_data_in_leaf,
            **others,
        )


@functools.lru_cache(maxsize=8)
def load_booster(model: str) -> lightgbm.Booster:
    """Parse LightGBM's text once, however often a model scores."""
    try:
        return lightgbm.Booster(model_str=model)
    except LightGBMError as error:
        raise NeurankError(f"The saved trees are damaged ({error}). Train them again.") from error


def _grades(gains: Floats) -> tuple[Ints, list[float]]:
    """LightGBM wants labels that index a table of gains, so any label can be one."""
    table, grades = np.unique(gains, return_inverse=True)
    if len(table) > MOST_GRADES:
        raise NeurankError(
            f"LambdaMART takes up to {MOST_GRADES:,} distinct labels, and this data has "
            f"{len(table):,}. Round the labels, or use ranker=mart."
        )
    return grades, table.tolist()


def _groups(sizes: Ints) -> Ints:
    """Query sizes, a list that is too long cut into even parts. Its rows are in random order."""
    parts = -(-sizes // LONGEST_LIST)
    part = np.arange(parts.sum()) - np.repeat(parts.cumsum() - parts, parts)
    return (sizes.repeat(parts) + part) // parts.repeat(parts)
