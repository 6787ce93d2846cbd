"""Whatever `compare` is given, as jobs: folders, stored jobs and results in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from neurank.errors import FileError, NeurankError
from neurank.report.names import OWN_COLUMNS
from neurank.results.selection import grouped
from neurank.results.store import StoredJob, read_jobs
from neurank.results.superseded import with_distinct_names

if TYPE_CHECKING:
    from neurank.study.cross_validation import CrossValidation

Result: TypeAlias = "str | PathLike[str] | StoredJob | CrossValidation"
Results: TypeAlias = "Result | Sequence[Result] | Mapping[str, Result | Sequence[Result]]"

UNNAMED_DATA = "data"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class UnsavedJob(StoredJob):
    """A result of `cross_validate`, whose tables are in memory. Its `path` is only a name."""

    result: "CrossValidation"

    @property
    def queries(self) -> pl.DataFrame:
        return self.result.queries

    @property
    def curves(self) -> pl.DataFrame:
        return self.result.curves

    @property
    def documents(self) -> pl.DataFrame:
        return self.result.documents

    @property
    def slices(self) -> pl.DataFrame:
        return self.result.slices

    def rows(self) -> pl.DataFrame:
        return self.result.rows

    def scores(self) -> pl.Series:
        return self.result.rows["score"]


def as_jobs(results: Results) -> tuple[list[StoredJob], dict[Path, str]]:
    """The jobs, and the damaged job folders with the reason."""
    jobs: list[StoredJob] = []
    damaged: dict[Path, str] = {}
    for name, given in results.items() if isinstance(results, Mapping) else [(None, results)]:
        found: list[StoredJob] = []
        for result in given if isinstance(given, list | tuple) else [given]:
            if isinstance(result, str | PathLike):
                stored, unreadable = read_jobs(result)
                if not stored and not unreadable:
                    raise FileError(result, "holds no job. Give the `out` of a `neurank run`.")
                found, damaged = found + stored, damaged | unreadable
            elif isinstance(result, StoredJob):
                found.append(result)
            else:
                found.append(_unsaved(result, name, len(jobs) + len(found) + 1))
        jobs += found if name is None else _named(str(name), found)
    if not jobs and not damaged:
        raise NeurankError("There is nothing to compare. Give a result folder, or results.")
    return list(_beside_stored(with_distinct_names(jobs))), dict(sorted(damaged.items()))


def _named(name: str, jobs: Sequence[StoredJob]) -> list[StoredJob]:
    for alike in grouped(jobs, lambda job: (job.summary.data, job.summary.judgements)).values():
        if len({job.summary.configuration for job in alike}) > 1:
            raise NeurankError(
                f"The results under '{name}' differ in more than their seeds, so they cannot be "
                "averaged. Give each configuration its own name."
            )
    return [
        replace(
            job,
            name=name,
            summary=replace(job.summary, configuration=job.summary.configuration + name),
        )
        for job in jobs
    ]


def _unsaved(result: Any, name: str | None, number: int) -> UnsavedJob:
    from neurank.io.checksums import digest
    from neurank.settings import SettingRole, declared
    from neurank.study.cross_validation import CrossValidation

    if not isinstance(result, CrossValidation):
        raise NeurankError(
            f"Cannot compare a {type(result).__name__}. Give result folders, or what "
            "cross_validate or run returned."
        )
    ranker, data, kind = result.unfitted, result.data, type(result.unfitted).__name__
    known = declared(type(ranker))
    settings, overrides, seeds = {}, {}, {"folds": digest(result.roles)[:8]}
    for key, given in ranker.get_params(deep=False).items():
        role, value = known[key].role if key in known else None, _as_setting(given)
        if role is SettingRole.SEED:
            seeds[f"ranker.{key}"] = value
        elif role is not SettingRole.UNHASHED:
            settings[f"ranker.{key}"] = value
            if key not in known or value != _as_setting(known[key].default):
                overrides[f"ranker.{key}"] = value
    if result.tuning.trials:
        overrides["tune.trials"] = result.tuning.trials
    if result.tuning.then:
        overrides["tune.then"] = dict(result.tuning.then)
    folds = len(result.folds)
    settings |= overrides | seeds | {"features": OWN_COLUMNS, "ranker": kind, "split.folds": folds}
    content = digest(data.matrix, data.columns, data.labels, data.queries, result.convention)
    same = {key: value for key, value in settings.items() if key not in seeds}
    # Two lambdas have one name, and are still two settings.
    code = [id(value) for value in ranker.get_params().values() if _as_setting(value) == "<lambda>"]
    summary = result.summarise(
        data=UNNAMED_DATA,
        simulated=data.simulated,
        features=OWN_COLUMNS,
        ranker=kind,
        seed=ranker.seed,
        metric=result.metrics[0],
        settings=settings,
        overrides=overrides,
        seeds=seeds,
        configuration=digest(same, code, content, repr(result.tuning))[:16],
    )
    return UnsavedJob(Path(str(name or f"result {number} ({kind})")), summary, result=result)


def _as_setting(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_setting(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", None) or repr(value)


def _beside_stored(jobs: Sequence[StoredJob]) -> Iterator[StoredJob]:
    """A result in memory takes the data set of a stored job with its queries and labels."""
    by_name = sorted(jobs, key=lambda job: job.summary.data, reverse=True)
    stored = {j.summary.judgements: j.summary for j in by_name if not isinstance(j, UnsavedJob)}
    for job in jobs:
        if isinstance(job, UnsavedJob) and (twin := stored.get(job.summary.judgements)):
            summary = replace(job.summary, data=twin.data, simulated=twin.simulated)
            yield replace(job, summary=summary)
        else:
            yield job
