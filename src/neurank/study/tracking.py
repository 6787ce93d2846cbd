"""Copy a finished job's settings, figures and learning curves to an experiment tracker."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from neurank.errors import import_extra
from neurank.study.store import StoredJob


def _scalars(job: StoredJob) -> list[tuple[str, float, int]]:
    """Name, value and step of every figure."""
    curves = [(f"fold{n}/{name}", value, step) for n, name, step, value in job.curves.iter_rows()]
    return curves + [
        (f"{part}/{metric}", value, 0)
        for part in ("validation", "test")
        for metric, value in job.summary[part].items()
    ]


def to_tensorboard(job: StoredJob, folder: str) -> None:
    """Write one TensorBoard run, named as the job is."""
    import_extra("tensorboard", "tracking")
    from tensorboard.summary import Writer

    run = Path(folder, job.path.name)
    shutil.rmtree(run, ignore_errors=True)
    writer = Writer(str(run))
    for name, value, step in _scalars(job):
        writer.add_scalar(name, value, step)
    writer.close()


def to_mlflow(job: StoredJob, folder: str, uri: str | None = None) -> None:
    """Add one MLflow run to the server at `uri`, or else to mlflow.db in `folder`.

    The experiment is named after the data. A job that is already there is not added again.
    """
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = import_extra("mlflow", "tracking")
    home, now = Path(folder).resolve(), int(time.time() * 1000)
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".lock"):
        client = mlflow.MlflowClient(uri or f"sqlite:///{home / 'mlflow.db'}")
        name, artifacts = job.summary["data"], None if uri else (home / "artifacts").as_uri()
        known = client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else client.create_experiment(name, artifacts)
        finished = f"attributes.run_name = '{job.path.name}' and attributes.status = 'FINISHED'"
        if client.search_runs([experiment], finished):
            return
        run = client.create_run(experiment, run_name=job.path.name).info.run_id
        entities = mlflow.entities
        client.log_batch(
            run,
            params=[entities.Param(k, str(v)) for k, v in job.summary["settings"].items()],
            # MLflow's names may not hold an @.
            metrics=[
                entities.Metric(n.replace("@", "_at_"), v, now, s) for n, v, s in _scalars(job)
            ],
        )
        client.set_terminated(run)


@contextmanager
def tracked(logger: Any, folder: Path, settings: Mapping[str, Any]) -> Iterator[None]:
    """Send the job that the block leaves in `folder` to `logger`."""
    yield
    if logger:
        logger(StoredJob.open(folder))
