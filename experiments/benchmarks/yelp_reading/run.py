"""CPU time and peak memory of reading Yelp's files: one city against everything."""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from neurank.data.yelp import read_yelp


def measure(folder: Path, city: str | None) -> tuple[int, int, float, float]:
    """Reviews kept, requests, CPU seconds and the process's peak gigabytes."""
    start = time.process_time()
    [collection] = read_yelp(folder, city=city).collections
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return len(collection.reviews), len(collection.requests), seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Yelp's files, or those of generate.py")
    parser.add_argument("--city", default="City 1")
    args = parser.parse_args()
    size = sum(file.stat().st_size for file in args.folder.glob("*.json*")) / 1e9
    print(f"{size:.2f} GB of files\n\n| Kept | Reviews | Requests | CPU seconds | Peak GB |")
    print("|---|---|---|---|---|")
    results = []
    for city in (args.city, None):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            results.append(fresh.submit(measure, args.folder, city).result())
        print("| {} | {:,} | {:,} | {:.1f} | {:.2f} |".format(city or "All", *results[-1]))
    one, everything = results
    print(f"| Ratio | | | {everything[2] / one[2]:.1f} | {everything[3] / one[3]:.1f} |")


if __name__ == "__main__":
    main()
