"""The blend of a result folder, as a model to score new data with."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
import polars as pl

from neurank.data.collection import VenueData
from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.lookup import positions
from neurank.data.missing_queries import NO_CANDIDATE
from neurank.data.ranking_set import RankingSet
from neurank.data.text.text_data import PAIR
from neurank.errors import UnsupportedError, listing
from neurank.evaluation.kernels import Floats, Ints
from neurank.features.assembly import Data, assemble
from neurank.features.collaborative.retrieval import with_given_candidates
from neurank.rankers.adapters import FrameLayout
from neurank.results.blend import LAST, Rivals, standardised
from neurank.results.cohorts import Cohort
from neurank.results.rival_baselines import BaselineJob, rival_baselines
from neurank.results.selection import QueryMetrics, ScoredJob, competing, grouped
from neurank.results.store import StoredJob
from neurank.study.model.baseline import BaselineModel
from neurank.study.model.predictor import ALL_FOLDS, Predictor

RANKS = "(ranks)"
"""With `#N`, the column that marks the rows of member `N`, if it does not rank all."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Member:
    """A job's model or one of its baselines, and its weight in each fold that it has a part in."""

    model: Predictor
    weights: dict[int, float]
    recipe: dict[str, Any]
    """What its features were made by. Members that share it have the same ones."""
    job: StoredJob | None = None
    """None in a refit, which stands alone."""

    @classmethod
    def of(cls, job: StoredJob, model: Predictor, weights: dict[int, float]) -> Self:
        return cls(model, weights, _recipe(job) | {"columns": job.summary.columns}, job)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlendedModel(Predictor):
    """What `Model.load` gives for a result folder.

    In each fold it sums its members' weighted scores, standardised per query, as the report's
    `blend` row does. A member ranks last what it did not retrieve. The score is the mean over the
    folds.
    """

    members: Sequence[Member]
    retrievers: Sequence[Predictor] = ()
    """The models of other jobs, whose candidates the report's blend ranks too."""
    same_candidates: bool = True
    """Whether every member ranked all the candidates in cross-validation."""
    features: None = None
    """Each member has its own."""
    columns: Sequence[str] = field(init=False)

    def __post_init__(self) -> None:
        names = dict.fromkeys(name for member in self.members for name in member.model.columns)
        object.__setattr__(self, "columns", list(names))

    @classmethod
    def of(cls, cohort: Cohort, load: Callable[[StoredJob], Predictor]) -> Self:
        """The blend of the seed that has the most configurations, and the lowest of several."""
        jobs, baselines = contestants(cohort)
        repeats = sorted(grouped(competing(jobs), lambda one: one.repeat).items())
        fullest = max((r for _, r in repeats), key=lambda r: len({c.configuration for c in r}))
        rivals = Rivals(fullest, baselines, cohort.metric)
        folds, load = rivals.weights(), cache(load)
        members: list[Member] = []
        for name, entry in rivals.entries.items():
            weights = {fold: own[name] / len(entry) for fold, own in folds.items() if name in own}
            members += [_member(one.job, weights, members, load) for one in entry if weights]
        members.sort(key=lambda member: -sum(member.weights.values()))
        log.info(
            "Members of the blend: %d, of seed %d.", len(members), rivals.first.job.summary.seed
        )
        retrievers = _retrievers(rivals, members, load)
        same_candidates = not retrievers and _ranked_the_same(members)
        return cls(members=members, retrievers=retrievers, same_candidates=same_candidates)

    @classmethod
    def of_baseline(cls, job: StoredJob, model: Predictor, method: str) -> Self:
        """One of a job's baselines alone. `model` is the job's own."""
        baseline = BaselineModel.of(model, method, job.summary)
        return cls(members=[Member.of(job, baseline, dict.fromkeys(model.fold_numbers(), 1.0))])

    def __repr__(self) -> str:
        return f"Model(a blend of {len(self.members)} members, {self._folds_in_words()})"

    @property
    def folds(self) -> int:
        return self.members[0].model.folds

    @property
    def computes_features(self) -> bool:
        return any(member.model.computes_features for member in self.members)

    @property
    def column_kinds(self) -> ModelColumns:
        """Where members disagree, a column holds numbers, which serve as a category too."""
        kinds: dict[str, Any] = {}
        for own in (member.model.column_kinds for member in self.members):
            for name, kind in own.items() if isinstance(own, dict) else ():
                if kinds.get(name, "category") == "category":
                    kinds[name] = kind
        return {name: kinds.get(name, "number") for name in self.columns}

    def matrix(self, data: Data | RankingSet, fold: int | None = None) -> RankingSet:
        """All members' features. Where member `N` computes a column otherwise, it has `NAME#N`."""
        if isinstance(data, RankingSet):
            return data
        sets: dict[str, RankingSet] = {}
        for member in self.members:
            if str(member.recipe) not in sets:
                sets[str(member.recipe)] = member.model.matrix(data, fold)
        self._check_baselines(sets)
        further = [model.matrix(data, fold) for model in self.retrievers]
        rows = _all_candidates(data, [*sets.values(), *further])
        columns: dict[str, np.ndarray] = {}
        info = {}
        for number, member in enumerate(self.members):
            own = sets[str(member.recipe)]
            if isinstance(member.model, BaselineModel):
                own = member.model.with_baseline(own)
            own = _spread(own, rows, f"{RANKS}#{number}")
            for name, values in zip(own.columns, own.matrix.T, strict=True):
                differs = name in columns and not np.array_equal(columns[name], values, True)
                key = f"{name}#{number}" if differs else name
                columns[key], info[key] = values, own.about(name)
        if any(ALL_FOLDS in own.columns for own in further):
            columns[ALL_FOLDS] = np.ones(len(rows.labels), np.float32)
        matrix = np.column_stack(list(columns.values()))
        return replace(rows, matrix=matrix, columns=tuple(columns), info=info)

    def used(self, data: RankingSet) -> RankingSet:
        names = [n for member in self.members for n in self._names(member, data)]
        names += [name for name in data.columns if name.startswith(f"{RANKS}#")]
        return data.select(list(dict.fromkeys(names)))

    def _frame_layout(self) -> FrameLayout:
        layouts = [member.model._frame_layout() for member in self.members]
        reads_ids = any(layout.reads_ids for layout in layouts)
        return FrameLayout(self.column_kinds, layouts[0].query, False, reads_ids)

    def _scores(self, data: RankingSet, fold: int | None) -> Floats:
        self.check_candidates(data, fold)
        if ALL_FOLDS in data.columns:
            data = data.ablate(drop=[ALL_FOLDS])
        folds, total = self.fold_numbers(fold), np.zeros(len(data.labels))
        for member in self.members:
            (own, rows), scores = self._view(member, data), np.full(len(total), LAST)
            for number in sorted(member.weights.keys() & folds):
                if len(rows):
                    scores[rows] = member.model.predict(own, number)
                total += member.weights[number] * standardised(scores, data.offsets)
        return total / len(folds)

    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        seen = (m.model.trained_queries(self._view(m, data)[0], fold) for m in self.members)
        return pl.concat(seen).unique(maintain_order=True)

    def _check_baselines(self, sets: dict[str, RankingSet]) -> None:
        missing = [
            member.model.method
            for member in self.members
            if isinstance(member.model, BaselineModel)
            and member.model.is_missing(sets[str(member.recipe)])
        ]
        if len(missing) == len(self.members):
            raise UnsupportedError(
                f"The model ranks by {listing(missing)}, which this data lacks. "
                "To use a trained ranker, give its job folder alone."
            )
        if missing:
            log.warning("This data lacks %s, so the blend's other members rank.", listing(missing))

    def _names(self, member: Member, data: RankingSet) -> list[str]:
        number, known = self.members.index(member), set(data.columns)
        return [own if (own := f"{n}#{number}") in known else n for n in member.model.columns]

    def _view(self, member: Member, data: RankingSet) -> tuple[RankingSet, Ints]:
        """The member's own rows and columns, under their plain names, and where those rows are."""
        names, plain = self._names(member, data), tuple(member.model.columns)
        own = data
        if tuple(names) != plain:
            info = {name: data.about(given) for name, given in zip(plain, names, strict=True)}
            own = replace(data.select(names), columns=plain, info=info)
        if (flag := f"{RANKS}#{self.members.index(member)}") not in data.columns:
            return own, np.arange(len(data.labels))
        rows = np.flatnonzero(data.matrix[:, data.columns.index(flag)] == 1)
        queries, sizes = np.unique(data.query_index[rows], return_counts=True)
        return own.rearranged(queries, rows, np.append(0, sizes.cumsum())), rows


