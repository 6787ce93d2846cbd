"""Peak memory of a whole `neurank run` on MSLR-WEB30K's shape and on a million reviews.

Each job is a new process, and they share a cache, so only the first parses the files. Linux only.
"""

import argparse
import multiprocessing
import re
import threading
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from neurank import progress
from neurank.cli.main import main as neurank

JOBS = {
    "linear": ["data=letor", "ranker=linear"],
    "lambdamart": ["data=letor", "ranker=lambdamart", "ranker.num_iterations=10"],
    "ranknet": ["data=letor", "ranker=ranknet", "ranker.epochs=2"],
    "listnet": ["data=letor", "ranker=listnet", "ranker.epochs=2"],
    "deep": ["data=letor", "ranker=deep", "ranker.epochs=1"],
    "full": ["data=yelp", "features=full", "ranker=linear"],
}
PARTS = {"train.txt": 0.6, "vali.txt": 0.8, "test.txt": 1}


def cut(file: Path, folder: Path) -> None:
    """Cut a LETOR file, between queries, into the three parts of a fold."""
    size, line = file.stat().st_size, b""
    with file.open("rb") as whole:
        for name, end in PARTS.items():
            with (folder / name).open("wb") as part:
                part.write(line)
                while (room := min(int(end * size) - whole.tell(), 1 << 24)) > 0:
                    part.write(whole.read(room))
                part.write(whole.readline() + (last := whole.readline()))
                while (line := whole.readline()) and line.split()[1] == last.split()[1]:
                    part.write(line)


def gigabytes(name: str) -> float:
    """A figure of this process's memory."""
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-9


def measure(overrides: list[str]) -> str:
    """Run the command in this process, noting when its progress bars count a step."""
    stamps, track, private = defaultdict(list), progress.track, []

    def stamping(items, title, *rest, **named):
        for item in track(items, title, *rest, **named):
            stamps[title].append(time.process_time())
            yield item

    def watch() -> None:
        while True:
            private.append(gigabytes("RssAnon"))
            time.sleep(0.02)

    progress.track = stamping
    threading.Thread(target=watch, daemon=True).start()
    with TemporaryDirectory() as out:
        if neurank(["run", *overrides, f"out={out}"]):
            raise RuntimeError("The job failed.")
    steps = np.diff(stamps["Trees"] + stamps["Epochs"])
    step = f"{steps.mean():.1f}" if len(steps) else ""
    seconds = f"{stamps['Folds'][0]:.0f} | {time.process_time():.0f} | {step}"
    return f"{gigabytes('VmHWM'):.2f} | {max(private):.2f} | {seconds}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--letor", type=Path, help="a fold's folder, or a file to cut into one")
    parser.add_argument("--yelp", type=Path, help="a folder of Yelp's files")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=[*JOBS])
    arguments = parser.parse_args()
    print("| Job | Peak GB | Private GB | CPU seconds to start | In all | A tree or an epoch |")
    print("|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as fold, TemporaryDirectory() as cache:
        paths = {"data=letor": arguments.letor, "data=yelp": arguments.yelp}
        if arguments.letor and arguments.letor.is_file():
            cut(arguments.letor, Path(fold))
            paths["data=letor"] = fold
        for name in arguments.jobs:
            if path := paths[JOBS[name][0]]:
                overrides = [*JOBS[name], f"data.path='{path}'", f"cache={cache}", "threads=1"]
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    print(f"| `{name}` | {fresh.submit(measure, overrides).result()} |", flush=True)


if __name__ == "__main__":
    main()
