"""What every ranker must do. NEURANK_TEST_CONFIG_DIR adds the rankers of your own folder."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ranking_samples import COLUMNS, lists, planted

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.metrics import Measure
from neurank.study.config import CONF, compose
from neurank.study.parts import build_ranker

OWN = [Path(folder) for folder in [os.environ.get("NEURANK_TEST_CONFIG_DIR")] if folder]
NAMES = sorted({path.stem for folder in (CONF, *OWN) for path in folder.glob("ranker/*.yaml")})
QUICK = {"column": "s_rev", "epochs": 20, "batch_size": 16, "num_iterations": 40}
"""Given to any ranker that has a setting of that name."""

TRAIN, VALID, TEST = (planted(size, seed, gaps=True) for seed, size in enumerate((60, 20, 60)))


@pytest.fixture(scope="module", params=NAMES)
def config(request):
    return compose([f"ranker={request.param}", "threads=1"], config_dirs=OWN)


def having(ranker, settings):
    return ranker.clone(**{k: v for k, v in settings.items() if k in ranker.get_params()})


@pytest.fixture(scope="module")
def ranker(config):
    return having(build_ranker(config), QUICK)


@pytest.fixture(scope="module")
def brief(ranker):
    return having(ranker, {"epochs": 2, "num_iterations": 3})


@pytest.fixture(scope="module")
def fitted(ranker):
    return ranker.clone().fit(TRAIN, VALID)


def test_it_learns_a_planted_signal_from_raw_columns_with_gaps(fitted):
    measure = Measure.of(TEST, "ndcg@5")
    chance = measure.mean(np.zeros(len(TEST.labels)))
    assert measure.mean(fitted.predict(TEST)) > chance + 0.3


def test_it_gives_each_row_a_finite_score_even_if_every_value_is_missing(fitted):
    for data in (TEST, replace(TEST, matrix=np.full_like(TEST.matrix, np.nan))):
        scores = fitted.predict(data)
        assert scores.shape == TEST.labels.shape
        assert scores.dtype == np.float64
        assert np.isfinite(scores).all()


def test_it_repeats_with_its_seed_whatever_the_threads_and_row_order(ranker, fitted):
    rows = np.random.default_rng(0).permutation(len(TRAIN.labels))
    ids = TRAIN.ids()[rows]
    shuffled = RankingSet.from_rows(
        TRAIN.matrix[rows], TRAIN.columns, ids["query"], ids["document"], TRAIN.labels[rows]
    )
    again = ranker.clone(threads=2).fit(shuffled, VALID)
    assert_array_equal(again.predict(TEST), fitted.predict(TEST))


def test_a_score_does_not_depend_on_the_place_of_its_row(fitted):
    rows = np.lexsort((-np.arange(len(TEST.labels)), TEST.query_index))
    turned = replace(TEST, matrix=TEST.matrix[rows], documents=TEST.documents.gather(rows))
    assert_allclose(fitted.predict(turned), fitted.predict(TEST)[rows], rtol=1e-4, atol=1e-5)


def test_a_score_depends_on_no_label_and_no_other_query(fitted):
    few = TEST.take([0, 7])
    blind = replace(few, labels=np.zeros_like(few.labels), judged=False)
    expected = fitted.predict(TEST)[np.isin(TEST.query_index, [0, 7])]
    assert_allclose(fitted.predict(blind), expected, rtol=1e-4, atol=1e-5)


def test_it_scores_the_same_after_saving_and_loading(ranker, fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    loaded = ranker.clone().restore(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(TEST), fitted.predict(TEST))


def test_its_curves_hold_finite_numbers(fitted):
    assert all(np.isfinite(curve).all() for curve in getattr(fitted, "curves_", {}).values())


def test_fitting_changes_neither_the_data_nor_the_settings_and_forgets_an_earlier_fit(brief):
    train = planted(8, gaps=True)
    used = brief.clone().fit(VALID, VALID).fit(train)
    assert used.get_params() == brief.get_params()
    assert_array_equal(train.matrix, planted(8, gaps=True).matrix)
    assert_array_equal(train.labels, planted(8, gaps=True).labels)
    assert_array_equal(used.predict(TEST), brief.clone().fit(train).predict(TEST))


VALUES = np.random.default_rng(0).normal(size=(12, len(COLUMNS)))
HARD = {
    "nothing relevant": lists(VALUES, [0] * 12, [4, 4, 4], COLUMNS),
    "one candidate a query": lists(VALUES, [0, 1] * 6, [1] * 12, COLUMNS),
    "one pair": lists(VALUES[:2], [1, 0], [2], COLUMNS),
    "constant columns": lists(np.ones_like(VALUES), [0, 1, 2] * 4, [6, 6], COLUMNS),
    "a perfect column": lists(VALUES, VALUES[:, 1] > 0, [6, 6], COLUMNS),
    "large and fractional labels": lists(VALUES, [0, 0.5, 45] * 4, [6, 6], COLUMNS),
}


@pytest.mark.parametrize("case", HARD)
def test_it_trains_on_degenerate_data(brief, case):
    data = HARD[case]
    assert np.isfinite(brief.clone().fit(data, data).predict(data)).all()


@pytest.mark.parametrize("end", ["low", "high"])
def test_it_trains_at_both_ends_of_its_search_space(config, brief, end):
    corner = {
        name: span[-(end == "high")] if isinstance(span, list) else span[end]
        for name, span in (config.ranker.get("space") or {}).items()
    }
    data = planted(6)
    assert np.isfinite(brief.clone(**corner).fit(data, data).predict(data)).all()
