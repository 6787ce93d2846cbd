"""Each fast path of training agrees with PyTorch's plain way."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from neurank.rankers.neural import products
from neurank.rankers.neural.draws import Draws
from neurank.rankers.neural.ensemble import Ensemble
from neurank.rankers.neural.losses import FOR_ENSEMBLES
from neurank.rankers.neural.network import network
from neurank.rankers.neural.scorers import Perceptron


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("spread", [0, 1, 60])
@pytest.mark.parametrize("loss", FOR_ENSEMBLES)
def test_an_ensembles_loss_and_gradient_are_those_of_each_member(loss, spread):
    mask = torch.arange(21) < torch.tensor([21, 1, 2, 8, 9, 13])[:, None]
    labels = torch.randint(5, mask.shape) / 2
    labels[3] = 1
    scores, shares = (spread * torch.randn(3, *mask.shape)).requires_grad_(), torch.rand(3, 6)
    together = loss(scores, labels, mask)
    alone = torch.stack([loss(own.double(), labels.double(), mask) for own in scores]).float()
    assert_close(together, alone)
    assert_close(*(torch.autograd.grad(x, scores, shares) for x in (together, alone)))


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
    scores = stacked.together(inputs, *codes)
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
