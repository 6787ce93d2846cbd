"""The cores and the memory that this process may use."""

import os
import re
from contextlib import suppress
from pathlib import Path

import joblib

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
PROC, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")


def cores() -> int:
    """The number of cores that this process may use."""
    for variable in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"):
        with suppress(KeyError, ValueError):
            return max(1, int(os.environ[variable]))
    return int(joblib.cpu_count())


def peak_memory() -> int:
    """The most bytes that this process has held."""
    with suppress(OSError, IndexError):  # Linux's `getrusage` also counts the parent's.
        return _size(PROC / "self/status", "VmHWM")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def usable_memory() -> int:
    """The available bytes, within the limit of a container or a Slurm job.

    Where the system does not say how much is available, half of the memory is taken to be.
    """
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2]
    with suppress(OSError, IndexError):
        sizes = [_size(PROC / "meminfo", "MemAvailable")]
        for own in re.findall(r"(?m)^\d+:(?:memory)?:(.*)", (PROC / "self/cgroup").read_text()):
            for group in (f".{path}" for path in (own, *Path(own).parents)):
                for file in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # Without a limit, it holds "max".
                        sizes.append(int((CGROUPS / file).read_text()))
    return min(sizes)


def _size(file: Path, name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+) kB", file.read_text())[0])
