"""CatBoost's ranking objectives."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, import_extra
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import DEFAULT_METRIC
from neurank.progress import track
from neurank.rankers.clicks import Correction, Treatment
from neurank.rankers.column_settings import with_positions
from neurank.rankers.library import LibraryRanker
from neurank.rankers.row_order import in_shown_order, in_time_order
from neurank.settings import Amount, Count, Name, Positive, Seed, Unhashed, Whole

catboost = import_extra("catboost", "trees")

_REPLACED = {
    **dict.fromkeys(["eval_metric", "custom_metric", "custom_loss"], "metric"),
    **dict.fromkeys(["random_seed", "random_state"], "seed"),
    "thread_count": "threads",
    "cat_features": "data.categorical",
    "text_features": "data.document_text",
    "embedding_features": "data.features",
}
_LOGGING = {"logging_level", "silent", "verbose", "verbose_eval"}
"""CatBoost takes only one of these."""
_LOSSES_OF_SHOWN_ORDER = "StochasticFilter|FilteredDCG"
"""They learn which rows to drop from a list whose order is given."""


class CatBoost(LibraryRanker):
    """CatBoost's YetiRank, on the labels divided by the top one and stopped by the metric.

    `model_` is the model in CatBoost's `cbm` format, or empty if there was nothing to learn.

    Args:
        loss_function: CatBoost's name of a loss.
        iterations: The most trees.
        early_stopping_rounds: Stop after this many trees without a better validation metric. 0
            keeps every tree.
        learning_rate: The factor on each tree.
        depth: The depth of a tree.
        l2_leaf_reg: The L2 penalty on the leaves. Unset, it is CatBoost's own for the loss.
        **others: Any other training parameter of CatBoost's, or an alias of one.

    Example:
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]] * 30, [0, 1, 1, 0] * 30
        >>> ranker = CatBoost(iterations=5).fit(X, y, group=[4] * 30)
        >>> ranker.predict([[0.1], [0.8]]).argmax().item()
        1
    """

    native_suffix: ClassVar[str] = ".cbm"
    uses_openmp: ClassVar[bool] = False
    aliases: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(["n_estimators", "num_boost_round", "num_trees"], "iterations"),
        "objective": "loss_function",
        "od_wait": "early_stopping_rounds",
        "eta": "learning_rate",
        "max_depth": "depth",
        "reg_lambda": "l2_leaf_reg",
        "colsample_bylevel": "rsm",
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
        loss_function: str = "YetiRank",
        iterations: Count = 1000,
        early_stopping_rounds: Whole = 100,
        learning_rate: Positive = 0.05,
        depth: Count = 6,
        l2_leaf_reg: Amount | None = None,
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
            loss_function=loss_function,
            iterations=iterations,
            early_stopping_rounds=early_stopping_rounds,
            learning_rate=learning_rate,
            depth=depth,
            l2_leaf_reg=l2_leaf_reg,
            **others,
        )

    def click_treatments(self) -> list[Treatment]:
        return ["sessions"] if self._reads_shown_order else super().click_treatments()

    @property
    def _reads_shown_order(self) -> bool:
        return bool(re.search(_LOSSES_OF_SHOWN_ORDER, str(self._resolved()["loss_function"])))

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        given = with_positions(self._given(_REPLACED), train)
        if given.get("has_time"):
            train = in_time_order(train, "has_time")
        if self._reads_shown_order:
            train = in_shown_order(train, f"loss_function={given['loss_function']}")
            given["has_time"] = True  # Or CatBoost would shuffle the rows.
        patience = given.pop("early_stopping_rounds")
        if patience and "od_pval" in given:
            raise NeurankError("ranker.od_pval acts only with ranker.early_stopping_rounds=0.")
        self.model_, self.curves_ = b"", {}
        # CatBoost refuses data whose labels or columns are all constant.
        if not np.ptp(train.labels) or not _varies(train.matrix):
            return self
        params = {
            "random_seed": self.seed,
            "thread_count": self._threads(train),
            "allow_writing_files": False,
        } | given
        if not given.keys() & _LOGGING:
            params["logging_level"] = "Silent"
        checks: dict[str, Any] = {}
        if valid:
            params["eval_metric"] = _Metric(self.judge(valid), given["iterations"])
            # Labels of 0 tell these rows from the training rows, which the metric also gets.
            checks = {
                "eval_set": self._pool(valid, np.zeros(len(valid.labels))),
                "early_stopping_rounds": patience or None,
                "use_best_model": bool(patience),
            }
        try:
            with warnings.catch_warnings():
                # It tries to compile our metric with numba, and says that it cannot.
                warnings.filterwarnings("ignore", "(?s).*(optimize|optimze) method")
                rows = self._pool(train, train.labels / train.labels.max(), train.row_weights)
                self._model = catboost.CatBoost(params).fit(rows, **checks)
        except catboost.CatBoostError as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # It came during our metric.
                raise error.__context__ from None
            reason = str(error).strip(" .\n")
            raise NeurankError(f"CatBoost refused: {reason}. Check the settings.") from error
        # Its notes hold the time and a random id, so that equal models would differ.
        for key in ("model_guid", "train_finish_time"):
            del self._model.get_metadata()[key]
        self.model_ = model_file(self._model, "cbm")
        if valid and not patience:
            self._keep_last_step(valid)
        return self

    def predict(self, data: RankingSet) -> Floats:
        if not self.model_:
            return np.zeros(len(data.labels))
        scores = self._model.predict(self._pool(data), thread_count=self._threads(data))
        return np.asarray(scores, np.float64)

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if self.model_:
            self._model = catboost.CatBoost().load_model(blob=self.model_)

    def native_model(self, names: Sequence[str] = ()) -> bytes:
        if not self.model_:
            raise NeurankError("The training queries had nothing to teach, so there is no model.")
        if not names:
            return self.model_
        named = self._model.copy()
        named.set_feature_names(list(names))
        return model_file(named, "cbm")

    def refit_settings(self) -> dict[str, Any] | None:
        return self._as_given({"iterations": self._model.tree_count_ if self.model_ else 1})

    def _pool(
        self, data: RankingSet, labels: Floats | None = None, weights: Floats | None = None
    ) -> Any:
        rows: Any = data.matrix
        if places := [data.columns.index(name) for name in data.categories]:
            rows = import_extra("pandas", "trees").DataFrame(data.matrix)
            for place in places:
                rows[place] = rows[place].fillna(-1).astype(np.int64)
        return catboost.Pool(
            rows,
            labels,
            cat_features=places,
            group_id=None if labels is None else data.query_index,
            group_weight=weights,
            thread_count=self._threads(data),
        )


def model_file(model: Any, form: str, **options: Any) -> bytes:
    """A fitted model of the library in one of its formats, which it writes only to a path."""
    with TemporaryDirectory() as folder:
        model.save_model(str(Path(folder, "model")), format=form, **options)
        return Path(folder, "model").read_bytes()


class _Metric:
    """neurank's metric behind CatBoost's interface for a user's own."""

    def __init__(self, judge: Callable[[ArrayLike], float], rounds: int) -> None:
        self.judge, self.steps = judge, track(range(rounds), "Trees")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def is_max_optimal(self) -> bool:
        return True

    def evaluate(self, approxes: Any, target: Any, weight: Any) -> tuple[float, float]:
        if np.any(target):
            return 0.0, 1.0
        next(self.steps, None)
        return self.judge(approxes[0]), 1.0

    def get_final_error(self, error: float, weight: float) -> float:
        return error


def _varies(matrix: Any) -> bool:
    return any(len(np.unique(column)) > 1 for column in matrix.T)
