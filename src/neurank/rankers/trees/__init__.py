"""MART, LambdaMART and random forests, as LightGBM models."""

import functools
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import lightgbm
import numpy as np
from lightgbm.basic import LightGBMError
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import DEFAULT_METRIC, Measure
from neurank.progress import track
from neurank.rankers.click_objective import ClickObjective
from neurank.rankers.clicks import Correction, Treatment, clicks_and_exposures, has_click_counts
from neurank.rankers.column_settings import with_positions
from neurank.rankers.library import CELLS_PER_THREAD, LibraryRanker, column_share, leaves_for
from neurank.rankers.ranker import require_width
from neurank.rankers.trees.dataset import POSITION_BIAS, binned, grades
from neurank.rankers.trees.settings import main_name, refuse_idle
from neurank.settings import Count, Name, Positive, Seed, Share, Unhashed, Whole

FEW_ROWS = 100
"""With fewer training rows, nothing is left to chance."""
RANKLIB = {"num_leaves": 10, "learning_rate": 0.1, "min_data_in_leaf": 1}
"""RankLib's settings for MART and LambdaMART."""
LEAST_DEPTH = {"auto": 30, "ranklib": 1}
"""LambdaMART trains on the pairs that reach into this many ranks, or the metric's depth."""
OF_LAMBDARANK = ("label_gain", "sigmoid", "lambdarank_norm", "lambdarank_truncation_level")
"""Settings of LightGBM's own objective, which the click model would replace."""
NEARLY_ALL = 1 - 1e-9
"""LightGBM's forest insists on sampling rows or columns per tree. This share draws every column."""

Preset = Literal["auto", "ranklib"]


