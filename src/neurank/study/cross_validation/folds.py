"""Splitters: which queries train, validate and test in each fold."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from neurank.data.ranking_set import RankingSet, Role, shuffle_keys
from neurank.errors import NeurankError
from neurank.settings import Count, Means, PositiveShare, Seed, check_settings

FOLDS = 5

Roles = NDArray[np.int8]
"""Queries by folds, each entry a `Role`."""
FoldCount = Annotated[
    Annotated[int, Field(ge=3)] | Literal["people"], Means("3 or more, or 'people'")
]

log = logging.getLogger(__name__)


@runtime_checkable
class Splitter(Protocol):
    """Divides data into folds. Pass one to `cross_validate` as `folds`."""

    def roles(self, data: RankingSet) -> Roles:
        """A `Role` for each query (rows) and fold (columns)."""


@dataclass(frozen=True)
class ByPerson:
    """Groups of queries are shuffled into parts. In each fold one tests and the next validates.

    A group is a person, joined with those who repeat one of their queries, unless `data.group` says
    otherwise. The folds depend on the seed and the set of groups alone.

    Args:
        folds: The number of parts, or "people" to leave one person out.
        seed: Seeds the shuffle.
    """

    folds: FoldCount = FOLDS
    seed: Seed = 0

    def roles(self, data: RankingSet) -> Roles:
        check_settings(ByPerson, vars(self), "split")
        if data.group_question:
            raise NeurankError(data.group_question)
        groups = data.groups.n_unique()
        count = max(groups, 3) if isinstance(self.folds, str) else self.folds
        if groups < count:
            remedy = ""
            if data.grouping is not None:
                remedy = ", or give data.group=false"
            elif data.id_columns.get("person"):
                remedy = ", or give data.person=false"
            raise NeurankError(
                f"{count} folds need at least {count} {data.group_unit}, and this data has "
                f"{groups}. Add data, lower split.folds to no less than 3{remedy}."
            )
        part, fold = _shuffled_ranks(data.groups, self.seed)[:, None] % count, np.arange(count)
        parts = [part == fold, part == (fold + 1) % count]
        return np.select(parts, [Role.TEST, Role.VALIDATION], Role.TRAIN).astype(np.int8)


@dataclass(frozen=True)
class ByTime:
    """Trains on the past and tests on the future.

    The queries are cut, in order of time, into `folds` + 4 parts of about one size. Each of the
    last `folds` parts tests once. The part before it validates, and all earlier ones train.
    Queries with the same time stay in one part.

    Args:
        folds: The number of test periods. One gives 60% training, 20% validation and 20% test.
    """

    folds: Count = 1

    def roles(self, data: RankingSet) -> Roles:
        check_settings(ByTime, vars(self), "split")
        if data.times is None:
            raise NeurankError("split.kind=time needs each query's time. Give data.time=COLUMN.")
        _, moment, counts = np.unique(data.times, return_inverse=True, return_counts=True)
        if len(counts) < self.folds + 2:
            raise NeurankError(
                f"This split in time needs {self.folds + 2} different times, and the data has "
                f"{len(counts)}. Give a finer data.time, or split.kind=people."
            )
        # The number of moments before each cut. Each period keeps at least one moment.
        cuts: list[int] = []
        end = len(counts)
        for share in np.arange(self.folds + 3, 2, -1) / (self.folds + 4):
            nearest = 1 + int(abs(counts.cumsum() - share * len(data)).argmin())
            end = min(max(nearest, self.folds + 1 - len(cuts)), end - 1)
            cuts.append(end)
        ahead = np.digitize(moment, cuts[::-1])[:, None] - np.arange(self.folds)
        periods = [ahead <= 0, ahead == 1, ahead == 2]
        return np.select(periods, [Role.TRAIN, Role.VALIDATION, Role.TEST]).astype(np.int8)


@dataclass(frozen=True)
class GivenFolds:
    """The folds that the data brings, such as LETOR's or those of a table's split column."""

    def roles(self, data: RankingSet) -> Roles:
        if data.roles is None:
            raise NeurankError("This data brings no folds. Give a number of folds.")
        return data.roles


@dataclass(frozen=True)
class LessTraining:
    """Other folds, with only a share of each one's training groups, rounded up.

    The groups are shuffled once, so a smaller share is a part of every larger one. Validation and
    test queries stay as they are.

    Args:
        share: Above 0, and at most 1.
        folds: The folds to start from, as for `cross_validate`.
        seed: Seeds the shuffle, and those folds.
    """

    share: PositiveShare
    folds: Any = None
    seed: Seed = 0

    def roles(self, data: RankingSet) -> Roles:
        check_settings(LessTraining, vars(self), "split")
        roles = assign_roles(data, self.folds, self.seed)
        # Another shuffle than the one that deals the folds and draws their validation groups.
        ranks = _shuffled_ranks(data.groups, self.seed + 2**32)
        for fold in roles.T:
            training = np.unique(ranks[fold == Role.TRAIN])
            kept = math.ceil(Fraction(str(self.share)) * len(training))
            fold[(fold == Role.TRAIN) & (ranks > training[kept - 1])] = Role.UNUSED
        return roles


def only_testing(data: RankingSet, folds: int, seed: int) -> Roles:
    """The data's own test queries, or else all, dealt by group into a test part for each fold."""
    if data.roles is None and data.group_question:
        raise NeurankError(data.group_question)
    tested = np.ones(len(data), bool)
    if data.roles is not None:
        tested = np.asarray((data.roles == Role.TEST).any(axis=1))
    groups = data.groups.filter(tested)
    if groups.n_unique() < folds:
        raise NeurankError(
            f"{folds} folds need at least {folds} {data.group_unit} to test on, and there are "
            f"{groups.n_unique()}. Add some, or lower split.folds."
        )
    roles = np.full((len(data), folds), Role.UNUSED, np.int8)
    roles[tested, _shuffled_ranks(groups, seed) % folds] = Role.TEST
    return roles


