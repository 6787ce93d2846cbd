"""Hand the jobs of a sweep to one of Hydra's launchers, and follow them until all have ended."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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

from neurank.errors import NeurankError
from neurank.machine import THREAD_VARIABLES, cores
from neurank.study.config.overrides import quote
from neurank.study.job.outcome import Job, Outcome
from neurank.study.sweeps.gpus import visible_gpus
from neurank.study.sweeps.hydra_settings import Callbacks
from neurank.study.sweeps.worker import Worker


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

    def run(self, follow: Callable[[Iterator[Outcome]], None]) -> None:
        """Launch the jobs, while `follow` takes their outcomes as they end."""
        ended, reason = threading.Event(), ["The launcher gave no result."]
        watcher = threading.Thread(target=follow, args=[self._watch(ended, reason)], daemon=True)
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
            watcher.start()
            try:
                returns = self._launch(callbacks, reason)
            except BaseException:
                reason.clear()  # Jobs that were interrupted have not failed.
                raise
            finally:
                ended.set()
                watcher.join()
            if self.is_sweep:
                callbacks.on_multirun_end(**about)
            elif returns:
                callbacks.on_run_end(**about, job_return=returns[0])

    def _launch(self, callbacks: Any, reason: list[str]) -> Any:
        node, worker, variables = self.config.hydra.launcher, self.worker, {}
        kind = node._target_.rpartition(".")[2]
        if kind not in ("SlurmLauncher", "BasicLauncher"):
            workers = joblib.effective_n_jobs(node.get("n_jobs", len(self.jobs)))
            share = self.config.get("threads") or max(1, cores() // min(workers, len(self.jobs)))
            variables = dict.fromkeys(THREAD_VARIABLES, str(share))
            worker = replace(worker, gpus=visible_gpus())
        submitted = Submitted(node.get("submitit_folder"), on_slurm=kind == "SlurmLauncher")
        try:
            try:
                context = HydraContext(GlobalHydra.instance().config_loader(), callbacks)
                launcher = Plugins.instance().instantiate_launcher(
                    hydra_context=context, task_function=worker, config=self.config
                )
                with _environment(variables):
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
            for file in sorted(self.folder.glob("[0-9]*.outcome")):
                if waiting.pop(int(file.stem), None) is not None:
                    yield Outcome(**json.loads(file.read_bytes()))
        yield from (Outcome(job, "failed", text) for text in reason for job in waiting.values())


class Submitted:
    """The jobs that submitit starts from now on. Hydra's launcher keeps their handles to itself."""

    def __init__(self, folder: str | None, on_slurm: bool) -> None:
        self.folder, self.on_slurm = folder, on_slurm
        self.logs = Path(folder.partition("%")[0]) if folder else None
        self.earlier: set[str] = set()
        self.earlier = set(self.ids())

    def ids(self) -> list[str]:
        """Slurm's job ids, or the process ids of local jobs."""
        files = self.logs.rglob("*_submitted.pkl") if self.logs else ()
        return sorted({file.name.removesuffix("_submitted.pkl") for file in files} - self.earlier)

    def wait(self) -> None:
        """Return when every job has ended."""
        for job in self.ids():
            if self.on_slurm:
                from submitit import SlurmJob

                SlurmJob(str(self.folder), job).wait()
            else:
                while _is_running(int(job)):
                    time.sleep(0.1)

    def abandon(self) -> None:
        """Stop local jobs. Those on a cluster keep their place, and the user is told so."""
        if self.on_slurm and (arrays := sorted({job.partition("_")[0] for job in self.ids()})):
            raise NeurankError(
                "Interrupted, but the jobs that were submitted run on and will save their results. "
                f"Do not submit them again before they end, or before `scancel {' '.join(arrays)}`."
            )
        for process in filter(_is_running, map(int, self.ids())):
            os.kill(process, signal.SIGINT)  # As submitit's own `cancel` does.
        self.wait()


def _is_running(child: int) -> bool:
    with suppress(ChildProcessError):
        return os.waitpid(child, os.WNOHANG)[0] == 0
    return False


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
