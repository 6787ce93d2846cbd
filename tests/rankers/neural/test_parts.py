"""Bins, ranks, embeddings, the interaction and the presets, on simulated data."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from neurank.data.columns import ColumnInfo
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.batches import RowBatches
from neurank.rankers.neural.encoder import Encoder
from neurank.rankers.neural.encoding import Encoding
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.rankers.neural.ranks import LONG, RANK_UNIT, list_ranks
from neurank.rankers.neural.recipe import Recipe
from neurank.rankers.validation import halves
from neurank.testing.samples import lists

SIZE = 10


def simulated(matrix, utility, info=None):
    """Lists of ten, in which the rows of the highest utility are relevant."""
    columns = [f"x{place}" for place in range(matrix.shape[1])]
    labels = utility > np.quantile(utility, 0.7)
    data = lists(matrix, labels, [SIZE] * (len(matrix) // SIZE), columns)
    return replace(data, info={columns[place]: about for place, about in (info or {}).items()})


def noisy(queries, seed):
    rows = np.random.default_rng(seed).normal(size=(queries * SIZE, 4))
    return simulated(rows[:, :3], rows[:, 0] + 2 * rows[:, 3])


def ndcg(train, test, **settings):
    ranker = NeuralRanker(accelerator="cpu", **settings).fit(train, train.take(range(20)))
    return Measure.of(test, "ndcg@5").mean(ranker.predict(test))


@pytest.mark.parametrize("total", [30, 30 + LONG])
def test_ranks_are_scipys_mid_ranks_and_a_missing_value_is_in_the_middle(total):
    rng = np.random.default_rng(0)
    matrix = rng.choice([0, 1, 2, 3, np.nan], (total, 3)).astype(np.float32)
    offsets = np.array([0, 1, 8, 18, total])
    expected = [
        (2 * rankdata(rows, axis=0, nan_policy="omit") - 1) / (~np.isnan(rows)).sum(0) - 1
        for rows in np.split(matrix, offsets[1:-1])
    ]
    ranks = list_ranks(matrix, offsets, [0, 1, 2]) / RANK_UNIT
    assert ranks == pytest.approx(np.nan_to_num(np.vstack(expected)), abs=0.5 / RANK_UNIT + 1e-6)


def test_a_value_fills_the_bins_below_it_and_blocks_get_neither_bins_nor_ranks():
    values = np.tile(np.arange(5.0), 2)
    data = simulated(np.c_[values, values], values, {1: ColumnInfo(block="vector")})
    encoding, rows = Encoding.fit(data, "standard", ranks=True)
    encoding = encoding.with_bins(rows, 2)
    inputs, _ = Encoder(encoding, Recipe(), packed=True)(rows, *RowBatches(data.offsets))
    assert inputs.shape[1] == 2 + 1 + 2
    bins = inputs[data.matrix[:, 0].argsort()[::2], 3:]
    expected = torch.tensor([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1]])
    torch.testing.assert_close(bins - bins[0], expected)


@pytest.mark.parametrize("shared_space", [True, False])
def test_only_the_interaction_learns_a_dot_product(shared_space):
    def vectors(queries, seed):
        rng = np.random.default_rng(seed)
        query = rng.normal(size=(queries, 32)).repeat(SIZE, 0)
        document = rng.normal(size=(queries * SIZE, 32 if shared_space else 24))
        info = {i: ColumnInfo(block="q" if i < 32 else "d") for i in range(32 + document.shape[1])}
        utility = (query[:, -document.shape[1] :] * document).sum(1)
        return simulated(np.hstack([query, document]), utility, info)

    train, test = vectors(400, 0), vectors(100, 1)
    assert ndcg(train, test, interaction=16) > ndcg(train, test) + 0.1


def test_embeddings_learn_what_a_categorys_mean_effect_cannot():
    """Each kind of query likes its own brand, so no brand is better on average."""

    def branded(queries, seed):
        rng = np.random.default_rng(seed)
        kind, brand = (
            rng.integers(4, size=queries).repeat(SIZE),
            rng.integers(4, size=queries * SIZE),
        )
        info = dict.fromkeys((0, 1), ColumnInfo(vocabulary=tuple("abcd")))
        return simulated(np.c_[kind, brand], (kind == brand) - rng.random(len(kind)) / 9, info)

    train, test = branded(400, 0), branded(100, 1)
    assert ndcg(train, test) > 0.85
    assert ndcg(train, test, embedding=0) < 0.7


def test_a_model_still_ranks_where_a_whole_column_is_missing():
    """Beside the rating, the other column counts against a row. Alone, it counts for it."""

    def rated(queries, seed):
        quality, bias, error = np.random.default_rng(seed).normal(size=(3, queries * SIZE))
        rating = quality + 0.6 * bias
        return simulated(np.c_[rating, 0.6 * quality + bias + 0.1 * error], quality)

    train, test = rated(1000, 0), rated(200, 1)
    test = replace(test, matrix=test.matrix * np.float32([np.nan, 1]))
    chance = Measure.of(test, "ndcg@5").mean(np.zeros(len(test.labels)))
    settings = {"epochs": 12, "stop_on": "nothing"}
    assert ndcg(train, test, column_dropout=0.3, **settings) > chance + 0.1
    assert ndcg(train, test, column_dropout=0, **settings) < chance


def test_few_queries_get_a_fixed_schedule_that_owes_nothing_to_the_validation_fold():
    train, valid = noisy(40, 0), noisy(30, 1)
    ranker, other = (NeuralRanker().fit(train, data) for data in (valid, noisy(30, 2)))
    assert (ranker.predict(valid) == other.predict(valid)).all()
    assert (ranker.validation_choices == ranker.predict(valid)).all()


def test_each_half_chooses_as_if_it_were_the_whole_validation_fold():
    train, valid = noisy(40, 0), noisy(30, 1)
    ranker = NeuralRanker(ensemble=2, epochs=8, learning_rate=0.05)
    choices = ranker.fit(train, valid).validation_choices
    assert np.abs(choices[0] - choices[1]).max() > 0.01
    for chosen, half in zip(choices, halves(valid), strict=True):
        alone = ranker.clone().fit(train, valid.take(half))
        assert chosen == pytest.approx(alone.predict(valid), abs=1e-4)


def test_noise_falls_and_bins_come_as_the_data_grows_and_a_given_setting_is_kept():
    def recipe(queries, **settings):
        return NeuralRanker(epochs=1, **settings).fit(noisy(queries, 0)).recipe_

    small, large = recipe(50), recipe(2000)
    assert small["noise"] > large["noise"]
    assert small["bins"] < large["bins"]
    assert recipe(50, noise=0)["noise"] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scorer": "linear"},
        {"ranks": True, "ensemble": 2, "interaction": 2, "column_dropout": 0.3},
        {"scorer": "attention", "ranks": True, "ensemble": 2, "interaction": 2},
    ],
)
def test_shuffled_scores_are_those_of_a_shuffled_matrix(settings, monkeypatch):
    monkeypatch.setattr("neurank.rankers.neural.batches.SCORING_ROWS", 125)
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(20 * SIZE, 7))
    matrix[:, 0], matrix[:, 1] = matrix[::SIZE, 0].repeat(SIZE), rng.integers(3, size=len(matrix))
    utility = matrix.sum(1) + matrix[:, 0] * matrix[:, 2]
    matrix[rng.random(len(matrix)) < 0.2, 4:6] = np.nan
    info = {0: ColumnInfo(block="q"), 1: ColumnInfo(vocabulary=tuple("abc"))}
    data = simulated(matrix, utility, info | {2: ColumnInfo(block="d")})
    ranker = NeuralRanker(epochs=2, sparsity=0, bins=4, **settings).fit(data, data)
    orders = np.array([np.lexsort((key, data.query_index)) for key in rng.random((2, 20 * SIZE))])
    for column, scores in zip(range(7), ranker.predict_shuffled(data, orders), strict=True):
        for order, found in zip(orders, scores, strict=True):
            shuffled = data.matrix.copy()
            shuffled[:, column] = shuffled[order, column]
            assert found == pytest.approx(ranker.predict(replace(data, matrix=shuffled)), abs=1e-6)