def contestants(cohort: Cohort) -> tuple[list[ScoredJob], list[ScoredJob]]:
    """The jobs and the baselines that may join the blend, with the figures that weigh them."""

    def figures(job: StoredJob, prefix: str = "") -> QueryMetrics:
        return QueryMetrics.of(job.queries, [cohort.metric], prefix)

    jobs = [ScoredJob(job, figures(job)) for job in cohort.competitors]
    return jobs, rival_baselines(cohort, figures)


def _all_candidates(data: Data, sets: Sequence[RankingSet]) -> RankingSet:
    """The rows that any job ranks. They differ if each job retrieves its own."""
    lists = [own.ids() for own in sets]
    if all(one.equals(lists[0]) for one in lists):
        return sets[0]
    pairs = pl.concat(lists).unique(maintain_order=True)
    pairs = pairs.filter(pl.col("document") != NO_CANDIDATE).with_columns(score=0.0)
    if isinstance(data, VenueData):
        return replace(assemble({}, {}, with_given_candidates(data, pairs)), depth=sets[0].depth)
    together = data.with_candidates(pairs)
    assert together.rows is not None
    return replace(together.rows, collection=together.common)


def _member(
    job: StoredJob,
    weights: dict[int, float],
    earlier: Sequence[Member],
    load: Callable[[StoredJob], Predictor],
) -> Member:
    """A baseline comes from a job that is a member already, if it can, which saves features."""
    if not isinstance(job, BaselineJob):
        return Member.of(job, load(job), weights)
    holders = (member.job for member in earlier if member.job in job.holders)
    holder = next(holders, None) or job.holders[0]
    baseline = BaselineModel.of(load(holder), job.method, holder.summary)
    return Member.of(BaselineJob.of(job.method, [holder]), baseline, weights)


