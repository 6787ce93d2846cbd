"""Rankers learn what readers want from a log in which position says more than that."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from click_logs import CURVE, SETTINGS, sessions, summed
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

from neurank import (
    LambdaMart,
    Linear,
    Mart,
    NeuralRanker,
    NeurankError,
    Regressor,
    XGBoost,
    from_frame,
)
from neurank.rankers.click_objective import ClickObjective
from neurank.rankers.clicks import clicks_and_exposures, corrected, keeps_only_clicked_lists
from neurank.rankers.neural.click_model import ClickModel
from neurank.rankers.neural.module import RankingModule
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import compose

TABLE = sessions(topics=80, repeats=40)
LOG = from_frame(TABLE, **SETTINGS, clip=0.01)
NEW = sessions(topics=50, repeats=1, seed=1)
NETWORK = {"scorer": "linear", "epochs": 15, "learning_rate": 0.1, "stop_on": "nothing"}


def squared_error(scores, labels, mask):
    return ((scores - labels) ** 2 * mask).sum(-1)


def preference(ranker):
    """How much more the scores follow `quality` than `popular`."""
    scores = ranker.predict(NEW.select("quality", "popular"), group=[5] * 50)
    return np.corrcoef(scores, NEW["quality"])[0, 1] - np.corrcoef(scores, NEW["popular"])[0, 1]


@pytest.mark.parametrize(
    "ranker",
    [
        Linear(),
        LambdaMart(num_iterations=30),
        LambdaMart(num_iterations=30, correction="weights"),
        Mart(num_iterations=30),
        XGBoost(n_estimators=30),
        NeuralRanker(loss="gain_pairs", **NETWORK),
        NeuralRanker(loss=squared_error, **NETWORK),
    ],
    ids=["linear", "lambdas", "weighted trees", "poisson", "xgboost", "click model", "own loss"],
)
def test_a_ranker_learns_attraction_and_not_the_logged_order(ranker):
    assert preference(ranker.clone().fit(LOG)) > 0.6


@pytest.mark.parametrize(
    ("overrides", "correction"),
    [("ranker=deep", "click_model"), ("ranker=deep ranker.loss=listnet", "weights")],
)
def test_the_click_model_replaces_no_loss_that_was_asked_for(overrides, correction):
    assert build_ranker(compose(overrides.split())).click_treatments()[0] == correction


def test_without_the_correction_it_copies_the_logged_order():
    assert preference(Linear(correction="none").fit(LOG)) < -0.2


@pytest.mark.parametrize("ranker", [Linear(), LambdaMart(num_iterations=10)])
def test_an_aggregated_log_trains_the_model_of_its_sessions(ranker):
    sums = from_frame(
        summed(TABLE),
        query="topic",
        label="clicked",
        position="position",
        impressions="views",
        clip=0.01,
    )
    rows = NEW.select("quality", "popular")
    assert_allclose(ranker.clone().fit(sums).predict(rows), ranker.clone().fit(LOG).predict(rows))


def test_a_network_learns_the_examination_curve_from_a_wrong_start():
    curves = []

    class FromFlat(RankingModule):
        def on_train_start(self):
            torch.nn.init.zeros_(self.click_model.log_examination)

        def on_train_end(self):
            curves.append(self.click_model.log_examination.exp().numpy(force=True))

    NeuralRanker(correction="click_model", module=FromFlat, **NETWORK).fit(LOG)
    assert_allclose(curves[0] / curves[0][0], CURVE, atol=0.06)


def test_a_single_click_weighs_one_over_its_clipped_propensity():
    table = sessions(topics=3, repeats=1).with_columns(
        seen=1 / pl.col("position") ** 2, clicked=pl.col("position") == 1 + 2 * pl.col("topic")
    )
    log = from_frame(table, **SETTINGS, propensity="seen", clip=0.05)
    train = corrected(log, None, "weights").train
    assert sorted(train.weights) == pytest.approx([1, 9, 20])
    assert sorted(train.labels) == [0] * 12 + [1] * 3


def test_the_lambdas_are_the_gradient_of_their_formula():
    train = corrected(from_frame(sessions(topics=3), **SETTINGS), None, "click_model").train
    clicks, exposures = (torch.tensor(x).view(3, 5) for x in clicks_and_exposures(train))
    scores = torch.randn(3, 5, dtype=torch.float64, generator=torch.manual_seed(0))
    discounts = 1 / torch.log2(2.0 + (-scores).argsort().argsort())
    logits = scores.requires_grad_() + (exposures * clicks.sum() / exposures.sum()).log()
    pairs = torch.nn.functional.softplus(logits[:, None, :] - logits[:, :, None])
    weights = clicks[:, :, None] * (discounts[:, None, :] - discounts[:, :, None]).abs()
    poisson = torch.nn.functional.poisson_nll_loss(logits, clicks, reduction="sum")
    (((weights * pairs).sum() / 10 + poisson) * 3 / clicks.sum()).backward()
    gradients, _ = ClickObjective(train, pairs=True)(scores.numpy(force=True).ravel(), None)
    assert_allclose(gradients, scores.grad.ravel(), atol=1e-6)


def test_where_only_clicked_sessions_are_kept_trees_and_networks_fit_a_softmax():
    table = sessions(topics=200, repeats=1)
    kept = table.filter(pl.col("clicked").max().over("session") > 0)
    whole, train = (
        corrected(from_frame(log, **SETTINGS), None, "click_model").train for log in (table, kept)
    )
    assert not keeps_only_clicked_lists(whole)
    assert not keeps_only_clicked_lists(corrected(LOG, None, "click_model").train)
    clicks, exposures = (torch.tensor(x).view(-1, 5) for x in clicks_and_exposures(train))
    scores = torch.randn(clicks.shape, generator=torch.manual_seed(0)).requires_grad_()
    loss = torch.nn.functional.cross_entropy(scores + exposures.log(), clicks, reduction="sum")
    (expected,) = torch.autograd.grad(loss * len(train) / clicks.sum(), scores)

    of_trees, _ = ClickObjective(train, pairs=False)(scores.numpy(force=True).ravel(), None)
    assert_allclose(of_trees, expected.ravel(), atol=1e-5)
    columns = {
        role: torch.tensor(x).unflatten(0, (-1, 5)) for role, x in train.role_columns.items()
    }
    batch = SimpleNamespace(role_columns=columns, mask=clicks >= 0)
    (of_network,) = torch.autograd.grad(ClickModel(train)(scores, batch).sum(), scores)
    assert_allclose(of_network, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("ranker", "data", "message"),
    [
        (Linear(correction="click_model"), LOG, "cannot take ranker.correction"),
        (Linear(correction="weights"), replace(LOG, role_columns={}), "needs data.position"),
        (Regressor(estimator=KNeighborsRegressor()), LOG, "give ranker.correction=none"),
    ],
)
def test_a_ranker_says_what_it_cannot_correct(ranker, data, message):
    with pytest.raises(NeurankError, match=message):
        ranker.fit(data)
