"""What each feature's columns add under leave-one-out, on the validation items alone.

python experiments/collaborative/ablation.py data=tables data.path=DATA/beauty ...
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.stats import sem

from neurank import NeuralRanker
from neurank.data.ranking_set import RankingSet
from neurank.evaluation.metrics import Measure
from neurank.study.config.build import load_data
from neurank.study.config.composer import compose
from neurank.study.config.schema import JobConfig
from neurank.study.parts import feature_set

EARLIER = {
    "neighbours": ["@item_neighbours", "@user_neighbours"],
    "implicit_als": ["@implicit_als"],
    "biased_factors": ["@biased_factors"],
    "recency": ["@recent_popularity", "@latest_items", "@latest_short", "@latest_long"],
}
DEFAULT = ("ease", "transitions", "transition_factors", "audiences", "trends", "habits")


def validation_matrix(overrides: list[str]) -> RankingSet:
    """The requests whose answers are the validation items. The test requests are never built."""
    config = compose([*overrides, "data.holdout.kind=leave_one_out"], JobConfig)
    data = load_data(config, ())
    whole = data.catalogue
    catalogue = replace(whole, venues=whole.venues[:1], since=whole.since[:1])
    data = replace(data, collections=data.collections[:1], catalogue=catalogue)
    return feature_set("classical").fit_transform(data)


def ndcg(data: RankingSet, columns: list[str]) -> np.ndarray:
    """Each request's nDCG@10, by a small network that the other half of the people trained."""
    data, figures = data.select(columns), np.zeros(len(data))
    for half in (0, 1):
        tests = np.arange(len(data)) % 2 == half
        ranker = NeuralRanker(width=48, layers=1, bins=0, noise=0, epochs=5, stop_on="nothing")
        test = data.take(tests)
        scores = ranker.fit(data.take(~tests)).predict(test.without_labels())
        figures[tests] = Measure.of(test, "ndcg@10")(scores)
    return figures


def main(overrides: list[str]) -> None:
    data = validation_matrix(overrides)
    is_retrieved = np.maximum.reduceat(data.labels, data.offsets[:-1]) > 0
    data, recall = data.take(is_retrieved), is_retrieved.mean()

    def columns_of(features: list[str]) -> list[str]:
        return [name for name in data.columns if f"@{data.about(name).feature}" in features]

    earlier = {name: columns_of(features) for name, features in EARLIER.items()}
    default = [name for name in data.columns if not any(name in own for own in earlier.values())]
    variants = {f"+ {name}": default + own for name, own in earlier.items() if own}
    for name in DEFAULT:
        if own := columns_of([f"@{name}"]):
            variants[f"- {name}"] = [column for column in default if column not in own]
    base = recall * ndcg(data, default)
    print(f"default: {base.mean():.4f}", flush=True)
    for name, columns in variants.items():
        change = recall * ndcg(data, columns) - base
        print(f"{name}: {change.mean():+.4f} ±{sem(change):.4f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
