import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neurank.evaluation.metrics import Measure
from neurank.rankers.linear import Linear
from neurank.rankers.linear.adarank import AdaRank
from neurank.rankers.linear.coordinate_ascent import CoordinateAscent
from neurank.rankers.linear.ranked_lists import RankedLists
from neurank.rankers.linear.svr import Svr
from neurank.rankers.rankboost import RankBoost
from neurank.testing.samples import lists, planted

METRICS = ["ndcg@1", "ndcg@3", "ndcg", "p@2", "map", "mrr", "err@4"]


@given(
    sizes=st.lists(st.integers(1, 12) | st.just(230), min_size=1, max_size=5),
    metric=st.sampled_from(METRICS),
    levels=st.sampled_from([2, 4, 1000]),
    first=st.sampled_from([1 / 64, 5 / 64, 0.5, 1]),
    count=st.sampled_from([1, 3, 8, 8]),
    seed=st.integers(0, 1000),
)
def test_a_repaired_order_measures_as_a_fresh_sort_does(sizes, metric, levels, first, count, seed):
    random = np.random.default_rng(seed)
    rows = sum(sizes)
    data = lists(random.integers(levels, size=rows), random.integers(3, size=rows), sizes)
    ranked, measure, direction = (
        RankedLists(data, metric),
        Measure.of(data, metric),
        data.matrix[:, 0],
    )
    for sign in (1, -1, 1):
        scores = random.integers(levels, size=rows).astype(np.float64)
        assert ranked.rank(scores) == pytest.approx(measure.mean(scores))
        steps = sign * first * np.array([1, 3, 7, 15, 31, 63, 127, 255])[:count]
        expected = [
            measure.mean(scores + step * direction) - measure.mean(scores) for step in steps
        ]
        assert_allclose(ranked.gains_along(direction, sign * first, count), expected, atol=1e-12)


@pytest.mark.parametrize(
    "ranker",
    [AdaRank(rounds=9), CoordinateAscent(restarts=1), RankBoost(rounds=9), Linear(), Svr()],
)
def test_threads_over_blocks_change_no_score(ranker, monkeypatch):
    data = planted(30)
    whole = ranker.clone().fit(data, data).predict(data)
    for size in ("blocks.ROWS_A_BLOCK", "rankboost.ROWS_A_BLOCK", "linear.svr.ROWS_AT_ONCE"):
        monkeypatch.setattr(f"neurank.rankers.{size}", 50)
    monkeypatch.setattr("neurank.rankers.linear.QUERIES_AT_ONCE", 7)
    one, three = (ranker.clone(threads=n).fit(data, data).predict(data) for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, whole, atol=1e-9)
