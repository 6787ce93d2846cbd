"""Give each worker on one machine a GPU of its own, without importing PyTorch."""

import itertools
import os
import shutil
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """The CUDA devices that this process may use."""
    if VISIBLE in os.environ:
        return [name.strip() for name in os.environ[VISIBLE].split(",") if name.strip()]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return listing.stdout.split() if listing.returncode == 0 else []


@lru_cache(maxsize=1)
def claim_gpu(folder: Path, gpus: tuple[str, ...]) -> BaseFileLock | None:
    """Show this process only the first GPU that no other worker of the sweep in `folder` holds.

    Workers beyond the number of GPUs share them evenly. The claim is a lock, which the cache
    holds until the process ends. A process that its launcher gave no GPU gets none.
    """
    if len(gpus) > 1 and os.environ.get(VISIBLE) != "":
        for slot in itertools.count():
            lock = FileLock(folder / f"gpu{slot}.lock")
            with suppress(Timeout):
                lock.acquire(blocking=False)
                os.environ[VISIBLE] = gpus[slot % len(gpus)]
                return lock
    return None
