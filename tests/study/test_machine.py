import os

import joblib
import pytest

from neurank import machine
from neurank.study.config.composer import Composer, compose
from neurank.study.sweeps import worker
from neurank.study.sweeps.worker import Worker

GB = 2**30


VERSION_1 = {
    "memory/job/memory.limit_in_bytes": 4 * GB,
    "memory/job/memory.usage_in_bytes": 4 * GB,
    "memory/job/memory.stat": f"active_file 5\ntotal_active_file {GB}\ntotal_inactive_file {GB}",
}
VERSION_2 = {
    "job/step/memory.max": "max",
    "job/memory.max": 7 * GB,
    "job/memory.current": 6 * GB,
    "job/memory.stat": f"anon {3 * GB}\nfile {3 * GB}\nshmem {GB}\ninactive_file {2 * GB}",
}


@pytest.mark.parametrize(
    ("cgroup", "files", "expected"),
    [
        ("0::/", {"memory.max": "max"}, 8 * GB),
        ("0::/job/step", VERSION_2, 3 * GB),
        ("5:cpu:/a\n4:memory:/job", VERSION_1, 2 * GB),
    ],
)
def test_memory_is_the_least_of_what_is_free_and_of_what_each_limit_leaves(
    tmp_path, monkeypatch, cgroup, files, expected
):
    files = files | {"meminfo": "MemFree: 1 kB\nMemAvailable:    8388608 kB", "self/cgroup": cgroup}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    for root in ("PROC", "CGROUPS"):
        monkeypatch.setattr(machine, root, tmp_path)
    assert machine.usable_memory() == expected


@pytest.mark.parametrize(
    ("jobs", "threads", "memory", "expected"),
    [
        (20, "null", 99, (8, 1)),
        (3, "null", 99, (3, 2)),
        (20, "null", 10, (2, 4)),
        (20, "null", 1, (1, 8)),
        (20, "2", 99, (2, 1)),
        (20, "1", 99, (1, 1)),
    ],
)
def test_jobs_share_the_cores_as_far_as_memory_allows(monkeypatch, jobs, threads, memory, expected):
    monkeypatch.setattr(worker, "cores", lambda: 8)
    monkeypatch.setattr(worker, "peak_memory", lambda: GB)
    monkeypatch.setattr(worker, "usable_memory", lambda: memory * GB)
    config = compose([f"threads={threads}", "data.people=5", "data.venues=50"])
    assert Worker(Composer(), "sweep").room(config, jobs, on_gpu=False) == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"OMP_NUM_THREADS": "64", "SLURM_CPUS_PER_TASK": "4"}, 4),
        ({"OMP_NUM_THREADS": "64", "SLURM_CPUS_ON_NODE": "3"}, 3),
        ({"OMP_NUM_THREADS": "2", "SLURM_CPUS_PER_TASK": "4"}, 2),
        ({"OMP_NUM_THREADS": "64"}, 16),
    ],
)
def test_a_variable_lowers_the_granted_cores_and_never_raises_them(
    monkeypatch, variables, expected
):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "environ", dict(variables))
    assert machine.cores() == expected
    machine.keep_threads_within_grant()
    assert os.environ["OMP_NUM_THREADS"] == str(expected)
