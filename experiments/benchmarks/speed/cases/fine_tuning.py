"""One epoch of ms-marco-MiniLM-L6-v2 on the pairs of 40 WikiQA questions. Loading is not timed.

The peer needs `pip install datasets accelerate`.
"""

from functools import cache

import numpy as np
from bench import Bench, Result, cpu_seconds

from neurank import CrossEncoderRanker, RankingSet, feature_set, read_text
from neurank.data.ranking_set import Role
from neurank.rankers.neural.query_weights import with_preferences

PEER_BATCH = 32
"""Pairs in a step. The trainer's default of 8 spends more of its time in the optimiser."""


def cross_encoder(bench: Bench) -> Result:
    """All six layers train, without dropout."""
    return Result(_ours(bench, frozen_layers=0), _theirs(bench), "CrossEncoderTrainer", 0.5)


def with_dropout(bench: Bench) -> Result:
    """The same with the peer's dropout of 0.1."""
    return Result(_ours(bench, frozen_layers=0, dropout=0.1), _theirs(bench), "CrossEncoderTrainer")


def frozen_layers(bench: Bench) -> Result:
    """Only the upper three layers train, as by default."""
    return Result(_ours(bench, frozen_layers=3), _theirs(bench), "CrossEncoderTrainer")


@cache
def _questions(bench: Bench) -> RankingSet:
    folder = bench.data("wikiqa")
    data = feature_set("text").fit_transform(read_text(folder, run=folder / "candidates.run"))
    trained = (data.roles[:, 0] == Role.TRAIN) & with_preferences(data)
    return data.take(np.flatnonzero(trained)[: 40 * bench.scale])


def _ours(bench: Bench, **settings: float) -> float:
    data = _questions(bench)
    ranker = CrossEncoderRanker(list_size=int(data.sizes.max()), accelerator="cpu", **settings)
    ranker.clone(epochs=1, list_size=2).fit(data.take([0]))
    return cpu_seconds(lambda: ranker.clone(epochs=1).fit(data))


@cache
def _theirs(bench: Bench) -> float:
    from datasets import Dataset
    from sentence_transformers import cross_encoder as peer
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss

    data = _questions(bench)
    pairs = {
        "query": data.collection.query_texts().to_list(),
        "document": data.collection.document_texts().to_list(),
        "label": data.labels.tolist(),
    }
    model = peer.CrossEncoder(
        CrossEncoderRanker.model, max_length=CrossEncoderRanker.max_tokens, device="cpu"
    )
    arguments = peer.CrossEncoderTrainingArguments(
        str(bench.folder()),
        num_train_epochs=1,
        per_device_train_batch_size=PEER_BATCH,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = peer.CrossEncoderTrainer(
        model, arguments, Dataset.from_dict(pairs), loss=BinaryCrossEntropyLoss(model)
    )
    return cpu_seconds(trainer.train)
