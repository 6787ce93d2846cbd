"""Each fast path of training agrees with PyTorch's plain way."""

import copy
import importlib.util
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from torch import nn
from torch.testing import assert_close

from neurank.data.ranking_set import LabelScale
from neurank.rankers.neural import encoder as encoders
from neurank.rankers.neural.batches import Batches
from neurank.rankers.neural.compiled import products
from neurank.rankers.neural.draws import Draws
from neurank.rankers.neural.encoding import Encoding
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.network import network
from neurank.rankers.neural.objective import FOR_ENSEMBLES, LambdaRank, Objective
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.rankers.neural.recipe import Recipe
from neurank.rankers.neural.scorers import Perceptron
from neurank.testing.samples import lists


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(encoders, "BLOCK_ROWS", 64)
    monkeypatch.setattr(encoders, "BLOCK_INPUTS", 1)


def simulated():
    rng, sizes = np.random.default_rng(0), [19, 20, 23, 30, 31] * 6
    matrix = rng.normal(size=(sum(sizes), 5))
    labels = np.digitize(matrix[:, 0] + matrix[:, 1], [0, 1])
    matrix[::7, 2] = np.nan
    return lists(matrix, labels, sizes, "abcde")


@pytest.mark.parametrize("spread", [0, 1, 60])
@pytest.mark.parametrize(
    "loss", [*FOR_ENSEMBLES, *(LambdaRank(m, LabelScale(1, 2)) for m in ("ndcg@5", "ndcg", "p@3"))]
)
def test_an_ensembles_loss_and_gradient_are_those_of_each_list(loss, spread):
    offsets = np.cumsum([0, 21, 1, 2, 2, 8, 9, 13, 40, 21])
    labels, shares = torch.randint(5, (offsets[-1],)) / 2, torch.rand(3, 9)
    labels[offsets[4] : offsets[5]] = 1
    scores = (spread * torch.randn(3, offsets[-1])).requires_grad_()
    objective = Objective(loss, labels, shares)
    assert objective.kind is not None
    found = sum(objective(scores[:, batch.packed], batch) for batch in Batches(offsets))
    expected = 0
    for query, rows in enumerate(map(slice, offsets[:-1], offsets[1:])):
        own, given = scores[:, rows].double(), labels[rows].double().expand(3, -1)
        expected += loss(own, given, given >= 0) @ shares[:, query].double()
    assert_close(found, expected.float())
    assert_close(*(torch.autograd.grad(2 * total, scores) for total in (found, expected)))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("corrupt", [False, True])
@pytest.mark.parametrize("ranks", [False, True])
@pytest.mark.parametrize("bins", [0, 4])
def test_compiled_inputs_are_the_encoders(bins, ranks, corrupt):
    data = simulated()
    encoding, rows = Encoding.fit(data, "asinh", ranks)
    encoding, [batch] = encoding.with_bins(rows, bins), Batches(data.offsets)
    recipe = replace(Recipe(), input_dropout=0.2)
    torch.manual_seed(1)
    blocks, _ = encoders.Encoder(encoding, recipe, True).inputs(rows, batch, corrupt)
    torch.manual_seed(1)
    expected, _ = encoders.Encoder(encoding, recipe, True)(rows, batch, corrupt)
    assert len(blocks) > 1
    assert_close(torch.cat(blocks), expected)


def test_dropout_drops_the_same_units_as_pytorchs():
    stacked = Ensemble([Perceptron(6, [8, 5], dropout=0.3) for _ in range(2)]).stacked
    nn.init.normal_(stacked.head.weight)
    inputs = torch.randn(10, 6)
    torch.manual_seed(1)
    found = stacked.together(inputs.split(4))
    torch.manual_seed(1)
    expected = stacked.later_layers(stacked.first_layer(inputs, None))
    assert_close(found, expected)
    weights = list(stacked.parameters())
    assert_close(*(torch.autograd.grad(x.square().sum(), weights) for x in (found, expected)))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("loss", ["ranknet", "gain_pairs", "listnet", "lambdarank"])
def test_neither_threads_nor_autograd_change_a_weight(loss):
    data, settings = simulated(), {"loss": loss, "bins": 4, "ensemble": 2, "epochs": 2}
    alone, *others = (
        NeuralRanker(accelerator="cpu", **settings, **more).fit(data, data)
        for more in ({}, {"threads": 3}, {"callbacks": [Callback()]})
    )
    for other in others:
        np.testing.assert_equal(other.weights_, alone.weights_)
        np.testing.assert_equal(other.curves_, alone.curves_)


@pytest.mark.parametrize("small", [0, 10**9])
@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize(("members", "hidden"), [(1, []), (3, []), (1, [8]), (3, [8, 5])])
def test_packed_rows_get_the_scores_and_gradients_of_each_member(
    members, hidden, extended, small, monkeypatch
):
    monkeypatch.setattr(products, "SMALL", small)
    encoding = SimpleNamespace(
        effects=[np.zeros(3), np.zeros(4)] * extended,
        query_blocks=[[0, 1]] * extended,
        document_blocks=[[2, 3]],
    )
    alone = [network(lambda n: Perceptron(n, hidden), encoding, 6, 2, 3) for _ in range(members)]
    for weights in nn.ModuleList(alone).parameters():
        nn.init.normal_(weights, std=0.5)
    stacked = Ensemble(copy.deepcopy(alone)).stacked
    inputs, codes = torch.randn(6, 10).T, [torch.randint(3, (10, 2))] * extended
    scores = stacked.together([part.T.contiguous().T for part in inputs.split(4)], *codes)
    expected = torch.stack([member(inputs, None, *codes) for member in alone])
    assert_close(scores, expected)
    (scores.square().mean() + expected.square().mean()).backward()
    for name, weights in stacked.named_parameters():
        assert_close(weights.grad, torch.stack([m.get_parameter(name).grad for m in alone]))


@pytest.mark.parametrize("matrix", [torch.empty(3000, 400), torch.empty(400, 3000).T])
def test_reused_noise_is_standard_and_unrelated_between_columns_and_steps(matrix):
    draws = Draws(torch.randn_like, reuse=True, stream=0)
    draws.like(matrix[:2])
    noise = torch.cat([draws.like(matrix)[:, ::20] for _ in range(3)], 1).T
    assert_close(noise.cov(), torch.eye(len(noise)), atol=0.1, rtol=0)


def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path):
    (source := tmp_path / "cached.py").write_text(
        "from neurank.rankers.neural.compiled.arithmetic import kernel\n"
        "@kernel(IMPORTED)\n"
        "def read():\n"
        "    return IMPORTED\n"
    )
    spec, found = importlib.util.spec_from_file_location(__name__, source), []
    for value in (1, 2, 1):
        module = importlib.util.module_from_spec(spec)
        module.IMPORTED = value
        spec.loader.exec_module(module)
        found.append((module.read(), len(module.read.stats.cache_hits)))
    assert found == [(1, 0), (2, 0), (1, 1)]
