"""Time neurank's LETOR reader and scikit-learn's on one file, each in a process of its own."""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from generate import ROWS, generate


def measure(reader: str, path: Path) -> tuple[float, int, int]:
    """CPU seconds of reading, the process's peak bytes, and the bytes of a float32 matrix."""
    if reader == "neurank":
        from neurank.data.letor import read_letor

        start = time.process_time()
        rows, columns = read_letor(path).matrix.shape
    else:
        from sklearn.datasets import load_svmlight_file

        # Without query ids, which it collects in quadratic time.
        start = time.process_time()
        rows, columns = load_svmlight_file(path, dtype="float32")[0].shape
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        time.process_time() - start,
        peak * (1 if sys.platform == "darwin" else 1024),
        4 * rows * columns,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a LETOR file; a simulated one is made if absent")
    parser.add_argument("--rows", type=int, default=ROWS, help="the size of a simulated file")
    parser.add_argument("--readers", nargs="+", default=["neurank", "scikit-learn"])
    arguments = parser.parse_args()
    if not arguments.file.exists():
        generate(arguments.file, arguments.rows)
    print(f"{arguments.file}: {arguments.file.stat().st_size / 1e9:.2f} GB")
    seconds = {}
    for reader in arguments.readers:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds[reader], peak, matrix = pool.submit(measure, reader, arguments.file).result()
        memory = f"peak {peak / 1e9:.2f} GB, {peak / matrix:.2f} times the matrix"
        print(f"{reader}: {seconds[reader]:.1f} CPU seconds, {memory}", flush=True)
    if len(seconds) == 2:
        print(f"neurank is {seconds['scikit-learn'] / seconds['neurank']:.1f} times as fast")


if __name__ == "__main__":
    main()
