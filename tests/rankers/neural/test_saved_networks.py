"""Networks that release 0.2.0 saved give the scores that they gave. The data is simulated."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from torch import nn

from neurank import NeuralRanker

FOLDER = Path(__file__).parents[2] / "fixtures" / "format2" / "networks"


class Gate(nn.Module):
    """A user's scorer. `own_ensemble` was trained with `width=9`, which did not reach it."""

    def __init__(self, columns, width=2):
        super().__init__()
        self.layer = nn.Linear(columns, width)
        self.register_buffer("scale", torch.tensor(2.0))

    def forward(self, features, mask):
        value, gate = self.layer(features).unbind(-1)
        return self.scale * value * gate.sigmoid()


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.npz")), ids=lambda file: file.stem)
def test_it_scores_as_it_did_and_again_after_saving(file, tmp_path):
    rows = pl.read_csv(FOLDER / "simulated_rows.csv", schema_overrides={"empty": pl.Float32})
    code = {"scorer": Gate} if file.stem.startswith("own") else {}
    NeuralRanker.load(file, **code).save(tmp_path / "again.npz")
    for path in (file, tmp_path / "again.npz"):
        scores = NeuralRanker.load(path, **code).predict(rows, qid=rows["query"])
        np.testing.assert_allclose(scores, rows[f"score_{file.stem}"], atol=1e-6)
