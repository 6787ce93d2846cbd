"""The loggers that `logger=` chooses from. Each keeps one run per job.

The trackers are Lightning's loggers. The default, `Csv`, is not: Lightning's `CSVLogger` empties
the file of a resumed job, and would make a job of trees wait for PyTorch's import.
"""

import csv
import os
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from filelock import FileLock

from neurank.errors import NeurankError, import_extra
from neurank.io.checksums import digest

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

Point = tuple[str, int, float]
"""A name, a step and a value."""
POINTS = pl.Schema({"name": pl.String, "step": pl.Int64, "value": pl.Float64})


class Csv:
    """Appends to a CSV file per job, whose columns are name, step and value.

    Args:
        folder: Where each JOB.csv goes.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        """Find or start the job's run, and give the points that it holds."""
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
        """Add points to the run, so that a reader sees them."""
        csv.writer(self.file, lineterminator="\n").writerows(points)
        self.file.flush()

    def close(self, finished: bool) -> None:
        """End the run. Unless the job is `finished`, it failed or was cut off."""
        self.file.close()


class Tracker(ABC):
    """Logs through one of Lightning's loggers, with the methods of `Csv`.

    Those cannot say what a run holds, so a CSV file in the folder `sent` records it.
    """

    def __init__(self, sent: Path) -> None:
        self.sent = Csv(sent)
        self.logger: Logger | None = None

    @abstractmethod
    def start(self, job: str, data_name: str) -> "Logger":
        """Lightning's logger for a job's run, be it new or resumed."""

    def spell(self, name: str) -> str:
        """A point's name as the tracker takes it."""
        return name

    def open(self, job: str, settings: Mapping[str, Any]) -> Iterable[Point]:
        self.job, self.settings, self.logger = job, dict(settings), None
        return self.sent.open(job, settings)

    def write(self, points: list[Point]) -> None:
        if self.logger is None:  # Only now, so that a job with nothing new starts no run.
            self.logger = self.start(self.job, self.settings["data.name"])
            self.logger.log_hyperparams(self.settings)
        by_step: dict[int, dict[str, float]] = defaultdict(dict)
        for name, step, value in points:
            by_step[step][self.spell(name)] = value
        for step in sorted(by_step):
            self.logger.log_metrics(by_step[step], step)
        self.logger.save()
        self.sent.write(points)

    def close(self, finished: bool) -> None:
        self.sent.close(finished)
        if self.logger is not None:
            self.logger.finalize("success" if finished else "failed")


class TensorBoard(Tracker):
    """Writes a TensorBoard run per job, through Lightning's `TensorBoardLogger`.

    Args:
        folder: What to give TensorBoard as `--logdir`.
    """

    def __init__(self, folder: str | Path) -> None:
        import_extra("tensorboard", "tracking")
        super().__init__(Path(folder, "sent"))
        self.folder = folder

    def start(self, job: str, data_name: str) -> "Logger":
        from pytorch_lightning.loggers import TensorBoardLogger

        return TensorBoardLogger(self.folder, name="", version=job, default_hp_metric=False)


class MLflow(Tracker):
    """Logs through Lightning's `MLFlowLogger`, with one experiment per data set.

    Args:
        folder: Where mlflow.db is kept, if there is no server.
        uri: The address of a tracking server.
    """

    def __init__(self, folder: str | Path, uri: str | None = None) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import_extra("mlflow", "tracking")
        self.folder, self.uri = Path(folder).resolve(), uri
        super().__init__(self.folder / "sent" / _short_digest(uri))

    def start(self, job: str, data_name: str) -> "Logger":
        from mlflow import MlflowClient
        from pytorch_lightning.loggers import MLFlowLogger

        uri = self.uri or f"sqlite:///{self.folder}/mlflow.db"
        artifacts = None if self.uri else (self.folder / "artifacts").as_uri()
        with FileLock(self.folder / ".lock"):  # Or two workers would both make the experiment.
            client = MlflowClient(uri)
            known = client.get_experiment_by_name(data_name)
            experiment = (
                known.experiment_id if known else client.create_experiment(data_name, artifacts)
            )
        runs = client.search_runs([experiment], f"attributes.run_name = '{job}'")
        return MLFlowLogger(data_name, job, uri, run_id=runs[0].info.run_id if runs else None)

    def spell(self, name: str) -> str:
        return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))


class Wandb(Tracker):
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
        super().__init__(
            Path(folder, "sent", _short_digest(options.get("entity"), project, offline))
        )

    def start(self, job: str, data_name: str) -> "Logger":
        from pytorch_lightning.loggers import WandbLogger

        own: dict[str, Any] = {"name": job, "id": _short_digest(job), "group": data_name}
        logger = WandbLogger(**own | self.options)
        self.run = logger.experiment
        return logger

    def close(self, finished: bool) -> None:
        super().close(finished)
        if self.logger is not None:  # Or the next job of this process would log to the same run.
            self.run.finish(exit_code=0 if finished else 1)


class Given(Tracker):
    """Logs to one of Lightning's loggers that the user has configured."""

    def __init__(self, given: "Logger", out: Path) -> None:
        super().__init__(out / ".loggers" / type(given).__name__)
        self.given = given

    def start(self, job: str, data_name: str) -> "Logger":
        return self.given


def job_loggers(logger: Any, out: Path) -> list[Csv | Tracker]:
    """The loggers of an instantiated `logger` config, which may hold several by name."""
    if isinstance(logger, Mapping):
        return [one for named in logger.values() for one in job_loggers(named, out)]
    if logger is None or isinstance(logger, Csv | Tracker):
        return [logger] if logger else []
    if hasattr(logger, "log_metrics"):
        return [Given(logger, out)]
    raise NeurankError(f"{logger!r} is not a logger. Choose one first, as in logger=mlflow.")


def _short_digest(*values: object) -> str:
    return digest(*values)[:16]
