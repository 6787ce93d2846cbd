"""The papers' leave-one-out protocol."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rating_files import simulated_ratings
from venue_files import assert_same_collections

from neurank.data.collection import Collection
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import Role
from neurank.data.tables import read_tables
from neurank.data.tables.folder import ColumnNames
from neurank.errors import NeurankError
from neurank.features.collaborative.retrieval import with_whole_catalogue

LEAVE_ONE_OUT = Holdout(kind="leave_one_out")


def visits(**sequences):
    rows = [(p, v, step) for p, items in sequences.items() for step, v in enumerate(items)]
    table = pl.DataFrame(rows, ["person", "venue", "order"], orient="row")
    return Collection(reviews=table.with_columns(rating=5))


def sequences(table, by):
    lists = table.sort("order").group_by(by, maintain_order=True).agg(pl.col("venue").str.join())
    return dict(lists.rows())


def answers(data):
    return dict(data.labels.filter(label=1).select("query", "document").rows())


@settings(max_examples=15)
@given(st.dictionaries(st.sampled_from("qrs"), st.lists(st.sampled_from("abcdef"), unique=True)))
def test_the_last_item_tests_and_the_one_before_it_trains_the_ranker(drawn):
    people = {person: "".join(items) for person, items in drawn.items() if items} | {"p": "cazb"}
    asked = {person: items for person, items in people.items() if len(items) >= 3}
    data = LEAVE_ONE_OUT.split(visits(**people))
    train, test = data.collections
    assert (train.role, test.role) == (Role.TRAIN, Role.TEST)
    assert answers(data) == {
        **{person: items[-1] for person, items in asked.items()},
        **{f"{person}@train": items[-2] for person, items in asked.items()},
    }
    assert sequences(train.history, "query") == {f"{p}@train": s[:-2] for p, s in asked.items()}
    assert sequences(test.history, "query") == {p: s[:-1] for p, s in asked.items()}
    for part, catalogue in zip(data.collections, data.catalogue.venues, strict=True):
        assert sequences(part.reviews, "person") == people | {p: s[:-2] for p, s in asked.items()}
        assert set(catalogue) == set("".join(people.values()))


def test_other_test_items_change_nothing_that_trains():
    one = LEAVE_ONE_OUT.split(visits(p="abcd", q="bade", r="edcb"))
    other = LEAVE_ONE_OUT.split(visits(p="abce", q="badc", r="edca"))
    assert_same_collections(*(type(d)(d.collections[:1]) for d in (one, other)))


def test_a_sample_of_people_sees_the_same_ratings_as_everybody():
    data = LEAVE_ONE_OUT.split(visits(p="abcd", q="bade"), people=pl.Series(["q"]))
    assert answers(data) == {"q": "e", "q@train": "d"}
    assert sequences(data.common.reviews, "person") == {"p": "ab", "q": "ba"}


@pytest.mark.parametrize(("cold_items", "everything"), [(None, True), (False, False)])
def test_dates_do_not_narrow_the_published_catalogue_unless_asked(cold_items, everything):
    holdout = Holdout(kind="leave_one_out", cold_items=cold_items)
    data = holdout.split(Collection(reviews=simulated_ratings(each=4)))
    test = with_whole_catalogue(data).collections[1]
    pairs = len(test.requests) * len(data.catalogue.venues[1])
    assert (len(test.candidates) + len(test.history) == pairs) == everything


def test_fewer_training_people_change_neither_the_test_nor_what_features_see():
    ratings = Collection(reviews=simulated_ratings())
    train, test = Holdout(kind="leave_one_out", training_people=7).split(ratings).collections
    everybody = LEAVE_ONE_OUT.split(ratings).collections[1]
    assert (len(train.requests), len(test.requests)) == (7, 30)
    assert test.history.equals(everybody.history)
    assert train.reviews.equals(everybody.reviews)


def test_a_table_of_ids_and_steps_needs_no_other_setting(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,step\n1,c,10\n1,a,9\n1,b,2\n2,d,1\n")
    assert answers(read_tables(tmp_path, holdout=LEAVE_ONE_OUT)) == {"1": "c", "1@train": "a"}


def test_the_order_of_the_file_is_not_taken_for_the_order_in_time(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item\n1,c\n1,a\n1,b\n")
    with pytest.raises(NeurankError, match=r"data\.columns\.order=COLUMN"):
        read_tables(tmp_path, holdout=LEAVE_ONE_OUT)


@pytest.mark.parametrize("setting", [{"size": 2}, {"min_ratings": 2}])
def test_other_sizes_are_refused(setting):
    with pytest.raises(NeurankError, match="tests on one item"):
        Holdout(kind="leave_one_out", **setting)


def test_histories_that_are_too_short_are_refused_with_a_remedy_that_works():
    with pytest.raises(NeurankError, match=r"the most is 2\. .* longer histories"):
        LEAVE_ONE_OUT.split(visits(p="ab"))
    with pytest.raises(NeurankError, match=r"the most is 3\. Lower data.holdout.min_ratings\.$"):
        Holdout(kind="leave_one_out", min_ratings=4).split(visits(p="abc"))


def test_a_misspelt_column_of_the_order_is_named(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,step\n1,c,3\n1,a,2\n1,b,1\n")
    with pytest.raises(NeurankError, match=r"'stpe'.*data\.columns\.order"):
        read_tables(tmp_path, columns=ColumnNames(order="stpe"), holdout=LEAVE_ONE_OUT)
