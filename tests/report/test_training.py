"""A report's tests count the luck of training, and not the make-up of folds."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from neurank import read_frame
from neurank.data.ranking_set import RankingSet, Role
from neurank.rankers.column import Column
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.report.comparison import compare
from neurank.study.cross_validation import cross_validate


@dataclass(kw_only=True, eq=False)
class Unlucky(Column):
    """Ranks by `good`, unless the query 000 is not among those that it trains on."""

    def fit(self, train, valid=None):
        self.name_, self.missing_ = "good" if "000" in train.queries else "noise", False
        return self


@pytest.fixture(scope="module")
def data():
    """Simulated, with five given parts. `good` tells nothing in two, and everything in three."""
    random, queries = np.random.default_rng(0), np.arange(100).repeat(6)
    labels = random.integers(3, size=600)
    matrix = random.normal(size=(600, 2))
    matrix[:, 0] += 100 * labels * (queries % 5 < 3)
    ids = [f"{query:03}" for query in queries], list(map(str, range(600)))
    ahead = (np.arange(100)[:, None] - np.arange(5)) % 5
    roles = np.select([ahead == 0, ahead == 1], [Role.TEST, Role.VALIDATION], Role.TRAIN)
    return replace(RankingSet.from_rows(matrix, ["good", "noise"], *ids, labels), roles=roles)


def against(baseline, ranker, data, **how):
    report = compare({"mine": cross_validate(ranker, data, **how)}, baseline=baseline)
    return {row.name: contrast for row, contrast in report.against_baseline.items()}


def test_a_lead_that_depends_on_the_kind_of_fold_gets_the_plain_p(data):
    tested = against("random", Column(column="good"), data)
    for name in ("mine", "blend", "selected", "best_column"):
        assert tested[name].p == pytest.approx(tested[name].p_plain, rel=1e-6, abs=0)
        assert tested[name].p < 1e-6


def test_a_lead_that_depends_on_the_luck_of_training_does_not(data):
    tested = against("random", Unlucky(), data)["mine"]
    assert tested.p_plain < 0.001 < 0.05 < tested.p


def test_listnet_beats_the_best_column_of_wikitables_beyond_doubt(shared):
    """Twelve validation queries once chose a poor column in one fold, which gave p = .22."""
    data = read_frame(shared / "data/wikitables/features.parquet")
    listnet = NeuralRanker(loss="listnet", ranks=True, seed=11, metric="ndcg@20")
    tested = against("best_column", listnet, data, convention="trec_eval")["mine"]
    assert tested.p < 0.01
