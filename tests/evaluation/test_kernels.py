"""The shortcuts of the compiled metrics."""

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from neurank.data.ranking_set import LabelScale
from neurank.evaluation.metrics import Measure


@pytest.mark.parametrize("distinct", [2, 30, 10**9])
@pytest.mark.parametrize("depth", [1, 5, 20])
def test_the_top_of_a_long_list_keeps_the_whole_tie_at_its_end(distinct, depth):
    random = np.random.default_rng(depth)
    labels, scores = random.integers(4, size=(20, 100)), random.integers(distinct, size=(20, 100))
    measure = Measure(f"ndcg@{depth}", labels.ravel(), np.arange(21) * 100, LabelScale(1, 3))
    expected = ndcg_score(2**labels - 1, scores, k=depth)
    assert measure.mean(scores.ravel().astype(float)) == pytest.approx(expected)
