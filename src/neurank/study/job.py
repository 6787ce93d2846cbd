"""One job: a configuration, cross-validated into a folder of its own, unless that stands."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from neurank.study.config import Composer, Config
from neurank.study.cross_validation import cross_validate
from neurank.study.digests import code_digest, digest
from neurank.study.inputs import Inputs, load_data
from neurank.study.job_folder import finished_job, save_job
from neurank.study.parts import build, build_ranker
from neurank.study.settings import Settings
from neurank.study.store import StoredJob
from neurank.study.tuning import Tuning
from neurank.threads import one_blas_thread

CODE_THAT_RUNS = ("data", "features", "evaluation", "rankers", "study")


def run(*overrides: str, config_dirs: Sequence[str | Path] = ()) -> StoredJob:
    """`neurank run` from Python: `run("ranker=listnet", "out=results")`."""
    composer = Composer(config_dirs=config_dirs)
    config = composer.compose(overrides)
    return run_job(config, overrides, composer, Inputs(load_data(config)))[0]


def run_job(
    config: Config, overrides: Sequence[str], composer: Composer, inputs: Inputs
) -> tuple[StoredJob, bool]:
    """The job's folder, and whether this call had to make it."""
    features = inputs.features(config)
    settings = Settings.of(config, overrides, composer, featured=features is not None)
    config = settings.config
    ranker, logger = build_ranker(config), build(config["logger"], "logger")
    words = (settings.flat[key] for key in ("data.name", "features", "ranker"))
    stem = "-".join(re.sub(r"[^A-Za-z0-9_.-]+", "_", word).strip(".")[:40] for word in words)
    sources = {"data": inputs.digest, "code": code_digest(*CODE_THAT_RUNS), "own": settings.own}
    key = digest(settings.unplaced, sources)[:10]
    folder = Path(config["out"], f"{stem}-seed{config['seed']}-{key}")
    work = folder.parent / ".work" / folder.name

    work.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{work}.lock"):
        job = finished_job(folder)
        fresh = job is None
        if job is None:
            with one_blas_thread():
                data = inputs.matrix(config, features, cached=True)
                work.mkdir(exist_ok=True)
                result = cross_validate(
                    ranker,
                    data,
                    folds=config["split"]["folds"],
                    seed=config["split"]["seed"],
                    metrics=config["metrics"],
                    convention=config["convention"],
                    tuning=Tuning(config["tune"]["trials"], config["ranker"]["space"]),
                    importance=config["importance"],
                    checkpoints=work,
                )
            job = save_job(folder, work, settings, result, features, sources)
        shutil.rmtree(work, ignore_errors=True)
        if logger:
            logger(job)
    return job, fresh
