"""Noise, embeddings, the interaction and the presets, on simulated data."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from neurank.data.columns import ColumnInfo
from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.noise import NoisePool
from neurank.rankers.neural.ranker import NeuralRanker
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


def test_noise_falls_as_the_data_grows_and_a_given_setting_is_kept():
    def recipe(queries, **settings):
        return NeuralRanker(epochs=1, **settings).fit(noisy(queries, 0)).recipe_

    small, large = recipe(50), recipe(2000)
    assert small["noise"] > large["noise"]
    assert recipe(50, noise=0)["noise"] == 0


def test_pooled_noise_is_standard_and_unrelated_between_inputs_and_steps():
    torch.manual_seed(0)
    pool, batch = NoisePool(torch.randn_like), torch.empty(100, 40, 5)
    two_steps = torch.cat([pool.like(batch), pool.like(batch)], -1).flatten(0, 1)
    assert two_steps.mean(0).numpy() == pytest.approx(np.zeros(10), abs=0.07)
    assert two_steps.T.cov().numpy() == pytest.approx(np.eye(10), abs=0.1)
