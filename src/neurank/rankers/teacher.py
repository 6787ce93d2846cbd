"""Distillation: a column's scores take the place of the training labels.

A row's target is its margin over the lowest score of its list, in units of the median standard
deviation of a list. Lists whose scores are all equal do not train. Where training asks which rows
are relevant, as for `metric=map`, they are the teacher's best, as many as by the labels.
"""

import logging
from dataclasses import replace

import numpy as np

from neurank.data.ranking_set import JUDGEMENTS, LabelScale, RankingSet
from neurank.errors import NeurankError, UnsupportedError, unknown
from neurank.evaluation.kernels import Floats
from neurank.rankers.ranks import rank_name
from neurank.settings import Name

WIDEST_LIST = 3
"""A list whose scores spread over more than this many times the usual is shrunk to that."""
DECIMALS = 2
"""Targets are rounded, as LambdaMART walks through every distinct label for each query."""
REVERSED_BELOW = -4
"""Below this z of a sign test over the queries, a teacher's scores fall as the labels rise."""

log = logging.getLogger(__name__)


def teacher_column(teacher: Name) -> str:
    """The column that a value of `ranker.teacher` names."""
    return str(teacher).removeprefix("-")


def with_teacher_role(data: RankingSet, teacher: Name | None) -> RankingSet:
    """`data` with a copy of the teacher's column, if it has that, among its role columns."""
    if teacher is None or (name := teacher_column(teacher)) not in data.columns:
        return data
    if name in data.categories:
        raise UnsupportedError(f"ranker.teacher needs scores, and '{name}' is a category.")
    return data.with_role_columns(teacher=data.matrix[:, data.columns.index(name)].astype(float))


def teacher_set_apart(data: RankingSet, teacher: Name | None) -> RankingSet:
    """`data` with the teacher's scores as a role column, and no longer as an input."""
    if teacher is None:
        return data
    data, name = with_teacher_role(data, teacher), teacher_column(teacher)
    if "teacher" not in data.role_columns:
        raise UnsupportedError(str(unknown("column for ranker.teacher called", name, data.columns)))
    inputs = [column for column in data.columns if column not in (name, rank_name(name))]
    if data.columns and not inputs:
        raise UnsupportedError(
            f"'{name}' is the teacher, which leaves the student no column. Add others."
        )
    return data.select(inputs)


def taught(train: RankingSet, teacher: Name | None) -> RankingSet:
    """The rows that the teacher scored, with its scores as their labels.

    A label is the score's margin over the lowest of its list, in the usual standard deviation of
    a list. So the teacher's unit and offset change nothing, and every loss can take the labels.
    """
    if teacher is None:
        return train
    train = _scored_rows(teacher_set_apart(train, teacher), teacher)
    given = train.role_columns["teacher"]
    targets = _margins(train, -given if str(teacher).startswith("-") else given)
    _refuse_reversed(train, targets, teacher)
    # For metrics such as MAP, as many rows are relevant as by the labels, or else one per list.
    relevant = int(np.count_nonzero(train.labels >= train.scale.relevant_from))
    share = max(relevant, len(train)) / len(targets)
    relevant_from = max(np.quantile(targets, 1 - share), 10**-DECIMALS)
    return replace(
        train,
        labels=targets,
        raw_labels=None,
        scale=LabelScale(float(relevant_from), float(targets.max())),
        unranked=JUDGEMENTS.to_frame(),
        role_columns={"teacher": given},  # Positions and propensities describe the clicks.
    )


def _scored_rows(train: RankingSet, teacher: Name) -> RankingSet:
    """The rows that have a score, of the lists in which the teacher prefers one to another."""
    scores, starts = train.role_columns["teacher"], train.offsets[:-1]
    if np.isinf(scores).any():
        raise NeurankError(f"The teacher '{teacher}' has an infinite score. Use NaN for none.")
    has_order = np.fmax.reduceat(scores, starts) > np.fmin.reduceat(scores, starts)
    if not has_order.any():
        raise UnsupportedError(
            f"The teacher '{teacher}' has no two different scores in any training query. "
            "Give it scores for the training queries' candidates."
        )
    if missing := np.count_nonzero(np.isnan(scores)):
        log.warning(
            "The teacher has no score for %s of %s training rows, which are left out.",
            f"{missing:,}",
            f"{len(scores):,}",
        )
    rows = np.flatnonzero(has_order.repeat(train.sizes) & ~np.isnan(scores))
    queries, sizes = np.unique(train.query_index[rows], return_counts=True)
    return train.rearranged(queries, rows, np.append(0, sizes.cumsum()))


def _margins(train: RankingSet, scores: Floats) -> Floats:
    starts = train.offsets[:-1]
    margins = scores - np.minimum.reduceat(scores, starts).repeat(train.sizes)
    spreads = np.sqrt(np.add.reduceat(train.centred(margins) ** 2, starts) / train.sizes)
    units = np.maximum(np.median(spreads), spreads / WIDEST_LIST)
    return (margins / units.repeat(train.sizes)).round(DECIMALS)


def _refuse_reversed(train: RankingSet, targets: Floats, teacher: Name) -> None:
    """A distance or a rank would teach the worst order."""
    covariances = np.add.reduceat(train.centred(train.labels) * targets, train.offsets[:-1])
    agreements = np.sign(covariances.round(9))
    if agreements.sum() < REVERSED_BELOW * np.sqrt(np.count_nonzero(agreements)):
        name = teacher_column(teacher)
        raise UnsupportedError(
            f"ranker.teacher={teacher} puts the relevant candidates last in most training "
            f"queries. To turn it round, give ranker.teacher={'-' * (name == str(teacher))}{name}."
        )
