"""Which jobs may use a GPU, and a GPU for each worker, without asking PyTorch."""

import itertools
import os
import shutil
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from neurank.study.config.nodes import leaves, with_defaults
from neurank.study.config.schema import JobConfig

VISIBLE = "CUDA_VISIBLE_DEVICES"
DEVICE_SETTINGS = ("accelerator", "device", "device_type", "task_type")
"""What Lightning, encoders, XGBoost, LightGBM and CatBoost call the choice of a device."""


def visible_gpus() -> list[str]:
    """The CUDA devices that this process may use."""
    if VISIBLE in os.environ:
        names = (name.strip() for name in os.environ[VISIBLE].split(","))
        # CUDA ignores the names after an invalid one.
        return list(itertools.takewhile(lambda name: name not in ("", "-1"), names))
    return _ask_driver("uuid")


def free_gpu_memory() -> int:
    """The free bytes of the first visible GPU, which a job takes, or 0 if the driver is silent."""
    answer = _ask_driver("memory.free", f"--id={visible_gpus()[0]}")
    return int(answer[0]) << 20 if answer and answer[0].isdigit() else 0


def _ask_driver(field: str, *options: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits", *options]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return listing.stdout.split() if listing.returncode == 0 else []


def may_use_gpu(config: JobConfig) -> bool:
    """Whether a part of the job has a device other than the CPU, or is a user's own code."""
    on_cpu = {"ranker.accelerator"} if config.trainer.get("accelerator") == "cpu" else set()
    for group in ("ranker", "features", "encoder"):
        for leaf in leaves(with_defaults(getattr(config, group), group), group):
            name, value = leaf.key.rpartition(".")[2], str(leaf.value).lower()
            if name == "_target_" and not value.startswith(("neurank.", "sklearn.")):
                return True
            if name in DEVICE_SETTINGS and value != "cpu" and leaf.key not in on_cpu:
                return True
    return False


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
