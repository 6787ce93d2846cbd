"""Run one job of a sweep, here or in a launcher's process, and record how it ended."""

import gc
import json
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from neurank.data.ranking_set import RankingSet
from neurank.errors import OUT_OF_MEMORY, NeurankError, UnsupportedError
from neurank.interrupts import interruptible
from neurank.io.atomic import whole_file
from neurank.io.mapped import is_mapped
from neurank.progress import show_notes
from neurank.study.config import Composer
from neurank.study.data_cache import read_inputs
from neurank.study.follow_ups import ablation_overrides, baseline_overrides
from neurank.study.gpus import claim_gpu, free_gpu_memory
from neurank.study.inputs import Inputs
from neurank.study.job import run_job
from neurank.study.machine import cores, peak_memory, usable_memory
from neurank.study.schema import JobConfig

GROWTH = 4
"""A job is expected to need at most this many times the memory that reading its data took."""


@dataclass(frozen=True)
class Outcome:
    """How one job ended. `detail` is its folder, or the reason why it has none."""

    overrides: list[str]
    status: Literal["done", "skipped", "not applicable", "failed"]
    detail: str
    ablations: Sequence[str] = ()
    """For each job that `ablate` asks for, the override to add."""
    baseline: Sequence[str] = ()
    """The overrides to add for the baseline without personal columns, if it can have one."""


@dataclass(frozen=True)
class Worker:
    """Runs jobs and turns their errors into outcomes. Launchers send it to other processes."""

    composer: Composer[JobConfig]
    sweep_id: str
    gpus: Sequence[str] = ()
    """The devices that the workers of one machine share out."""
    tracks: bool = True
    """Whether jobs go to the configured logger."""
    threads: int | None = None
    """A job's share of the cores, where jobs run side by side without a launcher."""
    parent: int = field(default_factory=os.getpid)

    def attempt(self, overrides: list[str], configure: Callable[[], JobConfig]) -> Outcome:
        """Run the job that `configure` gives."""
        try:
            with interruptible():
                config = configure()
                config = replace(config, threads=self.threads or config.threads or cores())
                config = config if self.tracks else replace(config, logger={})
                inputs = self._inputs(config)
                job, fresh = run_job(config, overrides, self.composer.config_dirs, inputs)
        except UnsupportedError as error:
            return Outcome(overrides, "not applicable", str(error))
        except (NeurankError, OSError) as error:
            return Outcome(overrides, "failed", str(error))
        except MemoryError:
            return Outcome(overrides, "failed", OUT_OF_MEMORY)
        except Exception:  # A fault in code, maybe the user's own: its traceback is the message.
            return Outcome(overrides, "failed", traceback.format_exc())
        further = ablation_overrides(config, job), baseline_overrides(config, job)
        return Outcome(overrides, "done" if fresh else "skipped", str(job.path), *further)

    def room(self, config: JobConfig, jobs: int, on_gpu: bool) -> tuple[int, int]:
        """How many jobs on the data of `config` can run at once, and the threads of each."""
        most = config.threads or cores()
        if min(jobs, most) == 1 or os.name != "posix":
            return 1, most
        memory = min(usable_memory(), free_gpu_memory()) if on_gpu else usable_memory()
        processes = max(1, min(jobs, most, memory // _need(self._inputs(config))))
        return processes, most // processes

    def _inputs(self, config: JobConfig) -> Inputs:
        return _inputs(json.dumps(config.data), config.cache, self.sweep_id)

    def __call__(self, config: DictConfig) -> str:
        """Hydra's task function, which returns the job's folder.

        The outcome also goes to a file, which outlasts a dying launcher.
        """
        hydra, modules = HydraConfig.get(), len(sys.modules)
        if os.getpid() != self.parent:
            show_notes(bars=False)
            self.composer.make_importable()
            claim_gpu(Path(hydra.sweep.dir), tuple(self.gpus))
        outcome = self.attempt(list(hydra.overrides.task), lambda: self.composer.parse(config))
        if len(sys.modules) > modules:
            # joblib collects garbage after every job, and walking torch's objects takes 0.3 s.
            gc.collect()
            gc.freeze()
        with whole_file(Path(hydra.sweep.dir, f"{hydra.job.num}.outcome")) as draft:
            draft.write_text(json.dumps(asdict(outcome)))
        if outcome.status not in ("done", "skipped"):
            raise NeurankError(outcome.detail)  # Hydra hands it to the callbacks.
        return outcome.detail


@lru_cache(maxsize=1)
def _inputs(data: str, cache: str, sweep_id: str) -> Inputs:
    """Data is read once per sweep and process."""
    return read_inputs(json.loads(data), cache)


def _need(inputs: Inputs) -> int:
    """The bytes that a job on this data is expected to need."""
    if isinstance(inputs.data, RankingSet) and is_mapped(matrix := inputs.data.matrix):
        # The libraries, a fold's copy and the ranker's own, and the ids and scores.
        return 10**9 + 2 * matrix.nbytes + 200 * len(matrix)
    inputs.digest  # noqa: B018  # It touches the tables that a reader has only mapped to memory.
    return GROWTH * peak_memory()
