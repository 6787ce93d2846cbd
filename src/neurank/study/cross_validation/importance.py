"""Permutation importance: how far a metric falls when a column is shuffled within each query."""

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.metrics import Measure
from neurank.progress import track
from neurank.rankers.ranker import Ranker

SHUFFLES = 3


def permutation_importance(ranker: Ranker, data: RankingSet) -> dict[str, float]:
    """The mean fall in the ranker's metric, for each column, and for each vector as `@NAME`."""
    measure, random = Measure.of(data, ranker.metric), np.random.default_rng(ranker.seed)
    rows, queries = len(data.labels), data.query_index
    orders = np.array([np.lexsort((random.random(rows), queries)) for _ in range(SHUFFLES)])
    groups: dict[str, list[str]] = {}
    for column in ranker.feature_names_in_.tolist():
        vector = data.about(column).block
        groups.setdefault(f"@{vector}" if vector else column, []).append(column)
    intact = measure.mean(ranker.predict(data))
    shuffled = ranker.predict_shuffled(data, orders, list(groups.values()))
    return {
        name: float(np.mean([intact - measure.mean(one) for one in scores]))
        for name, scores in zip(groups, track(shuffled, "Importance", len(groups)), strict=True)
    }
