"""Scorers and losses as people write them, and edits to ours. The data is simulated."""

from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from torch import nn

from neurank import NeuralRanker
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural import losses, scorers
from neurank.testing.samples import planted

TRAIN, VALID = planted(60, gaps=True), planted(30, seed=1, gaps=True)


def fitted(**settings):
    return NeuralRanker(**{"epochs": 3, "accelerator": "cpu"} | settings).fit(TRAIN, VALID)


def scores(**settings):
    return fitted(**settings).predict(VALID)


class Dlcm(nn.Module):
    """The deep listwise context model (Ai et al., 2018)."""

    def __init__(self, inputs, width=16):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(inputs, width), nn.ELU())
        self.gru = nn.GRU(inputs + width, width, batch_first=True)
        self.context, self.head = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, x, mask):
        x = torch.cat([x, self.embed(x)], -1)
        packed = nn.utils.rnn.pack_padded_sequence(x, mask.sum(1).cpu(), True, False)
        first = torch.zeros(1, len(x), self.gru.hidden_size, device=x.device)
        outputs, last = self.gru(packed, first)
        outputs, _ = nn.utils.rnn.pad_packed_sequence(outputs, True, total_length=x.shape[1])
        return self.head(outputs * (1 + self.context(last[0]).tanh()[:, None])).squeeze(-1)


class SetRank(nn.Module):
    """Self-attention over the list (Pang et al., 2020)."""

    def __init__(self, inputs, width=16, heads=2):
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, heads, 32, batch_first=True)
        self.embed, self.head = nn.Linear(inputs, width), nn.Linear(width, 1)
        self.encoder = nn.TransformerEncoder(layer, 1)

    def forward(self, x, mask):
        encoded = self.encoder(self.embed(x), src_key_padding_mask=~mask)
        return self.head(encoded).squeeze(-1).masked_fill(~mask, -torch.inf)


class Dcn(nn.Module):
    """A deep and cross network (Wang et al., 2021), normalised over the real rows alone."""

    def __init__(self, inputs):
        super().__init__()
        self.norm, self.cross = nn.BatchNorm1d(inputs), nn.Linear(inputs, inputs)
        self.deep = nn.Sequential(nn.Linear(inputs, 16), nn.BatchNorm1d(16), nn.ReLU())
        self.head = nn.Linear(inputs + 16, 1)

    def forward(self, x, mask):
        rows = self.norm(x[mask])
        both = torch.cat([rows * self.cross(rows) + rows, self.deep(rows)], -1)
        scores = torch.zeros(mask.shape, device=x.device)
        scores[mask] = self.head(both).squeeze(-1)
        return scores


