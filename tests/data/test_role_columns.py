"""Columns with a role follow their rows, reach a network's loss, and never reach scoring."""

import numpy as np
import polars as pl

from neurank import Linear, NeuralRanker, RankingSet, cross_validate
from neurank.data.missing_queries import with_stand_ins
from neurank.data.saved_set import open_set, save_set
from neurank.rankers.neural.module import RankingModule

ROWS = np.arange(30)
PLAIN = RankingSet.from_rows(ROWS, ["x"], (ROWS // 3).astype(str), ROWS.astype(str), ROWS % 3)
DATA = PLAIN.with_role_columns(double=2 * PLAIN.matrix[:, 0].astype(float))


def test_they_follow_their_rows(tmp_path):
    save_set(with_stand_ins(DATA, pl.Series(["00"])), tmp_path)
    part = open_set(tmp_path).take([7, 2])
    assert part.role_columns["double"].tolist() == (2 * part.matrix[:, 0]).tolist()


def test_a_batch_holds_them():
    seen = []

    class Watching(RankingModule):
        def training_step(self, batch, batch_idx):
            seen.append(batch.role_columns["double"].numpy() / 2 % 3 == batch.labels.numpy())
            return super().training_step(batch, batch_idx)

    NeuralRanker(module=Watching, epochs=1).fit(DATA, DATA)
    assert np.concatenate(seen).all()


def test_a_fold_is_scored_without_them():
    seen = set()

    class Watching(Linear):
        def predict(self, data):
            seen.update(() if data.judged else data.role_columns)
            return super().predict(data)

    cross_validate(Watching(), DATA, folds=3)
    assert not seen
