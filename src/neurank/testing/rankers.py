"""What every ranker must do."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Measure
from neurank.rankers.ranker import Ranker
from neurank.testing.samples import COLUMNS, branded, lists, planted

TRAIN, VALID, TEST = (planted(size, seed, gaps=True) for seed, size in enumerate((60, 20, 60)))

VALUES = np.random.default_rng(0).normal(size=(12, len(COLUMNS)))
HARD = {
    "nothing relevant": lists(VALUES, [0] * 12, [4, 4, 4], COLUMNS),
    "one candidate a query": lists(VALUES, [0, 1] * 6, [1] * 12, COLUMNS),
    "one pair": lists(VALUES[:2], [1, 0], [2], COLUMNS),
    "constant columns": lists(np.ones_like(VALUES), [0, 1, 2] * 4, [6, 6], COLUMNS),
    "a perfect column": lists(VALUES, VALUES[:, 1] > 0, [6, 6], COLUMNS),
    "large and fractional labels": lists(VALUES, [0, 0.5, 45] * 4, [6, 6], COLUMNS),
}


def having(ranker: Ranker, settings: Mapping[str, Any]) -> Ranker:
    """A clone with those of the settings that the ranker has."""
    return ranker.clone(**{k: v for k, v in settings.items() if k in ranker.get_params()})


class RankerContract:
    """Tests of a ranker on simulated lists. Set `ranker`, or override the `unfitted` fixture."""

    ranker: Ranker
    """An unfitted ranker."""
    search_space: Mapping[str, Any] = {}
    """Its `space`, as in its YAML file."""

    @pytest.fixture(scope="class")
    @classmethod
    def unfitted(cls) -> Ranker:
        return cls.ranker

    @pytest.fixture(scope="class")
    @classmethod
    def space(cls) -> Mapping[str, Any]:
        return cls.search_space

    @pytest.fixture(scope="class")
    @classmethod
    def brief(cls, unfitted: Ranker) -> Ranker:
        return having(
            unfitted, {"epochs": 2, "num_iterations": 3, "n_estimators": 3, "iterations": 3}
        )

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls, unfitted: Ranker) -> Ranker:
        return unfitted.clone().fit(TRAIN, VALID)

    def test_it_learns_a_planted_signal_from_raw_columns_with_gaps(self, fitted: Ranker) -> None:
        measure = Measure.of(TEST, "ndcg@5")
        chance = measure.mean(np.zeros(len(TEST.labels)))
        assert measure.mean(fitted.predict(TEST)) > chance + 0.3

    def test_it_gives_each_row_a_finite_score_even_if_every_value_is_missing(
        self, fitted: Ranker
    ) -> None:
        for data in (TEST, replace(TEST, matrix=np.full_like(TEST.matrix, np.nan))):
            scores = fitted.predict(data)
            assert scores.shape == TEST.labels.shape
            assert scores.dtype == np.float64
            assert np.isfinite(scores).all()

    def test_it_repeats_with_its_seed_whatever_the_threads_and_row_order(
        self, unfitted: Ranker, fitted: Ranker
    ) -> None:
        rows = np.random.default_rng(0).permutation(len(TRAIN.labels))
        ids = TRAIN.ids()[rows]
        shuffled = RankingSet.from_rows(
            TRAIN.matrix[rows], TRAIN.columns, ids["query"], ids["document"], TRAIN.labels[rows]
        )
        again = unfitted.clone(threads=2).fit(shuffled, VALID)
        assert_array_equal(again.predict(TEST), fitted.predict(TEST))

    def test_a_score_does_not_depend_on_the_place_of_its_row(self, fitted: Ranker) -> None:
        rows = np.lexsort((-np.arange(len(TEST.labels)), TEST.query_index))
        turned = replace(TEST, matrix=TEST.matrix[rows], documents=TEST.documents.gather(rows))
        assert_allclose(fitted.predict(turned), fitted.predict(TEST)[rows], rtol=1e-4, atol=1e-5)

    def test_a_score_depends_on_no_label_and_no_other_query(self, fitted: Ranker) -> None:
        few = TEST.take([0, 7])
        blind = replace(few, labels=np.zeros_like(few.labels), judged=False)
        expected = fitted.predict(TEST)[np.isin(TEST.query_index, [0, 7])]
        assert_allclose(fitted.predict(blind), expected, rtol=1e-4, atol=1e-5)

    def test_it_scores_the_same_after_saving_and_loading(
        self, unfitted: Ranker, fitted: Ranker, tmp_path: Path
    ) -> None:
        fitted.save(tmp_path / "model.npz")
        loaded = unfitted.clone().restore(tmp_path / "model.npz")
        assert_array_equal(loaded.predict(TEST), fitted.predict(TEST))

    def test_its_curves_hold_finite_numbers(self, fitted: Ranker) -> None:
        assert all(np.isfinite(curve).all() for curve in getattr(fitted, "curves_", {}).values())

    def test_fitting_changes_neither_the_data_nor_the_settings_and_forgets_an_earlier_fit(
        self, brief: Ranker
    ) -> None:
        train = planted(8, gaps=True)
        used = brief.clone().fit(VALID, VALID).fit(train)
        assert repr(used) == repr(brief)
        assert_array_equal(train.matrix, planted(8, gaps=True).matrix)
        assert_array_equal(train.labels, planted(8, gaps=True).labels)
        assert_array_equal(used.predict(TEST), brief.clone().fit(train).predict(TEST))

    @pytest.mark.parametrize("case", HARD)
    def test_it_trains_on_degenerate_data(self, brief: Ranker, case: str) -> None:
        data = HARD[case]
        assert np.isfinite(brief.clone().fit(data, data).predict(data)).all()

    @pytest.mark.parametrize("end", ["low", "high"])
    def test_it_trains_at_both_ends_of_its_search_space(
        self, space: Mapping[str, Any], brief: Ranker, end: str
    ) -> None:
        corner = {
            name: span[-(end == "high")] if isinstance(span, list) else span[end]
            for name, span in space.items()
        }
        data = planted(6)
        assert np.isfinite(brief.clone(**corner).fit(data, data).predict(data)).all()

    def test_it_matches_columns_by_name(self, fitted: Ranker) -> None:
        assert_array_equal(fitted.predict(TEST.select(TEST.columns[::-1])), fitted.predict(TEST))
        with pytest.raises(NeurankError, match="s_rev"):
            fitted.predict(TEST.ablate(drop=["s_rev"]))

    def test_it_scores_a_row_alone_if_it_says_so(self, fitted: Ranker) -> None:
        rows: Any = TEST.matrix
        if fitted.ranks or not fitted.scores_rows_alone:
            with pytest.raises(NeurankError, match="group="):
                fitted.predict(rows)
        else:
            assert_allclose(fitted.predict(rows), fitted.predict(TEST), rtol=1e-4, atol=1e-5)

    def test_it_is_a_scikit_learn_estimator(self, fitted: Ranker) -> None:
        check_is_fitted(fitted)
        twin = clone(fitted)
        assert repr(twin) == repr(fitted)
        with pytest.raises(NotFittedError):
            twin.predict(TEST)

    def test_it_learns_a_category_and_knows_its_values_under_other_codes(
        self, unfitted: Ranker, tmp_path: Path
    ) -> None:
        ranker = having(unfitted, {"column": "brand"})
        ranker.clone().fit(branded(60), branded(20, seed=1)).save(tmp_path / "model.npz")
        test = branded(40, "zhgfedcba", seed=2)  # z is new.
        scores = ranker.restore(tmp_path / "model.npz").predict(test)
        measure = Measure.of(test, "ndcg@5")
        assert measure.mean(scores) > measure.mean(np.zeros(len(scores))) + 0.3
