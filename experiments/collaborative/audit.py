"""Measure a leave-one-out job's run.txt, and popularity, without any of neurank's code.

python experiments/collaborative/audit.py DATA/beauty JOB
"""

import sys
from collections import Counter, defaultdict
from itertools import islice
from math import log2
from pathlib import Path

import polars as pl


def show(name: str, rankings: dict[str, list[str]], sequences: dict[str, list[str]]) -> None:
    """HR@10 and nDCG@10 of the last item, over all people."""
    hits = gains = 0.0
    for person, (*history, answer) in sequences.items():
        top = rankings[person][:10]
        if set(top) & set(history):
            sys.exit(f"{name} recommends to {person} an item of their history.")
        if answer in top:
            hits, gains = hits + 1, gains + 1 / log2(top.index(answer) + 2)
    print(f"{name}: HR@10 {hits / len(sequences):.4f}, nDCG@10 {gains / len(sequences):.4f}")


def main(data: Path, job: Path) -> None:
    sequences, ranked = defaultdict(list), defaultdict(list)
    ratings = pl.read_parquet(data / "ratings.parquet").sort("user_id", "step")
    for person, item in ratings.select("user_id", "item_id").cast(pl.String).iter_rows():
        sequences[person].append(item)
    for line in (job / "run.txt").read_text().splitlines():
        person, _, item, *_ = line.split()
        ranked[person].append(item)
    show("job", ranked, sequences)

    counts = Counter(item for own in sequences.values() for item in own[:-2])
    popular, tops = [item for item, _ in counts.most_common()], {}
    for person, own in sequences.items():
        history = set(own[:-1])
        tops[person] = list(islice((item for item in popular if item not in history), 10))
    show("popularity", tops, sequences)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
