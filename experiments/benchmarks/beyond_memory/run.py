"""A whole job on a LETOR file, under a cap on memory and without one. Linux only.

The cap is a cgroup below this process's own, or below --cgroup, which you must be able to write to.
"""

import argparse
import multiprocessing
import os
import re
import runpy
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

JOB = ["data=letor", "ranker=ranknet", "ranker.epochs=2", "threads=1"]


def simulate(folder: Path, rows: int) -> None:
    scripts = Path(__file__).parent.parent / "real_sizes"
    folder.mkdir(parents=True)
    runpy.run_path(str(scripts / "generate.py"))["generate"](folder / "all", rows)
    runpy.run_path(str(scripts / "run.py"))["cut"](folder / "all", folder)
    (folder / "all").unlink()


def own_cgroup() -> Path:
    groups = Path("/proc/self/cgroup").read_text()
    if version_1 := re.search(r":memory:/(.*)", groups):
        return Path("/sys/fs/cgroup/memory", version_1[1])
    return Path("/sys/fs/cgroup", re.findall(r"0::/(.*)", groups)[0])


@contextmanager
def capped(parent: Path, size: int) -> Iterator[Path]:
    """A cgroup whose limit covers the cached pages of files too, and that may not swap."""
    group = parent / f"neurank-benchmark-{os.getpid()}"
    group.mkdir()
    try:
        version_1 = (group / "memory.limit_in_bytes").exists()
        (group / ("memory.limit_in_bytes" if version_1 else "memory.max")).write_text(str(size))
        (group / ("memory.swappiness" if version_1 else "memory.swap.max")).write_text("0")
        yield group
    finally:
        group.rmdir()


def figure(file: str, name: str) -> int:
    return int(re.findall(rf"(?m)^{name}:\s*(\d+)", Path("/proc/self", file).read_text())[0])


def clock() -> float:
    """The wall clock, with waits for the disk, but less the waits for a core that others use."""
    return time.monotonic() - int(Path("/proc/self/schedstat").read_text().split()[1]) / 1e9


def measure(overrides: list[str], group: Path | None) -> dict[str, float]:
    """Run the command in this process, noting when its progress bars count a step."""
    if group:
        (group / "cgroup.procs").write_text(str(os.getpid()))
    from neurank import progress
    from neurank.cli.main import main as neurank

    stamps, track, held = defaultdict(list), progress.track, [0]

    def stamping(items, title, *rest, **named):
        for item in track(items, title, *rest, **named):
            stamps[title].append(clock())
            yield item

    def watch() -> None:
        while True:
            held.append(figure("status", "RssAnon"))
            time.sleep(0.05)

    progress.track = stamping
    threading.Thread(target=watch, daemon=True).start()
    started = clock()
    if neurank(["run", *overrides]):
        raise RuntimeError("The job failed.")
    return {
        "Reading and caching, seconds": stamps["Folds"][0] - started,
        "An epoch, seconds": stamps["Epochs"][1] - stamps["Epochs"][0],
        "The whole job, seconds": clock() - started,
        "Its CPU seconds": time.process_time(),
        "Most private memory, GB": max(held) * 1024e-9,
        "Read from disk, GB": figure("io", "read_bytes") * 1e-9,
    }


def job(files: list[Path], group: Path | None) -> tuple[dict[str, float], bytes]:
    """Its figures and its run file. The data is first dropped from the page cache."""
    for file in files:
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    folder = files[0].parent
    with TemporaryDirectory(dir=folder.parent) as out:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            overrides = [*JOB, f"data.path='{folder}'", f"out='{out}'"]
            figures = fresh.submit(measure, overrides, group).result()
        return figures, next(Path(out).glob("*/run.txt")).read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fold", type=Path, help="a folder with train.txt, vali.txt and test.txt")
    parser.add_argument("--times", type=float, default=3, help="the files' size over the cap")
    parser.add_argument("--cgroup", type=Path, default=own_cgroup())
    parser.add_argument("--simulate", type=int, metavar="ROWS", help="first make such a folder")
    arguments = parser.parse_args()
    if arguments.simulate:
        simulate(arguments.fold, arguments.simulate)
    files = sorted(arguments.fold.resolve().glob("*.txt"))
    size = sum(file.stat().st_size for file in files)
    with capped(arguments.cgroup, int(size / arguments.times)) as group:
        under_cap, capped_run = job(files, group)
    free, free_run = job(files, None)
    print(f"Files of {size / 1e9:.2f} GB under a cap of {size / arguments.times / 1e9:.2f} GB.")
    print("The run files are", "equal." if capped_run == free_run else "DIFFERENT.")
    print("| | No cap | Capped | Ratio |\n|---|--:|--:|--:|")
    for name, value in free.items():
        print(f"| {name} | {value:.3g} | {under_cap[name]:.3g} | {under_cap[name] / value:.2f} |")


if __name__ == "__main__":
    main()
