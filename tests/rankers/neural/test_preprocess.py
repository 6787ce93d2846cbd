from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import norm, rankdata

from neurank import NeuralRanker
from neurank.data.columns import ColumnInfo
from neurank.rankers.neural.column_statistics import preprocess_fold
from neurank.rankers.neural.preprocess import CLIP, Transform
from neurank.rankers.ranks import TOP_RANK, list_ranks
from neurank.testing.samples import lists

NAN = np.nan
every_kind = pytest.mark.parametrize("kind", get_args(Transform))
matrices = arrays(np.float32, (6, 2), elements=st.floats(width=32, allow_infinity=False))


def one_list(rows):
    return lists(rows, np.arange(len(rows)) % 2, [len(rows)])


def transformed(kind, train, new=None):
    new = one_list(train if new is None else new)
    *_, inputs = preprocess_fold(one_list(train), new, kind, ranks=False)
    return new.in_input_order(inputs.values)


def test_new_rows_are_standardised_by_the_training_rows():
    found = transformed("standard", [2, 4, 4, 4, 5, 5, 7, 9], [5, 9, 1e9])  # Mean 5, deviation 2.
    assert found.ravel().tolist() == [0, 2, CLIP]


def test_log1p_keeps_the_sign():
    found = transformed("log1p", [-np.expm1(3), 0, np.expm1(3)], [np.expm1(1)])
    assert found.item() == pytest.approx(1 / np.sqrt(6))


@pytest.mark.parametrize("kind", ["asinh", "log1p", "quantile"])
def test_one_huge_value_does_not_flatten_the_others(kind):
    assert transformed(kind, [*range(999), 1e12])[:-1].std() > 0.5


@pytest.mark.parametrize("kind", ["asinh", "quantile", "standard"])
def test_the_unit_of_a_column_does_not_matter(kind):
    values = np.random.default_rng(0).lognormal(size=200)
    assert transformed(kind, values * 1e-9) == pytest.approx(transformed(kind, values), abs=1e-4)


@every_kind
def test_a_missing_value_becomes_the_mean_and_a_flag(kind):
    train = [[1, 5, 1], [2, 7, 2], [4, 6, 3], [NAN, NAN, 4]]
    assert transformed(kind, train, [[NAN, NAN, NAN]]).tolist() == [[0, 0, 0, 1]]


@every_kind
def test_a_column_that_never_varied_in_training_is_ignored(kind):
    assert not transformed(kind, [[3, NAN], [3, NAN]], [[100, 7]]).any()


@every_kind
def test_a_rare_flag_is_not_magnified(kind):
    assert transformed(kind, [1] + [0] * 999, [1, 0]).ravel() == pytest.approx([0.999, -0.001])


@every_kind
@given(train=matrices, new=matrices)
def test_any_matrix_gives_bounded_inputs(kind, train, new):
    assert (np.abs(transformed(kind, train, new)) <= CLIP).all()


def test_quantile_gives_the_normal_deviate_of_a_percentile():
    deviates = norm.ppf((np.arange(101) + 0.5) / 101)
    found = transformed("quantile", np.arange(101) ** 3, [50**3, 90**3, 1e9])
    assert found.ravel() == pytest.approx(deviates[[50, 90, 100]] / deviates.std(), abs=1e-6)


@given(
    arrays(np.float32, (3, 7, 2), elements=st.sampled_from([0, 1, 2, 3, NAN])),
    arrays(np.int64, 3, elements=st.integers(1, 7)),
)
def test_ranks_are_scipys_mid_ranks_and_a_missing_value_is_in_the_middle(padded, sizes):
    mask = np.arange(7) < sizes[:, None]
    ranks = list_ranks(torch.tensor(padded), torch.tensor(mask), torch).numpy() / TOP_RANK
    for rows, found, size in zip(padded, ranks, sizes, strict=True):
        present = (~np.isnan(rows[:size])).sum(0).clip(min=1)
        expected = (2 * rankdata(rows[:size], axis=0, nan_policy="omit") - 1) / present - 1
        assert found[:size] == pytest.approx(np.nan_to_num(expected), abs=0.5 / TOP_RANK + 1e-6)


def test_a_value_fills_the_bins_below_it_and_blocks_get_neither_bins_nor_ranks():
    values = np.tile(np.arange(5.0), 2)
    data = replace(one_list(np.c_[values, values]), info={"2": ColumnInfo(block="vector")})
    network = NeuralRanker(transform="standard", ranks=True, bins=2, epochs=1).fit(data).network()
    columns = torch.arange(5.0)[None, :, None].expand(1, 5, 2)
    preprocessed = network.preprocess(columns, torch.ones(1, 5, dtype=bool))
    (features,), _ = network.input_layers[0](preprocessed, {})
    assert features.shape[1] == 2 + 1 + 2
    expected = torch.tensor([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1]])
    torch.testing.assert_close(features[:, 3:] - features[0, 3:], expected)
