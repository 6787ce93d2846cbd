"""Time and memory of retrieving from a catalogue and reranking, on simulated ratings, on Linux.

python experiments/benchmarks/whole_catalogue/run.py PEOPLE [PEOPLE ...] [OVERRIDE ...]
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

FILMS, RATINGS_EACH, FEWEST = 87_585, 159, 20
"""The shape of MovieLens 32M, which has 200,948 people."""
GENRES = 18
JOB = ("data=movielens", "data.holdout.kind=leave_one_out", "features=collaborative")
JOB += ("ranker=linear", "metric=ndcg@10", "threads=1")
TRAINING_SHARE = 25_000 / 200_948
"""The share of the people who train the ranker at the full size."""
SHORT_OF_MEMORY = """
import sys, neurank.io.spill, neurank.cli.main
neurank.io.spill.usable_memory = lambda: 0
sys.exit(neurank.cli.main.main(sys.argv[1:]))
"""
"""Runs a job whose matrices lie in files, as they do at the full size in 24 GB."""


def simulate(folder: Path, people: int) -> tuple[int, int]:
    """Write a MovieLens folder. Popularity has a long tail, and each person a favourite genre."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(sigma=1.2, size=people)
    counts = FEWEST + ((RATINGS_EACH - FEWEST) * activity / activity.mean()).astype(int)
    person = np.arange(people).repeat(2 * counts)  # Twice as many, as repeated draws are dropped.
    odds = (500 + np.arange(FILMS)) ** -2.0
    films = rng.choice(FILMS, len(person), p=odds / odds.sum())
    favourites = films - films % GENRES + person % GENRES
    films = np.where(rng.random(len(person)) < 0.3, favourites, films).clip(max=FILMS - 1)
    ratings = pl.DataFrame({"userId": person, "movieId": films}).unique(maintain_order=True)
    own = ratings["userId"].to_numpy()
    ratings = ratings.with_columns(
        rating=rng.integers(1, 11, len(own)) / 2,
        timestamp=rng.integers(10**9, 16 * 10**8, people)[own] + rng.integers(10**7, size=len(own)),
    ).filter(pl.int_range(pl.len()).over("userId") < pl.Series(counts[own]))
    ratings.write_csv(folder / "ratings.csv")
    second = rng.integers(GENRES, size=FILMS)
    listed = [f"genre {film % GENRES}|genre {other}" for film, other in enumerate(second)]
    pl.DataFrame({"movieId": range(FILMS), "genres": listed}).write_csv(folder / "movies.csv")
    return len(ratings), ratings["movieId"].n_unique()


def held_bytes(process: int) -> int:
    """Its resident memory without mapped files, whose pages the system can take back."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def measure(people: int, overrides: list[str]) -> str:
    """A row of the table. The job has its own process, so that the simulation does not count."""
    training = f"data.holdout.training_people={round(people * TRAINING_SHARE)}"
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
        sizes = people, *simulate(Path(data), people)
        job = [*JOB, training, f"data.path={data}", f"out={out}", *overrides]
        process = subprocess.Popen([sys.executable, "-c", SHORT_OF_MEMORY, "run", *job], stdout=2)
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, held_bytes(process.pid))
            time.sleep(0.05)
    _, status, usage = ended
    if status:
        sys.exit("The job failed.")
    figures = *(f"{size:,}" for size in sizes), f"{usage.ru_utime + usage.ru_stime:.0f}"
    return f"| {' | '.join(figures)} | {peak / 1e9:.1f} |"


def main() -> None:
    overrides = [word for word in sys.argv[1:] if not word.isdecimal()]
    print("| People | Ratings | Rated films | CPU seconds | Peak GB |\n|--:|--:|--:|--:|--:|")
    for people in (int(word) for word in sys.argv[1:] if word.isdecimal()):
        print(measure(people, overrides), flush=True)


if __name__ == "__main__":
    main()
