from dataclasses import replace

import numpy as np
import polars as pl
from numpy.testing import assert_array_equal

from neurank import LambdaMart, Linear, RandomForest
from neurank.rankers.validation import BestStep, Judge, halves
from neurank.testing.samples import lists, planted


def test_each_half_keeps_the_step_that_it_likes_best():
    valid = lists([0] * 4, [0, 1] * 2, [2, 2])
    judge = Judge(valid, "mrr")
    in_first = judge.halves[0].repeat(2)
    suits_first = np.where(in_first, valid.labels, -valid.labels)
    assert [judge(suits_first), judge(-suits_first)] == [0.75, 0.75]
    assert_array_equal(judge.choices, [suits_first, -suits_first])


def test_only_a_ranker_that_stops_has_choices_that_differ_from_its_scores():
    train, valid = planted(30), planted(20, seed=1)
    assert Linear().fit(train, valid).validation_choices is None
    forest = RandomForest(num_iterations=9).fit(train, valid)
    assert_array_equal(forest.validation_choices, [forest.predict(valid)] * 2)
    boosted = LambdaMart().fit(train, valid)
    assert not np.array_equal(*boosted.validation_choices)


def test_a_step_is_the_best_until_the_patience_ends():
    def best_steps(values, **settings):
        best = BestStep(**settings)
        return [step for step, value in enumerate(values) if best.offer(value)]

    assert best_steps([5, 4, 5, 9]) == [0, 3]
    assert best_steps([5, 4, 5, 9], latest_of_equals=True) == [0, 2, 3]
    assert best_steps([5, 4, 5, 9], patience=2, latest_of_equals=True) == [0, 2]
    assert best_steps([1, 0, 2, 0, 3], patience=2) == [0, 2, 4]


def test_a_group_lies_in_one_half():
    valid = replace(planted(30), grouping=pl.Series(np.arange(30) % 7).cast(str))
    first, second = (set(valid.groups.filter(half)) for half in halves(valid))
    assert (len(first), len(second), first & second) == (4, 3, set())
