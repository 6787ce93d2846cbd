import pytest

from neurank.study.config.composer import Composer, compose
from neurank.study.sweeps import machine, worker
from neurank.study.sweeps.worker import Worker

GB = 2**30


@pytest.mark.parametrize(
    ("cgroup", "files", "expected"),
    [
        ("0::/", {"memory.max": "max"}, 8 * GB),
        ("0::/job/step", {"job/memory.max": GB, "job/step/memory.max": "max"}, GB),
        ("5:cpu:/a\n4:memory:/job", {"memory/job/memory.limit_in_bytes": 2 * GB}, 2 * GB),
    ],
)
def test_memory_is_the_least_of_what_is_free_and_of_every_limit(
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
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setattr(worker, "peak_memory", lambda: GB)
    monkeypatch.setattr(worker, "usable_memory", lambda: memory * GB)
    config = compose([f"threads={threads}", "data.people=5", "data.venues=50"])
    assert Worker(Composer(), "sweep").room(config, jobs, on_gpu=False) == expected
