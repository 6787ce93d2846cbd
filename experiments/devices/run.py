"""The test figures of the same fits on one device and on two: run.py DATA."""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import t

from neurank import (
    CrossEncoderRanker,
    FeatureSet,
    NeuralRanker,
    cross_validate,
    read_letor,
    read_text,
)
from neurank.cost import own_time
from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure
from neurank.features.text.lexical import Lengths

METRIC = "ndcg@10"
QUESTIONS = 96


def ranknet(data: Path, devices: int) -> list[np.ndarray]:
    """For each of three seeds, the figure of each query of MQ2008."""
    rows, figures = read_letor(data / "mq2008"), []
    for seed in range(3):
        ranker = NeuralRanker(metric=METRIC, seed=seed, trainer={"devices": devices})
        tests = cross_validate(ranker, rows).queries.filter(part="test")
        figures.append(tests.sort("query")[METRIC].to_numpy())
    return figures


def cross_encoder(data: Path, devices: int) -> list[np.ndarray]:
    """Some of WikiQA's questions. Without validation, the trained weights are always kept."""
    texts = read_text(data / "wikiqa", run=data / "wikiqa/candidates.run")
    rows = FeatureSet({"lengths": Lengths()}).fit_transform(texts)
    train, test = (
        rows.take(np.flatnonzero(rows.roles[:, 0] == role)[:QUESTIONS])
        for role in (Role.TRAIN, Role.TEST)
    )
    ranker = CrossEncoderRanker(metric=METRIC, trainer={"devices": devices}).fit(train)
    print(f"Its mean training loss with {devices=} is {ranker.curves_['loss'][0]:.6f}.")
    return [Measure.of(test, METRIC)(ranker.predict(test))]


def main(data: Path) -> None:
    for study in (ranknet, cross_encoder):
        runs = []
        for devices in (1, 2):
            started = own_time()
            runs.append(np.array(study(data, devices)))
            means = ", ".join(f"{mean:.4f}" for mean in runs[-1].mean(axis=1))
            print(f"{study.__name__}, {devices=}: {means} in {own_time() - started:.0f} CPU s")
        gaps = (runs[1] - runs[0]).mean(axis=0)
        margin = t.ppf(0.975, len(gaps) - 1) * gaps.std(ddof=1) / len(gaps) ** 0.5
        print(f"Two less one: {gaps.mean():+.4f} ± {margin:.4f}\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
