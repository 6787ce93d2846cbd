"""Run one job of a sweep, here or in a launcher's process, and record how it ended."""

import json
import os
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from neurank.data.ranking_set import RankingSet
from neurank.errors import OUT_OF_MEMORY, NeurankError, UnsupportedError
from neurank.home import redirect_caches
from neurank.interrupts import interruptible
from neurank.io.atomic import whole_file
from neurank.io.checksums import digest
from neurank.io.mapped import is_mapped
from neurank.machine import cores, keep_threads_within_grant, peak_memory, usable_memory
from neurank.progress import show_notes
from neurank.study.config.composer import Composer
from neurank.study.config.provenance import Origin
from neurank.study.config.schema import JobConfig
from neurank.study.job.data_cache import Reading, read_cached
from neurank.study.job.follow_ups import outcome_of
from neurank.study.job.outcome import Job, Outcome
from neurank.study.sweeps.gpus import claim_gpu, free_gpu_memory, visible_gpus

if TYPE_CHECKING:
    from neurank.study.job.inputs import Inputs

LIBRARY_BYTES = 5 * 10**8
"""What the rankers' libraries take in each process."""
GROWTH = 4
"""Beyond that, a job is expected to need this many times the memory that reading its data took."""
OUT_OF_TIME = (
    "The job reached its time limit. Run the sweep again to resume from its finished folds, "
    "perhaps with a higher hydra.launcher.timeout_min."
)


@dataclass(frozen=True)
class Worker:
    """Runs jobs and turns their errors into outcomes. Launchers send it to other processes."""

    composer: Composer[JobConfig]
    sweep_id: str
    origin: Origin | None = None
    gpus: Sequence[str] = ()
    """The devices that the workers of one machine share out."""
    tracks: bool = True
    """Whether jobs go to the configured logger."""
    threads: int | None = None
    """A job's share of the cores, where jobs run side by side without a launcher."""
    parent: int = field(default_factory=os.getpid)

    def attempt(self, overrides: Job, configure: Callable[[], JobConfig]) -> Outcome:
        """Run the job that `configure` gives."""
        from neurank.study.job.running import (
            run_job,  # A process that only starts workers is spared it.
        )

        try:
            with interruptible():
                config = configure()
                config = replace(config, threads=self.threads or config.threads or cores())
                config = config if self.tracks else replace(config, logger={})
                inputs = _inputs(*self._source(config))
                folders = self.composer.config_dirs
                job, fresh = run_job(config, overrides, folders, inputs, self.origin)
        except UnsupportedError as error:
            return Outcome(overrides, "not applicable", str(error))
        except (NeurankError, OSError) as error:
            return Outcome(overrides, "failed", str(error))
        except MemoryError:
            return Outcome(overrides, "failed", OUT_OF_MEMORY)
        except Exception as error:
            if type(error).__name__ == "UncompletedJobError":  # submitit's, from a signal handler.
                return Outcome(overrides, "failed", OUT_OF_TIME)
            # A fault in code, maybe the user's own: its traceback is the message.
            return Outcome(overrides, "failed", traceback.format_exc())
        return outcome_of(overrides, config, job, fresh)

    def finished(self, overrides: Job, configure: Callable[[], JobConfig]) -> Outcome | None:
        """The outcome of a job that would be skipped. In a new folder, no data is read for it."""
        with suppress(Exception):  # The job meets the error again, and reports it.
            config = configure()
            if any(Path(config.out).glob("*/metrics.json")):
                from neurank.study.job.running import stored_job

                inputs = _inputs(*self._source(config))
                if job := stored_job(config, overrides, self.composer.config_dirs, inputs):
                    return outcome_of(overrides, config, job, fresh=False)
        return None

    def room(self, config: JobConfig, jobs: int, on_gpu: bool) -> tuple[int, int]:
        """How many jobs on the data of `config` can run at once, and the threads of each."""
        most = config.threads or cores()
        if min(jobs, most) == 1 or os.name != "posix":
            return 1, most
        memory = min(usable_memory(), free_gpu_memory()) if on_gpu else usable_memory()
        data = _read(*self._source(config)).data
        devices = _devices(config.trainer)
        processes = max(1, min(jobs, most // devices, memory // (devices * _need(data))))
        if processes > 1:
            _read.cache_clear()  # Only the workers need the data.
        return processes, most // processes

    def _source(self, config: JobConfig) -> tuple[str, str, str]:
        return json.dumps(config.data), config.cache, self.sweep_id

    def __call__(self, config: DictConfig) -> str:
        """Hydra's task function, which returns the job's folder.

        The outcome also goes to a file, which outlasts a dying launcher.
        """
        hydra = HydraConfig.get()
        if os.getpid() != self.parent:
            redirect_caches()
            keep_threads_within_grant()
            show_notes(bars=False)
            self.composer.make_importable()
            if _devices(config.get("trainer") or {}) == 1:
                claim_gpu(Path(hydra.sweep.dir), tuple(self.gpus))
        outcome = self.attempt(list(hydra.overrides.task), lambda: self.composer.parse(config))
        with whole_file(outcome_file(hydra.sweep.dir, hydra.job.num)) as draft:
            draft.write_text(json.dumps(asdict(outcome)))
        if not outcome.has_folder:
            raise NeurankError(outcome.detail)  # Hydra hands it to the callbacks.
        return outcome.detail


def outcome_file(folder: str | Path, number: int) -> Path:
    """Where a launcher's worker writes how the job with this number ended."""
    return Path(folder, f"{number}.outcome")


def read_outcome(file: Path) -> Outcome | None:
    """What a worker wrote, if it has."""
    with suppress(FileNotFoundError):
        return Outcome(**json.loads(file.read_bytes()))
    return None


def _devices(trainer: Mapping[str, Any]) -> int:
    """How many processes a fit takes."""
    devices = trainer.get("devices")
    if devices == -1:
        return max(1, len(visible_gpus()))
    if isinstance(devices, int):
        return max(1, devices)
    return max(1, len(re.findall(r"\d+", str(devices))))  # A list of GPUs, or auto.


@lru_cache(maxsize=1)
def _read(data: str, cache: str, sweep_id: str) -> Reading:
    """Data is read once per sweep and process."""
    return read_cached(json.loads(data), cache)


@lru_cache(maxsize=1)
def _inputs(data: str, cache: str, sweep_id: str) -> "Inputs":
    """Its digest is computed once too."""
    from neurank.study.job.inputs import Inputs

    return Inputs(*_read(data, cache, sweep_id))


def _need(data: Any) -> int:
    """The bytes that a job on this data is expected to need."""
    if isinstance(data, RankingSet) and is_mapped(matrix := data.matrix):
        # The libraries, a fold's copy and the ranker's own, and the ids and scores.
        return 10**9 + 2 * matrix.nbytes + 200 * len(matrix)
    digest(data)  # It touches the tables that a reader has only mapped to memory.
    return LIBRARY_BYTES + GROWTH * peak_memory()
