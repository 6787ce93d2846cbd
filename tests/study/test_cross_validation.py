from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.metrics import Measure
from neurank.rankers.column import Column
from neurank.rankers.linear import Linear
from neurank.rankers.ranker import Ranker
from neurank.rankers.trees import LambdaMart
from neurank.study.cross_validation import cross_validate
from neurank.study.tuning import Tuning


@dataclass(kw_only=True, eq=False)
class Angle(Ranker):
    """Ranks along a direction in the first two columns, and can be made to die after some fits."""

    uses_validation = False
    angle: float = 1.5
    fits: ClassVar[list] = []
    most_fits: ClassVar[float] = np.inf

    def fit(self, train, valid=None):
        if len(self.fits) >= self.most_fits:
            raise KeyboardInterrupt
        self.fits.append(self.angle)
        return self

    def predict(self, data):
        return data.matrix[:, :2] @ [np.cos(self.angle), np.sin(self.angle)]


ANGLES = {"angle": {"low": -3.1, "high": 3.1}}


def test_figures_equal_scikit_learns_on_the_out_of_fold_scores(ranking):
    data = ranking()
    result = cross_validate(Linear(), data)
    gains = (2 ** data.in_input_order(data.labels) - 1).reshape(30, 8)
    assert result.test["ndcg@5"] == pytest.approx(
        ndcg_score(gains, result.scores.reshape(30, 8), k=5)
    )
    assert result.baselines["random"]["ndcg@5"] == pytest.approx(ndcg_score(gains, 0 * gains, k=5))
    assert result.test["ndcg@5"] > 0.9
    assert "default convention" in repr(result)


@pytest.mark.parametrize("convention", ["trec_eval", "ranklib"])
def test_the_random_baseline_is_an_expectation_under_every_convention(ranking, convention):
    data = ranking()
    result = cross_validate(Column(column="b"), data, metrics=["p@5"], convention=convention)
    assert result.baselines["random"]["p@5"] == pytest.approx((data.labels > 0).mean())


def test_relevant_documents_that_are_no_candidates_lower_the_figure(ranking):
    data = ranking()
    missed = pl.DataFrame({"query": data.queries}).with_columns(document=pl.lit("x"), label=1.0)
    perfect = replace(data, matrix=data.labels[:, None].astype("f"), columns=("label",))
    result = cross_validate(Column(), replace(perfect, unranked=missed), metrics=["map"])
    relevant = (data.labels > 0).reshape(30, 8).sum(axis=1)
    assert result.test["map"] == pytest.approx(np.mean(relevant / (relevant + 1)))


def test_unjudged_candidates_are_told_from_irrelevant_ones(ranking):
    data = ranking()
    raw = np.where(np.arange(240) % 4, data.labels, np.nan)
    data = replace(data, labels=np.nan_to_num(raw), raw_labels=raw)
    assert cross_validate(Angle(), data, metrics=["judged@8"]).test["judged@8"] == 0.75


def test_a_folds_test_labels_do_not_reach_its_scores(ranking):
    data = ranking()
    ranker = LambdaMart(metric="err@5")
    tuning = Tuning(3, {"num_leaves": {"low": 2, "high": 8}})
    before = cross_validate(ranker, data, tuning=tuning)
    tested = np.repeat(before.roles[:, 0] == Role.TEST, data.sizes)
    labels = np.where(tested, 4 - data.labels, data.labels)
    changed = replace(data, labels=labels, scale=replace(data.scale, max_label=4))
    after = cross_validate(ranker, changed, tuning=tuning)
    assert (after.folds[0].test == before.folds[0].test).all()
    assert (after.folds[1].test != before.folds[1].test).any()


def test_a_ranker_that_reads_labels_when_it_scores_finds_none(ranking):
    class Cheat(Angle):
        def predict(self, data):
            return data.labels

    result = cross_validate(Cheat(), ranking())
    assert result.test == pytest.approx(result.baselines["random"])


def test_tuning_finds_the_planted_direction(ranking):
    result = cross_validate(Angle(), ranking(), tuning=Tuning(15, ANGLES))
    assert all(abs(fold.tuned["angle"]) < 0.7 and fold.trials == 15 for fold in result.folds)


def test_tuning_on_noise_flatters_its_best_trial_but_not_the_validation_figure(ranking):
    gains = {"test": [], "validation": [], "best trial": []}
    for seed in range(8):
        data = ranking(queries=100, seed=seed, noise=True)
        result = cross_validate(Angle(), data, tuning=Tuning(10, ANGLES))
        best = np.mean([max(t["validation"] for t in fold.history) for fold in result.folds])
        figures = result.test["ndcg@5"], result.validation["ndcg@5"], best
        for values, figure in zip(gains.values(), figures, strict=True):
            values.append(figure - result.baselines["random"]["ndcg@5"])
        last = [fold.history[-1]["fair_validation"] for fold in result.folds]
        assert np.mean(last) == pytest.approx(result.validation["ndcg@5"])
    # One query's nDCG has a deviation near .22, so a mean of 800 has .008.
    assert abs(np.mean(gains["test"])) < 0.024 < np.mean(gains["best trial"])
    assert abs(np.mean(gains["validation"])) < 0.016


