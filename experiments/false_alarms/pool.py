"""Pools of models that are equally good by construction, so that any two make a true null."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.rankers.linear import Linear
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.rankers.ranker import Ranker
from neurank.rankers.trees import LambdaMart
from neurank.results.selection import QueryMetrics
from neurank.study.cross_validation import cross_validate

METRIC = "ndcg@5"
Random = np.random.Generator


def trees(seed: int) -> Ranker:
    return LambdaMart(seed=seed, num_iterations=20, num_leaves=8, feature_fraction=0.3, max_bin=15)


def listnet(seed: int) -> Ranker:
    return NeuralRanker(seed=seed, loss="listnet")


def linear(seed: int) -> Ranker:
    return Linear(seed=seed)


def unchanged(data: RankingSet, _: Random) -> RankingSet:
    return data


def noisy_features(data: RankingSet, random: Random) -> RankingSet:
    """Every column plus noise of half its standard deviation."""
    noise = random.normal(size=data.matrix.shape) * np.nanstd(data.matrix, axis=0) / 2
    return replace(data, matrix=(data.matrix + noise).astype(np.float32))


def noise_column(data: RankingSet, random: Random, signal: float = 0.0) -> RankingSet:
    """One more column: noise, plus `signal` times the standardised label."""
    column = random.normal(size=len(data.labels)) + signal * data.labels / data.labels.std()
    matrix = np.column_stack([data.matrix, column]).astype(np.float32)
    return replace(data, matrix=matrix, columns=(*data.columns, "added"))


def some_columns(data: RankingSet, random: Random) -> RankingSet:
    return data.select(random.permutation(data.columns)[:5].tolist())


def shuffled_labels(data: RankingSet, random: Random) -> RankingSet:
    order = np.lexsort([random.random(len(data.labels)), data.query_index])
    return replace(data, labels=data.labels[order])


def pool(
    data: RankingSet,
    ranker: Callable[[int], Ranker],
    vary: Callable[[RankingSet, Random], RankingSet],
    size: int,
    seed: int,
    folds: str | None = None,
    seeds: int = 3,
) -> list[list[QueryMetrics]]:
    """Each member's repeats. The members share their folds, and no training seed."""
    members = []
    for member in range(size):
        random = np.random.default_rng([seed, member])
        own = vary(data, random)
        results = (
            cross_validate(ranker(int(random.integers(2**31))), own, seed=seed + n, folds=folds)
            for n in range(seeds)
        )
        members.append([QueryMetrics.of(result.queries, [METRIC]) for result in results])
    return members
