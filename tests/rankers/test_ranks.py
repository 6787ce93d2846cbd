"""`ranks=True` for rankers other than networks."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from neurank import LambdaMart, Linear, Mart, NeurankError, Ranker
from neurank.data.columns import ColumnInfo
from neurank.evaluation.metrics import Measure
from neurank.rankers.column import Column
from neurank.rankers.native import native_files
from neurank.rankers.ranklib.writing import write_model
from neurank.rankers.ranks import list_ranks
from neurank.testing.samples import branded, lists, planted


def shifted(queries, seed):
    """The highest x of each list is relevant, and each list has its own level of x."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(queries, 6)) + 100 * random.normal(size=(queries, 1))
    labels = x == x.max(1, keepdims=True)
    rows = np.column_stack([x.ravel(), random.normal(size=x.size)])
    return lists(rows, labels.ravel(), [6] * queries, ["x", "noise"])


@dataclass(kw_only=True, eq=False)
class Spy(Ranker):
    takes_categories = True

    def fit(self, train, valid=None):
        self.seen = train
        return self

    def predict(self, data):
        return data.matrix[:, -1]


def test_a_ranker_gets_the_mid_ranks_that_scipy_gives():
    random, sizes = np.random.default_rng(0), [1, 2, 5, 9, 40]
    values = random.integers(6, size=sum(sizes)).astype(float)
    values[random.random(len(values)) < 0.2] = np.nan
    data = lists(values[:, None], np.zeros(len(values)), sizes, ["x"])
    found = Spy(ranks=True).fit(data).predict(data)
    for start, end in zip(data.offsets, data.offsets[1:], strict=False):
        x = data.matrix[start:end, 0]
        count = max(1, np.isfinite(x).sum())
        expected = (2 * rankdata(x, nan_policy="omit") - 1) / count - 1
        assert_allclose(found[start:end], np.nan_to_num(expected), atol=0.004)


def test_networks_and_other_rankers_get_the_same_ranks():
    random = np.random.default_rng(0)
    values, mask = random.normal(size=(7, 30, 3)).round(1), random.random((7, 30)) < 0.8
    values[values > 1] = np.nan
    in_torch = list_ranks(torch.tensor(values), torch.tensor(mask), torch)
    assert_array_equal(in_torch, list_ranks(values, mask, np))


def test_categories_vectors_and_columns_of_whole_queries_get_no_ranks():
    data = branded(9)
    extra = np.column_stack([data.query_index, np.arange(len(data.labels))])
    more = data.with_columns(extra, {"hour": ColumnInfo(), "v0": ColumnInfo(block="v")})
    ranker = Spy(ranks=True).fit(more)
    numbers = [f"rank({name})" for name in data.columns if name != "brand"]
    assert ranker.seen.columns == (*more.columns, *numbers)
    assert tuple(ranker.feature_names_in_) == more.columns


def test_trees_learn_from_ranks_what_the_values_hide():
    train, test = shifted(60, 0), shifted(60, 1)
    plain, ranked = (
        Measure.of(test, "ndcg@1").mean(
            LambdaMart(num_iterations=20, extra_trees=False, ranks=ranks).fit(train).predict(test)
        )
        for ranks in (False, True)
    )
    assert plain < 0.4
    assert ranked > 0.95


def test_a_constraint_on_a_column_holds_for_its_ranks():
    train = shifted(60, 0)
    ranker = Mart(num_iterations=20, ranks=True, monotone_constraints={"x": -1}).fit(train)
    scores = ranker.predict(replace(train, matrix=train.matrix * np.float32([1, 0])))
    rising = np.lexsort((train.matrix[:, 0], train.query_index))
    assert (np.diff(scores[rising].reshape(-1, 6)) <= 1e-9).all()


def test_positions_in_a_constraint_are_refused_as_they_would_miss_the_ranks():
    with pytest.raises(NeurankError, match="by name"):
        Mart(ranks=True, monotone_constraints=[1]).fit([[0.0], [1.0]], [0, 1], group=[2])


def test_importance_shuffles_a_rank_with_its_value():
    data = planted(12, gaps=True)
    ranker = Linear(ranks=True, ensemble=2).fit(data)
    order = np.lexsort((np.random.default_rng(0).random(len(data.labels)), data.query_index))
    for place, scores in enumerate(ranker.predict_shuffled(data, order[None])):
        matrix = data.matrix.copy()
        matrix[:, place] = matrix[order, place]
        assert_allclose(scores[0], ranker.predict(replace(data, matrix=matrix)))


def test_no_export_leaves_the_ranks_out(tmp_path):
    data = planted(12)
    folds = [Mart(num_iterations=2, ranks=ranks).fit(data) for ranks in (False, True)]
    with pytest.raises(NeurankError, match="rank within its list"):
        write_model(folds, data.columns, tmp_path / "model.txt", numbered=False)
    with pytest.raises(NeurankError, match="rank within its list"):
        native_files(dict(enumerate(folds)), data.columns)


def test_a_column_says_that_ranks_change_nothing():
    with pytest.raises(NeurankError, match=r"ranker\.ranks can change nothing"):
        Column(column="price", ranks=True).fit(planted(5))
