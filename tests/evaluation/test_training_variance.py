import numpy as np
import pytest
from scipy import stats

from neurank.evaluation.significance import confidence_interval, randomisation_test, t_test
from neurank.evaluation.training_variance import Variance, training_variance

PEOPLE, FOLDS = 100, 5


def simulated(random, seeds, *, given=False, model=0.0, seed=0.0):
    """Differences with mean 0, from a person's, a fitted model's and a seed's luck, and noise."""
    folds = np.array([random.permutation(PEOPLE) % FOLDS for _ in range(seeds)])
    if given:
        folds[:] = folds[0]
    luck = random.normal(0, model, (seeds, FOLDS)) + random.normal(0, seed, (seeds, 1))
    people = random.normal(0, 0.1, PEOPLE) + random.normal(0, 0.1, folds.shape)
    return people + np.take_along_axis(luck, folds, axis=1), folds


@pytest.mark.parametrize(
    ("seeds", "luck"),
    [
        (1, {"model": 0.03}),
        (3, {"model": 0.045}),
        (3, {"model": 0.045, "given": True}),
        (3, {"seed": 0.018}),
    ],
)
def test_the_tests_hold_their_level_where_the_plain_one_does_not(seeds, luck):
    random = np.random.default_rng(0)
    draws = [simulated(random, seeds, **luck) for _ in range(1000)]
    gaps = np.array([values.mean(0) for values, _ in draws])
    training = Variance(*np.transpose([training_variance(*draw) for draw in draws]))
    assert (t_test(gaps) < 0.05).mean() > 0.12
    assert (t_test(gaps, training) < 0.05).mean() < 0.07
    assert (randomisation_test(gaps, 999, training=training) < 0.05).mean() < 0.07
    assert (t_test(gaps + 0.1, training) < 0.05).mean() > 0.6


def test_the_variance_between_folds_is_an_analysis_of_variances():
    values, folds = simulated(np.random.default_rng(1), 1, model=0.1)
    groups = [values[folds == fold] for fold in range(FOLDS)]
    component = (stats.f_oneway(*groups).statistic - 1) * np.mean(stats.tvar(groups, axis=1)) / 20
    assert training_variance(values, folds) == pytest.approx((component * (1 / 5 + 1 / 4), 4))


def test_copies_of_a_repeat_or_of_a_persons_query_are_no_evidence():
    values, folds = simulated(np.random.default_rng(1), 1, model=0.1)
    once = pytest.approx(training_variance(values, folds))
    assert training_variance(values.repeat(3, 0), folds.repeat(3, 0)) == once
    people = np.arange(PEOPLE).repeat(2)
    assert training_variance(values.repeat(2, 1), folds.repeat(2, 1), people) == once


@pytest.mark.parametrize("folds", [np.ones(PEOPLE, int), np.arange(PEOPLE)])
def test_one_fold_or_one_per_person_shows_training_only_between_seeds(folds):
    values = np.random.default_rng(0).normal(size=PEOPLE)
    assert training_variance([values], [folds]).value == 0
    shifted = [values + shift for shift in (0, 1, 2)]
    assert training_variance(shifted, [folds] * 3) == pytest.approx((1 / 3, 2))


def test_adding_the_variance_of_a_second_sample_gives_welchs_test_and_interval():
    random = np.random.default_rng(0)
    ours, theirs = random.normal(0.5, 1, 30), stats.zscore(random.normal(size=4), ddof=1)
    welch, training = stats.ttest_ind(ours, theirs, equal_var=False), Variance(1 / 4, 3)
    assert t_test(ours, training) == pytest.approx(welch.pvalue)
    assert confidence_interval(ours, training=training) == pytest.approx(
        welch.confidence_interval()
    )
    assert randomisation_test(ours, training=training) == pytest.approx(welch.pvalue, abs=0.02)
