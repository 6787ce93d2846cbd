"""Columns that may be known only after ranking, or may be no features. The data is simulated."""

import re
import shlex

import numpy as np
import polars as pl
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st

from neurank import Linear, cross_validate, from_frame, read_frame
from neurank.data.join import join
from neurank.errors import FileError, NeurankError

N = 1500
RANDOM = np.random.default_rng(0)
ROW = np.arange(N)
CLICK = RANDOM.random(N) < 0.2
BOOKED = CLICK & (RANDOM.random(N) < 0.3)
AMOUNT = RANDOM.uniform(1, 100, N)
WHOLE = RANDOM.integers(0, 500, N)
PLACE = RANDOM.permuted(np.tile(np.arange(1, 11), (N // 10, 1)), axis=1).ravel()
BASE = {"qid": ROW // 10, "doc_id": RANDOM.permutation(N), "label": CLICK, "bm25": RANDOM.random(N)}


def frame(**columns):
    return pl.DataFrame(BASE | columns)


DOUBTFUL = {
    "dwell": np.where(CLICK, AMOUNT, 0),
    "price_paid": np.where(BOOKED, AMOUNT, np.nan),
    "seconds": np.where(CLICK, AMOUNT, -1),
    "scrolled": np.where(CLICK, AMOUNT, np.where(ROW % 2, 0, np.nan)),
    "lossy_log": np.where(CLICK | (ROW % 500 == 0), AMOUNT, 0),
    "reserved": BOOKED,
    "payment": pl.Series(np.where(BOOKED, np.where(ROW % 2, "card", "cash"), "")),
    "hovered": CLICK | (ROW % 10 == 0),
    "oracle": CLICK + RANDOM.random(N) / 2,
    "revenue": RANDOM.integers(1_100_000_000, 1_900_000_000, N),
    "shop_key": WHOLE,
    "human_label": WHOLE % 4,
    "purchased": WHOLE % 2,
    "ordinal": PLACE,
    "ad_pos": PLACE * 2 - 1,
    "hotel_position": np.where(ROW == 7, np.nan, PLACE),
    "impression_rank": np.where(ROW == 7, PLACE[8], PLACE),
    "slot": [f"slot{place}" for place in PLACE],
    "seconds_on_page": np.where(np.where(CLICK, ROW % 10, ROW % 100 == 0), AMOUNT, 0),
    "is_test": ROW >= 1000,
    "position": 1 + AMOUNT / 10,
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_column_stops_the_run_until_the_user_decides(name):
    table = frame(**{name: DOUBTFUL[name]})
    with pytest.raises(FileError, match=rf"data\.ignore=\[{name}\].*data\.features=\[{name}\]"):
        from_frame(table)
    assert from_frame(table, ignore=[name]).columns == ("bm25",)
    assert from_frame(table, features=[name]).columns == ("bm25", name)
    assert name in from_frame(table, model_columns=["bm25", name]).columns


def test_one_question_names_every_doubtful_column_in_overrides_that_work():
    columns = {"dwell (s)": DOUBTFUL["dwell"], "revenue": DOUBTFUL["revenue"], "it's": BOOKED}
    columns["null"] = DOUBTFUL["seconds"]
    table = frame(**columns, mine=AMOUNT)
    with pytest.raises(FileError) as question:
        from_frame(table, ignore=["mine"])
    (typed,) = shlex.split(re.search(r"Give (.*) to leave", str(question.value))[1])
    answer = OverridesParser.create().parse_override(typed).value()
    assert sorted(answer) == sorted([*columns, "mine"])
    assert from_frame(table, ignore=answer).columns == ("bm25",)


def test_a_joined_column_is_asked_about_too(tmp_path):
    side = frame(dwell=DOUBTFUL["dwell"], price=AMOUNT).drop("label", "bm25")
    side.write_csv(path := tmp_path / "side.csv")
    data = from_frame(frame())
    with pytest.raises(FileError, match=r"data\.join_ignore=\[dwell\].*data\.join_features"):
        join(data, path)
    assert join(data, path, ignore="dwell").columns == ("bm25", "price")
    assert join(data, path, features="dwell").columns == ("bm25", "dwell", "price")


def test_a_joined_file_may_lose_its_only_column(tmp_path):
    frame(dwell=DOUBTFUL["dwell"]).drop("label", "bm25").write_csv(path := tmp_path / "side.csv")
    assert join(from_frame(frame()), path, ignore="dwell").columns == ("bm25",)


@pytest.mark.parametrize(
    "name", ["sku_count", "key_terms", "hash_tags", "num_labels", "relevant_terms", "page_views"]
)
def test_a_word_in_the_name_of_a_count_raises_no_question(name):
    assert from_frame(frame(**{name: WHOLE % 5})).columns == ("bm25", name)


@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        ({"partition": np.where(ROW < 1000, "Train", "Test")}, None),
        ({"is_test": ROW >= 1000}, "is_test"),
        ({"train": (ROW < 1000) * 1}, "train"),
    ],
)
def test_a_given_split_under_another_name_is_the_protocol(columns, setting):
    result = cross_validate(Linear(), from_frame(frame(**columns), split=setting))
    assert np.flatnonzero(~np.isnan(result.scores)).tolist() == list(range(1000, N))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**16), st.floats(0.02, 0.9), st.floats(0.002, 0.5))
def test_sparse_columns_that_know_nothing_of_the_label_raise_no_question(seed, clicks, density):
    random = np.random.default_rng(seed)
    sparse = {f"f{i}": random.random(N) * (random.random(N) < density) for i in range(20)}
    assert len(from_frame(frame(label=random.random(N) < clicks, **sparse)).columns) == 21


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(("name", "setting"), [("position", "position"), ("nth", "nth")])
def test_the_display_position_has_a_role_and_is_no_input(name, setting, start):
    data = from_frame(frame(**{name: PLACE - 1 + start}, rank=PLACE), position=setting)
    assert data.columns == ("bm25", "rank")
    assert data.in_input_order(data.role_columns["position"]).tolist() == PLACE.tolist()
    part = data.take([3, 5])
    assert part.role_columns["position"].tolist() == part.matrix[:, 1].tolist()


def test_a_position_is_a_feature_only_if_the_user_says_that_it_is_none():
    table = frame(position=PLACE)
    for answer in ({"position": False}, {"features": "position"}):
        data = from_frame(table, **answer)
        assert (data.columns, data.role_columns) == (("bm25", "position"), {})
    with pytest.raises(NeurankError, match="the position"):
        from_frame(table, position="position", features="position")
    with pytest.raises(FileError, match="'above_fold': perhaps where a result was shown"):
        from_frame(frame(position=PLACE, above_fold=PLACE <= 3))
    with pytest.raises(FileError, match="is not a position"):
        from_frame(frame(nth=AMOUNT), position="nth")


def test_a_ranker_does_not_see_the_positions_of_the_lists_that_it_scores():
    class Copycat(Linear):
        def predict(self, data):
            assert not data.role_columns
            return super().predict(data)

    result = cross_validate(Copycat(), from_frame(frame(position=PLACE), position="position"))
    assert not np.isnan(result.scores).any()


def test_a_real_click_log_asks_about_the_booking_alone(shared):
    path = shared / "data/expedia/searches.parquet"
    roles = {"query": "srch_id", "document": "prop_id", "label": "click_bool"}
    with pytest.raises(FileError, match=r"data\.ignore=\[booking_bool,gross_bookings_usd\]"):
        read_frame(path, **roles)
    data = read_frame(path, **roles, ignore=["booking_bool", "gross_bookings_usd"])
    assert "position" not in data.columns
    assert (data.role_columns, data.group_question) == ({}, None)


def test_the_cases_of_late_columns_and_misleading_names(shared):
    cases = shared / "cases/0.2"
    data = read_frame(cases / "position/t.csv")
    assert cross_validate(Linear(), data).test["ndcg@5"] == pytest.approx(0.425, abs=0.005)
    with pytest.raises(FileError, match="'dwell'"):
        read_frame(cases / "near-leak/t.csv")
    data = read_frame(cases / "near-leak/t.csv", ignore="dwell")
    assert cross_validate(Linear(), data).test["ndcg@5"] == pytest.approx(0.674, abs=0.005)
    with pytest.raises(FileError, match=r"data\.features=\[revenue\]"):
        read_frame(cases / "column-names/t.csv")
    data = read_frame(cases / "column-names/t.csv", features="revenue")
    assert (len(data.columns), data.people.n_unique()) == (5, 12)