def test_a_job_that_was_cut_off_keeps_its_folds_and_trials(ranking, tmp_path, monkeypatch):
    data, tuning = ranking(), Tuning(8, ANGLES)
    unbroken = cross_validate(Angle(), data, tuning=tuning)
    monkeypatch.setattr(Angle, "fits", [])
    monkeypatch.setattr(Angle, "most_fits", 2 * 8 + 7)
    with pytest.raises(KeyboardInterrupt):
        cross_validate(Angle(), data, tuning=tuning, checkpoints=tmp_path)
    monkeypatch.setattr(Angle, "most_fits", np.inf)
    resumed = cross_validate(Angle(), data, tuning=tuning, checkpoints=tmp_path)
    assert len(Angle.fits) <= 5 * 8 + 3  # The broken fold's three winners are fitted again.
    assert (resumed.scores == unbroken.scores).all()
    assert resumed.validation == unbroken.validation
    assert [fold.tuned for fold in resumed.folds] == [fold.tuned for fold in unbroken.folds]


def test_only_the_column_that_a_ranker_uses_has_importance(ranking):
    importance = cross_validate(Angle(angle=0), ranking(), importance=True).folds[0].importance
    assert importance["signal"] > 0.2
    assert importance["b"] == importance["c"] == pytest.approx(0)


def test_scores_that_are_not_finite_are_refused(ranking):
    with pytest.raises(NeurankError, match="finite score"):
        cross_validate(Angle(angle=np.nan), ranking())


def test_a_metric_that_no_ranking_can_change_is_refused(ranking):
    with pytest.raises(UnsupportedError, match="P@8 is the same for every ranking"):
        cross_validate(Linear(metric="p@8"), ranking(size=8))


class Picks(Angle):
    """Takes the best of many directions by its validation queries, as a user's ranker might."""

    def fit(self, train, valid=None):
        measure = self.measure(valid)
        values = [measure(valid.matrix[:, :2] @ [np.cos(a), np.sin(a)]) for a in range(30)]
        self.angle = float(np.argmax(values))
        return self

    def measure(self, valid):
        return Measure.of(valid, self.metric).mean


class PicksByJudge(Picks):
    def measure(self, valid):
        return self.judge(valid)


def test_a_ranker_that_stops_without_a_judge_gets_the_same_fair_figure(ranking):
    data = ranking(queries=60, noise=True)
    plain, judged = cross_validate(Picks(), data), cross_validate(PicksByJudge(), data)
    assert plain.validation == pytest.approx(judged.validation)
    assert (plain.scores == judged.scores).all()
    parts = (data.take(roles == Role.VALIDATION) for roles in plain.roles.T)
    seen = [
        Measure.of(part, "ndcg@5").mean(ranker.predict(part))
        for part, ranker in zip(parts, plain.rankers, strict=True)
    ]
    assert np.mean(seen) > plain.validation["ndcg@5"] + 0.03


def test_a_time_budget_ends_the_search_and_is_not_spent_twice(ranking, tmp_path, monkeypatch):
    monkeypatch.setattr("time.process_time", lambda: len(Angle.fits))  # A fit takes a second.
    train, valid, journal = ranking(), ranking(seed=1), tmp_path / "trials"
    for seconds, trials in ((2.5, 3), (2.5, 3), (5, 5)):
        tuning = Tuning(0, ANGLES, seconds)
        assert len(tuning.search(Angle(), train, valid, journal)[2]) == trials
    assert len(Tuning(2, ANGLES, 9).search(Angle(), train, valid)[2]) == 2


def test_the_best_column_may_be_reversed_and_is_chosen_without_the_test_queries(ranking):
    data = ranking()
    data = replace(data, matrix=-data.matrix)
    result = cross_validate(Angle(), data)
    assert result.best_columns == [("signal", -1)] * 5
    gains = (2**data.labels - 1).reshape(30, 8)
    expected = ndcg_score(gains, -data.matrix[:, 0].reshape(30, 8), k=5)
    assert result.baselines["best_column"]["ndcg@5"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("perfect_on", "validates", "tests"),
    [
        ([Role.TEST], "early", "early"),
        ([Role.TEST, Role.VALIDATION], "early", "late"),
        ([Role.TRAIN], "late", "late"),
    ],
)
def test_no_query_has_a_say_in_the_best_column_that_ranks_it(
    perfect_on, validates, tests, monkeypatch
):
    """`early` is right on one training query, and `late` on two queries of some roles."""
    monkeypatch.setattr("neurank.study.cross_validation.best_column.BLOCK_CELLS", 8)
    roles = np.repeat([Role.TRAIN, Role.VALIDATION, Role.TEST], [3, 2, 2]).astype(np.int8)
    labels = np.tile([0, 1], 7)
    early = labels * np.repeat(np.arange(7) == 0, 2)
    late = labels * np.repeat(np.isin(roles, perfect_on), 2)
    data = RankingSet.from_rows(
        np.column_stack([early, late]),
        ["early", "late"],
        sorted("abcdefg" * 2),
        ["x", "y"] * 7,
        labels,
    )
    result = cross_validate(Column(column="early"), replace(data, roles=roles[:, None]))
    assert result.best_columns == [(tests, 1)]
    for part, name in {"validation": validates, "test": tests}.items():
        rows = np.repeat(roles == Role[part.upper()], 2)
        expected = {"early": early, "late": late}[name][rows]
        assert result.rows.filter(part=part)["baseline/best_column"].to_list() == expected.tolist()