def _spread(own: RankingSet, rows: RankingSet, flag: str) -> RankingSet:
    """`rows` with the columns of `own`, and if their rows differ, `flag` to mark those of `own`."""
    if own is rows or own.ids().equals(rows.ids()):
        return own
    index = positions(rows.ids().to_struct(), own.ids().to_struct())
    flagged = own.with_columns(np.ones((len(own.labels), 1)), {flag: ColumnInfo()})
    matrix = np.pad(flagged.matrix, ((0, 1), (0, 0)), constant_values=np.nan)[index]
    return replace(rows, matrix=matrix, columns=flagged.columns, info=flagged.info)


def _retrievers(
    rivals: Rivals, members: Sequence[Member], load: Callable[[StoredJob], Predictor]
) -> list[Predictor]:
    """The models of the jobs without weight that retrieved documents which no member did."""
    entered = (one.job for entry in rivals.entries.values() for one in entry)
    jobs = (job for job in entered if not isinstance(job, BaselineJob))
    found = pl.concat(member.job.run().select(PAIR) for member in members if member.job)
    retrievers = []
    for job in {str(_recipe(job)): job for job in jobs}.values():
        new = job.run().select(PAIR).join(found, on=PAIR, how="anti")
        if new["document"].ne(NO_CANDIDATE).any() and (model := load(job)).features:
            found = pl.concat([found, new])
            retrievers.append(model)
    return retrievers


def _ranked_the_same(members: Sequence[Member]) -> bool:
    """Only jobs that compute features retrieve."""
    jobs = (member.job for member in members if member.job and member.model.features)
    pairs = [job.run().select(PAIR).sort(PAIR) for job in jobs]
    return all(own.equals(pairs[0]) for own in pairs)


def _recipe(job: StoredJob) -> dict[str, Any]:
    summary, groups = job.summary, ("data", "features", "encoder")
    settings = {key: value for key, value in summary.settings.items() if key.startswith(groups)}
    return settings | {"sources": summary.sources}
