"""Time `neurank report` over many job folders, against only reading their files."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from neurank.io.checksums import checksum, write_checked
from neurank.study.job import run
from neurank.study.store import StoredJob

SEEDS = 5
RANKERS = {"listnet": "neural", "lambdamart": "trees"}
REPORT = "import sys; from neurank.cli.main import main; sys.exit(main())"
READ = "import sys; from neurank.study.store import read_jobs; read_jobs(sys.argv[1])"
OPTIONS = (
    "--format text",
    "--format json",
    "--format html",
    "--compare family --test randomisation",
    "--convention trec_eval",
)


def copy(job: StoredJob, number: int, folder: Path) -> None:
    """The job as another configuration's, with noise added to its stored figures."""
    shutil.copytree(job.path, folder)
    noise = np.random.default_rng([number, job.summary.seed]).normal(0, 0.1, len(job.queries))
    queries = job.queries.with_columns((pl.col(list(job.summary.test)) + noise).clip(0, 1))
    queries.write_parquet(folder / "queries.parquet")
    ranker, family = list(RANKERS.items())[number % 2]
    chosen = {"ranker.size": number // 2 + 1}
    summary = dict(job.summary) | {
        "ranker": ranker,
        "family": family,
        "configuration": f"{number:016}",
        "overrides": chosen,
        "settings": job.summary.settings | chosen | {"ranker": ranker},
        "files": {name: checksum(folder / name) for name in job.summary.files},
    }
    write_checked(folder / "metrics.json", summary)


def cpu_seconds(code: str, *arguments: str | Path) -> float:
    """The CPU time of a new Python process, with its start-up."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="such as data=letor data.path=DIR")
    parser.add_argument("--jobs", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        many = Path(scratch, "many")
        settings = ["ranker=linear", "features=ltr_c", *arguments.overrides, f"out={scratch}/real"]
        real = [run(*settings, f"seed={seed}") for seed in range(SEEDS)]
        for number in range(arguments.jobs):
            copy(real[number % SEEDS], number // SEEDS, many / f"job{number}")
        reading = cpu_seconds(READ, many)
        print("| Command | CPU s | Times reading |\n|---|--:|--:|")
        print(f"| Reading the {arguments.jobs} folders | {reading:.1f} | 1.0 |")
        for options in OPTIONS:
            seconds = cpu_seconds(REPORT, "report", many, *options.split())
            print(f"| `report {options}` | {seconds:.1f} | {seconds / reading:.1f} |", flush=True)


if __name__ == "__main__":
    main()
