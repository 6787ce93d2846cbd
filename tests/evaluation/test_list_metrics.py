"""A metric of one's own. It repeats a built-in metric, which trec_eval has checked."""

import numpy as np
import polars as pl
import pytest

from neurank import NeurankError
from neurank.evaluation.metrics import Metric
from neurank.evaluation.runs import evaluate


def ndcg(labels, judged, depth=3):
    def dcg(gains):
        return sum(gain / np.log2(rank + 2) for rank, gain in enumerate(gains[:depth]))

    return dcg(labels) / dcg(judged) if judged.any() else 0


def starts_with_own_id(query, documents):
    return documents[0] == query


def undefined(labels):
    return float("nan")


def needs_more(labels, weight):
    return weight


def random_files(seed, levels):
    random = np.random.default_rng(seed)
    ids = pl.DataFrame({"query": np.arange(300) // 10, "document": np.arange(300) % 10})
    rows = ids.cast(pl.String).with_columns(
        label=random.integers(-1, 3, 300), score=random.integers(levels, size=300).astype(float)
    )
    judged, run = (rows.sample(200, seed=seed + shift) for shift in (0, 9))
    return judged.drop("score"), run.drop("label").filter(pl.col("query") != "7")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("convention", "levels"), [("trec_eval", 3), ("default", 10**9)])
def test_an_own_ndcg_equals_the_built_in_one(seed, convention, levels):
    own = f"{__name__}.ndcg@3"
    figures = evaluate(*random_files(seed, levels), [own, "ndcg_cut_3"], convention)
    assert figures[own].to_list() == pytest.approx(figures["ndcg_cut_3"].to_list())


def test_ties_give_an_own_metric_no_hint_by_ids_or_input_order():
    queries = [str(number) for number in range(400) for _ in range(2)]
    rows = pl.DataFrame({"query": queries, "document": ["z", "a"] * 400, "label": [1, 0] * 400})
    own = f"{__name__}.ndcg@1"
    figures = evaluate(rows, rows.drop("label").with_columns(score=0.0), [own])
    assert 0.4 < figures[own].mean() < 0.6


def test_an_own_metric_may_read_the_ids():
    rows = pl.DataFrame({"query": list("aabb"), "document": list("abab"), "label": 1})
    run = rows.drop("label").with_columns(score=pl.Series([2.0, 1, 2, 1]))
    assert evaluate(rows, run, [f"{__name__}.starts_with_own_id"]).rows() == [("a", 1), ("b", 0)]


@pytest.mark.parametrize(
    ("name", "error"),
    [("undefined", "gave nan for the query"), ("needs_more", "parameters"), ("no", "imported")],
)
def test_a_faulty_metric_is_named(name, error):
    with pytest.raises(NeurankError, match=error):
        evaluate(*random_files(0, 3), [f"{__name__}.{name}"])


def test_trec_evals_spelling_with_a_dot_is_no_module():
    assert [Metric.parse(name).title for name in ("P.5", "my.pack.RBP@5")] == ["P@5", "RBP@5"]
