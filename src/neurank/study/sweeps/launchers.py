"""Hand the jobs of a sweep to one of Hydra's launchers, and follow them until all have ended."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, read_write

from neurank.machine import THREAD_VARIABLES, cores, environment
from neurank.study.config.overrides import quote
from neurank.study.job.outcome import Job, Outcome
from neurank.study.sweeps.gpus import visible_gpus
from neurank.study.sweeps.hydra_settings import Callbacks
from neurank.study.sweeps.slurm import SlurmQueue
from neurank.study.sweeps.worker import Worker, outcome_file, read_outcome

Follow = Callable[[Iterator[Outcome]], None]


@dataclass(frozen=True)
class Launch:
    """The jobs of one sweep. `config` is Hydra's config of the sweep as a whole."""

    config: DictConfig
    jobs: list[Job]
    worker: Worker
    is_sweep: bool
    first: int = 0
    """The number of the first job."""

    @cached_property
    def folder(self) -> Path:
        """Where the launcher's logs and the jobs' outcomes go."""
        return Path(self.config.out, ".hydra", self.worker.sweep_id).resolve()

    def run(self, follow: Follow, queue: SlurmQueue | None) -> None:
        """Launch the jobs, while `follow` takes their outcomes as they end."""
        hydra = self.config.hydra
        with self.worker.composer.hydra():
            HydraConfig.instance().set_config(self.config)
            with read_write(hydra):
                hydra.sweep.dir = str(self.folder)
                hydra.overrides.hydra.append(f"hydra.sweep.dir={quote(str(self.folder))}")
            HydraConfig.instance().set_config(self.config)
            callbacks = Callbacks.of(self.config, self.worker.composer)
            about = {"config": self.config, "config_name": hydra.job.config_name}
            (callbacks.on_multirun_start if self.is_sweep else callbacks.on_run_start)(**about)
            if queue:
                returns = self._on_slurm(follow, callbacks, queue)
            else:
                returns = self._on_this_machine(follow, callbacks)
            if self.is_sweep:
                callbacks.on_multirun_end(**about)
            elif returns:
                callbacks.on_run_end(**about, job_return=returns[0])

    def _launcher(self, worker: Worker, callbacks: Any) -> Any:
        context = HydraContext(GlobalHydra.instance().config_loader(), callbacks)
        return Plugins.instance().instantiate_launcher(
            hydra_context=context, task_function=worker, config=self.config
        )

    def _on_slurm(self, follow: Follow, callbacks: Callbacks, queue: SlurmQueue) -> Any:
        follow(queue.outcomes(self._launcher(self.worker, callbacks), self.jobs, self.first))
        if callbacks.callbacks and not self.is_sweep and outcome_file(self.folder, 0).exists():
            return queue.submitted[0].results()
        return None

    def _on_this_machine(self, follow: Follow, callbacks: Callbacks) -> Any:
        ended, reason = threading.Event(), ["The launcher gave no result."]
        watcher = threading.Thread(target=follow, args=[self._watch(ended, reason)], daemon=True)
        watcher.start()
        try:
            return self._launch(callbacks, reason)
        except BaseException:
            reason.clear()  # Jobs that were interrupted have not failed.
            raise
        finally:
            ended.set()
            watcher.join()

    def _launch(self, callbacks: Callbacks, reason: list[str]) -> Any:
        node, worker, variables = self.config.hydra.launcher, self.worker, {}
        if not node._target_.endswith(".BasicLauncher"):
            workers = joblib.effective_n_jobs(node.get("n_jobs", len(self.jobs)))
            share = self.config.get("threads") or max(1, cores() // min(workers, len(self.jobs)))
            variables = dict.fromkeys(THREAD_VARIABLES, str(share))
            worker = replace(worker, gpus=visible_gpus())
        submitted = Submitted(node.get("submitit_folder"))
        try:
            try:
                launcher = self._launcher(worker, callbacks)
                with environment(variables):
                    return launcher.launch(self.jobs, initial_job_idx=self.first)
            except Exception as error:
                reason[0] = f"The launcher stopped: {error} Run the sweep again to resume."
                if submitted.ids():
                    # submitit raises at the first job that died, while the others run on.
                    submitted.wait()
                    reason[0] = (
                        f"The job was killed or reached its time limit; see the logs in "
                        f"{submitted.logs}. All jobs have ended: run the sweep again to resume."
                    )
        except KeyboardInterrupt:
            submitted.abandon()
            raise
        return None

    def _watch(self, ended: threading.Event, reason: list[str]) -> Iterator[Outcome]:
        waiting, last_look = dict(enumerate(self.jobs, self.first)), False
        while waiting and not last_look:
            last_look = ended.wait(0.5)
            for number in list(waiting):
                if outcome := read_outcome(outcome_file(self.folder, number)):
                    del waiting[number]
                    yield outcome
        yield from (Outcome(job, "failed", text) for text in reason for job in waiting.values())


class Submitted:
    """The processes that submitit starts from now on. Hydra keeps their handles to itself."""

    def __init__(self, folder: str | None) -> None:
        self.logs = Path(folder.partition("%")[0]) if folder else None
        self.earlier: set[int] = set()
        self.earlier = self.ids()

    def ids(self) -> set[int]:
        files = self.logs.rglob("*_submitted.pkl") if self.logs else ()
        names = (file.name.removesuffix("_submitted.pkl") for file in files)
        return set(map(int, filter(str.isdecimal, names))) - self.earlier

    def wait(self) -> None:
        """Return when every job has ended."""
        for process in self.ids():
            while _is_running(process):
                time.sleep(0.1)

    def abandon(self) -> None:
        for process in filter(_is_running, self.ids()):
            os.kill(process, signal.SIGINT)  # As submitit's own `cancel` does.
        self.wait()


def _is_running(child: int) -> bool:
    with suppress(ChildProcessError):
        return os.waitpid(child, os.WNOHANG)[0] == 0
    return False
