"""Open a job's saved model, or the blend of a result folder. `Model.load` is the public name."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from neurank.component import Component
from neurank.errors import FileError, NeurankError, listing, unknown
from neurank.features.learned.fitted import FittedFeatures
from neurank.io.checksums import read_checked
from neurank.results.cohorts import Cohort, cohorts
from neurank.results.job_files import damaged, is_job, jobs_in
from neurank.results.store import StoredJob, read_jobs
from neurank.results.superseded import up_to_date, with_distinct_names
from neurank.study.config.build import build_features, build_ranker
from neurank.study.config.composer import compose_options
from neurank.study.config.digests import own_code_digest
from neurank.study.config.schema import JobConfig
from neurank.study.model.blended import BlendedModel
from neurank.study.model.predictor import Predictor
from neurank.study.model.refit_folder import Refit, is_refit
from neurank.upgrade import FORMAT, FORMER_FEATURES

MODEL_KEYS = {"format", "options", "folds", "features", "columns", "numbered", "own_code"}
OPTION = r"(ranker|features|encoder)=[\w./-]+"
FIXED_BY_TRAINING = r"(ranker|features|encoder|columns|split|tune|metrics?|importance)(\..*)?"

log = logging.getLogger(__name__)


def load(
    build: Callable[..., Predictor],
    path: Path,
    config_dirs: Sequence[str | Path],
    given: Sequence[str],
    trained_on: str | None,
    baseline: str | None,
) -> Predictor:
    """As `Model.load`. `build` makes one job's model from its restored parts."""

    def load_member(folder: Path, has_encoder: bool) -> Predictor:
        its_own = [text for text in given if has_encoder or not _tells_encoder(text)]
        return _load_job(build, folder, config_dirs, its_own)

    if is_refit(path):
        if trained_on is not None or baseline is not None:
            raise NeurankError("A refit is one model. Leave out trained_on= and baseline=.")
        refit = Refit.read(path)

        def load_part(name: str) -> Predictor:
            has_encoder = "encoder" in _read_manifest(path / name)[0]["options"]
            return load_member(path / name, has_encoder or not refit.members)

        return refit.predictor(load_part)
    if not path.is_dir() or is_job(path) or not jobs_in(path):
        if trained_on is not None:
            raise NeurankError("trained_on chooses among a result folder's jobs. Leave it out.")
        model = _load_job(build, path, config_dirs, given)
        return model if baseline is None else _baseline(path, model, baseline)
    if baseline is not None:
        raise NeurankError("baseline names one of a job's baselines. Give a job folder as model=.")
    cohort = cohort_of(path, trained_on)
    return BlendedModel.of(
        cohort, lambda job: load_member(job.path, "encoder" in job.summary.settings)
    )


def _baseline(folder: Path, model: Predictor, method: str) -> Predictor:
    job = StoredJob.open(folder.parent if folder.name == "model" else folder, only=())
    known = job.summary.rival_baselines
    if not known:
        raise FileError(folder, "has no baseline that can score new data. Leave out baseline=.")
    if method not in known:
        raise unknown("baseline", method, known)
    return BlendedModel.of_baseline(job, model, method)


def cohort_of(folder: Path, trained_on: str | None) -> Cohort:
    """The jobs of one table of the folder's report."""
    stored, damaged = read_jobs(folder)
    if damaged:
        path, reason = next(iter(damaged.items()))
        raise FileError(path, f"{reason} Or delete it, to blend the other jobs.")
    current, superseded = up_to_date(with_distinct_names(stored))
    if superseded:
        log.info("Jobs left out, as their input or code has changed: %d.", len(superseded))
    found = cohorts(current)
    for cohort in found:
        if any(job.path.name == trained_on for job in cohort.stored):
            return cohort
    names = [cohort.data for cohort in found]
    # Jobs on one data set that differ in labels or convention are named by one of their folders.
    tables = {
        cohort.data if names.count(cohort.data) == 1 else cohort.jobs[0].path.name: cohort
        for cohort in found
    }
    if trained_on is None and len(tables) > 1:
        raise NeurankError(
            f"{folder} has jobs on several data sets or labellings. "
            f"Add trained_on= with one of: {listing(list(tables))}."
        )
    if trained_on is not None and trained_on not in tables:
        raise unknown("trained_on", trained_on, tables)
    return tables[trained_on or next(iter(tables))]


