"""Training on a GPU, on simulated data. Without one, these tests skip."""

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback

from neurank.data.columns import ColumnInfo
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.losses import LOSSES
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.testing.samples import planted

pytestmark = pytest.mark.skipif(not torch.accelerator.is_available(), reason="There is no GPU")


def with_everything(queries, seed):
    """Numbers with gaps, a category, and a vector for the query and one for the document."""
    data, rng = planted(queries, seed, gaps=True), np.random.default_rng(seed)
    rows = len(data.labels)
    vectors = np.c_[rng.normal(size=(queries, 2))[data.query_index], rng.normal(size=(rows, 2))]
    info = {f"{block}{place}": ColumnInfo(block=block) for block in "qd" for place in range(2)}
    info["brand"] = ColumnInfo(vocabulary=tuple("abc"))
    return data.with_columns(np.c_[vectors, rng.integers(3, size=rows)], info)


TRAIN, VALID = with_everything(200, 0), with_everything(60, 1)
PARTS = {"bins": 4, "ranks": True, "interaction": 2, "ensemble": 2, "epochs": 3}


class Device(Callback):
    def on_train_start(self, trainer, module):
        self.kind = module.device.type


def fitted(accelerator="gpu", **settings):
    ranker = NeuralRanker(accelerator=accelerator, callbacks=[Device()], **PARTS | settings)
    assert (ranker.fit(TRAIN, VALID).callbacks_[0].kind == "cpu") == (accelerator == "cpu")
    return ranker


@pytest.mark.parametrize(
    "settings",
    [*({"loss": loss} for loss in LOSSES), {"scorer": "linear"}, {"scorer": "attention"}],
    ids=str,
)
def test_without_noise_a_gpu_learns_what_the_cpu_does(settings):
    here, there = (fitted(on, noise=0, input_dropout=0, **settings) for on in ("cpu", "gpu"))
    np.testing.assert_allclose(there.curves_["loss"], here.curves_["loss"], rtol=1e-3)
    np.testing.assert_allclose(there.predict(VALID), here.predict(VALID), atol=5e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scorer": "attention"},
        {"loss": "lambdarank", "column_dropout": 0.2, "dropout": 0.1},
        {"stop_on": "held_out"},
        {"trainer": {"precision": "bf16-mixed"}},
        {"trainer": {"precision": "16-mixed", "gradient_clip_val": 1}},
    ],
    ids=str,
)
def test_it_learns_and_repeats_with_its_seed(settings):
    first, second = (fitted(epochs=12, **settings).predict(VALID) for _ in range(2))
    measure = Measure.of(VALID, "ndcg@5")
    assert measure.mean(first) > measure.mean(np.zeros(len(first))) + 0.3
    np.testing.assert_array_equal(first, second)
