"""The interface of a ranker."""

import functools
import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from neurank.compiled import start_numba
from neurank.component import Component, NotFittedError
from neurank.data.clicks.impressions import is_click_log
from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.kernels import Floats, Ints
from neurank.evaluation.metrics import DEFAULT_METRIC, Measure
from neurank.rankers._schema import Schema, report_unseen_values
from neurank.rankers.adapters import FrameLayout, scoring_set, training_sets
from neurank.rankers.clicks import Correction, Treatment, corrected
from neurank.rankers.curves import section
from neurank.rankers.ensemble import mean_choices, member_samples
from neurank.rankers.ranks import columns_to_rank, rank_name, with_ranks
from neurank.rankers.reuse import reused
from neurank.rankers.teacher import taught
from neurank.rankers.validation import Judge
from neurank.settings import Count, Name, Seed, Unhashed

ADDED_SETTINGS = ("ranks", "ensemble", "teacher", "correction")
"""The settings that the base class carries out around the `fit` and `predict` of any ranker."""

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class Ranker(Component, ABC):
    """Learns from judged queries to score candidates. A subclass adds its settings as fields.

    A subclass writes `fit` and `predict` for a `RankingSet`. Callers can also pass frames and
    arrays, and `predict` always gets the columns of training, matched by name.

    A ranker that trains in steps leaves its learning curves in `curves_`, a dict of lists with
    one value per step: the metric under "validation", and others such as "loss".

    `ranks`, `ensemble`, `teacher` and `correction` work with no code in the subclass. One that
    declares such a setting again, as `NeuralRanker` does the first two, carries it out itself.

    Args:
        metric: What training optimises and stops by, under the default convention.
        seed: Seeds every random choice of training.
        threads: The most threads to use. It changes no score.
        ranks: Whether each value's rank within its list is an input too.
        ensemble: The number of models whose scores are averaged. Each has its own seed, leaves
            out its own fifth of the training groups, and stops on its own.
        teacher: A column whose scores take the place of the training labels, or `-NAME` if its low
            values are the best. It is no input, and validation still uses the labels.
        correction: How a click log's position bias is removed. `click_model` fits the clicks as
            examination times attraction, `weights` divides them by their propensities, and `none`
            takes them as they are. With auto, it is the click model where that suits the ranker.

    Example:
        >>> from neurank import Linear
        >>> X, y = [[0.1], [0.9], [0.4], [0.2]], [0, 1, 1, 0]
        >>> ranker = Linear().fit(X, y, group=[2, 2])
        >>> ranker.predict([[0.3], [0.8]]).argmax().item()
        1
    """

    settings_group: ClassVar[str] = "ranker"
    family: ClassVar[str] = "other"
    """What reports group rankers by: "neural", "trees", "linear" or a name of your own."""
    takes_categories: ClassVar[bool] = False
    """Whether category columns reach the ranker as codes. If not, each value is replaced by its
    mean effect on the label, fitted on the training queries."""
    uses_validation: ClassVar[bool] = True
    """Whether `fit` may read the validation labels. If it may, and asks for no `judge`, a job
    fits it again with each half of the validation queries, to measure it on the other half."""

    metric: str = DEFAULT_METRIC
    seed: Seed = 0
    threads: Unhashed[Count] = 1
    ranks: bool = False
    ensemble: Count = 1
    teacher: Name | None = None
    correction: Correction = "auto"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not hasattr(cls.fit, "adapted") and "uses_validation" not in vars(cls):
            cls.uses_validation = True  # What a parent says holds only for the parent's `fit`.
        for name, adapt in (("fit", _adapted_fit), ("predict", _adapted_predict)):
            method = getattr(cls, name)
            if not hasattr(method, "adapted") and not hasattr(method, "__isabstractmethod__"):
                setattr(cls, name, adapt(method))

    @abstractmethod
    def fit(self, train: RankingSet, valid: RankingSet | None = None) -> Self:
        """Learn from judged queries. Validation queries only choose when to stop.

        There are three ways to call it:

        - `fit(train, valid)` with `RankingSet`s.
        - `fit(train, valid, query="qid", label="clicked")` with pandas or polars frames. The
          keywords are those of `from_frame`.
        - `fit(X, y, group=sizes, eval_set=[(X_valid, y_valid)], eval_group=[valid_sizes])`, as
          for LightGBM. `qid` and `eval_qid` give each row's query in place of the sizes, and
          `sample_weight` has a weight for each query, or for each of its rows. Weights per query
          come in the order of the queries in `X`, or as a dict or pandas Series by query id.

        Returns:
            The ranker itself.
        """

    @abstractmethod
    def predict(self, data: RankingSet) -> NDArray[np.float64]:
        """Score candidates. Higher is better, and every score is finite.

        Args:
            data: A `RankingSet` or a frame, whose columns are matched by name, or an array, whose
                columns are matched by position. A ranker that compares the candidates of a query
                needs the frame's query column, or `group=` or `qid=`.

        Returns:
            One score per row, in the order of the rows of `data`.
        """

    def predict_shuffled(
        self, data: RankingSet, orders: Ints, groups: Sequence[Sequence[str]] | None = None
    ) -> Iterator[Floats]:
        """For each group of columns in turn, the scores with those columns' values shuffled.

        Args:
            data: The candidates.
            orders: Shuffles by rows. Each is a permutation that keeps rows within their queries.
            groups: The names of the columns that move together. By default each column of training
                moves alone.

        Returns:
            An array of the shape of `orders` per group.
        """
        schema = self._schema()
        data = schema.align(data)
        groups = groups or [[name] for name in data.columns]
        data = with_ranks(data, schema.ranked)
        matrix = data.matrix.copy()

        def score() -> Floats:
            return _mean_scores(self.ensemble_members(), replace(data, matrix=matrix))

        intact = np.array(score())
        places = {name: place for place, name in enumerate(data.columns)}
        for group in groups:
            ranks = [rank_name(name) for name in group if name in schema.ranked]
            columns = [places[name] for name in (*group, *ranks)]  # A rank moves with its value.
            values, scores = data.matrix[:, columns], np.empty(orders.shape)
            for shuffle, order in enumerate(orders):
                matrix[:, columns] = shuffled = values[order]
                is_unchanged = np.array_equal(shuffled, values, equal_nan=True)
                scores[shuffle] = intact if is_unchanged else score()
            matrix[:, columns] = values
            yield scores

    @property
    def scores_rows_alone(self) -> bool:
        """Whether, without `ranks`, a row's score is the same whatever else its query has."""
        return False

    def click_treatments(self) -> list[Treatment]:
        """The corrections that it can make with its other settings. The first is that of auto."""
        return ["weights", "none"]

    def refit_settings(self) -> dict[str, Any] | None:
        """What validation chose in this fit, as settings that repeat it without validation queries.

        `neurank refit` takes their median over the folds, such as `{"rounds": 137}`. With None, the
        ranker cannot do without validation queries, and a refit holds some out for it.
        """
        return None if self.uses_validation else {}

    def fingerprint(self) -> str:
        """Identifies what a fit reads besides its settings and data, such as a model on the hub."""
        return ""

    def idle_settings(self) -> list[str]:
        """The settings that have no effect, given the others. A default search leaves them out."""
        return []

    def check_settings(self) -> None:
        super().check_settings()
        for name in ADDED_SETTINGS:
            if self._added(name) != getattr(Ranker, name) and name in self.idle_settings():
                raise UnsupportedError(
                    f"ranker.{name} can change nothing for {type(self).__name__}. Leave it out."
                )

    def ensemble_members(self) -> list[Self]:
        """The fitted rankers whose mean this one is: those of `ensemble`, or else itself alone."""
        return vars(self).get("_ensemble_members") or [self]

    @property
    def feature_names_in_(self) -> NDArray[np.str_]:
        """The columns of training, in their order."""
        return np.array(self._schema().columns or ())

    @property
    def vocabularies_(self) -> dict[str, list[str]]:
        """For each category column, the values that training met often enough to tell apart."""
        return {name: list(values) for name, values in self._schema().vocabularies.items()}

    @property
    def validation_choices(self) -> NDArray[np.float64] | None:
        """The `choices` of the last fit's judge, or None if it asked for no judge."""
        return self.__dict__.get("_validation_choices")

    def judge(self, valid: RankingSet) -> Judge:
        """The metric on `valid`, for a `fit` that chooses a step or a try by it.

        Call the judge with each step's validation scores. It keeps the learning curve, and lets
        model selection compare the ranker by a figure that its choice has not seen.
        """
        self._validation_choices = (judge := Judge(valid, self.metric)).choices
        return judge

    def warm_up(self) -> None:
        """Load what `fit` needs, so that start-up does not count as one job's CPU time."""
        start_numba()
        Measure(self.metric, [1], [0, 1], LabelScale())([0])

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained_on" in vars(self)

    def _schema(self) -> Schema:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
        return self._trained_on

    def _frame_layout(self) -> FrameLayout:
        schema = self._schema()
        rows_alone = self.scores_rows_alone and not schema.ranked
        return FrameLayout(schema.kinds, schema.query, rows_alone, reads_ids=not is_ours(self))

    def _added(self, setting: str) -> Any:
        """The value of one of `ADDED_SETTINGS`, or its default if a subclass has taken it over."""
        owner = next(c for c in type(self).__mro__ if setting in inspect.get_annotations(c))
        return getattr(self if owner is Ranker else Ranker, setting)

    def _hold(self, members: list[Self]) -> None:
        """Become the mean of some fitted rankers, with the first one's learning curves."""
        for name in vars(self).keys() - self.get_params(deep=False).keys():
            if name.endswith("_"):  # What an earlier fit learned.
                delattr(self, name)
        self._ensemble_members = members
        self.curves_: dict[str, list[float]] = getattr(members[0], "curves_", {})

    def _contents(self) -> dict[str, Any]:
        schema = {"schema": vars(self._schema())}
        if members := vars(self).get("_ensemble_members"):
            saved = {"state": {}, "members": [member._contents() for member in members]}
            return self._settings_contents() | saved | schema
        return super()._contents() | schema

    def _adopt(self, contents: dict[str, Any]) -> Self:
        # A file of format 1 does not name its columns.
        self._trained_on = Schema(**contents.get("schema", {}))
        self.__dict__.pop("_ensemble_members", None)
        if "members" not in contents:
            return super()._adopt(contents)
        self._adopt_settings(contents)
        self._hold([self.clone()._adopt(member) for member in contents["members"]])
        return self


