from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.data.columns import ColumnInfo
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError, UnsupportedError

PAIRS = st.lists(st.tuples(st.sampled_from("abc"), st.text(max_size=3)), min_size=1, unique=True)


def from_pairs(pairs, values):
    queries, documents = zip(*pairs, strict=True)
    return RankingSet.from_rows(values, ["x"], queries, documents, values)


@given(PAIRS, st.randoms())
def test_the_given_order_leaves_no_trace_in_the_rows(pairs, random):
    order = random.sample(range(len(pairs)), len(pairs))
    data, shuffled = (
        from_pairs(pairs, range(len(pairs))),
        from_pairs([pairs[i] for i in order], order),
    )
    assert data.ids().equals(shuffled.ids())
    assert (data.matrix == shuffled.matrix).all()
    assert shuffled.in_input_order(shuffled.labels).tolist() == order


def test_row_order_is_unrelated_to_ascending_ids():
    pairs = [(f"q{q}", f"TRECCS-{d:08}") for q in range(400) for d in range(10)]
    first = from_pairs(pairs, list(range(10)) * 400).labels[::10].astype(int)
    assert np.bincount(first).min() > 20


def test_one_document_twice_in_a_query_is_named():
    with pytest.raises(NeurankError, match="'d' appears twice in query 'q'"):
        from_pairs([("q", "d"), ("r", "d"), ("q", "d")], [0, 1, 2])


WIDE = RankingSet.from_rows([[1, 2, 3]], ["s_cat_a", "s_cat_b", "s_rev"], ["q"], ["d"])


@pytest.mark.parametrize(
    ("keep", "drop", "left"),
    [
        (["s_cat*"], [], [1, 2]),
        ([3, "s_cat_a"], [], [1, 3]),
        ([], ["s_rev"], [1, 2]),
        (["s_*"], [1], [2, 3]),
    ],
)
def test_columns_are_ablated_by_name_glob_or_number(keep, drop, left):
    assert WIDE.ablate(keep, drop).matrix.tolist() == [left]


def test_a_column_that_a_letor_file_omits_is_zero_and_any_other_is_missed():
    letor = replace(WIDE, columns=("1", "2", "4"), sparse=True)
    assert letor.select(["4", "3"]).matrix.tolist() == [[3, 0]]
    with pytest.raises(UnsupportedError, match="lacks: s_key"):
        WIDE.select(["s_key"])


def test_an_at_sign_finds_the_columns_of_a_tag_a_feature_or_a_vector():
    data = RankingSet.from_rows(np.zeros((1, 4)), ["own", "v_0", "v_1", "plain"], ["q"], ["d"])
    vector = ColumnInfo(feature="raw", block="v")
    info = {"own": ColumnInfo("s_cat", {"personal"}), "v_0": vector, "v_1": vector}
    data = replace(data, info=info)
    assert data.find("@personal") == data.find("@s_cat") == ["own"]
    assert data.find("@v") == data.find("@raw") == ["v_0", "v_1"]
    assert data.ablate(drop=["@personal"]).info == {"v_0": vector, "v_1": vector}
    with pytest.raises(NeurankError, match="Did you mean @personal"):
        data.find("@personel")


def test_a_range_finds_the_columns_with_those_numbers():
    data = RankingSet.from_rows(np.zeros((1, 4)), list("abcd"), ["q"], ["d"])
    assert data.ablate(drop=["2-3"]).columns == ("a", "d")
    with pytest.raises(NeurankError, match="no column '99999999999'"):
        data.find("2-99999999999")


def test_a_copy_without_labels_keeps_no_raw_labels():
    data = RankingSet.from_rows(np.zeros(2), ["x"], ["q", "q"], ["a", "b"], [-1, 2])
    assert sorted(data.raw_labels) == [-1, 2]
    assert replace(data, labels=np.zeros(2), judged=False).raw_labels is None
