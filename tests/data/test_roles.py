"""Which column gets which role, and which never become features."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from neurank.data.frame import frame_features, from_frame
from neurank.data.leaks import perfect_columns
from neurank.data.letor import read_letor
from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError, NeurankError

N = 200
RANDOM = np.random.default_rng(0)
ROW = np.arange(N)
LABEL = RANDOM.integers(0, 3, N)
NOISE = RANDOM.random(N)
WHOLE = RANDOM.integers(0, 500, N)
FLAG = RANDOM.integers(0, 2, N)
DOCUMENT = RANDOM.permutation(N) + 1000
UNIX = RANDOM.integers(1_600_000_000, 1_700_000_000, N)
BASE = {"qid": ROW // 10, "doc_id": DOCUMENT, "label": LABEL, "bm25": RANDOM.random(N)}


def frame(*without, **columns):
    return pl.DataFrame(BASE | columns).drop(without)


NO_FEATURES = {
    "label.1": FLAG,
    "label_x": FLAG,
    "true_label": FLAG,
    "is_relevant": FLAG,
    "outcome": LABEL,
    "stars": 2 * LABEL + 1,
    "clicked": LABEL > 0,
    "booked": (LABEL == 2) * 1,
    "sparse": np.where(ROW % 4, np.nan, 2.0 * LABEL),
    "patchy": np.where(FLAG, LABEL, np.nan),
    "movieid": WHOLE,
    "IMDBID": WHOLE,
    "movieId": WHOLE,
    "id_movie": WHOLE,
    "item_no": WHOLE,
    "doc_id_y": WHOLE,
    "twin": DOCUMENT,
    "n": ROW + 1,
    "filtered": 3 * ROW + FLAG + 2**25,
    "Unnamed: 0.1": WHOLE,
    "row_number": WHOLE,
    "timestamp": WHOLE,
    "created_at": WHOLE,
    "time": UNIX,
    "seen_at": UNIX * 1000,
    "day": 20240100 + WHOLE % 28 + 1,
    "visit_date": 45000 + WHOLE,
}
FEATURES = {
    "bid": WHOLE,
    "paid": FLAG,
    "is_valid": FLAG,
    "hybrid": NOISE,
    "id_match": FLAG,
    "h_index": WHOLE,
    "time": WHOLE,
    "dwell_time": 1000 * NOISE,
    "year": 1990 + WHOLE % 30,
    "budget": WHOLE * 4_000_000,
    "rank": ROW % 10 + 1,
    "popularity_rank": DOCUMENT - 999,
    "relevance_score": NOISE,
    "target_x": NOISE,
    "user_age": ROW // 10 + 20,
    "y": NOISE,
    "movie": FLAG,
    "venue_x": NOISE,
    "impression": WHOLE,
    "financial_aid": WHOLE,
    "price_mid": WHOLE,
    "same_brand_id": FLAG,
    "opened_on_sunday": FLAG,
    "bm25_rank": ROW % 10 + 1,
    "click_count": WHOLE,
    "in_stock": np.where(LABEL > 0, 1, FLAG),
    "days_since_timestamp": WHOLE,
    "views_per_day": 30_000 + WHOLE,
    "watch_time": 10**8 + 10**6 * WHOLE,
    "rare": np.where(LABEL == 2, 1, np.nan) * np.where(ROW < 20, 1, np.nan),
    "oracle": LABEL + NOISE / 2,
}


@pytest.mark.parametrize("name", NO_FEATURES)
def test_ids_row_numbers_time_stamps_and_copies_of_the_label_are_no_features(name, caplog):
    caplog.set_level("INFO")
    table = frame(**{name: NO_FEATURES[name]})
    assert from_frame(table).columns == ("bm25",)
    assert f"label=label; features: bm25; left out: {name} (" in caplog.text
    assert from_frame(table, features=[name]).columns == ("bm25", name)
    assert from_frame(table, model_columns=["bm25", name, "joined"]).columns == ("bm25", name)


@pytest.mark.parametrize("name", FEATURES)
def test_real_features_stay(name):
    assert from_frame(frame(**{name: FEATURES[name]})).columns == ("bm25", name)


def test_a_documents_features_stay_though_its_mean_rating_is_the_label():
    table = frame(doc_id=ROW % 25, label=4 * NOISE[ROW % 25], price=WHOLE[ROW % 25])
    assert from_frame(table).columns == ("bm25", "price")


def test_a_table_whose_only_feature_is_left_out_names_the_setting():
    with pytest.raises(FileError, match=r"Left out: bm25 .* data\.features=\[NAME\]"):
        from_frame(frame(bm25=LABEL))


def test_dates_with_points_are_not_read_as_numbers():
    assert from_frame(frame(seen=[f"{n % 28 + 1}.01.2024" for n in ROW])).columns == ("bm25",)


def test_row_numbers_are_found_after_a_shuffle_and_in_lists_sorted_by_label():
    assert from_frame(frame(n=ROW).sample(N, shuffle=True, seed=0)).columns == ("bm25",)
    by_label = frame().sort("qid", -pl.col("label")).with_columns(place=ROW % 10)
    assert from_frame(by_label).columns == ("bm25",)


def test_a_copy_of_the_qrels_is_no_feature(tmp_path):
    frame().select("qid", 0 * pl.col("label").alias("zero"), "doc_id", "label").write_csv(
        tmp_path / "qrels", separator=" ", include_header=False
    )
    assert from_frame(frame("label", a=LABEL), qrels=tmp_path / "qrels").columns == ("bm25",)


def test_a_perfect_column_is_named_whichever_way_it_points(caplog):
    spoiled = LABEL + NOISE / 2
    spoiled[-10:] = -spoiled[-10:]
    matrix = np.column_stack([NOISE, LABEL + NOISE / 2, spoiled, NOISE / 2 - LABEL, 0 * NOISE])
    data = RankingSet.from_rows(matrix, list("abcde"), ROW // 10, ROW, LABEL)
    assert perfect_columns(data) == ["b", "d"]
    from_frame(frame(oracle=FEATURES["oracle"]))
    assert "'oracle' ranks perfectly on its own" in caplog.text


@pytest.mark.parametrize(
    ("table", "setting"),
    [
        (frame(docno=DOCUMENT + 1), "data.document=docno"),
        (frame(relevance=FLAG), "data.label=relevance"),
        (frame("label", y=NOISE, clicked=FLAG), "data.label=clicked"),
        (frame("label", y=LABEL, booked=FLAG), "data.label=booked"),
        (frame("label", grade=LABEL, clicked=FLAG), "data.label=clicked"),
        (frame("label", x=NOISE, y=WHOLE), "data.label=NAME"),
        (frame(query_id=ROW // 20), "data.query=qid"),
        (frame(user_id=ROW // 20, customer_id=ROW // 40), "data.person=customer_id"),
        (frame(user_id=ROW % 7), "data.person=false"),
        (frame(split=["train", "test"] * 100, fold=ROW // 50), "data.split=fold"),
        (frame(label=LABEL + 1), "data.relevant_from="),
        (frame(label=LABEL / 4), "data.relevant_from="),
    ],
)
def test_an_ambiguous_table_asks_for_the_setting(table, setting):
    with pytest.raises(FileError, match=setting):
        from_frame(table)


@pytest.mark.parametrize(
    "table",
    [
        frame(docno=DOCUMENT, relevance=LABEL),
        frame(query=[f"words {n // 20}" for n in ROW], topic=ROW.astype(str)),
        frame(document=[f"title {n}" for n in ROW], business_id=ROW // 2),
        frame(target=["en", "de"] * 100),
        frame("label", x=NOISE, y=LABEL),
        frame(user_id=np.full(N, 7)),
        frame(uid=ROW),
        frame(account_id=ROW % 7, user_count=ROW // 40),
    ],
)
def test_a_table_that_only_seems_ambiguous_is_read(table):
    data = from_frame(table)
    right = zip((ROW // 10).astype(str), DOCUMENT.astype(str), LABEL, strict=True)
    assert (data.judgements().rows(), data.has_people) == (list(right), False)


def test_a_given_threshold_is_obeyed_and_scoring_needs_none():
    table = frame(label=LABEL + 1)
    assert from_frame(table, relevant_from=2).scale.relevant_from == 2
    unclear = table.with_columns(relevance=FLAG, user_id=ROW % 7)
    for rows in (table, unclear):
        assert from_frame(rows, model_columns=["bm25"]).columns == ("bm25",)


@pytest.mark.parametrize(
    "name",
    [
        "user_id",
        "userId",
        "User",
        "customer_id",
        "user_id_x",
        "AnonID",
        "reviewer_id",
        "user_pseudo_id",
        "user_code",
    ],
)
def test_a_user_column_is_the_person_unless_that_is_declined(name):
    table = frame(**{name: ROW // 40})
    data = from_frame(table)
    assert dict(zip(data.queries, data.people, strict=True)) == {
        str(query): str(query // 4) for query in range(20)
    }
    declined = from_frame(table, person=False)
    assert (declined.has_people, declined.columns) == (False, ("bm25",))


def test_each_anonymous_query_is_its_own_person():
    data = from_frame(frame(user_id=np.where(ROW < 160, ROW // 40, np.nan)))
    assert data.people.n_unique() == 4 + 4


def test_a_given_split_is_kept_though_it_divides_people(caplog):
    data = from_frame(frame(user_id=ROW // 20, split=np.where(ROW // 10 % 2, "test", "train")))
    assert (data.roles.shape, data.people.n_unique()) == ((20, 1), 10)
    assert "both trains and tests on 10 people" in caplog.text


@pytest.mark.parametrize("name", ["docno", "movieId"])
def test_qrels_settle_the_document_column_only_by_a_full_match(tmp_path, name):
    lines = [f"{n // 10} 0 {n + 1} {label}\n" for n, label in enumerate(LABEL)]
    (qrels := tmp_path / "qrels").write_text("".join(lines))
    data = from_frame(frame("label", doc_id=ROW, **{name: ROW + 1}), qrels=qrels)
    assert data.in_input_order(data.labels).tolist() == LABEL.tolist()
    reversed_ids = ROW // 10 * 10 + 10 - ROW % 10
    with pytest.raises(FileError, match=r"data\.document="):
        from_frame(frame("label", doc_id=reversed_ids, **{name: ROW + 1}), qrels=qrels)


@pytest.mark.parametrize(
    ("table", "error"),
    [
        (frame("label", doc_id=["07", "10"] * 100).head(2), "'0 7' where the data has '0 07'"),
        (frame("label", "doc_id"), "named by position"),
    ],
)
def test_qrels_that_match_only_in_part_are_refused(tmp_path, table, error):
    (qrels := tmp_path / "qrels").write_text("0 0 7 1\n0 0 10 0\n")
    with pytest.raises(FileError, match=error):
        from_frame(table, qrels=qrels)


def test_a_vector_is_a_block_and_a_frame_of_features_keeps_every_number():
    assert from_frame(frame(v=[[0.5, 1]] * N)).find("@v") == ["v_0", "v_1"]
    table = pd.DataFrame({"id": pd.array([1.5, None], "Float32"), "label": [3, 4], "a": ["x", "y"]})
    names, matrix, _ = frame_features(table.rename_axis("row"))
    assert names == ["id", "label"]
    np.testing.assert_array_equal(matrix, [[1.5, 3], [np.nan, 4]])
    assert frame_features(table, ["label", "other"])[0] == ["label"]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"features": ["label"]}, "is the label"),
        ({"features": ["typo"]}, "no column 'typo'"),
        ({"person": True}, r"data\.person must be a name"),
        ({"relevant_from": 0}, r"data\.relevant_from must be"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(settings, error):
    with pytest.raises(NeurankError, match=error):
        from_frame(frame(), **settings)


def test_a_letor_file_needs_its_threshold_too_and_asks_about_a_copy_of_the_label(tmp_path):
    lines = [f"{LABEL[n] + 1} qid:{n // 10} 1:{NOISE[n]} 2:{LABEL[n]}\n" for n in ROW]
    (path := tmp_path / "rows.txt").write_text("".join(lines))
    with pytest.raises(FileError, match=r"from 1 to 3.*data\.relevant_from"):
        read_letor(path)
    with pytest.raises(FileError, match=r"'2': set only where the label is high.*ignore=\[2\]"):
        read_letor(path, relevant_from=2)
    assert read_letor(path, relevant_from=2, ignore=[2]).columns == ("1",)
    assert read_letor(path, relevant_from=2, features=[2]).columns == ("1", "2")
