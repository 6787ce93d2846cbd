"""Submit a sweep's jobs to Slurm, and follow them from this command or from a later one.

Hydra's launcher would wait for each job in `sacct`, which never lists a task that was cancelled
before it started. So we submit the launcher ourselves, and ask `squeue` what is left.
"""

import logging
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra.core.singleton import Singleton

from neurank.errors import FileError, NeurankError
from neurank.io.checksums import digest, read_checked, write_checked
from neurank.machine import THREADS_AS_GIVEN, environment
from neurank.study.job.outcome import Job, Outcome
from neurank.study.sweeps.worker import outcome_file, read_outcome

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0
"""The seconds between two looks at the queue, which grow while the sweep waits."""
GRACE_SECONDS = 15.0
"""How long a task's outcome may take to show on a shared file system after the task has ended."""
OUTDATED = "Its code or inputs changed after it was submitted. Run the sweep again."

log = logging.getLogger(__name__)


class StillQueuedError(NeurankError):
    """The command leaves, while some of its jobs wait or run."""


@dataclass(frozen=True)
class Task:
    """A job that was submitted."""

    id: str
    outcome_file: str
    logs: str

    def outcome(self) -> Outcome | None:
        return read_outcome(Path(self.outcome_file))


@dataclass
class SlurmQueue:
    """The tasks of one sweep. Each is on record until a command has seen the whole sweep end.

    Args:
        records: The folder that keeps the records.
        source: What decides a job's configuration besides its overrides.
        finished: Gives a job's outcome if its result is stored and up to date.
        detach: Whether to leave once the jobs are submitted.
    """

    records: Path
    source: str
    finished: Callable[[Job], Outcome | None]
    detach: bool = False
    submitted: list[Any] = field(default_factory=list)
    """submitit's handles on the tasks that this command submitted."""
    _seen: list[Job] = field(default_factory=list)

    def outcomes(self, launcher: Any, jobs: list[Job], first: int) -> Iterator[Outcome]:
        """Each job's outcome. Only one that is neither finished nor in the queue is submitted."""
        self._seen += jobs
        queued = queued_ids()
        waiting: dict[Task, Job] = {}
        new: dict[int, Job] = {}
        for number, job in enumerate(jobs, first):
            task = self._recorded(job)
            outcome = task.outcome() if task else None
            if task and not outcome and task.id in queued:
                waiting[task] = job
            elif outcome and not outcome.has_folder:
                yield outcome
            elif stored := self.finished(job):
                yield replace(stored, status=outcome.status) if outcome else stored
            else:
                if task and not outcome:
                    log.info("Task %s left no result; see %s.", task.id, task.logs)
                new[number] = job
        earlier = set(waiting)
        waiting |= self._submit(launcher, new)
        if waiting and self.detach:
            raise StillQueuedError(_how_to_go_on(waiting))
        try:
            for task, outcome in _as_they_end(waiting):
                if task in earlier and outcome.has_folder and not self.finished(outcome.overrides):
                    outcome = Outcome(outcome.overrides, "failed", OUTDATED)
                yield outcome
        except KeyboardInterrupt:
            raise NeurankError(f"Interrupted. {_how_to_go_on(waiting)}") from None

    def forget(self) -> None:
        """Call it when all outcomes are in. The next command then tries the failed jobs again."""
        for job in self._seen:
            self._record(job).unlink(missing_ok=True)

    def _record(self, job: Job) -> Path:
        return self.records / f"{digest(self.source, sorted(job))[:24]}.json"

    def _recorded(self, job: Job) -> Task | None:
        with suppress(FileError):
            return Task(**read_checked(self._record(job)))
        return None

    def _submit(self, launcher: Any, jobs: dict[int, Job]) -> dict[Task, Job]:
        if not jobs:
            return {}
        tasks, handles = {}, _submit_array(launcher, jobs)
        for (number, job), handle in zip(jobs.items(), handles, strict=True):
            outcome = outcome_file(launcher.config.hydra.sweep.dir, number)
            task = Task(handle.job_id, str(outcome), str(handle.paths.folder))
            write_checked(self._record(job), asdict(task))
            tasks[task] = job
        log.info("Submitted %d to Slurm, as job %s.", len(tasks), _arrays(tasks))
        self.submitted += handles
        return tasks


def queued_ids() -> set[str]:
    """This user's tasks that wait or run."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    # Variables such as SQUEUE_STATES would hide tasks.
    variables = {name: value for name, value in os.environ.items() if "SQUEUE_" not in name}
    try:
        answer = subprocess.run(command, capture_output=True, text=True, env=variables, check=False)
    except FileNotFoundError:
        raise NeurankError(
            "Slurm's squeue is not on this machine. Run the command on a login node of the "
            "cluster, or try it here with hydra/launcher=submitit_local."
        ) from None
    if answer.returncode:
        raise NeurankError(f"Slurm does not answer: {answer.stderr.strip()}")
    return set(answer.stdout.split())


def _submit_array(launcher: Any, jobs: dict[int, Job]) -> list[Any]:
    """What Hydra's `SlurmLauncher.launch` does before it waits."""
    import submitit
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

    common = BaseQueueConf.__dataclass_fields__
    settings = {
        name if name in common else f"slurm_{name}": value
        for name, value in launcher.params.items()
    }
    folder, requeues = settings.pop("submitit_folder"), settings.pop("slurm_max_num_timeout")
    calls = [
        (job, "hydra.sweep.dir", number, f"job_id_for_{number}", Singleton.get_state())
        for number, job in jobs.items()
    ]
    try:
        executor = submitit.AutoExecutor(folder, "slurm", slurm_max_num_timeout=requeues)
        executor.update_parameters(**settings)
        with environment(THREADS_AS_GIVEN):
            return executor.map_array(launcher, *zip(*calls, strict=True))
    except RuntimeError as error:
        raise NeurankError(f"Slurm took no job: {str(error).strip()}") from error


def _as_they_end(waiting: dict[Task, Job]) -> Iterator[tuple[Task, Outcome]]:
    """The tasks with their outcomes. Each is taken out of `waiting`."""
    pause = FIRST_PAUSE
    last_queued = dict.fromkeys(waiting, time.monotonic())
    while waiting:
        time.sleep(pause)
        pause = min(1.2 * pause, LONGEST_PAUSE)
        try:
            queued = queued_ids()
        except NeurankError as error:  # Tasks run on while the controller restarts.
            log.warning("%s", error)
            queued = {task.id for task in waiting}
        for task, job in list(waiting.items()):
            if task.id in queued:
                last_queued[task] = time.monotonic() + pause  # It may be until the next look.
            outcome = task.outcome()
            if not outcome and time.monotonic() > last_queued[task] + GRACE_SECONDS:
                outcome = Outcome(job, "failed", _without_result(task))
            if outcome:
                del waiting[task]
                yield task, outcome


def _without_result(task: Task) -> str:
    return (
        "The job was cancelled, killed or reached its time limit; see the logs in "
        f"{Path(task.logs).parent}. Run the sweep again to resume."
    )


def _how_to_go_on(waiting: dict[Task, Job]) -> str:
    return (
        f"Jobs in Slurm's queue: {len(waiting)}. Run the same command again to collect their "
        f"results, or `scancel {_arrays(waiting)}` to stop them."
    )


def _arrays(tasks: dict[Task, Job]) -> str:
    return " ".join(sorted({task.id.partition("_")[0] for task in tasks}))
