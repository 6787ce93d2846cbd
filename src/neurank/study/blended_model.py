"""The blend of a result folder, as a model to score new data with."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn, Self

import numpy as np
import polars as pl

from neurank.data.columns import ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.data.text.text_data import TextData
from neurank.errors import FileError, NeurankError, UnsupportedError, listing, unknown
from neurank.evaluation.kernels import Floats
from neurank.features.assembly import Data
from neurank.study.blend import Rivals, standardised
from neurank.study.current import newest, with_distinct_names
from neurank.study.model import Model
from neurank.study.selection import Candidate, Figures, competing, grouped, shared_metric
from neurank.study.store import StoredJob, read_jobs

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Member:
    """A job's model, and its weight in each fold that it has a part in."""

    model: Model
    weights: dict[int, float]
    recipe: str
    """Members that share it have the same features."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlendedModel(Model):
    """What `Model.load` gives for a result folder.

    In each fold it sums its members' weighted scores, standardised per query, as the report's
    `blend` row does. Its score is the mean over the folds.
    """

    members: Sequence[Member]

    @classmethod
    def of(
        cls,
        folder: Path,
        config_dirs: Sequence[str | Path],
        given: Sequence[str],
        trained_on: str | None,
    ) -> Self:
        """The blend of the seed that has the most configurations, and the lowest of several."""
        jobs = _one_data_set(folder, trained_on)
        metric = shared_metric(job.summary for job in jobs)
        candidates = competing([Candidate(j, Figures.of(j.queries, [metric])) for j in jobs])
        repeats = sorted(grouped(candidates, lambda one: one.repeat).items())
        rivals = Rivals(
            max((r for _, r in repeats), key=lambda r: len({c.configuration for c in r}))
        )
        folds, members = rivals.weights(metric), []
        for name, entry in rivals.entries.items():
            weights = {fold: own[name] / len(entry) for fold, own in folds.items() if name in own}
            members += [_member(one.job, weights, config_dirs, given) for one in entry if weights]
        members.sort(key=lambda member: -sum(member.weights.values()))
        log.info("Blending %d jobs of seed %d.", len(members), rivals.first.job.summary.seed)
        columns = dict.fromkeys(name for member in members for name in member.model.columns)
        return cls((), list(columns), None, {}, members=members)

    def __repr__(self) -> str:
        return f"Model(a blend of {len(self.members)} jobs, {self.folds} folds)"

    @property
    def folds(self) -> int:
        return self.members[0].model.folds

    @property
    def column_kinds(self) -> ModelColumns:
        kinds = dict.fromkeys(self.columns, "number")
        for own in (member.model.column_kinds for member in self.members):
            kinds |= own if isinstance(own, dict) else {}
        return kinds  # type: ignore[return-value]

    def matrix(self, data: Data | RankingSet) -> RankingSet:
        """All members' features. Where member `N` computes a column otherwise, it has `NAME#N`."""
        if isinstance(data, RankingSet):
            return data
        if isinstance(data, TextData):  # All members rank the longest lists that any retrieves.
            sets = (one.model.features for one in self.members if one.model.features)
            retrieved = [features.with_candidates(data) for features in sets]
            data = max(retrieved, key=lambda one: len(one.common.candidates), default=data)
            assert isinstance(data, TextData)
            data = replace(data, depth=len(data.common.candidates))  # No member cuts them again.
        made, info = {}, {}
        columns: dict[str, np.ndarray] = {}
        for number, member in enumerate(self.members):
            if member.recipe not in made:
                made[member.recipe] = member.model.matrix(data)
            own = made[member.recipe]
            for name, values in zip(own.columns, own.matrix.T, strict=True):
                differs = name in columns and not np.array_equal(columns[name], values, True)
                key = f"{name}#{number}" if differs else name
                columns[key], info[key] = values, own.about(name)
        matrix = np.column_stack(list(columns.values()))
        return replace(own, matrix=matrix, columns=tuple(columns), info=info)

    def used(self, data: RankingSet) -> RankingSet:
        names = (n for member in self.members for n in self._names(member, data))
        return data.select(list(dict.fromkeys(names)))

    def own_scores(self, data: RankingSet, fold: int | None = None) -> Floats:
        folds, total = self.fold_numbers(fold), np.zeros(len(data.labels))
        for member in self.members:
            for number in sorted(member.weights.keys() & folds):
                scores = member.model.own_scores(self._view(member, data), number)
                total += member.weights[number] * standardised(scores, data.offsets)
        return total / len(folds)

    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        seen = (m.model.trained_queries(self._view(m, data), fold) for m in self.members)
        return pl.concat(seen).unique(maintain_order=True)

    def of_fold(self, fold: int | None) -> NoReturn:
        raise UnsupportedError("A blend is no single ranker. Give one of its job folders.")

    def save(self, folder: Path) -> NoReturn:
        raise UnsupportedError("A blend is made from its result folder. Copy that folder.")

    def _names(self, member: Member, data: RankingSet) -> list[str]:
        number, known = self.members.index(member), set(data.columns)
        return [own if (own := f"{n}#{number}") in known else n for n in member.model.columns]

    def _view(self, member: Member, data: RankingSet) -> RankingSet:
        """`data` with the member's own columns under their plain names."""
        names, plain = self._names(member, data), tuple(member.model.columns)
        if tuple(names) == plain:
            return data
        info = {name: data.about(own) for name, own in zip(plain, names, strict=True)}
        return replace(data.select(names), columns=plain, info=info)


def _member(
    job: StoredJob,
    weights: dict[int, float],
    config_dirs: Sequence[str | Path],
    given: Sequence[str],
) -> Member:
    summary = job.summary
    if "encoder" not in summary.settings:
        given = [text for text in given if not text.lstrip("+").startswith("encoder.")]
    groups = ("data", "features", "encoder")
    settings = {key: value for key, value in summary.settings.items() if key.startswith(groups)}
    model = Model.load(job.path, config_dirs, given)
    return Member(model, weights, str((settings, summary.sources, model.columns)))


def _one_data_set(folder: Path, trained_on: str | None) -> list[StoredJob]:
    """The jobs of one table of the folder's report."""
    stored, damaged = read_jobs(folder)
    if damaged:
        path, reason = next(iter(damaged.items()))
        raise FileError(path, f"{reason} Or delete it, to blend the other jobs.")

    def basis(job: StoredJob) -> tuple[str, ...]:
        summary = job.summary
        return summary.data, summary.judgements, str(summary.label_scale), summary.convention

    groups = grouped(newest(with_distinct_names(stored))[0], basis)
    names = [key[0] for key in groups]
    # Jobs on one data set that differ in labels or convention are named by one of their folders.
    tables = {
        key[0] if names.count(key[0]) == 1 else jobs[0].path.name: jobs
        for key, jobs in groups.items()
    }
    if trained_on is None and len(tables) > 1:
        raise NeurankError(
            f"{folder} has jobs on several data sets or labellings. "
            f"Add trained_on= with one of: {listing(list(tables))}."
        )
    if trained_on is not None and trained_on not in tables:
        raise unknown("trained_on", trained_on, tables)
    return tables[trained_on or next(iter(tables))]
