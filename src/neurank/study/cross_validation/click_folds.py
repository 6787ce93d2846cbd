"""Cross-validation of a click log: which lists can do what, and whose clicks weight whose.

A fold's training and validation queries are weighted by the curve of its training clicks, which
depends on no ranker. Test queries are weighted by the curve of the whole log, which trains and
chooses nothing, and is the same for all jobs, seeds and folds.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.clicks.impressions import Floats, was_shown
from neurank.data.clicks.pooling import pooled
from neurank.data.clicks.propensities import (
    ENOUGH_CLICKS,
    Examination,
    click_weights,
    examination_of,
    with_propensities,
)
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Metric
from neurank.evaluation.runs import CLICK_WEIGHT
from neurank.io.checksums import digest
from neurank.study.cross_validation.best_column import BestColumns, best_columns

log = logging.getLogger(__name__)


def click_metrics(names: Sequence[str]) -> list[str]:
    """The metrics of a job, led by the weighted one that takes the place of the first."""
    return list(dict.fromkeys([str(Metric.parse(names[0]).for_clicks), *names]))


def click_roles(data: RankingSet, roles: NDArray[np.int8]) -> NDArray[np.int8]:
    """With true grades, only lists that have some can test. Only lists that were shown learn."""
    if "grade" not in data.role_columns:
        return roles
    graded = ~np.isnan(np.fmax.reduceat(data.role_columns["grade"], data.offsets[:-1]))
    able = np.where(roles == Role.TEST, graded[:, None], was_shown(data)[:, None])
    roles = np.where(able, roles, Role.UNUSED).astype(np.int8)
    for role in (Role.TRAIN, Role.VALIDATION, Role.TEST):
        if not (roles == role).any(axis=0).all():
            raise NeurankError(
                f"A fold has no {role.name.lower()} list with "
                f"{'true grades' if role == Role.TEST else 'clicks'}. Give more of those, fewer "
                "split.folds, or a split of your own with data.split=COLUMN."
            )
    return roles


@dataclass(frozen=True, eq=False)
class ClickFolds:
    """The propensities of a `described` log, for the folds that `roles` give."""

    data: RankingSet
    roles: NDArray[np.int8]

    @cached_property
    def of_folds(self) -> list[Examination]:
        """Each fold's examination curve, from its training queries."""
        return [examination_of(self._bare.take(fold == Role.TRAIN)) for fold in self.roles.T]

    @cached_property
    def of_test(self) -> Examination:
        return examination_of(self._bare)

    def warn_if_unidentified(self) -> None:
        if any(fold.source == "features" for fold in self.of_folds):
            remedy = "train on some lists of data.randomised"
            if "randomised" in self._bare.role_columns:
                remedy = f"add randomised lists, until they give each fold {ENOUGH_CLICKS} clicks"
            log.warning(
                "The training clicks cannot identify the position bias, as hardly any document "
                "is shown at two positions with the same query and features. A cautious estimate "
                "comes from similar documents. To be surer, %s, or give data.propensity.",
                remedy,
            )

    def for_fitting(self, data: RankingSet, fold: int) -> RankingSet:
        """The log, perhaps with other columns, with one fold's propensities and no true grades."""
        columns = {role: values for role, values in data.role_columns.items() if role != "grade"}
        # A split in time divides an item, whose mean propensity then differs between the parts.
        columns["item"] = columns["item"] * len(Role) + self.roles[:, fold].repeat(data.sizes)
        return with_propensities(replace(data, role_columns=columns), self.of_folds[fold])

    def measured(self, fold: int, role: Role) -> list[pl.Series]:
        """The columns of `scores.parquet` for a fold's validation or test rows."""
        chosen = self.roles[:, fold] == role
        if role == Role.VALIDATION:
            part = with_propensities(self._bare.take(chosen), self.of_folds[fold])
            return self._columns(part.labels, click_weights(part))
        rows = chosen.repeat(self.data.sizes)
        if "grade" in self.data.role_columns:
            return self._columns(self.data.role_columns["grade"][rows], np.ones(rows.sum()))
        return self._columns(self.data.labels[rows], self._test_weights[rows])

    def best_columns(self, metric: str) -> BestColumns:
        """Each fold's best columns, by its own propensities."""
        best = BestColumns([], [])
        for fold, roles in enumerate(self.roles.T):
            data = replace(self.for_fitting(self.data, fold), roles=roles[:, None], weights=None)
            apart = data.groups + pl.Series(roles).cast(pl.String)
            sums = pooled(replace(data, grouping=apart))[0]
            assert sums.roles is not None
            own = best_columns(sums, sums.roles, metric)
            best = BestColumns(best.validation + own.validation, best.test + own.test)
        return best

    def summary(self, metric: str) -> dict[str, Any]:
        """The `clicks` of `metrics.json`. `metric` is the one that the user asked for."""
        return {
            "source": self.of_test.source,
            "curve": self.of_test.curve.tolist(),
            "fold_sources": [fold.source for fold in self.of_folds],
            "fold_curves": [fold.curve.tolist() for fold in self.of_folds],
            "clip": self.data.least_propensity,
            "graded_metric": str(Metric.parse(metric))
            if "grade" in self.data.role_columns
            else None,
        }

    def fingerprint(self) -> str:
        """What jobs must share to be compared: the clicks, and how they are weighted."""
        weighting = self.of_test.curve.round(8), self.data.least_propensity
        return digest(self.data.labels, self.data.role_columns["position"], weighting)

    @cached_property
    def _bare(self) -> RankingSet:
        """The log without its features, of which a part is cheap to take."""
        return replace(self.data.select([]), collection=None)

    @cached_property
    def _test_weights(self) -> Floats:
        tested = np.asarray((self.roles == Role.TEST).any(axis=1))
        weights = np.zeros(len(self.data.labels))
        part = with_propensities(self._bare.take(tested), self.of_test)
        weights[tested.repeat(self.data.sizes)] = click_weights(part)
        return weights

    def _columns(self, labels: Floats, weights: Floats) -> list[pl.Series]:
        columns = [pl.Series("label", np.nan_to_num(labels)), pl.Series(CLICK_WEIGHT, weights)]
        if "grade" in self.data.role_columns:  # A row without a grade is unjudged.
            columns.append(pl.Series("raw_label", labels).fill_nan(None))
        return columns
