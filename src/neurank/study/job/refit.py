"""Train a job's configuration, or the members of a result folder's blend, on all the data."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from neurank.errors import FileError, NeurankError
from neurank.io.spill import spilling_to
from neurank.results.blend import blend
from neurank.results.cohorts import Cohort
from neurank.results.job_files import is_job, jobs_in
from neurank.results.outputs import named_paths
from neurank.results.store import StoredJob
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import Composer
from neurank.study.config.digests import own_code_digest, versions
from neurank.study.config.overrides import key_of, quote
from neurank.study.config.schema import JobConfig
from neurank.study.cross_validation.refit import FoldChoices, fit_on_all
from neurank.study.job.data_cache import read_cached
from neurank.study.job.inputs import Inputs
from neurank.study.job.running import job_data
from neurank.study.model import Model
from neurank.study.model.baseline import BaselineModel
from neurank.study.model.blended import BlendedModel, Member, contestants
from neurank.study.model.loading import cohort_of
from neurank.study.model.predictor import Predictor
from neurank.study.model.refit_folder import Refit, is_refit, model_name, whole_refit
from neurank.study.model.training_rows import TrainingRows, recognisable
from neurank.threads import one_blas_thread
from neurank.upgrade import FORMAT

MAY_CHANGE = r"data\..+|cache|threads|encoder\.device|trainer\.(devices|accelerator)"
"""The settings that say where the data is and where to train. The folds have fixed all others."""

log = logging.getLogger(__name__)


def refit(
    folder: str | Path,
    *overrides: str,
    out: str | Path,
    trained_on: str | None = None,
    config_dirs: Sequence[str | Path] = (),
) -> Refit:
    """Train on all the data with what the folds chose, as `neurank refit` does.

    Args:
        folder: A job folder, or a result folder for the members of its blend.
        overrides: Where the data is now, as in "data.path=newer.csv", and where to train.
        out: The folder to write, which `Model.load` opens.
        trained_on: The name of the data set, for a result folder that has several.
        config_dirs: The folders of your own options, as in training.

    Returns:
        The record of the refit, with its settings and the cross-validated figure.

    >>> print(refit("results", out="final"))  # doctest: +SKIP
    """
    folder = Path(folder)
    for key in map(key_of, overrides):
        if not re.fullmatch(MAY_CHANGE, key):
            raise NeurankError(
                f"A refit takes {key} from the job, as its folds were measured with that. Leave it "
                "out, or cross-validate it with neurank run first."
            )
    if is_refit(folder) or not jobs_in(folder):
        raise FileError(folder, "has no job to refit. Give a job folder or the `out` of a run.")
    if is_job(folder) and trained_on is not None:
        raise NeurankError("trained_on chooses among a result folder's jobs. Leave it out.")
    about: dict[str, Any]
    with whole_refit(Path(out)) as draft, one_blas_thread():
        trainer = _Trainer(draft, overrides, config_dirs)
        if is_job(folder):
            trainer.train(trainer.load(job := StoredJob.open(folder)))
            metric = job.summary.metric
            about = {"metric": metric, "cross_validated": job.summary.test[metric]}
        else:
            cohort = cohort_of(folder, trained_on)
            job, about = cohort.jobs[0], _train_blend(trainer, cohort)
        record = Refit(
            data=job.summary.data,
            tested_on=job.summary.test_data,
            simulated=job.summary.simulated,
            convention=job.summary.convention,
            queries=trainer.queries,
            same_data=trainer.same_data,
            models=trainer.models,
            inputs=trainer.paths,
            versions=versions(),
            **about,
        )
        record.write(draft)
    return record


@dataclass
class _Trainer:
    """Trains each job once, and saves its model under `draft`."""

    draft: Path
    overrides: Sequence[str]
    config_dirs: Sequence[str | Path]
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    queries: int = 0
    same_data: bool = True
    _inputs: dict[str, Inputs] = field(default_factory=dict)
    _jobs: dict[Predictor, StoredJob] = field(default_factory=dict)

    def load(self, job: StoredJob) -> Predictor:
        """The model of a job's folds."""
        if job.summary.format < FORMAT:
            raise FileError(
                job.path,
                "was stored by an earlier release, whose choices do not hold for this one's "
                f"rankers. Run it again first: neurank run --config-path {job.path}",
            )
        self._jobs[model := Model.load(job.path, self.config_dirs)] = job
        return model

    def train(self, validated: Predictor) -> str:
        """Refit a model that `load` gave, and give the name of its folder."""
        assert isinstance(validated, Model)
        job = self._jobs[validated]
        for name, model in self.models.items():
            if model["job"] == job.path.name:
                return name
        log.info("Training %s on all the data.", job.path.name)
        config = self._config(job)
        ranker, inputs = build_ranker(config), self._read(config)
        features = inputs.features(config)
        # The saved rankers lack the settings that are code, which the configured one has.
        files = (job.path / "model" / f"fold{number}.npz" for number in validated.fold_numbers())
        folds = [ranker.clone().restore(file) for file in files]
        choices = FoldChoices.of(folds, [fold["tuned"] for fold in job.summary.folds])
        with spilling_to(config.cache):
            data, per_fold = job_data(config, inputs, features)
            columns = job.summary.columns
            fitted, learned, roles = fit_on_all(ranker, data, columns, per_fold, choices)
            shared = data.select(validated.columns)

        name = model_name(len(self.models) + 1)
        replace(
            validated,
            rankers=[fitted],
            features=features,
            learned=learned,
            own_code=own_code_digest(
                {group: getattr(config, group) for group in validated.options}
            ),
            training_rows=TrainingRows.of(recognisable(shared) if learned else shared, roles),
        ).save(self.draft / name)
        self.models[name] = {
            "job": job.path.name,
            "ranker": job.summary.ranker,
            "settings": choices.settings,
            "validated": choices.needs_validation,
        }
        self.paths |= {str(path.absolute()): key for key, path in named_paths(config.as_dict())}
        self.queries = len(data)
        self.same_data &= inputs.digest.startswith(job.summary.sources["data"])
        return name

    def _config(self, job: StoredJob) -> JobConfig:
        """`out` is given again, as the cache lies under it and the folder may have moved.

        Nothing is logged, so the secrets that a stored logger lacks are not asked for.
        """
        composer: Composer[JobConfig] = Composer("config", self.config_dirs, job.path)
        out = quote(str(job.path.absolute().parent))
        return composer.compose([f"out={out}", "logger=none", *self.overrides])

    def _read(self, config: JobConfig) -> Inputs:
        if (key := repr(config.data)) not in self._inputs:
            self._inputs = {key: Inputs(*read_cached(config.data, config.cache))}
        return self._inputs[key]