class Trees(LibraryRanker):
    """Takes every LightGBM setting, under its main name or an alias. `model_` is its text."""

    native_suffix: ClassVar[str] = ".txt"
    implied: ClassVar[dict[str, Any]]
    """The LightGBM settings that make this ranker what it is."""

    def set_params(self, **settings: Any) -> Self:
        super().set_params(**settings)
        self._resolved()
        return self

    def native_model(self, names: Sequence[str] = ()) -> bytes:
        if not names:
            return self.model_.encode()
        # LightGBM's file separates the names by spaces, and the library itself replaces those.
        line = "feature_names=" + " ".join(re.sub(r"\s", "_", name) for name in names)
        named = re.sub("(?m)^feature_names=.*", lambda _: line, self.model_, count=1)
        return load_booster(named).model_to_string().encode()

    def refit_settings(self) -> dict[str, Any] | None:
        if self.averaged_:
            return {}
        # LightGBM 4.6 reads no settings from a model's text.
        *_, rate = re.findall(r"(?m)^\[learning_rate: (.*)\]$", self.model_)
        # The number of trees holds only at its learning rate, which the preset changes with size.
        chosen = {
            "num_iterations": load_booster(self.model_).current_iteration(),
            "learning_rate": float(rate),
        }
        return self._as_given(chosen)

    def click_treatments(self) -> list[Treatment]:
        given = self._resolved().keys()
        if POSITION_BIAS in given:
            return ["sessions"]
        has_own_objective = "objective" in given or any(name in given for name in OF_LAMBDARANK)
        return ["weights", "none"] if has_own_objective else ["click_model", "weights", "none"]

    def _preset(self, train: RankingSet, given: dict[str, Any]) -> dict[str, Any]:
        """The values of the settings that are not given."""
        return {}

    def _main_name(self, name: str) -> str:
        return main_name(name)

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        settings = self._given({})
        refuse_idle(settings, self.implied | settings)
        settings = with_positions(settings, train)
        self._train(self._preset(train, settings) | settings, train, valid or None)
        return self

    def _train(self, settings: dict[str, Any], train: RankingSet, valid: RankingSet | None) -> None:
        if any(name.endswith("bagging_fraction") for name in settings):
            settings.setdefault("bagging_freq", 1)  # LightGBM's default of 0 switches bagging off.
        if "boosting" in self.implied and settings.get("bagging_fraction", 1) == 1:
            settings.setdefault("feature_fraction", NEARLY_ALL)
        # Threads must share out dense columns, never the terms of a sum. Rows are faster for
        # data that is too small ever to get a second thread.
        layout = "force_row_wise" if train.matrix.size < 2 * CELLS_PER_THREAD else "force_col_wise"
        params = {
            "deterministic": True,
            layout: not (settings.get("force_row_wise") or settings.get("force_col_wise")),
            "is_enable_sparse": False,
            "feature_pre_filter": False,  # So that trials with other leaves can share the bins.
            "verbosity": -1,
            # LightGBM's 100 would rule out every split on a category in small data.
            "min_data_per_group": int(np.clip(len(train.labels) // 50, 1, 100)),
            **self.implied,
            **settings,
            "metric": "None",
            "seed": self._sampling_seed(train),
            "num_threads": self._threads(train),
        }
        try:
            self.model_ = self._grow(params, train, valid).model_to_string()
        except (LightGBMError, TypeError) as error:
            reason = str(error).strip(" .\n")
            raise NeurankError(
                f"LightGBM refused: {reason}. Check the ranker's settings."
            ) from error
        if valid and (not params.get("early_stopping_round") or params.get("boosting") == "dart"):
            self._keep_last_step(valid)
        if not np.isfinite(self.predict(train.take([0]))).all():
            raise NeurankError(
                "A tree drew no rows, or training diverged. "
                "Raise ranker.bagging_fraction, or lower ranker.learning_rate."
            )

    def _sampling_seed(self, train: RankingSet) -> int:
        as_ranklib = self.settings["preset"] == "ranklib"
        return self.seed % 2**31 if as_ranklib else super()._sampling_seed(train)

    def predict(self, data: RankingSet) -> Floats:
        booster = load_booster(self.model_)
        require_width(data, booster.num_feature())
        sums = booster.predict(data.matrix, raw_score=True, num_threads=self._threads(data))
        # A forest's raw score is the sum of its trees.
        return np.asarray(sums) / (booster.num_trees() if self.averaged_ else 1)

    def _grow(
        self, params: dict[str, Any], train: RankingSet, valid: RankingSet | None
    ) -> lightgbm.Booster:
        self.averaged_ = params.get("boosting") in ("rf", "random_forest")
        labels: NDArray[Any] = train.labels
        exposures = None
        if has_click_counts(train) and self.averaged_:  # A regression on clicks per examination.
            clicks, exposures = clicks_and_exposures(train)
            labels, params["objective"] = clicks / exposures, "regression"
        elif has_click_counts(train):
            params["objective"] = ClickObjective(train, pairs=params["objective"] == "lambdarank")
        elif params["objective"] == "lambdarank" and "label_gain" not in params:
            measure = Measure.of(train, self.metric)
            labels, params["label_gain"] = grades(measure.gains)
            depth = max(len(measure.weights), LEAST_DEPTH[self.settings["preset"]])
            params.setdefault("lambdarank_truncation_level", depth)
        categories = params.pop("categorical_feature", [])
        if not isinstance(categories, list):
            raise NeurankError("ranker.categorical_feature is a list of columns, such as [a,b].")
        categories = sorted({*categories, *map(train.columns.index, train.categories)})
        rows = binned(train, categories, params).set_label(labels)
        if exposures is not None:
            rows.set_weight(exposures / exposures.mean())
        self.curves_ = {}
        checks: dict[str, Any] = {}
        if valid:
            judge = self.judge(valid)
            checks = {
                "valid_sets": [rows.create_valid(valid.matrix)],
                "feval": lambda scores, _: (self.metric, judge(scores), True),
            }
        else:
            params["early_stopping_round"] = 0
        steps = track(range(params["num_iterations"]), "Trees")
        return lightgbm.train(
            params, rows, callbacks=[lambda _: next(steps)], keep_training_booster=True, **checks
        )


class Mart(Trees):
    """Boosted regression trees on the labels. The metric only says when to stop.

    Args:
        preset: Where the settings that are not given come from. "auto" gives regularised values
            that follow the size of the training data, and "ranklib" gives RankLib's.
        num_iterations: The most trees.
        num_leaves: The most leaves per tree.
        learning_rate: The factor on each tree.
        max_bin: The most thresholds per column.
        min_data_in_leaf: The fewest rows per leaf.
        early_stopping_round: Stop after this many trees without a better validation metric. 0 keeps
            every tree.
        **others: Any other setting of LightGBM's.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]] * 30, [0, 1, 1, 0] * 30
        >>> ranker = Mart(num_iterations=5).fit(X, y, group=[4] * 30)
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    implied: ClassVar[dict[str, Any]] = {"objective": "regression"}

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
        preset: Preset = "auto",
        num_iterations: Count = 1000,
        num_leaves: Count | None = None,
        learning_rate: Positive | None = None,
        max_bin: Count | None = 255,
        min_data_in_leaf: Whole | None = None,
        early_stopping_round: Whole | None = 100,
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
            preset=preset,
            num_iterations=num_iterations,
            num_leaves=num_leaves,
            learning_rate=learning_rate,
            max_bin=max_bin,
            min_data_in_leaf=min_data_in_leaf,
            early_stopping_round=early_stopping_round,
            **others,
        )

    def _preset(self, train: RankingSet, given: dict[str, Any]) -> dict[str, Any]:
        if self.settings["preset"] == "ranklib":
            return RANKLIB
        rows = len(train.labels)
        preset = {
            "num_leaves": leaves_for(train),
            "learning_rate": 0.03 if len(train) < 1000 else 0.05,
            "min_data_in_leaf": int(np.clip(rows // 50, 1, 50)),
        }
        if rows >= FEW_ROWS:
            preset |= {"feature_fraction": column_share(train), "extra_trees": True}
            if "goss" not in (given.get("boosting"), given.get("data_sample_strategy")):
                preset["bagging_fraction"] = 0.7  # GOSS draws its own rows.
        return preset


class LambdaMart(Mart):
    """Boosted trees on pairs, weighted by how far swapping them would move nDCG.

    Its gains are the metric's: 2^label - 1 for nDCG and ERR, and relevant or not for P@k, MAP and
    MRR. The discount is always nDCG's. Labels may be fractional.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]] * 30, [0, 1, 1, 0] * 30
        >>> ranker = LambdaMart(num_iterations=5).fit(X, y, group=[4] * 30)
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    implied: ClassVar[dict[str, Any]] = {"objective": "lambdarank"}


class RandomForest(Trees):
    """The mean of regression trees, each on a sample of rows, with columns drawn at each split.

    Args:
        preset: Both presets give RankLib's settings.
        num_iterations: The number of trees.
        num_leaves: The most leaves per tree.
        bagging_fraction: The share of rows for each tree.
        feature_fraction_bynode: The share of columns for each split.
        max_bin: The most thresholds per column.
        min_data_in_leaf: The fewest rows per leaf.
        **others: Any other setting of LightGBM's.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]] * 30, [0, 1, 1, 0] * 30
        >>> ranker = RandomForest(num_iterations=5).fit(X, y, group=[4] * 30)
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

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
        ranks: bool = False,
        ensemble: Count = 1,
        teacher: Name | None = None,
        correction: Correction = "auto",
        preset: Preset = "auto",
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
            ranks=ranks,
            ensemble=ensemble,
            teacher=teacher,
            correction=correction,
            preset=preset,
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
    # Loading takes no settings. It uses the threads of the last call that did, or else all cores,
    # which can crash beside torch on macOS.
    lightgbm.Dataset(np.zeros((1, 1)), params={"num_threads": 1, "verbosity": -1}).construct()
    try:
        return lightgbm.Booster(model_str=model)
    except LightGBMError as error:
        raise NeurankError(f"The saved trees are damaged ({error}). Train them again.") from error
