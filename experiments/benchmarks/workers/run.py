"""Time one sweep with one worker and with two, each on one thread, and compare their scores."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("overrides", nargs="+", help="the sweep")
parser.add_argument("--keep", type=Path, help="a new folder to keep the results in")
arguments = parser.parse_args()

neurank = Path(sys.executable).with_name("neurank")
one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
launchers = {"one": [], "two": ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]}
seconds, runs = {}, {}
with tempfile.TemporaryDirectory() as scratch:
    for name, launcher in launchers.items():
        out, start = (arguments.keep or Path(scratch)) / name, time.perf_counter()
        command = [neurank, "run", "-m", *arguments.overrides, *launcher, "threads=1", f"out={out}"]
        subprocess.run(command, env=os.environ | one_thread, check=True, stdout=subprocess.DEVNULL)
        seconds[name] = time.perf_counter() - start
        runs[name] = {path.parent.name: path.read_bytes() for path in out.glob("*/run.txt")}

print(f"{len(runs['one'])} jobs: one worker {seconds['one']:.0f} s, two {seconds['two']:.0f} s")
print(f"Two are {seconds['one'] / seconds['two']:.2f} times faster.")
print("Every run is the same." if runs["one"] == runs["two"] else "THE RUNS DIFFER.")
sys.exit(runs["one"] != runs["two"])
