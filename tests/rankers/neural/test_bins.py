"""Which columns get bins, on simulated data."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from neurank.evaluation.metrics import Measure
from neurank.rankers.neural.bins import COARSE, agreement, fit_bins
from neurank.rankers.neural.column_statistics import preprocess_fold
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.testing.samples import lists
from tests.rankers.neural.test_parts import SIZE, noisy, simulated

WORTH = np.random.default_rng(0).normal(size=80)


def shapes(queries, seed):
    """Column 0 acts linearly, 1 as a parabola, 2 names one of 80 documents, and 3 is noise."""
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-2, 2, (queries * SIZE, 4))
    rows[:, 2] = documents = rng.integers(len(WORTH), size=len(rows))
    return simulated(rows, rows[:, 0] / 5 + rows[:, 1] ** 2 / 3 + WORTH[documents])


def bins_per_column(data):
    statistics, inputs, _ = preprocess_fold(data, data, "asinh", False)
    return Counter(fit_bins(statistics, data, inputs, "auto").table[:, 0].astype(int).tolist())


def test_each_column_gets_the_bins_that_its_shape_needs():
    counts = bins_per_column(shapes(300, seed=1))
    assert counts.keys() == {1, 2}
    assert counts[1] == COARSE
    assert counts[2] == len(WORTH) - 1


def test_where_many_columns_need_bins_all_get_them():
    rows = np.random.default_rng(0).normal(size=(3000, 5))
    assert len(bins_per_column(simulated(rows, (rows[:, :2] ** 2).sum(1)))) == 2
    assert len(bins_per_column(simulated(rows, (rows[:, :3] ** 2).sum(1)))) == 5


def test_agreement_by_hand():
    # Sums per group are 3, 1 and -2. Over ordered pairs, s * s' adds up to -10, its square to 98.
    z = agreement(np.array([1.0, 2, 1, -2]), bins=np.zeros(4, int), groups=np.array([0, 0, 1, 2]))
    assert z == pytest.approx(-10 / np.sqrt(2 * 98))


def test_agreement_is_standard_where_bins_mean_nothing():
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(10)
    draws = [
        agreement(rng.normal(size=1000), rng.integers(16, size=1000), groups) for _ in range(300)
    ]
    assert np.mean(draws) == pytest.approx(0, abs=0.2)
    assert np.std(draws) == pytest.approx(1, abs=0.15)


def test_repeats_within_one_group_are_no_evidence():
    once = noisy(40, seed=0)
    repeats = np.arange(len(once)).repeat(10)
    rows = np.arange(len(once.labels)).reshape(-1, SIZE)[repeats].ravel()
    copied = lists(once.matrix[rows], once.labels[rows], [SIZE] * len(repeats), once.columns)
    assert bins_per_column(copied)
    assert not bins_per_column(replace(copied, grouping=once.queries.gather(repeats)))


def test_a_default_network_learns_recurring_documents_from_few_queries():
    train, valid, test = shapes(200, 1), shapes(50, 2), shapes(100, 3)
    measure = Measure.of(test, "ndcg@5")
    default, without = (NeuralRanker(bins=bins).fit(train, valid) for bins in (None, 0))
    assert measure.mean(default.predict(test)) > measure.mean(without.predict(test)) + 0.15
    assert (default.recipe_["stop_on"], without.recipe_["stop_on"]) == ("valid", "nothing")
