"""The loggers that `logger=` chooses from. Each keeps one run per job.

Lightning's CSV, TensorBoard and MLflow loggers cannot say what a run holds already, and would make
a job of trees wait for Lightning's import, so these three use their libraries directly.
"""

import csv
import hashlib
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from neurank.errors import NeurankError, import_extra

Point = tuple[str, int, float]
"""A name, a step and a value."""
POINTS = pl.Schema({"name": pl.String, "step": pl.Int64, "value": pl.Float64})


class JobLogger(ABC):
    """Where a job's figures go."""

    @abstractmethod
    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        """Find or start the job's run, and give the points that it holds."""

    @abstractmethod
    def write(self, points: list[Point]) -> None:
        """Add points to the run, so that a reader sees them."""

    @abstractmethod
    def close(self, finished: bool) -> None:
        """End the run. Unless the job is `finished`, it failed or was cut off."""

    def spell(self, name: str) -> str:
        """A point's name as this logger stores it."""
        return name


def job_loggers(logger: Any, out: Path) -> list[JobLogger]:
    """The loggers of an instantiated `logger` config, which may hold several by name."""
    if isinstance(logger, Mapping):
        return [one for named in logger.values() for one in job_loggers(named, out)]
    if logger is None or isinstance(logger, JobLogger):
        return [logger] if logger else []
    if hasattr(logger, "log_metrics"):
        return [Lightning(logger, out / ".loggers" / type(logger).__name__)]
    raise NeurankError(f"{logger!r} is not a logger. Choose one first, as in logger=mlflow.")


class Csv(JobLogger):
    """Appends to a CSV file per job, whose columns are name, step and value.

    Args:
        folder: Where each JOB.csv goes.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{job}.csv"
        try:
            text = path.read_bytes()
            held = pl.read_csv(text[: text.rfind(b"\n") + 1], schema=POINTS).drop_nulls()
        except (FileNotFoundError, pl.exceptions.PolarsError):
            text, held = b"", POINTS.to_frame()
        if not text.endswith(b"\n"):  # New, damaged, or cut off in the middle of a line.
            held.write_csv(path)
        self.file = path.open("a", encoding="utf-8", newline="")
        return held.rows()

    def write(self, points: list[Point]) -> None:
        csv.writer(self.file, lineterminator="\n").writerows(points)
        self.file.flush()

    def close(self, finished: bool) -> None:
        self.file.close()


class TensorBoard(JobLogger):
    """Writes a TensorBoard run per job.

    Args:
        folder: What to give TensorBoard as `--logdir`.
    """

    def __init__(self, folder: str | Path) -> None:
        import_extra("tensorboard", "tracking")
        self.folder = Path(folder)
        self.writer: Any = None

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray

        self.run = self.folder / job
        return [
            (value.tag, event.step, make_ndarray(value.tensor).item())
            for file in self.run.glob("events.*")
            for event in EventFileLoader(str(file)).Load()
            for value in event.summary.value
        ]

    def write(self, points: list[Point]) -> None:
        from tensorboard.summary import Writer

        self.writer = self.writer or Writer(str(self.run))
        for name, step, value in points:
            self.writer.add_scalar(name, value, step)
        self.writer.flush()

    def close(self, finished: bool) -> None:
        if self.writer:
            self.writer.close()
            self.writer = None


class MLflow(JobLogger):
    """Logs to MLflow, with one experiment per data set.

    Args:
        folder: Where mlflow.db is kept, if there is no server.
        uri: The address of a tracking server.
    """

    def __init__(self, folder: str | Path, uri: str | None = None) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import_extra("mlflow", "tracking")
        self.folder, self.uri = Path(folder).resolve(), uri

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        from mlflow import MlflowClient
        from mlflow.entities import Param

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            client = self.client = MlflowClient(self.uri or f"sqlite:///{self.folder}/mlflow.db")
            name = settings["data.name"]
            artifacts = None if self.uri else (self.folder / "artifacts").as_uri()
            known = client.get_experiment_by_name(name)
            if known and known.lifecycle_stage == "deleted":
                raise NeurankError(f"its experiment '{name}' is deleted. Restore or purge it.")
            experiment = known.experiment_id if known else client.create_experiment(name, artifacts)
            runs = client.search_runs([experiment], f"attributes.run_name = '{job}'")
            run = runs[0] if runs else client.create_run(experiment, run_name=job)
        self.run, self.status = run.info.run_id, run.info.status
        if not run.data.params:
            client.log_batch(self.run, params=[Param(k, str(v)) for k, v in settings.items()])
        histories = (client.get_metric_history(self.run, name) for name in run.data.metrics)
        return [(point.key, point.step, point.value) for history in histories for point in history]

    def write(self, points: list[Point]) -> None:
        from mlflow.entities import Metric

        if self.status != "RUNNING":
            self.client.update_run(self.run, "RUNNING")
            self.status = "RUNNING"
        now = int(time.time() * 1000)
        metrics = [Metric(self.spell(name), value, now, step) for name, step, value in points]
        self.client.log_batch(self.run, metrics=metrics)

    def close(self, finished: bool) -> None:
        if self.status != "FINISHED":
            self.client.set_terminated(self.run, "FINISHED" if finished else "FAILED")

    def spell(self, name: str) -> str:
        return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))


class Lightning(Csv):
    """Logs to any of Lightning's loggers. A CSV file in `folder` records what it was sent."""

    def __init__(self, logger: Any, folder: str | Path) -> None:
        super().__init__(folder)
        self.logger, self.started = logger, False

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        self.settings, self.started = settings, False
        return super().open(job, settings)

    def write(self, points: list[Point]) -> None:
        if not self.started:  # Only now, so that a job with nothing new starts no run.
            self.logger.log_hyperparams(dict(self.settings))
            self.started = True
        for step, group in groupby(points, key=lambda point: point[1]):
            self.logger.log_metrics({name: value for name, _, value in group}, step)
        self.logger.save()
        super().write(points)

    def close(self, finished: bool) -> None:
        super().close(finished)
        if self.started:
            self.logger.finalize("success" if finished else "failed")


class Wandb(Lightning):
    """Logs to Weights & Biases. Other settings, such as `entity`, go to Lightning's `WandbLogger`.

    Args:
        folder: Where W&B keeps its files.
        project: The project to log to.
        offline: Whether runs stay in `folder`, for a later `wandb sync`.
    """

    def __init__(
        self, folder: str | Path, project: str = "neurank", offline: bool = False, **options: Any
    ) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import_extra("wandb", "wandb")
        self.options = {"save_dir": folder, "project": project, "offline": offline, **options}
        place = _short_digest(f"{options.get('entity')}/{project}/{offline}")
        super().__init__(None, Path(folder, "sent", place))

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        from pytorch_lightning.loggers import WandbLogger

        own = {"name": job, "id": _short_digest(job), "group": settings["data.name"]}
        self.logger = WandbLogger(**own | self.options)
        return super().open(job, settings)

    def close(self, finished: bool) -> None:
        super().close(finished)
        if self.started:  # Or the next job of this process would log to the same run.
            self.logger.experiment.finish(exit_code=0 if finished else 1)


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
