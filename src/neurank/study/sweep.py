"""Run many jobs, on this machine's cores or through one of Hydra's launchers."""

import logging
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from neurank.errors import NeurankError
from neurank.progress import track
from neurank.study.config import Composer
from neurank.study.follow_ups import needing_baseline
from neurank.study.gpus import may_use_gpu, visible_gpus
from neurank.study.grid import axes, expand, inner_numbers
from neurank.study.hydra_node import check_node, check_overrides
from neurank.study.launching import Launch
from neurank.study.overrides import key_of
from neurank.study.schema import GROUPS, OPTIONAL_GROUPS, JobConfig
from neurank.study.side_by_side import side_by_side
from neurank.study.store import StoredJob
from neurank.study.unused import refuse_unused
from neurank.study.worker import Outcome, Worker

DATA_SET = ("data", "data.path")

log = logging.getLogger(__name__)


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
        if "data.path" in self.swept and "data.name" in given.keys() - self.swept:
            raise NeurankError(
                "One data.name for several paths would keep the results of only one. Leave it out."
            )
        self._loaded: dict[tuple[str, ...], DictConfig] = {tuple(self.given): self.master}
        seen = inner_numbers(given)
        for job in self.jobs:
            if not seen.issuperset(job):
                self.config(job, complete=False)
                seen.update(job)

    def config(self, job: Sequence[str], complete: bool = True) -> JobConfig:
        """One job's configuration. Resolvers such as `${now:}` give one value per sweep."""
        with self.composer.hydra():
            config = self._loaded.get(tuple(job))
            config = config or self.composer.load([*self.hydra_overrides, *job])
            if not complete:  # It is being checked, and is yet to run.
                self._loaded[tuple(job)] = config
            OmegaConf.copy_cache(self.master, config)
            parsed = self.composer.parse(config, complete)
            OmegaConf.copy_cache(config, self.master)
        return parsed

    def run(self, report: Callable[[Outcome], None]) -> list[Outcome]:
        """Run every job, whatever the others do, and `report` each as it ends.

        The jobs that `ablate` asks for are added to `jobs`. The baselines come last.
        """
        refuse_unused(self._kinds_of_job(), self.given)
        worker = Worker(self.composer, uuid.uuid4().hex[:12])
        outcomes = self._launch(self.jobs, 0, worker, report)
        ablations = [[*each.overrides, text] for each in outcomes for text in each.ablations]
        parents = {Path(each.detail): each for each in outcomes if each.baseline}
        self.jobs += ablations
        outcomes += self._launch(ablations, len(outcomes), worker, report)

        chosen = needing_baseline([StoredJob.open(path, only=()) for path in parents])
        baselines = [[*parents[job.path].overrides, *parents[job.path].baseline] for job in chosen]
        if baselines:
            log.info("Running the baseline without personal columns (without_personal=true).")
            with read_write(self.master.hydra):
                self.master.hydra.callbacks = {}
        self._launch(baselines, len(outcomes), replace(worker, tracks=False), _note_failure)
        return outcomes

    def _launch(
        self, jobs: list[list[str]], first: int, worker: Worker, report: Callable[[Outcome], None]
    ) -> list[Outcome]:
        outcomes: list[Outcome] = []

        def follow(ending: Iterator[Outcome]) -> None:
            for outcome in track(ending, "Jobs", len(jobs)):
                outcomes.append(outcome)
                report(outcome)

        if not jobs:
            return outcomes
        hydra = self.master.hydra
        is_basic = hydra.runtime.choices["hydra/launcher"] == "basic"
        if is_basic and not (hydra.callbacks or hydra.job.env_set):
            with closing(self._on_this_machine(jobs, worker)) as ending:
                follow(ending)
        else:
            Launch(self.master, jobs, worker, self.is_multirun, first).run(follow)
        places = {tuple(job): place for place, job in enumerate(jobs)}
        return sorted(outcomes, key=lambda each: places.get(tuple(each.overrides), len(jobs)))

    def _on_this_machine(
        self, jobs: list[list[str]], worker: Worker
    ) -> Generator[Outcome, None, None]:
        """One data set after another, as its size decides how many jobs fit into memory."""
        for _, group in groupby(jobs, lambda job: [t for t in job if key_of(t) in DATA_SET]):
            alike, processes, threads = list(group), 1, None
            with suppress(Exception):  # The job meets the error again, and reports it.
                if len(alike) > 1:
                    config = self.config(alike[0])
                    processes, threads = worker.room(config, len(alike), self._may_use_gpu())
            sharing = replace(worker, threads=threads if processes > 1 else None)
            attempt = partial(_attempt, sharing, self)
            yield from side_by_side(attempt, alike, processes, threads or 1)

    def _may_use_gpu(self) -> bool:
        checked = (job for job in self.jobs if tuple(job) in self._loaded)  # They have all values.
        configs = (self.config(job, complete=False) for job in checked)
        return bool(visible_gpus()) and any(map(may_use_gpu, configs))

    def _kinds_of_job(self) -> Iterator[tuple[JobConfig, list[str]]]:
        """One job for each choice of options, tuning budget and set of keys."""
        deciding = (*GROUPS, *OPTIONAL_GROUPS, "tune.trials", "tune.seconds")
        kinds = {
            frozenset(text if key_of(text) in deciding else key_of(text) for text in job): job
            for job in reversed(self.jobs)
        }
        return ((self.config(job, complete=False), job) for job in reversed(kinds.values()))


def _attempt(worker: Worker, sweep: Sweep, job: list[str]) -> Outcome:
    return worker.attempt(job, partial(sweep.config, job))


def _note_failure(baseline: Outcome) -> None:
    if baseline.status not in ("done", "skipped"):
        log.info("There is no baseline without personal columns: %s", baseline.detail)
