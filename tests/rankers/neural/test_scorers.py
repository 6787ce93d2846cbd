import pytest
import torch
from torch import nn
from torch.testing import assert_close

from neurank.rankers.neural import scorers
from neurank.rankers.neural.scorers import Attention, Perceptron, WeightedSum

SCORERS = {
    "linear": lambda: WeightedSum(4),
    "mlp": lambda: Perceptron(4, width=8, layers=2, dropout=0),
    "attention": lambda: Attention(4, width=8, layers=1, dropout=0, heads=2),
}
every_scorer = pytest.mark.parametrize("name", SCORERS)


def drawn(name):
    """A scorer whose head is not zero."""
    scorer = SCORERS[name]()
    nn.init.normal_(scorer.head.weight)
    return scorer


@pytest.fixture
def lists():
    torch.manual_seed(0)
    return torch.randn(3, 5, 4), torch.arange(5) < torch.tensor([[5], [3], [1]])


@every_scorer
def test_an_untrained_scorer_prefers_no_candidate(name, lists):
    assert not SCORERS[name]()(*lists).any()


@every_scorer
def test_padding_changes_no_score(name, lists):
    (features, mask), scorer = lists, drawn(name)
    assert_close(scorer(features, mask)[1:2, :3], scorer(features[1:2, :3], mask[1:2, :3]))


@every_scorer
def test_scores_follow_their_candidates_when_a_list_is_shuffled(name, lists):
    (features, mask), scorer, order = lists, drawn(name), [4, 2, 0, 1, 3]
    assert_close(scorer(features[:, order], mask[:, order]), scorer(features, mask)[:, order])


@every_scorer
def test_only_attention_looks_at_the_other_candidates(name, lists):
    (features, mask), scorer = lists, drawn(name)
    changed = features.clone()
    changed[0, 1:] *= -3
    moved = (scorer(changed, mask) - scorer(features, mask))[0, 0].abs() > 1e-5
    assert moved == (name == "attention")


def test_attention_is_the_same_when_cut_into_parts(lists, monkeypatch):
    scorer = drawn("attention")
    whole = scorer(*lists)
    monkeypatch.setattr(scorers, "ATTENTION_ROWS", 2)
    assert_close(scorer(*lists), whole)
