"""Reading a click log, estimating its propensities, and simulating one."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click_logs import CURVE, SETTINGS, sessions, summed
from numpy.testing import assert_allclose, assert_array_equal

from neurank import NeurankError, RankingSet, from_frame
from neurank.data.clicks.impressions import was_shown
from neurank.data.clicks.pooling import pooled
from neurank.data.clicks.propensities import described, examination_of
from neurank.data.clicks.simulation import simulate_clicks

LOG = sessions(repeats=100)
AGGREGATED = {"query": "topic", "label": "clicked", "position": "position", "impressions": "views"}


def estimate(table, **settings):
    found = examination_of(described(from_frame(table, **SETTINGS | settings)))
    return found.source, found.curve


def test_documents_that_move_give_the_curve_whatever_the_logging_ranker_knows():
    """It shows the better documents first, by something that is no feature."""
    random = np.random.default_rng(0)
    log = LOG.with_columns(key=pl.col("quality") + random.normal(0, 0.1, len(LOG)))
    log = log.with_columns(position=pl.col("key").rank("ordinal", descending=True).over("session"))
    chance = log["quality"].to_numpy() * CURVE[log["position"] - 1]
    log = log.with_columns(clicked=chance > random.random(len(log))).drop("key", "quality")
    source, curve = estimate(log)
    assert source == "moves"
    assert_allclose(curve, CURVE, atol=0.03)
    rates = log.group_by("position").agg(pl.mean("clicked")).sort("position")["clicked"]
    assert rates[4] / rates[0] < 0.7 * CURVE[4]


@pytest.mark.parametrize(("curve", "step"), [(CURVE, 1), (CURVE, 10), (np.ones(5), 1)])
def test_where_nothing_moves_similar_documents_give_the_curve(curve, step):
    log = sessions(topics=600, repeats=8, shuffle=0, curve=curve)
    source, found = estimate(log.with_columns(pl.col("position") * step))
    assert source == "features"
    assert_allclose(found[step - 1 :: step], curve, rtol=0.1, atol=0.02)


def test_what_the_logging_ranker_knows_beyond_the_features_does_not_pass_for_bias():
    """There is no bias. It shows the better documents first, by something that is no feature."""
    log = sessions(topics=3000, repeats=1, curve=np.ones(5))
    key = pl.col("quality") + pl.col("popular") / 10
    log = log.with_columns(position=key.rank(descending=True).over("session")).drop("quality")
    rates = log.group_by("position").agg(pl.mean("clicked")).sort("position")["clicked"]
    assert rates[4] / rates[0] < 0.8
    assert estimate(log)[1][4] > 0.9


def test_a_dip_in_a_curve_that_rises_again_is_no_bias():
    log = sessions(topics=600, repeats=8, shuffle=0, curve=np.array([1, 0.6, 1.3, 1.3, 1.3]))
    assert_allclose(estimate(log)[1], 1)


def test_short_lists_that_were_kept_for_their_click_do_not_pass_for_bias():
    """Each list has one click, on any of its two or five rows alike."""
    log = sessions(topics=2000, repeats=1, shuffle=0)
    log = log.filter(pl.col("position") <= 2 + 3 * (pl.col("topic") % 2))
    log = log.with_columns(clicked=pl.col("quality") == pl.max("quality").over("session"))
    assert estimate(log.drop("quality"))[1][4] > 0.85


@pytest.mark.parametrize(("start", "step"), [(0, 1), (3, 1), (10, 10)])
def test_positions_may_start_anywhere_and_have_gaps(start, step):
    _, curve = estimate(LOG.with_columns(position=start + step * (pl.col("position") - 1)))
    assert_allclose(curve[max(start, 1) - 1 :: step], CURVE, atol=0.06)


def test_a_few_randomised_lists_do_not_set_aside_the_documents_that_move():
    table = LOG.with_columns(random=pl.col("session") < 3)
    assert_allclose(estimate(table, randomised="random")[1], estimate(LOG)[1])


def test_a_list_that_was_never_shown_has_the_logged_order_of_its_sessions():
    log = sessions(topics=2, repeats=3, shuffle=0).with_columns(truth=None)
    graded = log.filter(pl.col("session") % 3 == 0).with_columns(
        session=pl.col("session") + 100, truth=5 - pl.col("position"), position=None
    )
    table = pl.concat([log.filter(pl.col("position") < 5), graded], how="vertical_relaxed")
    data = described(from_frame(table, **SETTINGS, grades="truth"))
    graded = data.take(~was_shown(data))
    assert_array_equal(graded.baselines["logged_order"], graded.role_columns["grade"] - 5)


def test_only_the_randomised_lists_count_where_there_are_some():
    random = sessions(topics=5000, repeats=1, shuffle=1e6).with_columns(random=1)
    others = LOG.with_columns(pl.col("session", "topic") + 5000, clicked=0, random=0)
    others = others.with_columns(clicked=(pl.col("position") == 5).cast(pl.Int64))
    source, curve = estimate(pl.concat([random, others]), randomised="random")
    assert source == "randomised"
    assert_allclose(curve, CURVE, atol=0.03)


def test_given_propensities_are_taken_as_they_are_and_are_no_feature():
    table = LOG.with_columns(seen=1 / pl.col("position") ** 2)
    source, curve = estimate(table, propensity="seen")
    assert source == "given"
    assert_allclose(curve, [1, 1 / 4, 1 / 9, 1 / 16, 1 / 25])
    assert from_frame(table, **SETTINGS, propensity="seen").columns == ("quality", "popular")


@pytest.mark.parametrize("seed", range(3))
def test_sessions_pool_to_their_sums_in_any_order(seed):
    table = sessions(topics=12, repeats=9, seed=seed).filter(pl.col("position") <= 4)
    log = from_frame(table.sample(fraction=1, shuffle=True, seed=seed), **SETTINGS)
    (ours, rows), (given, _) = pooled(log), pooled(from_frame(summed(table), **AGGREGATED))
    assert_array_equal(ours.matrix[rows], log.matrix)
    assert_array_equal(ours.matrix, given.matrix)
    assert_allclose(ours.labels, given.labels)
    for role in ("positions", "impressions", "clicks"):
        assert_allclose(ours.role_columns[role], given.role_columns[role])
    rates = table.group_by("topic", "document").agg(pl.mean("clicked"))["clicked"]
    assert (len(ours), sorted(ours.labels)) == (12, pytest.approx(sorted(rates)))


def test_signals_make_the_number_of_the_strongest():
    flags = {"click": [0, 1, 1, 1, 0], "cart": [0, 0, 1, 0, 0], "buy": [0, 0, 0, 1, None]}
    data = from_frame(pl.DataFrame({"query": 1, "x": [0.3] * 5, **flags}), signals=list(flags))
    assert (data.columns, data.in_input_order(data.labels).tolist()) == (("x",), [0, 1, 2, 3, 0])


SMALL = sessions(topics=4, repeats=3)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (SMALL, SETTINGS | {"position": None, "clip": 0.1}, "Add data.position"),
        (SMALL, SETTINGS | {"propensity": "popular"}, "is not a propensity"),
        (SMALL, SETTINGS | {"randomised": "popular"}, "is no flag"),
        (SMALL, SETTINGS | {"grades": "popular"}, "is not a grade"),
        (SMALL, SETTINGS | {"signals": ["clicked"]}, "Leave data.label out"),
        (SMALL.with_columns(impressions=3), SETTINGS, "give data.impressions=impressions"),
        (summed(LOG), AGGREGATED | {"impressions": None}, "give data.impressions=views"),
        (summed(SMALL).with_columns(clicked=9), AGGREGATED, "more than the row's impressions"),
        (summed(SMALL).with_columns(views=0), AGGREGATED, "is no count"),
        (summed(SMALL).with_row_index("x"), AGGREGATED | {"features": "x"}, "other features"),
    ],
)
def test_a_faulty_log_is_refused(table, settings, message):
    with pytest.raises(NeurankError, match=message):
        from_frame(table, **settings)


ROWS = np.arange(120)
GRADED = RankingSet.from_rows(ROWS % 3, ["x"], (ROWS // 3).astype(str), ROWS.astype(str), ROWS % 3)


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"bias": 2}, [1, 0.4 / 4, 0.1 / 9]),
        ({"bias": 0, "noise": 0.7}, [1, 0.8, 0.7]),
        ({"model": "cascade"}, [1, 0, 0]),
    ],
)
def test_simulated_clicks_follow_their_model(settings, rates):
    log = simulate_clicks(GRADED, sessions=100, shuffle=0, **settings)
    shown, graded = log.take(was_shown(log)), log.take(~was_shown(log))
    places = shown.role_columns["position"]
    assert_allclose([shown.labels[places == k].mean() for k in (1, 2, 3)], rates, atol=0.025)
    assert (len(shown), len(graded), log.groups.n_unique(), log.simulated) == (3000, 30, 30, True)
    assert_array_equal(graded.role_columns["grade"], graded.matrix[:, 0])


def test_a_logging_ranker_with_insight_orders_by_grades_that_no_feature_tells():
    blind = replace(GRADED, matrix=np.zeros_like(GRADED.matrix))
    log = simulate_clicks(blind, sessions=1, shuffle=0, insight=1, noise=0, bias=0)
    assert log.labels[log.role_columns["position"] == 1].all()
