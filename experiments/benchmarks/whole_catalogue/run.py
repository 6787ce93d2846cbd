"""Time and memory of ranking a whole catalogue, on simulated ratings.

python experiments/benchmarks/whole_catalogue/run.py [PEOPLE [ITEMS [RATINGS]]] [OVERRIDE ...]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from neurank.cli.main import main as neurank

GENRES = 18
JOB = ("data=movielens", "features=collaborative", "ranker=linear", "metric=ndcg@10")
JOB += ("data.holdout.negatives=all", "without_personal=false")


def simulate(folder: Path, people: int = 3000, items: int = 10_000, ratings: int = 10**6) -> None:
    """Write a MovieLens folder, with Zipf's popularity and a favourite genre for each person."""
    rng = np.random.default_rng(0)
    genres, activity = rng.integers(GENRES, size=(items, 2)), rng.lognormal(size=people)
    counts = 20 + rng.multinomial(ratings - 20 * people, activity / activity.sum())
    rows = []
    for person, count in enumerate(counts.clip(max=items)):
        odds = np.where(genres[:, 0] == person % GENRES, 8, 1) / (20 + np.arange(items))
        films = rng.choice(items, count, replace=False, p=odds / odds.sum())
        times = rng.integers(10**9, 15 * 10**8) + rng.integers(10**7, size=count)
        stars = rng.integers(1, 11, count) / 2
        rows.append(
            pl.DataFrame({"userId": person, "movieId": films, "rating": stars, "timestamp": times})
        )
    pl.concat(rows).write_csv(folder / "ratings.csv")
    listed = [f"genre {one}|genre {other}" for one, other in genres]
    pl.DataFrame({"movieId": range(items), "genres": listed}).write_csv(folder / "movies.csv")
    print(f"{sum(map(len, rows)):,} simulated ratings by {people:,} people of {items:,} items")


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:] if word.isdecimal()]
    overrides = [word for word in sys.argv[1:] if not word.isdecimal()]
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
        simulate(Path(data), *sizes)
        start = time.process_time()
        if neurank(["run", *JOB, f"data.path={data}", f"out={out}", *overrides]):
            sys.exit(1)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(f"{time.process_time() - start:.0f} CPU seconds, {peak:.1f} GB at the peak")


if __name__ == "__main__":
    main()
