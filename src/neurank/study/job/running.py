"""Cross-validate one configuration and save it, or return the saved result if there is one."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from neurank.cost import Costs, metered, piece, union
from neurank.data.collection import VenueData
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.features.feature_set import FeatureSet
from neurank.io.checksums import digest
from neurank.io.spill import spilling_to
from neurank.rankers.ranker import Ranker
from neurank.results.store import StoredJob
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import compose
from neurank.study.config.credentials import without_secrets
from neurank.study.config.digests import code_digest
from neurank.study.config.identity import JobIdentity
from neurank.study.config.ineffective_overrides import refuse_unused, refuse_unused_features
from neurank.study.config.nodes import build
from neurank.study.config.provenance import Origin, note_changes
from neurank.study.config.schema import JobConfig, listed
from neurank.study.cross_validation import CrossValidation, cross_validate
from neurank.study.cross_validation.fold_features import FoldFeatures
from neurank.study.cross_validation.folds import LessTraining, assign_roles, splitter
from neurank.study.job.data_cache import read_cached
from neurank.study.job.follow_ups import outcome_of, run_with_follow_ups
from neurank.study.job.inputs import Inputs, without_empty
from neurank.study.job.outcome import Job, Outcome
from neurank.study.job.teacher_leaks import refuse_leaking_teacher
from neurank.study.job.tracking import tracked
from neurank.study.job.transfer import Target, read_test_data
from neurank.study.job.writer import finished_job, save_job
from neurank.study.tuning import Tuning
from neurank.threads import one_blas_thread

CODE_OF_JOBS = ("io", "data", "features", "evaluation", "rankers", "results", "study")


def run(*overrides: str, config_dirs: Sequence[str | Path] = ()) -> StoredJob:
    """Run one job, as `neurank run` does. A job that is finished already is not run again.

    Args:
        overrides: The overrides of the command line, such as "ranker=listnet".
        config_dirs: Folders with your own config options and modules.

    Returns:
        The job as it is stored under `out`.

    >>> job = run("ranker=linear", "features=ltr_c", "out=results")  # doctest: +SKIP
    >>> job.summary.test["ndcg@5"]  # doctest: +SKIP
    """
    config = compose(overrides, JobConfig, config_dirs)
    refuse_unused([(config, overrides)], overrides)
    folders = (word for folder in config_dirs for word in ("--config-dir", str(folder)))
    origin = Origin.of([*folders, *overrides])
    note_changes(Path(config.out), origin)
    inputs = Inputs(*read_cached(config.data, config.cache))

    def run_one(job: Job, tracks: bool = True) -> Outcome:
        own = config if job == list(overrides) else compose(job, JobConfig, config_dirs)
        own = own if tracks else replace(own, logger={})
        return outcome_of(job, own, *run_job(own, job, config_dirs, inputs, origin))

    def run_baselines(jobs: list[Job]) -> None:
        for job in jobs:
            with suppress(NeurankError):  # The ranker may need a personal column.
                run_one(job, tracks=False)

    outcomes = run_with_follow_ups(
        [list(overrides)], lambda jobs: list(map(run_one, jobs)), run_baselines
    )
    return StoredJob.open(outcomes[0].detail, only=())


class _Plan(NamedTuple):
    """What a job is made of, and the folder that this gives it."""

    identity: JobIdentity
    ranker: Ranker
    features: FeatureSet | None
    test_inputs: Inputs | None
    sources: dict[str, str]
    folder: Path


def run_job(
    config: JobConfig,
    overrides: Sequence[str],
    config_dirs: Sequence[str | Path],
    inputs: Inputs,
    origin: Origin | None = None,
) -> tuple[StoredJob, bool]:
    """The job's folder, and whether this call had to make it."""
    identity, ranker, features, test_inputs, sources, folder = _plan(
        config, overrides, config_dirs, inputs, origin
    )
    config, logger = identity.config, build(identity.config.logger, "logger")
    work = folder.parent / ".work" / folder.name

    work.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{work}.lock"), tracked(logger, folder, without_secrets(identity.flat)):
        job = finished_job(folder, identity)
        fresh = job is None
        if job is None:
            with one_blas_thread(), spilling_to(config.cache):
                result, costs = _cross_validate(config, ranker, inputs, test_inputs, features, work)
            job = save_job(folder, work, identity, result, features, sources, costs)
        shutil.rmtree(work, ignore_errors=True)
    return job, fresh


