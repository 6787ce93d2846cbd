"""Time and memory of retrieving from a catalogue and reranking, on simulated ratings.

python experiments/benchmarks/whole_catalogue/run.py PEOPLE [PEOPLE ...] [OVERRIDE ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

FILMS, RATINGS_EACH, FEWEST = 87_585, 159, 20
"""The shape of MovieLens 32M, which has 200,948 people."""
GENRES = 18
JOB = ("data=movielens", "data.holdout.kind=leave_one_out", "features=collaborative")
JOB += ("ranker=linear", "metric=ndcg@10", "threads=1")


def simulate(folder: Path, people: int) -> pl.DataFrame:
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
    return ratings


def measure(people: int, overrides: list[str]) -> str:
    """A row of the table. The job has its own process, so that the simulation does not count."""
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
        ratings = simulate(Path(data), people)
        sizes = people, len(ratings), ratings["movieId"].n_unique()
        command = ["neurank", "run", *JOB, f"data.path={data}", f"out={out}", *overrides]
        job = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("The job failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    figures = *(f"{size:,}" for size in sizes), f"{usage.ru_utime + usage.ru_stime:.0f}"
    return f"| {' | '.join(figures)} | {peak:.1f} |"


def main() -> None:
    overrides = [word for word in sys.argv[1:] if not word.isdecimal()]
    print("| People | Ratings | Rated films | CPU seconds | Peak GB |\n|--:|--:|--:|--:|--:|")
    for people in (int(word) for word in sys.argv[1:] if word.isdecimal()):
        print(measure(people, overrides), flush=True)


if __name__ == "__main__":
    main()