def is_ours(ranker: Ranker) -> bool:
    """Whether it is one of neurank's own classes, so that what it does with its data is known."""
    return type(ranker).__module__.startswith("neurank.")


def require_width(data: RankingSet, columns: int) -> None:
    """Compiled loops check no index, and a ranker saved in format 1 cannot match by name."""
    if len(data.columns) != columns:
        raise NeurankError(
            f"The model was trained on {columns} columns, and this data has {len(data.columns)}. "
            "Line them up with data.select(train.columns)."
        )


_at_work: ContextVar[tuple[int, ...]] = ContextVar("rankers at work", default=())
"""Rankers inside `fit` or `predict`. Their calls to themselves or to `super()` pass as they are."""


@contextmanager
def _working(ranker: Ranker) -> Iterator[None]:
    token = _at_work.set((*_at_work.get(), id(ranker)))
    try:
        yield
    finally:
        _at_work.reset(token)


def _weighed(train: RankingSet) -> RankingSet:
    """Weights with mean 1, so that their unit changes nothing, and no query of weight 0."""
    if train.weights is None:
        return train
    if not (weights := train.weights[train.weights > 0]).size:
        raise NeurankError("Every training query has weight 0. Check data.weight.")
    if len(weights) < len(train):
        train = train.take(train.weights > 0)
    return replace(train, weights=weights / weights.mean() if np.ptp(weights) else None)


