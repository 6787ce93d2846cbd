"""Run many jobs, on this machine's cores or through one of Hydra's launchers."""

import logging
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from neurank.errors import NeurankError
from neurank.progress import track
from neurank.study.config.composer import Composer
from neurank.study.config.ineffective_overrides import refuse_unused
from neurank.study.config.nodes import DATA_NODES
from neurank.study.config.overrides import key_of
from neurank.study.config.provenance import Origin
from neurank.study.config.schema import GROUPS, OPTIONAL_GROUPS, JobConfig
from neurank.study.job.follow_ups import run_with_follow_ups
from neurank.study.job.outcome import Job, Outcome
from neurank.study.sweeps.gpus import may_use_gpu, visible_gpus
from neurank.study.sweeps.grid import axes, expand, inner_numbers
from neurank.study.sweeps.hydra_settings import check_node, check_overrides
from neurank.study.sweeps.launchers import Launch
from neurank.study.sweeps.local_workers import Workers
from neurank.study.sweeps.slurm import SlurmQueue
from neurank.study.sweeps.worker import Worker

DATA_SET = ("data", "data.path")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobConfigs:
    """Gives each job of a sweep its configuration, in whichever process."""

    composer: Composer[JobConfig]
    master: DictConfig
    """The first job's config. It holds the one value per sweep of a resolver such as `${now:}`."""
    hydra_overrides: list[str]
    composed: dict[tuple[str, ...], DictConfig]
    """What Hydra has composed already, by the job's overrides."""

    def __call__(self, job: Sequence[str], complete: bool = True) -> JobConfig:
        with self.composer.hydra():
            config = self.composed.get(tuple(job))
            config = config or self.composer.load([*self.hydra_overrides, *job])
            if not complete:  # It is being checked, and is yet to run.
                self.composed[tuple(job)] = config
            OmegaConf.copy_cache(self.master, config)
            parsed = self.composer.parse(config, complete)
            OmegaConf.copy_cache(config, self.master)
        return parsed


