from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from neurank.rankers.neural.inputs import CLIP, InputTransform, Transform

NAN = np.nan
every_kind = pytest.mark.parametrize("kind", get_args(Transform))
matrices = arrays(np.float32, (6, 2), elements=st.floats(width=32, allow_infinity=False))


def transformed(kind, train, new=None):
    train = np.array(train, np.float32).reshape(len(train), -1)
    new = train if new is None else np.array(new, np.float32).reshape(len(new), -1)
    return InputTransform.fit(train, kind)(new)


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
