"""Write a simulated LETOR file of MSLR-WEB30K's shape: generate.py FILE [--rows N]."""

import argparse
from pathlib import Path

import numpy as np

ROWS, FEATURES, LONGEST = 3_771_125, 136, 1_251
GRADE_SHARES = [0.515, 0.84, 0.974, 0.992]
PIECES, POOL = 8, 4096


def generate(path: Path, rows: int = ROWS, seed: int = 0) -> None:
    """Each line joins one random piece from each of eight pools, so few numbers are formatted.

    Features are small counts, large counts and six-place decimals. Labels follow a noisy sum
    of some of them, so that a ranker has something to learn.
    """
    rng = np.random.default_rng(seed)
    pools, merit = [], rng.normal(size=rows)
    picks = rng.integers(POOL, size=(PIECES, rows))
    for numbers, picked in zip(np.split(np.arange(FEATURES) + 1, PIECES), picks, strict=True):
        values = rng.normal(size=(POOL, len(numbers)))
        pools.append([" ".join(map(_pair, numbers, row)).encode() for row in values.tolist()])
        merit += values[picked, :3].sum(axis=1) / 4
    labels = np.searchsorted(np.quantile(merit, GRADE_SHARES), merit)
    sizes = rng.lognormal(4.6, 0.62, rows).astype(int).clip(1, LONGEST)
    sizes[0] = LONGEST
    queries = np.searchsorted(sizes.cumsum(), np.arange(rows), side="right") + 1
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for start in range(0, rows, 20_000):
            part = slice(start, start + 20_000)
            heads = zip(labels[part].tolist(), queries[part].tolist(), strict=True)
            pieces = [
                [pool[i] for i in picked[part].tolist()]
                for pool, picked in zip(pools, picks, strict=True)
            ]
            lines = zip((b"%d qid:%d" % head for head in heads), *pieces, strict=True)
            file.write(b"\n".join(map(b" ".join, lines)) + b"\n")


def _pair(number: int, value: float) -> str:
    if number % 5 < 2:
        return f"{number}:{max(int(2 * value + 1), 0)}"
    if number % 5 == 2:
        return f"{number}:{int(np.exp(2 * value + 3))}"
    return f"{number}:{10 * value:.6f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=ROWS)
    arguments = parser.parse_args()
    generate(arguments.file, arguments.rows)