def _train_blend(trainer: _Trainer, cohort: Cohort) -> dict[str, Any]:
    """Train the blend's models, and give the keys of the record that describe it."""
    validated = BlendedModel.of(cohort, trainer.load)
    members = [entry for member in validated.members for entry in _entries(trainer, member)]
    members.sort(key=lambda entry: -entry["weight"])
    retrievers = list(map(trainer.train, validated.retrievers))
    jobs, baselines = contestants(cohort)
    repeats = blend(jobs, cohort.metric, cohort.convention, baselines).repeats
    figure = fmean(repeat.test[cohort.metric].mean() for repeat in repeats)
    return {
        "members": members,
        "retrievers": retrievers,
        "same_candidates": validated.same_candidates,
        "metric": cohort.metric,
        "cross_validated": figure,
    }


def _entries(trainer: _Trainer, member: Member) -> list[dict[str, Any]]:
    """A member with its mean weight. A baseline has an entry for each column that a fold took."""
    model, folds = member.model, member.model.folds
    trained = model.model if isinstance(model, BaselineModel) else model
    entry = {"model": trainer.train(trained), "recipe": member.recipe}
    if not isinstance(model, BaselineModel):
        return [entry | {"weight": sum(member.weights.values()) / folds}]
    weights: dict[str, float] = defaultdict(float)
    for fold, weight in member.weights.items():
        weights[model.by_fold[fold - 1]] += weight / folds
    return [
        entry | {"weight": weight, "baseline": model.method, "column": column}
        for column, weight in weights.items()
    ]
