"""What the cases share: their inputs, ways to time work, and the shape of a result."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[2]
NEURANK = "import sys; from neurank.cli.main import main; sys.exit(main())"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


class Result(NamedTuple):
    """Our seconds, those of what we are set `against`, and the largest ratio that is on target."""

    ours: float
    theirs: float
    against: str
    target: float | None = None
    small: "Result | None" = None
    """The same on a small input."""


class Run(NamedTuple):
    """A process's times, with those of its children, and what it printed."""

    cpu: float
    wall: float
    output: str


class MissingInputError(Exception):
    """A case needs an option that was not given."""


@dataclass(frozen=True)
class Bench:
    """The options of the run, and a scratch folder."""

    scratch: Path
    data_folder: Path | None
    scale: int = 1

    def data(self, name: str) -> Path:
        if not (self.data_folder and (self.data_folder / name).exists()):
            raise MissingInputError(f"--data with {name}")
        return self.data_folder / name

    def folder(self) -> Path:
        """A new, empty folder."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def python(self, *arguments: object, cores: int = 1) -> Run:
        """Run Python on the neurank of this checkout."""
        variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(cores))
        folders = str(CHECKOUT.resolve() / "src"), os.environ.get("PYTHONPATH")
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        command = [sys.executable, *map(str, arguments)]
        cpu, wall = _children_seconds(), time.perf_counter()
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        return Run(_children_seconds() - cpu, time.perf_counter() - wall, done.stdout)

    def neurank(self, *arguments: object, cores: int = 1) -> Run:
        """Run a command, start-up included."""
        return self.python("-c", NEURANK, *arguments, cores=cores)

    def sweep(self, *overrides: str, cores: int = 1) -> Run:
        """Run `neurank run -m` into a new folder."""
        out = f"out={self.folder()}"
        return self.neurank("run", "-m", *overrides, out, cores=cores)


def sized(case: Callable[[Bench, int], Result], warm: bool = True) -> Callable[[Bench], Result]:
    """A case at the size 1, and at ten times the scale. To `warm` is to run it once before."""

    def both(bench: Bench) -> Result:
        if warm:
            case(bench, 1)
        small = case(bench, 1)
        return case(bench, 10 * bench.scale)._replace(small=small)

    return both


def cpu_seconds(work: Callable[[], object]) -> float:
    """The CPU time of a call in this process."""
    start = time.process_time()
    work()
    return time.process_time() - start


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
