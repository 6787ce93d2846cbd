"""Any scikit-learn regressor as a pointwise ranker."""

import pkgutil
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, UnsupportedError, listing
from neurank.evaluation.kernels import Floats
from neurank.rankers.adapters import is_from_array
from neurank.rankers.column_settings import positions_of, refers_to_columns, with_positions
from neurank.rankers.library import threads_for
from neurank.rankers.ranker import Ranker
from neurank.rankers.row_order import in_time_order

_FAMILIES = {
    **dict.fromkeys(["ensemble", "tree"], "trees"),
    "linear_model": "linear",
    "neural_network": "neural",
}
"""The family of the estimators in each of scikit-learn's packages."""


@dataclass(kw_only=True, eq=False)
class Regressor(Ranker):
    """Ranks by a scikit-learn regressor's prediction of the label.

    For an estimator that takes no NaN, a missing value becomes its column's mean. The job's seed
    fills any `random_state` that is unset. The fitted pipeline, `model_`, is saved with skops.

    Args:
        estimator: An unfitted regressor or pipeline.
        standardise: Whether to give each column mean 0 and variance 1 on the training fold.

    Example:
        >>> from sklearn.linear_model import Ridge
        >>> ranker = Regressor(estimator=Ridge()).set_params(estimator__alpha=0.1)
        >>> ranker = ranker.fit([[0.0], [1.0], [2.0]], [0, 1, 2], group=[3])
        >>> ranker.predict([[2.0], [0.0]]).round(1)
        array([2., 0.])
    """

    uses_validation: ClassVar[bool] = False

    estimator: Any = field(default_factory=HistGradientBoostingRegressor)
    standardise: bool = True

    @property
    def family(self) -> str:  # type: ignore[override]
        last = self.estimator[-1] if hasattr(self.estimator, "steps") else self.estimator
        package = type(last).__module__.removeprefix("sklearn.").partition(".")[0]
        return _FAMILIES.get(package, "other")

    @property
    def scores_rows_alone(self) -> bool:
        return True

    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        if not hasattr(self.estimator, "predict") or is_classifier(self.estimator):
            raise NeurankError(f"ranker.estimator must be a regressor, not {self.estimator!r}.")
        estimator = clone(self.estimator)
        _find_columns(estimator, train)
        for name, value in estimator.get_params().items():
            if isinstance(value, TimeSeriesSplit):
                train = in_time_order(train, f"estimator.{name}")
        unseeded = (
            k for k, v in estimator.get_params().items() if "random_state" in k and v is None
        )
        estimator.set_params(**dict.fromkeys(unseeded, self.seed))
        steps = [StandardScaler()] * self.standardise
        if not get_tags(estimator).input_tags.allow_nan:
            steps.append(SimpleImputer(keep_empty_features=True))
        self.filled_ = ~np.isnan(train.matrix).all(axis=0)
        pipeline, weights = make_pipeline(*steps, estimator), {}
        if train.weights is not None:
            if not has_fit_parameter(estimator, "sample_weight"):
                raise UnsupportedError(
                    f"{type(estimator).__name__} takes no query weights, so it can neither follow "
                    "data.weight nor correct clicks. For a click log, give ranker.correction=none."
                )
            weights = {f"{pipeline.steps[-1][0]}__sample_weight": train.row_weights}
        # Its threads share no sum. Another estimator's scores could depend on their number.
        threads = self.threads if isinstance(estimator, HistGradientBoostingRegressor) else 1
        try:
            with threadpool_limits({"blas": 1, "openmp": threads_for(train, threads)}):
                self.model_ = pipeline.fit(self._rows(train), train.labels, **weights)
        except ValueError as error:
            raise NeurankError(f"scikit-learn refused: {error}") from error
        return self

    def predict(self, data: RankingSet) -> Floats:
        with threadpool_limits(1):
            return np.asarray(self.model_.predict(self._rows(data)), np.float64).ravel()

    def get_state(self) -> dict[str, Any]:
        import skops.io
        import skops.io.exceptions

        try:
            return super().get_state() | {"model_": skops.io.dumps(self.model_)}
        except skops.io.exceptions.UnsupportedTypeException as error:
            raise NeurankError(
                f"ranker.estimator cannot be saved without pickle. {error}"
            ) from None

    def set_state(self, state: dict[str, Any]) -> None:
        import skops.io

        # Opening a model must run no code of its author's choosing.
        parts = [self.estimator, *self.estimator.get_params().values()]
        packages = {type(p).__module__.partition(".")[0] for p in parts if hasattr(p, "fit")}
        named = skops.io.get_untrusted_types(data=state["model_"])
        given = skops.io.get_untrusted_types(data=skops.io.dumps(self.estimator))
        unexplained = (name for name in set(named) - set(given) if not _holds_numbers(name))
        if foreign := sorted(n for n in unexplained if not _defined_in(n, {"sklearn", *packages})):
            raise NeurankError(
                f"The saved model holds {listing(foreign)}, which its estimator does not explain. "
                "Give the same estimator as in training."
            )
        super().set_state(state | {"model_": skops.io.loads(state["model_"], trusted=named)})

    def _rows(self, data: RankingSet) -> Floats:
        """A column without any value in training is 0, as many estimators refuse it."""
        return np.where(self.filled_, data.matrix.astype(np.float64), 0.0)


def _find_columns(estimator: Any, train: RankingSet) -> None:
    """Turn the column names in an estimator's settings into positions."""
    first = estimator
    while isinstance(first, Pipeline):
        first = first[0]
    own = first.get_params(deep=False)
    positions = with_positions(own, train, "ranker.estimator")
    first.set_params(
        **{name: positions[name] for name in own if refers_to_columns(name, own[name])}
    )
    if is_from_array(train):
        return
    if isinstance(first, ColumnTransformer):
        first.transformers = [
            (name, step, positions_of(columns, train, "ranker.estimator.transformers"))
            for name, step, columns in first.transformers
        ]
    # Any other part gets whatever columns the parts before it have made.
    parts = (part for part in estimator.get_params().values() if hasattr(part, "get_params"))
    for part in parts:
        settings = part.get_params(deep=False)
        by_position = any(refers_to_columns(name, value) for name, value in settings.items())
        if part is not first and (by_position or isinstance(part, ColumnTransformer)):
            raise NeurankError(
                f"The {type(part).__name__} inside ranker.estimator refers to columns, whose names "
                "cannot be followed that far. Make it the estimator or its first step."
            )


def _holds_numbers(name: str) -> bool:
    """Whether this is one of the other packages' types that scikit-learn's fitted parts hold.

    The function inside a `partial` is named, and so checked, on its own.
    """
    if name.startswith(("scipy.sparse.", "scipy.interpolate.")):
        return _defined_in(name, {"scipy"}) and isinstance(pkgutil.resolve_name(name), type)
    is_asarray = name.startswith(("numpy.", "scipy.")) and name.endswith(".asarray")
    return is_asarray or name in ("numpy.dtype", "functools.partial")


def _defined_in(name: str, packages: set[str]) -> bool:
    """Whether a class or function is one of the packages' own, and not something they import."""
    if name.partition(".")[0] not in packages:
        return False
    return str(pkgutil.resolve_name(name).__module__).partition(".")[0] in packages
