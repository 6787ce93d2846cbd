"""This process: the cores and the memory that it may use, its environment and its parent."""

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
THREADS_AS_GIVEN = {
    name: os.environ[name] for name in (*THREAD_VARIABLES, "MKL_NUM_THREADS") if name in os.environ
}
"""What the user set, before it was lowered for this machine."""
PROC, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
CGROUP_FILES = (
    ("", "memory.max", "memory.current", "(?:in)?active_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_(?:in)?active_file"),
)
"""For versions 2 and 1: the folder, the limit, the use, and the names of cached files."""


def cores() -> int:
    """The number of cores that this process may use. `OMP_NUM_THREADS` can only lower it."""
    granted = _granted_cores()
    return min(granted, _count("OMP_NUM_THREADS") or granted)


def keep_threads_within_grant() -> None:
    """Lower the variables from which libraries that are yet to load take their threads."""
    for variable in (*THREAD_VARIABLES, "MKL_NUM_THREADS"):
        if _count(variable) > 1:
            os.environ[variable] = str(min(_count(variable), _granted_cores()))


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set some environment variables for the length of a block."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def end_with(parent: int) -> None:
    """Stop this process as soon as the one that started it is gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _granted_cores() -> int:
    """Those of CPU affinity, a container's quota and Slurm's grant."""
    import joblib

    present = int(joblib.cpu_count())
    return min(present, _count("SLURM_CPUS_PER_TASK") or _count("SLURM_CPUS_ON_NODE") or present)


def _count(variable: str) -> int:
    value = os.environ.get(variable, "").strip()
    return int(value) if value.isdecimal() else 0


def peak_memory() -> int:
    """The most bytes that this process has held."""
    with suppress(OSError, IndexError):  # Linux's `getrusage` also counts the parent's.
        return _size(PROC / "self/status", "VmHWM")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def usable_memory() -> int:
    """The available bytes, within what is left of the limit of a container or a Slurm job.

    Where the system does not say how much is available, half of the memory is taken to be.
    """
    with suppress(OSError, IndexError):
        return min([_size(PROC / "meminfo", "MemAvailable"), *_room_in_cgroups()])
    with suppress(AttributeError):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
    return 1 << 62  # Windows says nothing.


def _room_in_cgroups() -> Iterator[int]:
    """Each limit, less what its processes hold. Cached files give way, so they count as free."""
    for own in re.findall(r"(?m)^\d+:(?:memory)?:/(.*)", (PROC / "self/cgroup").read_text()):
        for group in (own, *Path(own).parents):
            for folder, limit, use, cached in CGROUP_FILES:
                place = CGROUPS / folder / group
                with suppress(OSError, ValueError):  # Without a limit, it holds "max".
                    room = int((place / limit).read_text()) - int((place / use).read_text())
                    files = re.findall(rf"(?m)^{cached} (\d+)", (place / "memory.stat").read_text())
                    yield max(0, room + sum(map(int, files)))


def _size(file: Path, name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+) kB", file.read_text())[0])
