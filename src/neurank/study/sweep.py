"""Run many jobs, in this process or through one of Hydra's launchers."""

import gc
import json
import logging
import os
import sys
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import joblib
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from neurank.errors import OUT_OF_MEMORY, NeurankError, UnsupportedError
from neurank.io.atomic import whole_file
from neurank.progress import show_notes, track
from neurank.study.config import Composer, Config, quote, resolve
from neurank.study.grid import axes, expand
from neurank.study.inputs import Inputs, load_data
from neurank.study.job import run_job

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """How one job ended. `detail` is its folder, or the reason why it has none."""

    overrides: list[str]
    status: Literal["done", "skipped", "not applicable", "failed"]
    detail: str


@dataclass(frozen=True)
class Worker:
    """Runs jobs and turns their errors into outcomes. Launchers send it to other processes."""

    composer: Composer
    sweep_id: str

    def attempt(self, overrides: list[str], configure: Callable[[], Config]) -> Outcome:
        try:
            config = configure()
            config["threads"] = _cores() if config["threads"] is None else config["threads"]
            inputs = _inputs(json.dumps(config["data"]), self.sweep_id)
            job, fresh = run_job(config, overrides, self.composer, inputs)
        except UnsupportedError as error:
            return Outcome(overrides, "not applicable", str(error))
        except (NeurankError, OSError) as error:
            return Outcome(overrides, "failed", str(error))
        except MemoryError:
            return Outcome(overrides, "failed", OUT_OF_MEMORY)
        except Exception:  # A fault in code, maybe the user's own: its traceback is the message.
            return Outcome(overrides, "failed", traceback.format_exc())
        return Outcome(overrides, "done" if fresh else "skipped", str(job.path))

    def __call__(self, config: DictConfig) -> None:
        """Hydra's task function. The outcome goes to a file, which outlasts a dying launcher."""
        show_notes(bars=False)
        self.composer.make_importable()
        hydra, modules = HydraConfig.get(), len(sys.modules)
        overrides = list(hydra.overrides.task)
        outcome = self.attempt(overrides, lambda: self.composer.current(resolve(config)))
        if len(sys.modules) > modules:
            # joblib collects garbage after every job, and walking torch's objects takes 0.3 s.
            gc.collect()
            gc.freeze()
        with whole_file(Path(hydra.sweep.dir, f"{hydra.job.num}.outcome")) as draft:
            draft.write_text(json.dumps(asdict(outcome)))


@lru_cache(maxsize=1)
def _inputs(data: str, sweep_id: str) -> Inputs:
    """Data is read once a sweep and process."""
    return Inputs(load_data({"data": json.loads(data)}))


def _cores() -> int:
    for variable in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"):
        with suppress(KeyError, ValueError):
            return max(1, int(os.environ[variable]))
    return int(joblib.cpu_count())


class Sweep:
    """The jobs that some overrides stand for. An unknown name is refused before any job runs."""

    def __init__(self, overrides: Sequence[str], composer: Composer) -> None:
        folders = [Path(folder).resolve() for folder in composer.config_dirs]
        self.composer = replace(composer, config_dirs=folders)
        self.worker = Worker(self.composer, uuid.uuid4().hex[:12])
        with self.composer.hydra():
            given = axes(overrides)
            for key, values in given.items():
                if len(values) > 1 and key.startswith(("experiment", "hydra")):
                    raise NeurankError(f"{key} takes one value. Run one sweep for each.")
            self.master = self.composer.load([values[0] for values in given.values()])
            given = {key: values for key, values in given.items() if not key.startswith("hydra")}
            self.swept = [key for key, values in given.items() if len(values) > 1]
            unresolved: Any = OmegaConf.to_container(self.master)
            shared = unresolved["hydra"]["sweeper"].get("params") or {}
            grids = unresolved.get("grids", [])
            self.is_experiment = bool(shared or grids)
            self.jobs = expand(given, shared, grids)
            seen: set[str] = set()
            for job in self.jobs:
                if not seen.issuperset(job):
                    self.composer.load(job)
                    seen.update(job)

    def run(self, report: Callable[[Outcome], None]) -> list[Outcome]:
        """Run every job, whatever the others do, and `report` each as it ends."""
        outcomes: list[Outcome] = []

        def follow(ending: Iterator[Outcome]) -> None:
            for outcome in track(ending, "Jobs", len(self.jobs)):
                outcomes.append(outcome)
                report(outcome)

        if self.master.hydra.runtime.choices["hydra/launcher"] == "basic":
            compose = self.composer.compose
            follow(self.worker.attempt(job, partial(compose, job)) for job in self.jobs)
            return outcomes

        folder = Path(self.master.out or "", ".hydra", self.worker.sweep_id).resolve()
        ended, reason = threading.Event(), ["The launcher gave no result."]
        watcher = threading.Thread(
            target=follow, args=[self._watch(folder, ended, reason)], daemon=True
        )
        watcher.start()
        try:
            self._launch(folder)
        except Exception as error:
            reason[0] = f"The launcher stopped: {error} Run the sweep again to resume."
        ended.set()
        watcher.join()
        return outcomes

    def _launch(self, folder: Path) -> None:
        hydra = self.master.hydra
        hydra.sweep.dir = str(folder)
        hydra.overrides.hydra.append(f"hydra.sweep.dir={quote(str(folder))}")
        if "slurm" not in hydra.launcher._target_.lower():
            asked = joblib.effective_n_jobs(hydra.launcher.get("n_jobs", len(self.jobs)))
            share = self.master.threads or max(1, _cores() // min(asked, len(self.jobs)))
            os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(share)))
        with self.composer.hydra():
            HydraConfig.instance().set_config(self.master)
            context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(self.master))
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=context, task_function=self.worker, config=self.master
            )
            launcher.launch(self.jobs, initial_job_idx=0)

    def _watch(self, folder: Path, ended: threading.Event, reason: list[str]) -> Iterator[Outcome]:
        waiting, last_look = dict(enumerate(self.jobs)), False
        while waiting and not last_look:
            last_look = ended.wait(0.5)
            for file in sorted(folder.glob("[0-9]*.outcome")):
                if waiting.pop(int(file.stem), None) is not None:
                    yield Outcome(**json.loads(file.read_bytes()))
        yield from (Outcome(job, "failed", reason[0]) for job in waiting.values())