def splitter(kind: str | None, folds: int | str | None, seed: int) -> Splitter | int | str | None:
    """What the settings under `split` stand for, as the `folds` of `cross_validate`."""
    if kind == "time":
        return ByTime(1 if folds is None else folds)  # type: ignore[arg-type]
    if kind == "people":
        return ByPerson(FOLDS if folds is None else folds, seed)  # type: ignore[arg-type]
    return folds


def assign_roles(
    data: RankingSet, folds: int | str | Splitter | None = None, seed: int = 0
) -> Roles:
    """Each query's `Role` in each fold, checked.

    Args:
        data: The queries to divide.
        folds: A `Splitter`; a number or "people", as for `ByPerson`; or None for the data's own
            folds, or else five by person. Data that has times is divided `ByTime`.
        seed: Seeds the folds by person, and the fifth of the training groups who validate in a
            fold that has no validation part.
    """
    roles = np.array(_splitter(data, folds, seed).roles(data), np.int8)
    if roles.ndim != 2 or len(roles) != len(data) or not np.isin(roles, list(Role)).all():
        raise NeurankError("A splitter must give a Role for each query and fold.")
    for number, fold in enumerate(roles.T, 1):
        training = np.flatnonzero(fold == Role.TRAIN)
        if len(training) and Role.VALIDATION not in fold:
            log.info("A fifth of the training queries validates.")
            drawn = _shuffled_ranks(data.groups.gather(training), seed) % 5 == 0
            fold[training[drawn]] = Role.VALIDATION
        for role in (Role.TRAIN, Role.TEST):
            if role not in fold:
                raise NeurankError(
                    f"Fold {number} of the data has no {role.name.lower()} queries. "
                    "Mark some, or set split.folds=5 to ignore the data's own split."
                )
    if (repeated := (roles == Role.TEST).sum(axis=1) > 1).any():
        raise NeurankError(
            f"{repeated.sum():,} queries are tested in more than one fold, and would count twice. "
            "Run each fold on its own, or give split.folds another number to split anew."
        )
    return roles


def with_answers(data: RankingSet, queries: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`queries` without those whose retrieval from a catalogue missed all that is relevant.

    Most requests are such misses, and their candidates teach a ranker no order.
    """
    if not data.depth:
        return queries
    found = np.maximum.reduceat(data.without_surplus().labels, data.offsets[:-1]) > 0
    return queries & found if (queries & found).any() else queries


def for_fitting(data: RankingSet, masks: Sequence[NDArray[np.bool_]]) -> list[RankingSet]:
    """The queries of each mask, with no trace of the other labels or of the input order."""
    parts = [data.take(mask) for mask in masks]
    scale = replace(data.scale, max_label=float(max(p.labels.max(initial=1) for p in parts)))
    return [
        replace(
            p,
            scale=scale,
            roles=None,
            raw_labels=None,
            baselines={},
            positions=np.arange(len(p.labels)),
        )
        for p in parts
    ]


def _splitter(data: RankingSet, folds: int | str | Splitter | None, seed: int) -> Splitter:
    if isinstance(folds, Splitter):
        return folds
    if data.roles is not None:
        if folds in (None, data.roles.shape[1]):
            _check_given_order(data.roles, data.times)
            return GivenFolds()
        log.info("split.folds=%s replaces the folds that the data brings.", folds)
    return splitter("people" if data.times is None else "time", folds, seed)  # type: ignore[return-value]


def _check_given_order(roles: Roles, times: NDArray[np.float64] | None) -> None:
    """Times and folds are two protocols, unless the folds are in order of time."""
    if times is None:
        return
    for fold in roles.T:
        last_trained = times[fold == Role.TRAIN].max(initial=-np.inf)
        if (times[fold == Role.TEST] < last_trained).any():
            raise NeurankError(
                "The data's own folds train on later queries than they test, against data.time. "
                "Give split.kind=time to split in time, or leave data.time out to keep the folds."
            )


def _shuffled_ranks(groups: pl.Series, seed: int) -> NDArray[np.int64]:
    """For each entry, its group's place in a seeded shuffle of the distinct groups."""
    distinct = groups.unique().sort()
    shuffled = distinct.gather(np.argsort(shuffle_keys(distinct, seed=seed), kind="stable"))
    return groups.replace_strict(shuffled, range(len(shuffled))).to_numpy()
