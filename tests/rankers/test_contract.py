"""Every ranker option keeps the contract. NEURANK_TEST_CONFIG_DIR adds those of your own folder."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from neurank.study.config.build import build_ranker
from neurank.study.config.composer import CONF, compose
from neurank.testing import RankerContract
from neurank.testing.rankers import having
from neurank.testing.samples import branded, lists

OWN = [Path(folder) for folder in [os.environ.get("NEURANK_TEST_CONFIG_DIR")] if folder]
FILES = [path for folder in (CONF, *OWN) for path in folder.glob("ranker/[!_]*.yaml")]
NAMES = sorted({path.stem for path in FILES} - {"bi_encoder", "cross_encoder"})  # They need text.
QUICK = {"column": "s_rev", "epochs": 20, "batch_size": 16, "num_iterations": 40}
QUICK |= {"n_estimators": 40, "iterations": 40}
"""Given to any ranker that has a setting of that name."""


@pytest.fixture(scope="module", params=NAMES)
def config(request):
    return compose([f"ranker={request.param}", "threads=1"], config_dirs=OWN)


class TestOption(RankerContract):
    @pytest.fixture(scope="class")
    @classmethod
    def unfitted(cls, config):
        return having(build_ranker(config), QUICK)

    @pytest.fixture(scope="class")
    @classmethod
    def space(cls, config):
        return config.ranker.get("space") or {}

    def test_it_learns_a_category_and_knows_its_values_under_other_codes(self, unfitted, tmp_path):
        if type(unfitted).__name__ == "Interpolation":
            pytest.skip("It mixes s_cat and s_rev only.")
        super().test_it_learns_a_category_and_knows_its_values_under_other_codes(unfitted, tmp_path)

    def test_it_scores_an_unseen_category_between_the_good_and_the_bad_ones(self, unfitted):
        if type(unfitted).__name__ == "Interpolation":
            pytest.skip("It mixes s_cat and s_rev only.")
        ranker = having(unfitted, {"column": "brand"}).fit(branded(100))
        test = branded(40, "abz", seed=2)  # a is relevant, b is not, and z is new.
        scores = ranker.predict(test)
        good, bad, new = (scores[test.matrix[:, -1] == code].mean() for code in range(3))
        assert 0.05 < (new - bad) / (good - bad) < 0.8

    def test_it_follows_the_heavier_of_two_kinds_of_query(self, config, unfitted):
        """Half of the queries prefer s_rev and half s_cat. A user's ranker may ignore weights."""
        if not config.ranker["_target_"].startswith("neurank") or "column" in unfitted.get_params():
            pytest.skip("It need not use weights.")
        rows = np.random.default_rng(0).normal(size=(1000, 2))
        labels = np.where(np.arange(1000) < 500, rows[:, 0], rows[:, 1]) > 0.5
        data = lists(rows, labels, [10] * 100, ["s_cat", "s_rev"])
        for heavy in (0, 1):
            weights = np.where(np.arange(100) // 50 == heavy, 30.0, 1.0)
            scores = unfitted.clone().fit(replace(data, weights=weights)).predict(data)
            follows = np.corrcoef(scores, data.matrix.T)[0, 1:]
            assert follows[heavy] > follows[1 - heavy] + 0.25