def stored_job(
    config: JobConfig, overrides: Sequence[str], config_dirs: Sequence[str | Path], inputs: Inputs
) -> StoredJob | None:
    """The job if `run_job` would skip it. It does not wait for one that is running."""
    plan = _plan(config, overrides, config_dirs, inputs, origin=None)
    return finished_job(plan.folder, plan.identity)


def _plan(
    config: JobConfig,
    overrides: Sequence[str],
    config_dirs: Sequence[str | Path],
    inputs: Inputs,
    origin: Origin | None,
) -> _Plan:
    features = inputs.features(config)
    if features is None:
        refuse_unused_features(config, overrides)
    identity = JobIdentity.of(config, overrides, config_dirs, inputs.kind(config))
    test_inputs = read_test_data(config)
    files = {**inputs.files, **(test_inputs.files if test_inputs else {})}
    identity = replace(identity, origin=origin, data_files=files)
    config = identity.config
    ranker = build_ranker(config)
    pretrained = ranker.fingerprint(), features.fingerprint() if features else {}
    sources = {
        "data": inputs.digest,
        "code": code_digest(*CODE_OF_JOBS),
        "own": digest(identity.sources_digest, pretrained),
    }
    words = [identity.flat[key] for key in ("data.name", "features", "ranker")]
    if test_inputs:
        sources["test_data"] = test_inputs.digest
        words[1:1] = ["to", config.test_data["name"]]
    stem = "-".join(re.sub(r"[^A-Za-z0-9_.-]+", "_", word).strip(".")[:40] for word in words)
    key = digest(identity.settings_digest, sources)[:10]
    folder = Path(config.out, f"{stem}-seed{config.seed}-{key}")
    return _Plan(identity, ranker, features, test_inputs, sources, folder)


def job_data(
    config: JobConfig, inputs: Inputs, features: FeatureSet | None
) -> tuple[RankingSet, FoldFeatures | None]:
    """The queries that a job divides into folds, and what each fold adds to them."""
    data, per_fold = inputs.for_folds(config, features, cached=True)
    return without_empty(data, config), per_fold


def _cross_validate(
    config: JobConfig,
    ranker: Ranker,
    inputs: Inputs,
    test_inputs: Inputs | None,
    features: FeatureSet | None,
    work: Path,
) -> tuple[CrossValidation, Costs]:
    """The result, and what its features cost."""
    split, target = config.split, None
    folds = splitter(split.kind, split.folds, split.seed)
    if split.train_share:
        folds = LessTraining(split.train_share, folds, split.seed)
    with metered(piece("matrix")) as costs:
        data, per_fold = job_data(config, inputs, features)
        if test_inputs:
            roles = assign_roles(data, folds, split.seed)
            target = Target.of(config, test_inputs, data, roles, features)
            data = target.source
    refuse_leaking_teacher(data, config, features)
    work.mkdir(exist_ok=True)
    how: dict[str, Any] = {
        "folds": folds,
        "seed": split.seed,
        "metrics": listed(config.metrics),
        "convention": config.convention,
        "tuning": Tuning(space=config.ranker["space"], **asdict(config.tune)),
        "importance": config.importance,
        "checkpoints": work,
        "ratings": inputs.data if isinstance(inputs.data, VenueData) else None,
    }
    with metered("folds") as in_folds:  # Such as the vectors of a bi-encoder's documents.
        result = cross_validate(ranker, data, features=per_fold, **how)
        result = target.tested(result) if target else result
    del in_folds["folds"]  # Each fold has recorded its own time.
    return result, union(costs, in_folds)
