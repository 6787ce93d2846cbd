"""Fit learned features inside a fold, and give the fold its own candidates and columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.cost import own_time
from neurank.data.clicks.impressions import is_click_log
from neurank.data.clicks.propensities import clicks_per_examination
from neurank.data.ranking_set import RankingSet, Role
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet
from neurank.features.learned.base import LEARNED
from neurank.features.learned.cross_fitting import CrossFit
from neurank.features.learned.fitted import FittedFeatures
from neurank.study.cross_validation.folds import for_fitting


@dataclass(frozen=True, eq=False)
class LearnedFold:
    """What is kept of a fold with learned features."""

    features: FittedFeatures
    held_out: RankingSet
    """The validation and test queries with the fold's candidates. It names the columns in `info`,
    and has none in its matrix."""
    columns: Sequence[str]
    """Those that the ranker was trained on."""
    has_proposals: bool
    cpu_seconds: float

    @property
    def shared_columns(self) -> list[str]:
        """The columns that the ranker or the learned features need from the data."""
        given = (name for name in self.columns if LEARNED not in self.held_out.about(name).tags)
        return list(dict.fromkeys([*given, *self.features.input_columns]))


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    """How each fold's data is made from the data that all folds share.

    Args:
        features: A fitted set with learned features.
        source: The data that it was fitted on.
        complete: What was done to the set's matrix, such as a join, to do again on other rows.
        keep: The columns to train on, as for `RankingSet.ablate`.
        drop: The columns to leave out.
    """

    features: FeatureSet
    source: Data | RankingSet
    complete: Callable[[RankingSet], RankingSet] = lambda data: data
    keep: Sequence[str | int] = ()
    drop: Sequence[str | int] = ()

    def fit(self, data: RankingSet, roles: NDArray[np.int8]) -> tuple[RankingSet, LearnedFold]:
        """The queries of `data` as one fold's ranker sees them, and what is kept of that fold."""
        start = own_time()
        trains = roles == Role.TRAIN
        counts = trains if data.weights is None else trains & (data.weights > 0)
        train, met = for_fitting(data, [counts])[0], _met_in_training(data, trains)
        if is_click_log(train):
            train = clicks_per_examination(train)
        fits = {name: CrossFit(feature, train) for name, feature in self.features.learned.items()}
        shared_rows = data
        if self.features.retrieves(self.source):
            proposed = pl.concat(fit.proposals(data, met) for fit in fits.values())
            data = self._with_proposed(data, proposed)
        has_proposals = data is not shared_rows
        fitted = FittedFeatures({name: fit.whole for name, fit in fits.items()})
        data = fitted.with_blocks(data, {name: f.columns(data, met) for name, f in fits.items()})
        data = data.ablate(self.keep, self.drop)
        held_out = replace(data.select([]).take(is_held_out(roles)), info=data.info)
        seconds = own_time() - start
        return data, LearnedFold(fitted, held_out, data.columns, has_proposals, seconds)

    def _with_proposed(self, data: RankingSet, proposed: pl.DataFrame) -> RankingSet:
        """All features are computed again, as some compare the candidates of a query."""
        if proposed.is_empty():
            return data
        assert not isinstance(self.source, RankingSet)
        wider = self.complete(self.features.transform(self.source, proposed))
        wider = wider.take(wider.queries.is_in(data.queries.implode()).to_numpy())
        return replace(wider, grouping=data.grouping)


def is_held_out(roles: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Which queries validate or test."""
    return np.isin(roles, [Role.VALIDATION, Role.TEST])


def _met_in_training(data: RankingSet, trains: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The queries whose own group's judgements are among those of training, and must be left out.

    Besides the training queries, these are the others that a given split parts from their group.
    A query that comes after all of training may use its group's past, as it could in service.
    """
    met = data.groups.is_in(data.groups.filter(trains).implode()).to_numpy()
    return met if data.times is None else met & (data.times <= data.times[trains].max())