@reused
def _prepared(
    train: RankingSet,
    valid: RankingSet | None,
    takes_categories: bool,
    ranks: bool,
    teacher: Name | None,
) -> tuple[Schema, RankingSet, RankingSet | None]:
    schema, train = Schema.learn(_weighed(taught(train, teacher)), takes_categories)
    if ranks:
        schema = replace(schema, ranked=columns_to_rank(train))
    if valid:
        valid = replace(with_ranks(schema.align(valid), schema.ranked), weights=None)
    return schema, with_ranks(train, schema.ranked), valid


def _treatment(ranker: Ranker, train: RankingSet) -> Treatment:
    """What becomes of a click log before `ranker` is fitted."""
    asked: Correction = ranker._added("correction")
    possible = ranker.click_treatments()
    if ranker._added("teacher") is not None:
        possible = ["sessions", "none"]
    if asked == "auto":
        return possible[0]
    if asked != "none" and not is_click_log(train):
        raise UnsupportedError(f"ranker.correction={asked} needs data.position=COLUMN.")
    if asked not in possible:
        raise UnsupportedError(
            f"{type(ranker).__name__} cannot take ranker.correction={asked} with these settings. "
            "Leave it out."
        )
    return asked


def _fit_members(
    ranker: Ranker, schema: Schema, train: RankingSet, valid: RankingSet | None
) -> None:
    """Make `ranker` an ensemble of its clones, which share its prepared columns."""
    members = []
    for seed, sample in member_samples(train, ranker.ensemble, ranker.seed):
        members.append(member := ranker.clone(ensemble=1, seed=seed))
        with section(f"member{len(members)}"), _working(member):
            member.fit(sample, valid)
        member._trained_on = schema
    ranker._hold(members)
    choices = mean_choices([member.validation_choices for member in members])
    if choices is not None:
        ranker._validation_choices = choices
    some = train.take(np.arange(min(len(train), 50)))
    if not np.ptp([_mean_scores([member], some) for member in members], axis=0).any():
        log.warning("ranker.ensemble changes nothing here, as its members give the same scores.")


