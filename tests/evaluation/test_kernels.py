"""The shortcuts of the compiled metrics."""

import json
import subprocess
import sys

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


MEASURE = """
import json, sys
import numpy as np, polars as pl
from neurank.evaluation.runs import evaluate
random = np.random.default_rng(0)
rows = pl.DataFrame({
    "query": np.arange(10).repeat(60).astype(str),
    "document": np.arange(600).astype(str),
    "label": random.integers(4, size=600),
    "score": random.choice([-np.inf, np.inf, *range(30)], 600),
})
judgements, run = rows.drop("score").gather_every(2), rows.drop("label")
metrics = ["ndcg@5", "ndcg", "p@5", "map", "mrr", "err@10"]
figures = [evaluate(judgements, run, metrics, rules).rows() for rules in ("default", "trec_eval")]
print(json.dumps(["numba" in sys.modules, figures]))
"""


def test_a_small_run_needs_no_numba_and_gets_exactly_the_compiled_figures():
    commands = ([sys.executable, "-W", "error", "-c", x + MEASURE] for x in ("", "import numba"))
    plain, compiled = (json.loads(subprocess.check_output(command)) for command in commands)
    assert (plain[0], compiled[0]) == (False, True)
    assert plain[1] == compiled[1]
