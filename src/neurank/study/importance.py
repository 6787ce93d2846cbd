"""Permutation importance: how far a metric falls when a column is shuffled within each query."""

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.metrics import Measure
from neurank.progress import track
from neurank.rankers.ranker import Ranker

SHUFFLES = 3


def permutation_importance(ranker: Ranker, data: RankingSet) -> dict[str, float]:
    """The mean fall in the ranker's metric, for each column."""
    measure, random = Measure.of(data, ranker.metric), np.random.default_rng(ranker.seed)
    rows, queries = len(data.labels), data.query_index
    orders = np.array([np.lexsort((random.random(rows), queries)) for _ in range(SHUFFLES)])
    intact = measure.mean(ranker.predict(data))
    shuffled = track(ranker.predict_shuffled(data, orders), "Importance", len(data.columns))
    return {
        name: float(np.mean([intact - measure.mean(one) for one in scores]))
        for name, scores in zip(ranker.feature_names_in_.tolist(), shuffled, strict=True)
    }