def _mean_scores(members: Sequence[Ranker], prepared: RankingSet) -> Floats:
    scores = []
    for member in members:
        with _working(member):
            scores.append(member.predict(prepared))
    return np.mean(scores, axis=0, dtype=np.float64)


def _adapted_fit(inner: Callable[..., Any]) -> Callable[..., Any]:
    def fit(self: Ranker, train: Any = None, valid: Any = None, **arguments: Any) -> Any:
        if id(self) in _at_work.get():
            return inner(self, train, valid, **arguments)
        self.check_settings()
        ranks, teacher = self._added("ranks"), self._added("teacher")
        train, valid = training_sets(train, valid, teacher, **arguments)
        train, valid = train.without_surplus(), valid and valid.without_surplus()
        train, valid, valid_rows = corrected(train, valid, _treatment(self, train))
        schema, train, valid = _prepared(train, valid, self.takes_categories, ranks, teacher)
        for earlier in ("_trained_on", "_validation_choices", "_ensemble_members"):
            self.__dict__.pop(earlier, None)
        if self._added("ensemble") > 1:
            _fit_members(self, schema, train, valid)
        else:
            with _working(self):
                inner(self, train, valid)
        if self.validation_choices is not None:
            self._validation_choices = self.validation_choices[:, valid_rows]
        self._trained_on = schema
        return self

    return _named_like(inner, Ranker.fit, fit)


def _adapted_predict(inner: Callable[..., Any]) -> Callable[..., Any]:
    def predict(self: Ranker, data: Any, **arguments: Any) -> Any:
        if id(self) in _at_work.get():
            return inner(self, data, **arguments)
        schema = self._schema()
        rows = scoring_set(data, self._frame_layout(), **arguments)
        prepared = with_ranks(schema.align(rows), schema.ranked)
        schema.report_empty_columns(rows)
        if rows is not data:  # For a RankingSet, `Model` reports once for all folds.
            report_unseen_values([schema], rows)
        scores = _mean_scores(self.ensemble_members(), prepared)
        return scores if rows is data else rows.in_input_order(scores)

    return _named_like(inner, Ranker.predict, predict)


def _named_like(inner: Any, declared: Any, outer: Any) -> Callable[..., Any]:
    functools.update_wrapper(outer, inner, updated=())
    del outer.__wrapped__  # `help` should show the wider signature.
    outer.__doc__, outer.adapted = inner.__doc__ or declared.__doc__, True
    return outer
