from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.data.frame import read_frame
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError
from neurank.study.cross_validation.folds import ByTime, assign_roles


def lists_of(people):
    queries = [f"q{number:03}" for number in range(len(people))]
    return RankingSet.from_rows(np.zeros(len(people)), ["x"], queries, queries, people=people)


@given(st.lists(st.text(max_size=3), min_size=5, max_size=40, unique=True), st.integers(0, 99))
def test_each_person_is_tested_once_and_validates_the_fold_before(people, seed):
    data = lists_of(people * 2)
    roles = assign_roles(data, 5, seed)
    assert (roles[: len(people)] == roles[len(people) :]).all()
    assert ((roles == Role.TEST).sum(axis=1) == 1).all()
    assert (np.roll(roles == Role.TEST, -1, axis=1) == (roles == Role.VALIDATION)).all()
    assert np.ptp((roles == Role.TEST).sum(axis=0)) <= 2


def test_folds_follow_the_seed_and_the_people_but_not_their_order():
    people = [f"p{number}" for number in range(40)]
    roles = assign_roles(lists_of(people), seed=1)
    assert (assign_roles(lists_of(people[::-1]), seed=1)[::-1] == roles).all()
    assert (assign_roles(lists_of(people), seed=2) != roles).any()


def test_leaving_one_person_out_makes_a_fold_a_person():
    roles = assign_roles(lists_of(list("abcdefg")), "people")
    assert (roles == Role.TEST).sum(axis=0).tolist() == [1] * 7


@pytest.mark.parametrize(("folds", "message"), [(5, "this data has 4"), (2, "3 or more")])
def test_impossible_folds_are_refused(folds, message):
    with pytest.raises(NeurankError, match=message):
        assign_roles(lists_of(list("abcd")), folds)


def test_a_given_split_without_validation_validates_on_training_people(ranking):
    given = np.array([[Role.TRAIN]] * 20 + [[Role.TEST]] * 10, np.int8)
    roles = assign_roles(replace(ranking(), roles=given))[:, 0]
    assert (roles[20:] == Role.TEST).all()
    assert (roles[:20] == Role.VALIDATION).sum() == 4


def test_a_splitter_of_ones_own_decides_the_folds_and_is_checked():
    class Fixed:
        def __init__(self, *folds):
            self.folds = np.transpose(folds)

        def roles(self, data):
            return self.folds

    data, fold = lists_of(list("abc")), [Role.TRAIN, Role.VALIDATION, Role.TEST]
    assert assign_roles(data, Fixed(fold))[:, 0].tolist() == fold
    with pytest.raises(NeurankError, match="tested in more than one fold"):
        assign_roles(data, Fixed(fold, fold))
    with pytest.raises(NeurankError, match="a Role for each query"):
        assign_roles(data, Fixed(fold[:2]))


@given(st.lists(st.integers(0, 12), min_size=6, max_size=60), st.integers(1, 3))
def test_in_time_all_training_precedes_validation_which_precedes_the_test(times, folds):
    times = np.array([*times, *range(folds + 2)], float)
    roles = assign_roles(replace(lists_of(["p"] * len(times)), times=times), ByTime(folds))
    for fold in roles.T:
        train, valid, test = (times[fold == role] for role in list(Role)[1:])
        assert train.max() < valid.min() <= valid.max() < test.min()
    assert roles[times.argmax(), -1] == Role.TEST


@pytest.mark.parametrize("spelling", ["{}", "2024-01-{:02}", "{} Jan 2024 10:00"])
def test_a_table_with_times_tests_on_its_last_fifth(tmp_path, spelling):
    days = [9, 10, 1, 2, 3, 4, 5, 6, 7, 8]
    rows = [
        f"q{i},{spelling.format(day)},{y},0.{i}{y}" for i, day in enumerate(days) for y in (0, 1)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["qid,day,label,x", *rows]))
    data = read_frame(tmp_path / "log.csv", time="day")
    assert data.columns == ("x",)
    assert assign_roles(data)[:, 0].tolist() == [3, 3, 1, 1, 1, 1, 1, 1, 2, 2]
    with pytest.raises(NeurankError, match=r"Give data\.time"):
        assign_roles(replace(data, times=None), ByTime())
