"""One battery over every loss. A loss added to `LOSSES` faces it with no edit here."""

from itertools import combinations
from math import e, exp, log, log2

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy
from torch.nn.functional import pad
from torch.testing import assert_close

from neurank.data.ranking_set import LabelScale
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural import losses
from neurank.rankers.neural.swaps import swap_differences


@pytest.fixture(params=losses.LOSSES.values(), ids=losses.LOSSES)
def loss(request):
    return request.param


@pytest.fixture
def batch():
    """Six queries of 2 to 7 candidates, with tied labels, and rubbish in the padding."""
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(size=(6, 7)), rng.integers(0, 4, (6, 7)).astype(float)
    return torch.tensor(scores), torch.tensor(labels), torch.ones(7, 7).tril()[1:].bool()


def one_query(scores, labels):
    scores, labels = torch.tensor([scores]).float(), torch.tensor([labels]).float()
    return scores, labels, torch.ones_like(scores, dtype=torch.bool)


def gradient(loss, scores, labels, mask):
    scores = scores.clone().requires_grad_()
    return torch.autograd.grad(loss(scores, labels, mask).sum(), scores)[0]


def softplus(x):
    return log(1 + exp(x))


def test_padding_does_not_change_the_loss(loss, batch):
    scores, labels, mask = batch
    padded = pad(scores, (0, 3), value=50), pad(labels, (0, 3), value=9), pad(mask, (0, 3))
    assert_close(loss(*padded), loss(*batch))


def test_a_query_has_the_same_loss_alone_as_in_a_batch(loss, batch):
    alone = [loss(s[m][None], y[m][None], m[m][None]) for s, y, m in zip(*batch, strict=True)]
    assert_close(torch.cat(alone), loss(*batch))


def test_padding_gets_no_gradient(loss, batch):
    assert not gradient(loss, *batch)[~batch[2]].any()


def test_the_order_of_candidates_does_not_change_the_loss(loss, batch):
    order = [3, 6, 0, 5, 2, 4, 1]
    assert_close(loss(*(part[:, order] for part in batch)), loss(*batch))


def test_shifting_all_scores_changes_only_a_regression(loss, batch):
    scores, labels, mask = batch
    is_same = torch.allclose(loss(scores + 100, labels, mask), loss(*batch))
    assert is_same == (loss is not losses.gain_pairs_mse)


def test_the_regression_is_on_standardised_labels_and_ignores_padding():
    scores, labels = torch.tensor([[1.0, 1.0, 9.0]]), torch.tensor([[3.0, 3.0, 0.0]])
    mask = torch.tensor([[True, True, False]])
    loss = losses.gain_pairs_mse(scores, labels, mask, mean=1.0, deviation=0.5)
    assert_close(loss, torch.tensor([0.3 * (1 - 4) ** 2]))


def test_the_right_order_costs_less_than_the_reverse(loss):
    assert loss(*one_query([3, 2, 1], [2, 1, 0])) < loss(*one_query([1, 2, 3], [2, 1, 0]))


def test_descent_raises_the_best_candidate_and_lowers_the_worst(loss):
    worst, _, best = gradient(loss, *one_query([0, 0, 0], [0, 1, 2]))[0]
    assert best < 0 < worst


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        ([0.3], [1]),
        ([0.3, -1, 2], [2, 2, 2]),
        ([0.3, -1, 2], [0, 0, 0]),
        ([1e4, -1e4, 0], [0, 2, 1]),
        ([0.3, -1, 2], [500, 0.5, 0]),
    ],
    ids=["one candidate", "equal labels", "nothing relevant", "huge scores", "huge labels"],
)
def test_odd_queries_have_finite_losses_and_gradients(loss, scores, labels):
    query = [pad(part, (0, 2)) for part in one_query(scores, labels)]
    assert loss(*query).isfinite().all()
    assert gradient(loss, *query).isfinite().all()


def test_a_loss_stays_on_the_device_of_its_arguments(loss, batch):
    expected = loss(*batch)
    with torch.device("meta"):  # A tensor made without naming a device lands here, and fails.
        found = loss(*batch)
    assert_close(found, expected)


