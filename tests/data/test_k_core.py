"""Simulated random choices, filtered to a k-core, in which nothing can honestly be learned."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from neurank import FeatureSet, LambdaMart, Linear
from neurank.cli.main import main
from neurank.data.collection import Collection
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure
from neurank.features.standing import Standing


def random_core(k, people=1500, each=12):
    """The items have about k ratings each before they are filtered."""
    rng, items = np.random.default_rng(k), people * each // k
    chosen = np.concatenate([rng.choice(items, each, replace=False) for _ in range(people)])
    ratings = pl.DataFrame({"person": np.arange(people).repeat(each), "venue": chosen})
    hours = pl.Series(rng.integers(10_000, size=len(ratings)))
    ratings = ratings.with_columns(date=datetime(2020, 1, 1) + hours * timedelta(hours=1), rating=5)
    return Collection(reviews=ratings.filter(pl.len().over("venue") >= k))


def recall(ranker, data):
    """The share of the test answers that reach the top four, as a multiple of chance."""
    tests = np.arange(len(data)) % 2 == 0 if data.roles is None else data.roles[:, 0] == Role.TEST
    test = data.take(tests)
    ranker.fit(data.take(~tests))
    found = Measure.of(test, "p@4").mean(ranker.predict(test.without_labels()))
    return found / (test.labels.sum() / len(test.labels))


@pytest.mark.parametrize(
    ("k", "ranker", "settings"),
    [
        (5, Linear(), {"kind": "last", "size": 1, "min_ratings": 5}),
        (10, LambdaMart(n_estimators=10), {"kind": "random", "size": 1, "min_ratings": 5}),
        (5, LambdaMart(n_estimators=10), {"kind": "leave_one_out"}),
        (10, Linear(), {"kind": "time"}),
    ],
)
def test_random_choices_stay_at_chance(k, ranker, settings):
    held = Holdout(negatives=40, **settings).split(random_core(k))
    data = FeatureSet({"standing": Standing()}).fit_transform(held)
    assert recall(ranker, replace(data, role_columns={})) > 1.3
    assert 0.5 < recall(ranker, data) < 1.1


def test_a_refit_does_not_learn_the_filter_from_the_queries_that_tested():
    held = Holdout(kind="leave_one_out", negatives=40).split(random_core(5))
    data = FeatureSet({"standing": Standing()}).fit_transform(held)
    tested = replace(data.take(data.roles[:, 0] == Role.TEST), roles=None)
    assert recall(Linear(), replace(tested, role_columns={})) > 1.3
    assert recall(Linear(), tested) < 1.1


def test_rare_items_keep_as_many_answers_per_visible_rating_as_the_others():
    # Each item has 5 ratings. Ten have 2 visible, and four have 5 visible and 1 answer each.
    rows = []
    for item, (visible, hidden) in enumerate([(2, 3)] * 10 + [(5, 1)] * 4):
        rows += [(f"{item}-{n}", f"v{item}", 1) for n in range(visible + hidden)]
        rows += [(f"{item}-{n}", "first", 0) for n in range(hidden)]
    ratings = pl.DataFrame(rows, ["person", "venue", "order"], orient="row")
    holdout = Holdout(size=1, min_ratings=2, negatives=3)
    data = holdout.split(Collection(reviews=ratings.with_columns(rating=5)))
    assert len(data.labels.filter(label=1)) == 34
    assert len(data.surplus) == 30 - 10 * 2 / 5
    assert set(data.surplus["document"]) <= {f"v{item}" for item in range(10)}


def test_data_that_was_not_filtered_loses_no_answer():
    assert Holdout(size=2, min_ratings=5, negatives=3).split(random_core(1, 100)).surplus.is_empty()


def test_the_case_of_a_five_core_stays_at_chance(shared, tmp_path):
    holdout = [f"data.holdout.{s}" for s in ("size=1", "min_ratings=5", "negatives=100")]
    data = ["data=movielens", f"data.path={shared}/cases/0.2/five-core", *holdout]
    job = ["features=collaborative", "metric=ndcg@10", "ranker=linear", "without_personal=false"]
    assert main(["run", *data, *job, f"out={tmp_path}"]) == 0
    (metrics,) = tmp_path.glob("*/metrics.json")
    assert json.loads(metrics.read_bytes())["test"]["ndcg@10"] == pytest.approx(0.045, abs=0.02)