class Tied(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.first, self.second = nn.Linear(inputs, inputs), nn.Linear(inputs, inputs)
        self.second.weight = self.first.weight
        self.head = nn.LazyLinear(1)

    def forward(self, x, mask):
        return self.head(x + self.second(self.first(x).tanh())).squeeze(-1)


class Frozen(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.fixed = nn.Parameter(torch.eye(inputs) / 3, requires_grad=False)
        self.head = nn.Linear(inputs, 1)

    def forward(self, x, mask):
        return self.head(x @ self.fixed).squeeze(-1)


class Copy(nn.Module):
    """What a user writes who wants our `mlp`."""

    def __init__(self, inputs):
        super().__init__()
        hidden = nn.Linear(inputs, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU()
        self.layers = nn.Sequential(*hidden, nn.Linear(64, 1, bias=False))
        nn.init.zeros_(self.layers[-1].weight)

    def forward(self, x, mask):
        return self.layers(x).squeeze(-1)


class Offset(nn.Module):
    """A pointwise loss that learns its own offset."""

    def __init__(self, start=0.0):
        super().__init__()
        self.offset = nn.Parameter(torch.tensor(start))

    def forward(self, scores, labels, mask):
        return ((scores + self.offset - labels) ** 2 * mask).sum(-1)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("scorer", [Dlcm, SetRank, Dcn, Tied])
def test_an_ordinary_module_trains_and_loads_again(scorer, members, tmp_path):
    ranker = fitted(scorer=scorer, ensemble=members, epochs=12, learning_rate=0.02, noise=0.1)
    measure, found = Measure.of(VALID, "ndcg@5"), ranker.predict(VALID)
    assert measure.mean(found) > measure.mean(np.zeros(len(found))) + 0.3
    ranker.save(tmp_path / "model.npz")
    assert (NeuralRanker.load(tmp_path / "model.npz", scorer=scorer).predict(VALID) == found).all()


def test_tied_weights_stay_tied_and_frozen_ones_stay_as_they_are():
    for weights in fitted(scorer=Tied, ensemble=2).weights_:
        assert (weights["scorer.first.weight"] == weights["scorer.second.weight"]).all()
    for weights in fitted(scorer=Frozen, ensemble=2, weight_decay=1, sparsity=3).weights_:
        fixed = weights["scorer.fixed"]
        assert (fixed == np.eye(len(fixed), dtype=np.float32) / 3).all()


@pytest.mark.parametrize("settings", [{}, {"bins": 4, "ranks": True, "ensemble": 2}])
def test_a_copy_of_the_mlp_gives_its_very_scores(settings):
    assert (scores(scorer=Copy, **settings) == scores(**settings)).all()


class LastOffset(Callback):
    def on_train_end(self, trainer, module):
        self.offset = module.loss.offset.item()


@pytest.mark.parametrize("loss", [Offset(), Offset, partial(Offset, 0.0), f"{__name__}.Offset"])
def test_the_parameters_of_a_loss_train_and_start_afresh_in_each_fit(loss):
    ranker = fitted(loss=loss, scorer="linear", callbacks=[LastOffset()])
    learned = ranker.callbacks_[0].offset
    assert learned > 0.1
    assert ranker.fit(TRAIN, VALID).callbacks_[0].offset == learned


@pytest.mark.parametrize("name", losses.LOSSES)
def test_editing_a_loss_changes_training(name, monkeypatch):
    def edited(scores, labels, mask, metric=None, scale=None, mean=None, deviation=None):
        return ((scores + labels) ** 2 * mask).sum(-1)

    monkeypatch.setattr(losses.LOSSES[name], "__code__", edited.__code__)
    monkeypatch.setattr(losses.LOSSES[name], "__defaults__", edited.__defaults__)
    assert (scores(loss=name) == scores(loss=edited)).all()


@pytest.mark.parametrize("scorer", ["mlp", "attention"])
def test_editing_a_scorer_changes_training_and_scoring_alike(scorer, monkeypatch):
    before = fitted(scorer=scorer)
    monkeypatch.setattr(scorers.nn, "SiLU", nn.Tanh)
    after = fitted(scorer=scorer)
    assert after.curves_["loss"] != before.curves_["loss"]
    scored = Measure.of(VALID, "ndcg@5").mean(after.predict(VALID))
    assert scored == pytest.approx(max(after.curves_["validation"]))
    assert after.validation_choices[0] in (
        pytest.approx(fitted(scorer=scorer, epochs=n, stop_on="nothing").predict(VALID), abs=1e-5)
        for n in (1, 2, 3)
    )


def test_a_setting_reaches_a_scorer_that_takes_it_and_its_own_default_stays():
    def width(**settings):
        return len(fitted(epochs=1, **settings).weights_[0]["scorer.embed.0.weight"])

    assert width(scorer=Dlcm) == 16
    assert width(scorer=Dlcm, width=5) == 5
    assert width(scorer=lambda inputs, width: Dlcm(inputs, width)) == 64


class Blind(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.head = nn.Linear(2, 1)

    def forward(self, x, mask):
        return self.head(x[..., :2]).squeeze(-1)


class Unsqueezed(Copy):
    def forward(self, x, mask):
        return self.layers(x)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(
            ({"scorer": Copy, name: value}, f"ranker.{name} does not reach your scorer")
            for name, value in {"width": 8, "layers": 1, "heads": 2, "dropout": 0.0}.items()
        ),
        ({"scorer": partial(Dlcm, width=4), "width": 8}, "ranker.width does not reach"),
        ({"scorer": Blind, "sparsity": 1}, "ranker.sparsity does not reach"),
        ({"scorer": Copy(3)}, "Give the class, scorer=Copy"),
        ({"scorer": Unsqueezed}, "one score per query and candidate"),
        ({"scorer": "os.system"}, "is no scorer"),
        ({"scorer": "numpy.zeros"}, "must name a subclass of torch.nn.Module"),
        ({"loss": "no_such_module.loss"}, "Cannot import .* --config-dir"),
    ],
)
def test_what_would_not_act_is_refused(settings, message):
    with pytest.raises(NeurankError, match=message):
        fitted(**settings)