# Scores 2, 1, 0 rank the labels 1, 0, 2, whose gains are 1, 0, 3.
IDEAL = 3 + 1 / log2(3)
SECOND = 1 / log2(3)
SIGMOID_1, SIGMOID_2 = 1 / (1 + exp(-1)), 1 / (1 + exp(-2))
WORKED = {
    "ranknet": (softplus(-1) + softplus(2) + softplus(1)) / 3,
    "lambdarank": (
        (1 - SECOND) * softplus(-1) + 2 * (1 - 0.5) * softplus(2) + 3 * (SECOND - 0.5) * softplus(1)
    )
    / IDEAL,
    "lambdaloss": (
        (1 - SECOND) * softplus(-1)
        + 2 * (SECOND - 0.5) * softplus(2)
        + 3 * (1 - SECOND) * softplus(1)
    )
    / IDEAL,
    "listnet": log(e**2 + e + 1) - (2 * e + 1) / (e + 1 + e**2),
    "listmle": -(log(1 / (e**2 + e + 1)) + log(e**2 / (e**2 + e))) / 2,
    "approx_ndcg": -(1 / log2(4 - SIGMOID_1 - SIGMOID_2) + 3 / log2(2 + SIGMOID_1 + SIGMOID_2))
    / IDEAL,
    # The scores' margins are 1, 2 and 1, and the labels' are 1, -1 and -2.
    "margin_mse": (0**2 + 3**2 + 3**2) / 3,
    # Both softmaxes divide by the same sum, so log(p / q) is the label less the score.
    "kl": (e * (1 - 2) + 1 * (0 - 1) + e**2 * (2 - 0)) / (e + 1 + e**2),
}


@pytest.mark.parametrize("name", WORKED)
def test_worked_values(name):
    value = losses.LOSSES[name](*one_query([2, 1, 0], [1, 0, 2]))
    assert value.item() == pytest.approx(WORKED[name], rel=1e-5)


def test_kl_at_a_temperature_is_scipys_relative_entropy():
    scores, labels = np.array([0.3, -1, 2, 0]), np.array([4, 0.5, 1, 0])
    expected = 9 * entropy(softmax(labels / 3), softmax(scores / 3))
    found = losses.kl(*one_query(scores.tolist(), labels.tolist()), temperature=3)
    assert found.item() == pytest.approx(expected, rel=1e-4)


def test_approx_ndcg_becomes_ndcg_as_scores_move_apart():
    assert -losses.approx_ndcg(*one_query([200, 100, 0], [1, 0, 2])) == pytest.approx(0.6885, 1e-4)


def test_listmle_treats_candidates_with_equal_labels_alike():
    first, second, _ = gradient(losses.listmle, *one_query([0, 0, 0], [1, 1, 0]))[0]
    assert first == second


def test_lambdarank_ignores_pairs_below_the_depth_of_its_metric():
    query = one_query([3, 2, 1], [1, 0, 1])
    assert losses.lambdarank(*query, metric="p@1").item() == pytest.approx(softplus(-1))


@pytest.mark.parametrize("metric", ["ndcg", "ndcg@3", "p@2", "map", "map@3", "mrr", "err@4"])
@given(lists=st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=6), min_size=1, max_size=2))
def test_swap_differences_equal_those_found_by_swapping(metric, lists):
    scale = LabelScale(relevant_from=2, max_label=3)
    labels = torch.tensor([row + [-1] * (7 - len(row)) for row in lists]).double()
    found = swap_differences(labels, labels >= 0, metric, scale)
    for row, differences in zip(lists, found, strict=True):
        measure, scores = Measure(metric, row, [0, len(row)], scale), -np.arange(len(row))
        for i, j in combinations(range(len(row)), 2):
            swapped = scores.copy()
            swapped[[i, j]] = scores[[j, i]]
            expected = abs(measure.mean(swapped) - measure.mean(scores))
            assert differences[i, j] == differences[j, i] == pytest.approx(expected, abs=1e-12)
