import numpy as np
import pytest
from scipy import stats

from neurank.evaluation.significance import confidence_interval, randomisation_test, t_test
from neurank.evaluation.training_variance import Variance, training_variance

PEOPLE, FOLDS = 100, 5


def simulated(random, seeds, *, given=False, model=0.0, seed=0.0):
    """Differences with mean 0, from a person's, a fitted model's and a seed's luck, and noise.

    Gives the test figures, their folds, and the figures under the model of the fold before.
    """
    folds = np.array([random.permutation(PEOPLE) % FOLDS for _ in range(seeds)])
    if given:
        folds[:] = folds[0]
    luck = random.normal(0, model, (seeds, FOLDS)) + random.normal(0, seed, (seeds, 1))
    test, validation = random.normal(0, 0.1, PEOPLE) + random.normal(0, 0.1, (2, *folds.shape))
    test += np.take_along_axis(luck, folds, axis=1)
    return test, folds, validation + np.take_along_axis(luck, folds - 1, axis=1)


def draws(seeds, validates=True, **luck):
    """Many sets of differences, and the variance of training of each."""
    random = np.random.default_rng(0)
    drawn = [simulated(random, seeds, **luck) for _ in range(1000)]
    found = [training_variance(t, f, validation=v if validates else None) for t, f, v in drawn]
    return np.array([test.mean(0) for test, *_ in drawn]), Variance(*np.transpose(found))


@pytest.mark.parametrize(
    ("seeds", "luck"),
    [
        (1, {"model": 0.03}),
        (3, {"model": 0.045}),
        (3, {"model": 0.045, "given": True}),
        (3, {"seed": 0.018}),
    ],
)
def test_the_tests_stay_near_their_level_where_the_plain_one_does_not(seeds, luck):
    gaps, training = draws(seeds, **luck)
    assert (t_test(gaps) < 0.05).mean() > 0.12
    assert (t_test(gaps, training) < 0.05).mean() < 0.08
    assert (randomisation_test(gaps, 499, training=training) < 0.05).mean() < 0.08
    assert (t_test(gaps + 0.1, training) < 0.05).mean() > 0.6


@pytest.mark.parametrize(("seeds", "validates"), [(1, True), (1, False), (3, True)])
def test_without_luck_in_training_the_power_is_near_the_plain_tests(seeds, validates):
    gaps, training = draws(seeds, validates)
    gaps += 2.83 * np.sqrt((0.01 + 0.01 / seeds) / PEOPLE)
    plain = (t_test(gaps) < 0.05).mean()
    assert plain == pytest.approx(0.8, abs=0.03)
    assert (t_test(gaps, training) < 0.05).mean() > plain - 0.05


def test_the_variance_between_folds_is_an_analysis_of_variances():
    values, folds, _ = simulated(np.random.default_rng(1), 1, model=0.1)
    groups = [values[folds == fold] for fold in range(FOLDS)]
    excess = stats.f_oneway(*groups).statistic - stats.f.ppf(0.9, 4, 95)
    component = excess * np.mean(stats.tvar(groups, axis=1)) / 20
    assert training_variance(values, folds) == pytest.approx((component * (1 / 5 + 1 / 4), 4))


@pytest.mark.parametrize("last_validates", [True, False], ids=["by person", "in time"])
def test_folds_that_differ_in_kind_add_nothing(last_validates):
    test, folds, validation = simulated(np.random.default_rng(1), 1, model=0.1)
    if not last_validates:
        validation[folds == FOLDS - 1] = np.nan
    alike = training_variance(test, folds, validation=validation)
    assert alike.value > 0
    unlike = training_variance(test + folds, folds, validation=validation + folds)
    # The margin for chance can only shrink, and is a small part.
    assert unlike.value == pytest.approx(alike.value, rel=0.15)
    assert training_variance(test + folds, folds).value > 100 * alike.value


def test_copies_of_a_repeat_or_of_a_persons_query_are_no_evidence():
    values, folds, _ = simulated(np.random.default_rng(1), 1, model=0.1)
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
