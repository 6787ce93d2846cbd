"""Refuse a teacher that is known to have been trained on the labels of test queries."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from neurank.data.formats.trec_files import TRAINED_TAG, read_run
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import FileError, NeurankError
from neurank.features.feature_set import FeatureSet
from neurank.rankers.teacher import teacher_column
from neurank.results.job_files import is_job
from neurank.results.store import StoredJob, read_jobs
from neurank.settings import listed
from neurank.study.config.schema import JobConfig
from neurank.study.cross_validation.folds import assign_roles, splitter

REMEDY = "Use a pretrained teacher, or one that was trained on a given training split alone."


def refuse_leaking_teacher(
    data: RankingSet, config: JobConfig, features: FeatureSet | None
) -> None:
    """Raise if the teacher's scores are a job's, or those of a model that saw test queries."""
    if "teacher" not in data.role_columns:
        return
    teacher = config.ranker["teacher"]
    if features and any(teacher_column(teacher) in own for own in features.columns_.values()):
        return  # It was computed here. A job with its scores has the same pretrained model.
    scores = data.ids().with_columns(teacher=data.role_columns["teacher"]).drop_nans("teacher")
    setting = f"ranker.teacher={teacher}"
    for job in _jobs_nearby(config):
        if job.summary.ranker != "column" and _copies(scores, job.run()):
            raise NeurankError(
                f"{setting} holds the out-of-fold scores of {job.path}. The models that gave them "
                f"were trained on this job's test queries, whose labels would leak. {REMEDY}"
            )
    for path, run in _runs(config):
        trained = run.filter(tag=TRAINED_TAG)["query"].unique()
        if len(trained) and _copies(scores, run):
            leaked = trained.is_in(_test_queries(data, config).implode()).sum()
            if leaked:
                raise NeurankError(
                    f"{setting} holds the scores of a model that was trained on {leaked:,} of this "
                    f"job's test queries, as the tags in {path} show. {REMEDY}"
                )


def _runs(config: JobConfig) -> Iterator[tuple[str, pl.DataFrame]]:
    """The TREC runs that gave the candidates, each with its path."""
    for path in listed(config.data.get("run") or None):
        with suppress(FileError):  # Candidates may come in other forms, which have no tags.
            yield path, read_run(path, tags=True)


def _test_queries(data: RankingSet, config: JobConfig) -> pl.Series:
    split = config.split
    roles = assign_roles(data, splitter(split.kind, split.folds, split.seed), split.seed)
    return data.queries.filter((roles == Role.TEST).any(axis=1))


def _copies(scores: pl.DataFrame, run: pl.DataFrame) -> bool:
    """Whether most of the teacher's scores are the run's, but for rounding."""
    both, teacher = scores.join(run, on=["query", "document"]), pl.col("teacher")
    tolerance = 0.01 * (teacher - teacher.median()).abs().median()
    equal = both.filter((teacher - pl.col("score")).abs() < tolerance)
    return len(equal) > max(len(scores) / 2, 0.9 * len(both))


def _jobs_nearby(config: JobConfig) -> Iterator[StoredJob]:
    """The jobs of the result folder, and those whose folders hold an input of this job."""
    inputs = (path for key in ("path", "join", "run") for path in listed(config.data.get(key)))
    holders = {Path(path).parent for path in inputs if is_job(Path(path).parent)}
    for folder in (Path(config.out), *sorted(holders)):
        yield from read_jobs(folder)[0]
