"""Time and memory of ranking a whole catalogue, on simulated ratings.

python experiments/benchmarks/whole_catalogue/run.py [PEOPLE [ITEMS [RATINGS]]] [OVERRIDE ...]
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

GENRES = 18
JOB = ("data=movielens", "features=collaborative", "ranker=linear", "metric=ndcg@10")


def simulate(folder: Path, people: int = 5000, items: int = 10_000, ratings: int = 10**6) -> None:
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
        rows.append(pl.DataFrame({"userId": person, "movieId": films, "rating": stars, "timestamp": times}))
    pl.concat(rows).write_csv(folder / "ratings.csv")
    listed = [f"genre {one}|genre {other}" for one, other in genres]
    pl.DataFrame({"movieId": range(items), "genres": listed}).write_csv(folder / "movies.csv")
    print(f"{sum(map(len, rows)):,} simulated ratings by {people:,} people of {items:,} items")


def measure(*arguments: str) -> tuple[float, float]:
    """The CPU seconds of a command, and the most gigabytes that any so far has held."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "neurank.cli.main", *arguments], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    unit = 1 if sys.platform == "darwin" else 1024
    return sum(after[:2]) - sum(before[:2]), after.ru_maxrss * unit / 1e9


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:] if word.isdecimal()]
    overrides = [word for word in sys.argv[1:] if not word.isdecimal()]
    with tempfile.TemporaryDirectory() as name:
        simulate(Path(name), *sizes)
        found = {}
        for negatives in ("90", "all"):
            with tempfile.TemporaryDirectory() as out:
                own = f"data.path={name}", f"data.holdout.negatives={negatives}", f"out={out}"
                found[negatives] = measure("run", *JOB, *own, "without_personal=false", *overrides)
    for negatives, (seconds, memory) in found.items():
        times = seconds / found["90"][0]
        print(f"negatives={negatives}: {seconds:.0f} CPU s ({times:.1f} times), {memory:.1f} GB")


if __name__ == "__main__":
    main()
