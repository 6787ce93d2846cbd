"""Simulated random choices, filtered to a k-core. No ranker should beat chance on them.

python experiments/collaborative/k_core.py
"""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from neurank import LambdaMart, NeuralRanker, Ranker, cross_validate
from neurank.data.collection import Collection, VenueData
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import RankingSet
from neurank.study.parts import feature_set

PEOPLE, EACH, DRAWS = 1200, 12, 4
SOME = {"size": 2, "min_ratings": 5}
HOLDOUTS = {
    "leave_one_out, all": Holdout(kind="leave_one_out"),
    "last, all": Holdout(kind="last", negatives="all", **SOME),
    "time, all": Holdout(kind="time", negatives="all"),
    "leave_one_out, 50": Holdout(kind="leave_one_out", negatives=50),
    "random, 50": Holdout(kind="random", negatives=50, **SOME),
    "time, 50": Holdout(kind="time", negatives=50),
}
RANKERS = LambdaMart(num_iterations=30), NeuralRanker(epochs=4)


def random_core(k: int, draw: int) -> Collection:
    """The items have about k ratings each before they are filtered."""
    rng, items = np.random.default_rng([k, draw]), PEOPLE * EACH // k
    chosen = np.concatenate([rng.choice(items, EACH, replace=False) for _ in range(PEOPLE)])
    ratings = pl.DataFrame({"person": np.arange(PEOPLE).repeat(EACH), "venue": chosen})
    hours = pl.Series(rng.integers(10_000, size=len(ratings)))
    ratings = ratings.with_columns(date=datetime(2020, 1, 1) + hours * timedelta(hours=1), rating=5)
    return Collection(reviews=ratings.filter(pl.len().over("venue") >= k))


def hits(ranker: Ranker, data: VenueData, matrix: RankingSet) -> tuple[float, float]:
    """The answers in the top ten, and those that a random ranking is expected to have there."""
    result = cross_validate(ranker, matrix, folds=3 if matrix.roles is None else None)
    found = result.rows.filter(part="test")
    top = found.filter(pl.col("score").rank("ordinal", descending=True).over("query") <= 10)
    if data.catalogue:
        chance = found["label"].sum() * 10 / len(data.catalogue.venues[-1])
    else:
        offered = found.drop_nulls("score").group_by("query").agg(pl.mean("label"))
        chance = offered["label"].sum() * 10
    return top["label"].sum(), chance


def counts(holdout: Holdout, ratings: Collection) -> list[float]:
    """The hits of chance, of each ranker, and of trees that learn from all answers."""
    data = holdout.split(ratings)
    matrix = feature_set("collaborative").fit_transform(data)
    unprotected, chance = hits(RANKERS[0], data, replace(matrix, role_columns={}))
    return [chance, *(hits(ranker, data, matrix)[0] for ranker in RANKERS), unprotected]


def main() -> None:
    print("| k | Holdout, negatives | Chance | Trees | Network | Trees, unprotected |")
    for k in (5, 10):
        for name, holdout in HOLDOUTS.items():
            totals = np.sum([counts(holdout, random_core(k, n)) for n in range(DRAWS)], axis=0)
            print(f"| {k} | {name} | {' | '.join(f'{x:,.0f}' for x in totals)} |", flush=True)


if __name__ == "__main__":
    main()