def _load_job(
    build: Callable[..., Predictor],
    job: Path,
    config_dirs: Sequence[str | Path],
    given: Sequence[str],
) -> Predictor:
    folder = Path(job, "model") if Path(job, "model").is_dir() else Path(job)
    manifest, settings = _read_manifest(folder)
    options, names, folds = manifest["options"], manifest["features"], manifest["folds"]
    overrides = [f"{group}={option}" for group, option in options.items()]
    if odd := [text for text in overrides if not re.fullmatch(OPTION, text)]:
        raise FileError(job, f"names no config option: {odd[0]}. Run the job again.")

    _refuse_changes([t for t in given if not _tells_encoder(t)], settings | options)
    overrides += [text for text in given if re.match(r"\+*(cache=|encoder\.)", text)]
    config = _options(overrides, config_dirs)
    ranker, features = build_ranker(config), None
    rankers = [ranker.clone().restore(folder / f"fold{n}.npz") for n in range(1, folds + 1)]
    learned: list[FittedFeatures] = []
    if names is not None:
        former = {n: {"_target_": target} for n, target in FORMER_FEATURES.items() if n in names}
        features = build_features(replace(config, features=former | config.features))
        if lacking := [name for name in names if name not in features.features]:
            raise FileError(
                job,
                f"needs the feature {lacking[0]}, which features={options['features']} lacks. "
                "Put it back into that option's YAML file.",
            )
        features.restore(folder / "features", names)
        for number in range(1, folds + 1) if features.learned else ():
            learned.append(FittedFeatures.load(features.learned, folder / "learned", number))
    _refuse_changes_to_encoder(given, features.encoder if features else None)
    code = manifest["own_code"]
    nodes = {group: getattr(config, group) for group in options}
    nodes["ranker"] = _with_saved_scorers(config.ranker, rankers[0])
    if code != own_code_digest(nodes):
        log.warning("Your own code has changed since %s was trained; scores may differ.", job)
    columns, numbered = manifest["columns"], manifest["numbered"]
    return build(rankers, columns, features, options, numbered, code, folder.resolve(), learned)


def _with_saved_scorers(node: Any, part: object) -> Any:
    """A ranker's node with the scorers that it was saved with, as an override may name others."""
    if not (isinstance(node, dict) and isinstance(part, Component)):
        return node
    node = {key: _with_saved_scorers(item, getattr(part, key, None)) for key, item in node.items()}
    scorer = getattr(part, "scorer", None)
    return node | {"scorer": scorer} if isinstance(scorer, str) else node


def _read_manifest(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """`model.json`, and the settings of the job if the model is still in its folder."""
    settings, job = {}, folder.resolve().parent
    if folder.name == "model" and is_job(job) and (job / "metrics.json").exists():
        settings = StoredJob.open(job, only=("model/", "config.yaml")).summary.settings
    if not (folder / "model.json").exists():
        raise FileError(
            folder, "has no model.json. Give a job folder, or the `out` of a run or a refit."
        )
    try:
        manifest = read_checked(folder / "model.json")
    except FileError as error:
        raise damaged(folder, "model.json") from error
    if manifest["format"] > FORMAT:
        raise FileError(folder, f"has format {manifest['format']}. Upgrade neurank to read it.")
    if not manifest.keys() >= MODEL_KEYS:
        raise damaged(folder, "model.json")
    return manifest, settings


def _refuse_changes(given: Sequence[str], trained: dict[str, Any]) -> None:
    """An override of what training fixed would have no effect, unless it only repeats it."""
    for text in given:
        key, _, value = text.lstrip("+~").partition("=")
        if not re.fullmatch(FIXED_BY_TRAINING, key):
            continue
        if key not in trained or text.startswith("~") or not _spells(value, trained[key]):
            raise NeurankError(
                f"{text} cannot change a trained model. Leave it out, or train with it first."
            )


def _tells_encoder(override: str) -> bool:
    return override.lstrip("+").startswith("encoder.")


def _refuse_changes_to_encoder(given: Sequence[str], encoder: Component | None) -> None:
    """A restored encoder has kept the overrides that it can use, such as its device."""
    settings = encoder.get_params() if encoder else {}
    trained = {f"encoder.{name}": value for name, value in settings.items()}
    # A file may have moved.
    changes = (t for t in given if _tells_encoder(t) and not os.path.exists(t.partition("=")[2]))
    _refuse_changes(list(changes), trained)


def _spells(text: str, value: Any) -> bool:
    with suppress(yaml.YAMLError):
        if yaml.safe_load(text) == value:
            return True
    return text.strip("[]").split(",") == (value if isinstance(value, list) else [str(value)])


def _options(overrides: list[str], config_dirs: Sequence[str | Path]) -> JobConfig:
    try:
        return compose_options({}, config_dirs, overrides)
    except NeurankError as error:
        raise NeurankError(f"{error} For an option of your own, give its --config-dir.") from error
