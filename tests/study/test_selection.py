from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from neurank.results.selection import QueryMetrics, ScoredJob, select
from neurank.results.store import StoredJob

METRIC = "ndcg@5"


def candidate(name, validation, test, seed=0, split="s", folds=None, **settings):
    """A job with one query a fold, unless `folds` gives each query's test and validation fold."""
    folds = folds or [np.arange(1, len(test) + 1)] * 2
    figures = QueryMetrics({METRIC: np.array(test)}, {METRIC: np.array(validation)}, *folds)
    slot = sorted(settings.items())
    summary = SimpleNamespace(
        configuration=name, seed=seed, split=split, slot=slot, fair_validation=True
    )
    return ScoredJob(StoredJob(Path(f"{name}{seed}"), summary), figures)


def scored(selection):
    return [repeat.test[METRIC].tolist() for repeat in selection.repeats]


def test_each_fold_is_won_on_its_validation_queries_and_scored_on_its_test_queries():
    jobs = [
        candidate("a", validation=[0.9, 0.1, 0.5], test=[0.1, 0.8, 0.3]),
        candidate("b", validation=[0.2, 0.6, 0.4], test=[0.7, 0.2, 0.9]),
    ]
    selection = select(jobs, METRIC)
    assert scored(selection) == [[0.1, 0.2, 0.3]]
    assert selection.choices == [(0, 1, "a"), (0, 2, "b"), (0, 3, "a")]
    assert selection.deploy.path.name == "a0"


def test_seeds_are_never_selected():
    jobs = [candidate("a", [0.1], [0.2], seed=2), candidate("a", [0.9], [0.8], seed=10)]
    selection = select(jobs, METRIC)
    assert scored(selection) == [[0.2], [0.8]]
    assert selection.deploy.path.name == "a2"


def test_a_features_seed_is_a_repeat_that_is_averaged_before_choosing():
    lucky, unlucky = ({"features.s_rev.seed": seed} for seed in (0, 1))
    jobs = [candidate("a", [1.0], [1.0], **lucky), candidate("a", [0.0], [0.5], **unlucky)]
    assert scored(select([*jobs, candidate("b", [0.6], [0.25])], METRIC)) == [[0.25]]
    assert scored(select([*jobs, candidate("b", [0.4], [0.25])], METRIC)) == [[0.75]]


@pytest.mark.parametrize("other", [{"seed": 1}, {"split": "t"}])
def test_only_jobs_with_one_seed_and_split_compete(other):
    selection = select(
        [candidate("a", [0.1], [0.2]), candidate("b", [0.9], [0.8], **other)], METRIC
    )
    assert scored(selection) == [[0.2], [0.8]]
    assert not selection.even


@pytest.mark.parametrize("test", [(0.1, 0.9), (0.9, 0.1)])
def test_a_tie_is_broken_without_the_test_figures_or_the_order_of_the_jobs(test):
    jobs = [candidate("a", [0.5], [test[0]]), candidate("b", [0.5], [test[1]])]
    for ordered in (jobs, jobs[::-1]):
        selection = select(ordered, METRIC)
        assert (selection.choices, selection.deploy.path.name) == ([(0, 1, "a")], "a0")


@pytest.mark.parametrize("size", [10, 500])
def test_on_noise_the_selected_figure_stays_at_chance_and_the_best_mean_does_not(size):
    """A query is as lucky for a configuration when it validates as when it tests."""
    part = np.arange(100) % 5
    folds = [part + 1, (part - 1) % 5 + 1]
    honest, leaky = [], []
    for luck in np.random.default_rng(size).random((30, size, 100)):
        jobs = [candidate(str(n), each, each, folds=folds) for n, each in enumerate(luck)]
        honest.append(np.mean(scored(select(jobs, METRIC))))
        leaky.append(luck.mean(axis=1).max())
    error = np.sqrt(1 / 12 / 100 / 30)
    assert np.mean(honest) == pytest.approx(0.5, abs=3 * error)
    assert np.mean(leaky) > 0.5 + 6 * error
