"""Folds and tests keep a person's lists, and a repeated query's, together. All is simulated."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurank import (
    LambdaMart,
    Linear,
    compare,
    cross_validate,
    from_frame,
    read_frame,
    read_letor,
    run,
)
from neurank.data.letor import write_letor
from neurank.data.ranking_set import Role
from neurank.errors import FileError, NeurankError
from neurank.study.cross_validation.folds import ByTime, assign_roles

LISTS, QUERIES = 240, 40
SEARCH = np.arange(LISTS).repeat(8)
QUERY = SEARCH % QUERIES
PAIR = QUERY * 8 + np.tile(np.arange(8), LISTS)
RANDOM = np.random.default_rng(0)
NOISE = {name: RANDOM.normal(size=QUERIES * 8)[PAIR] for name in "abc"}
LABEL = (RANDOM.random(QUERIES * 8) < 0.25)[PAIR]
FRESH = RANDOM.random(len(SEARCH))
TEXT = [f"words {query}" for query in QUERY]


def log(**columns):
    return pl.DataFrame({"search": SEARCH, "doc_id": PAIR, "label": LABEL, **NOISE, **columns})


def read(table, **settings):
    return from_frame(table, query="search", **settings)


def crosses(data, key):
    """Whether any fold has lists of one key in two roles."""
    owners = key(data.queries.cast(int).to_numpy())
    return any(
        pl.DataFrame({"owner": owners, "role": fold}).n_unique() > len(set(owners))
        for fold in assign_roles(data).T
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"query": TEXT},
        {"Search Term": [t.upper() + " " * (s % 3) for t, s in zip(TEXT, SEARCH, strict=True)]},
        {"query_id": QUERY},
        {"search_phrase": TEXT},
        {"query_hash": QUERY * 7919, "session_id": SEARCH % (3 * QUERIES)},
    ],
)
def test_a_repeated_query_stays_in_one_fold(columns):
    data = read(log(fresh=FRESH, **columns))
    assert data.groups.n_unique() == QUERIES
    assert not crosses(data, lambda search: search % QUERIES)
    assert crosses(read(log(fresh=FRESH, **columns), group=False), lambda search: search % QUERIES)


def test_trees_get_nothing_from_noise_by_heart():
    ranker = LambdaMart(preset="ranklib")
    by_heart = cross_validate(ranker, read(log(query=TEXT), group=False))
    honest = cross_validate(ranker, read(log(query=TEXT)))
    chance = honest.baselines["random"]["ndcg@5"]
    assert by_heart.test["ndcg@5"] > chance + 0.3
    assert honest.test["ndcg@5"] == pytest.approx(chance, abs=0.1)
    report = compare({"trees": honest}).render()
    assert f"{LISTS} test queries in {QUERIES} groups" in report
    assert "t-test over groups" in report


def test_lists_with_the_same_rows_stay_together_without_any_name(tmp_path):
    data = read(log())
    write_letor(data, path := tmp_path / "log.txt")
    assert data.groups.n_unique() == read_letor(path).groups.n_unique() == QUERIES


def test_one_set_of_candidates_for_everybody_is_no_repeated_query():
    data = read(log(**{name: values[PAIR % 8] for name, values in NOISE.items()}))
    assert data.groups.equals(data.queries)


@pytest.mark.parametrize("name", ["search", "topic_id", "session", "keywords"])
def test_a_kind_of_query_is_no_repeated_query(name):
    table = log(doc_id=np.arange(len(SEARCH)), fresh=FRESH).rename({"search": "list"})
    data = from_frame(table.with_columns(**{name: SEARCH % 12 + 2}), query="list")
    assert (data.groups.n_unique(), data.group_question) == (LISTS, None)


@pytest.mark.parametrize("without", [[], ["doc_id"]])
def test_a_column_of_another_name_that_acts_as_the_query_is_asked_about(without):
    table = log(kw=TEXT, fresh=FRESH, city=[f"city {s % 13}" for s in SEARCH])
    table = table.filter(FRESH < 0.7).drop(without)
    with pytest.raises(NeurankError, match=r"data\.group=kw.*data\.group=false"):
        assign_roles(read(table))
    data = read(table, group="kw")
    assert (data.groups.n_unique(), data.columns) == (QUERIES, ("a", "b", "c", "fresh", "city"))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**16))
def test_neither_a_person_nor_a_query_crosses_the_folds(seed):
    random = np.random.default_rng(seed)
    people, queries = random.integers(0, 400, (2, LISTS))
    table = log(fresh=FRESH, user_id=people[SEARCH], query_id=queries[SEARCH])
    data = read(table)
    assert not crosses(data, people.take)
    assert not crosses(data, queries.take)
    assert read(table.reverse()).groups.equals(data.groups)


def test_people_and_queries_that_link_all_lists_raise_a_question():
    table = log(query=TEXT, user_id=SEARCH // 7, day=SEARCH)
    with pytest.raises(NeurankError, match=r"data\.group=query or data\.group=user_id"):
        cross_validate(Linear(), read(table, ignore="day"))
    assert not crosses(read(table, group="query"), lambda search: search % QUERIES)
    by_user = read(table, group="user_id")
    assert not crosses(by_user, lambda search: search // 7)
    assert by_user.has_people


@pytest.mark.parametrize("people", [{}, {"user_id": SEARCH // 7}])
def test_a_split_in_time_stays_as_it_is(people):
    data = read(log(query=TEXT, when=SEARCH, **people), time="when")
    tested = data.queries.filter(assign_roles(data)[:, 0] == Role.TEST)
    assert sorted(tested.cast(int)) == list(range(192, 240))


def test_times_against_the_given_folds_raise_a_question():
    data = read(log(when=SEARCH, fold=SEARCH % 5), time="when")
    with pytest.raises(NeurankError, match=r"split\.kind=time"):
        assign_roles(data)
    assert assign_roles(data, ByTime()).shape[1] == 1
    in_order = read(log(when=SEARCH, split=np.where(SEARCH < 100, "train", "test")), time="when")
    assert (assign_roles(in_order) == Role.TEST).sum() == 140


@pytest.mark.parametrize("form", ["{:%m.%Y}", "{:%d.%m}", "{0.year}{0.month}{0.day}"])
def test_dates_that_pass_for_numbers_in_another_order_raise_a_question(form):
    days = [form.format(date(2023, 9, 1) + timedelta(int(search))) for search in SEARCH]
    with pytest.raises(FileError, match=r"data\.date_format"):
        read(log(when=days), time="when")


def test_jobs_with_other_groups_get_a_table_of_their_own(tmp_path):
    log(query=TEXT).write_csv(path := tmp_path / "log.csv")
    job = ["data=frame", f"data.path={path}", "data.query=search", "ranker=linear"]
    for groups in ([], ["data.group=false"]):
        run(*job, *groups, f"out={tmp_path / 'out'}")
    assert len(json.loads(compare(tmp_path / "out").render("json"))["data_sets"]) == 2


def test_a_group_must_hold_whole_lists():
    with pytest.raises(FileError, match="is in two groups"):
        read(log(shop=PAIR % 3), group="shop")


def test_the_case_of_repeated_queries_gives_chance(shared):
    path = shared / "cases/0.2/repeated-queries/clicks.csv"
    result = cross_validate(LambdaMart(), read_frame(path, query="search_id", label="clicked"))
    assert result.test["ndcg@5"] == pytest.approx(0.29, abs=0.04)


@pytest.mark.parametrize("name", ["iso", "dmy", "mixed_len", "mixed_units", "zero", "with_fold"])
def test_the_cases_of_time_test_on_the_last_queries_or_ask(shared, name):
    def tested():
        data = read_frame(shared / f"cases/0.2/time-as-number/{name}.csv", time="when")
        return set(data.queries.filter(assign_roles(data)[:, 0] == Role.TEST))

    if name in ("dmy", "zero", "with_fold"):
        with pytest.raises(NeurankError, match=r"date_format|is missing|split\.kind=time"):
            tested()
    else:
        assert tested() == {f"q{number}" for number in range(80, 100)}