class Sweep:
    """The jobs that some overrides stand for. An unknown name is refused before any job runs."""

    def __init__(
        self, overrides: Sequence[str], composer: Composer[JobConfig], multirun: bool = False
    ) -> None:
        folders = [Path(folder).resolve() for folder in composer.config_dirs]
        self.composer = composer = replace(composer, config_dirs=folders)
        check_overrides(overrides)
        with composer.hydra():
            given = axes(composer.rewritten(overrides))
            for key, values in given.items():
                if len(values) > 1 and key.startswith(("experiment", "hydra")):
                    raise NeurankError(f"{key} takes one value. Run one sweep for each.")
            first = [values[0] for values in given.values()]
            self.master = composer.load(first)
            check_node(self.master)
            given = {key: values for key, values in given.items() if not key.startswith("hydra")}
            self.given = [values[0] for values in given.values()]
            self.hydra_overrides = [text for text in first if text not in self.given]
            self.swept = [key for key, values in given.items() if len(values) > 1]
            unresolved: Any = OmegaConf.to_container(self.master)
            shared = unresolved["hydra"]["sweeper"].get("params") or {}
            grids = unresolved.get("grids", [])
            self.is_multirun = bool(
                multirun or shared or grids or self.master.hydra.mode is RunMode.MULTIRUN
            )
            self.master.hydra.mode = RunMode.MULTIRUN if self.is_multirun else RunMode.RUN
            self.jobs = expand(given, shared, grids, composer.rewritten)
        for group in DATA_NODES:
            if f"{group}.path" in self.swept and f"{group}.name" in given.keys() - self.swept:
                raise NeurankError(
                    f"One {group}.name for several paths would keep the results of only one. "
                    "Leave it out."
                )
        composed = {tuple(self.given): self.master}
        self.config = JobConfigs(composer, self.master, self.hydra_overrides, composed)
        self._checked: list[JobConfig] = []
        seen = inner_numbers(given)
        for job in self.jobs:
            if not seen.issuperset(job):
                self._checked.append(self.config(job, complete=False))
                seen.update(job)
        self._launched = 0
        self._queue: SlurmQueue | None = None
        self._workers: dict[tuple[str, ...], Workers] = {}

    def run(
        self, report: Callable[[Outcome], None], origin: Origin | None = None, detach: bool = False
    ) -> list[Outcome]:
        """Run every job, whatever the others do, and `report` each as it ends.

        The jobs that `ablate` asks for are added to `jobs`. The baselines come last. With
        `detach`, a `StillQueuedError` takes the place of waiting for Slurm.
        """
        refuse_unused(self._kinds_of_job(), self.given)
        worker = Worker(self.composer, uuid.uuid4().hex[:12], origin)
        self._queue = self._slurm_queue(worker, detach)

        def run_jobs(jobs: list[Job]) -> list[Outcome]:
            self.jobs = [*self.jobs[: self._launched], *jobs]
            return self._launch(jobs, worker, report)

        def run_baselines(jobs: list[Job]) -> None:
            log.info("Running the baseline without personal columns (without_personal=true).")
            with read_write(self.master.hydra):
                self.master.hydra.callbacks = {}
            self._launch(jobs, replace(worker, tracks=False), _note_failure)

        outcomes = run_with_follow_ups(self.jobs, run_jobs, run_baselines)
        if self._queue:
            self._queue.forget()
        return outcomes

    def _slurm_queue(self, worker: Worker, detach: bool) -> SlurmQueue | None:
        if not self.master.hydra.launcher._target_.endswith(".SlurmLauncher"):
            if detach:
                raise NeurankError("--detach needs hydra/launcher=submitit_slurm.")
            return None

        def finished(job: Job) -> Outcome | None:
            return worker.finished(job, partial(self.config, job))

        records = Path(self.master.out, ".hydra", "submitted")
        return SlurmQueue(records, f"{Path.cwd()} {self.composer!r}", finished, detach)

    def _launch(
        self, jobs: list[Job], worker: Worker, report: Callable[[Outcome], None]
    ) -> list[Outcome]:
        outcomes: list[Outcome] = []

        def follow(ending: Iterator[Outcome]) -> None:
            for outcome in track(ending, "Jobs", len(jobs), lines=False):
                outcomes.append(outcome)
                report(outcome)

        hydra = self.master.hydra
        is_basic = hydra.runtime.choices["hydra/launcher"] == "basic"
        if is_basic and not (hydra.callbacks or hydra.job.env_set):
            with closing(self._on_this_machine(jobs, worker)) as ending:
                follow(ending)
        else:
            launch = Launch(self.master, jobs, worker, self.is_multirun, self._launched)
            launch.run(follow, self._queue)
        self._launched += len(jobs)
        places = {tuple(job): place for place, job in enumerate(jobs)}
        return sorted(outcomes, key=lambda each: places.get(tuple(each.overrides), len(jobs)))

    def _on_this_machine(self, jobs: list[Job], worker: Worker) -> Generator[Outcome, None, None]:
        """One data set after another, as its size decides how many jobs fit into memory."""
        for data_set, group in groupby(jobs, _data_set):
            alike = list(group)
            workers = self._workers_for(data_set, alike, worker)
            if workers.count == 1:
                yield from map(partial(_attempt, worker, self.config), alike)
            else:
                sharing = replace(worker, threads=workers.threads)
                config = replace(self.config, composed={})  # It is sent along with each job.
                yield from workers.run(partial(_attempt, sharing, config), alike)

    def _workers_for(self, data_set: tuple[str, ...], jobs: list[Job], worker: Worker) -> Workers:
        """Those that ran this data set before, which have it in memory, if they are enough."""
        workers = self._workers.get(data_set, Workers(1, 1, worker.sweep_id))
        if len(jobs) > workers.count:
            with suppress(Exception):  # The job meets the error again, and reports it.
                count, threads = worker.room(self.config(jobs[0]), len(jobs), self._may_use_gpu())
                if count > workers.count:
                    workers = self._workers[data_set] = Workers(count, threads, worker.sweep_id)
        return workers

    def _may_use_gpu(self) -> bool:
        return bool(visible_gpus()) and any(map(may_use_gpu, self._checked))

    def _kinds_of_job(self) -> Iterator[tuple[JobConfig, Job]]:
        """One job for each choice of options, tuning budget, ensemble and set of keys."""
        deciding = (*GROUPS, *OPTIONAL_GROUPS, "tune.trials", "tune.seconds", "ranker.ensemble")
        kinds = {
            frozenset(text if key_of(text) in deciding else key_of(text) for text in job): job
            for job in reversed(self.jobs)
        }
        return ((self.config(job, complete=False), job) for job in reversed(kinds.values()))


def _data_set(job: Job) -> tuple[str, ...]:
    return tuple(text for text in job if key_of(text) in DATA_SET)


def _attempt(worker: Worker, config: JobConfigs, job: Job) -> Outcome:
    return worker.attempt(job, partial(config, job))


def _note_failure(baseline: Outcome) -> None:
    if not baseline.has_folder:
        log.info("There is no baseline without personal columns: %s", baseline.detail)
