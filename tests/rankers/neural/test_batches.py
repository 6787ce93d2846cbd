import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neurank.rankers.neural.batches import (
    MAX_PAIRS,
    MAX_TRAINING_LENGTH,
    SCORING_ROWS,
    ListBatches,
    SampledListBatches,
    ShuffledListBatches,
)
from neurank.testing.samples import lists

list_sizes = st.lists(st.integers(1, 12) | st.integers(1, 1250), min_size=1, max_size=40)


def training(sizes, most_lists=4, members=1):
    offsets, queries = np.cumsum([0, *sizes]), np.arange(len(sizes))
    return ShuffledListBatches(offsets, queries, most_lists, members, seed=0)


@given(list_sizes)
def test_a_pass_holds_each_row_once_with_its_own_query(sizes):
    owners = np.repeat(range(len(sizes)), sizes)
    for batches in (training(sizes), ListBatches(np.cumsum([0, *sizes]))):
        seen = []
        for queries, rows, mask in batches:
            assert (owners[rows] == queries[:, None]).all()
            seen += rows[mask].tolist()
        assert sorted(seen) == list(range(sum(sizes)))


@given(list_sizes, st.integers(1, 10))
def test_no_list_is_padded_past_twice_its_length_and_pairs_keep_to_the_budget(sizes, members):
    for _, _, mask in training(sizes, most_lists=8, members=members):
        lists, length = mask.shape
        assert length <= 2 * mask.sum(1).min()
        assert lists == 1 or (lists <= 8 and members * lists * length**2 <= MAX_PAIRS)


def test_each_pass_groups_the_lists_anew():
    batches = training([5] * 20, most_lists=4)
    first, second = ({frozenset(batch.queries.tolist()) for batch in batches} for _ in range(2))
    assert first != second


def test_a_very_long_list_is_sampled_for_training_and_whole_for_scoring():
    batches = training([10_000])
    first, second = (set(next(iter(batches)).rows[0].tolist()) for _ in range(2))
    assert len(first) == len(second) == MAX_TRAINING_LENGTH
    assert first != second
    assert next(iter(ListBatches(np.array([0, 10_000])))).rows[0].tolist() == list(range(10_000))


@given(list_sizes)
def test_a_batch_for_scoring_keeps_to_its_rows(sizes):
    assert all(rows.size <= SCORING_ROWS for _, rows, _ in ListBatches(np.cumsum([0, *sizes])))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9)), min_size=1, max_size=6))
def test_a_short_sample_is_half_better_candidates_as_far_as_there_are_any(counts):
    labels = [label for better, others in counts for label in [2] * better + [1] * others]
    data = lists(np.zeros((len(labels), 1)), labels, list(map(sum, counts)), ["x"])
    for batch in SampledListBatches(data, np.arange(len(data)), batch_size=4, longest=6, seed=0):
        for query, rows, mask in zip(*batch, strict=True):
            own = data.labels[data.query_index == query]
            better, others = (own == 2).sum(), (own == 1).sum()
            assert (data.query_index[rows] == query).all()
            assert len(set(rows[mask])) == mask.sum() == min(len(own), 6)
            assert (data.labels[rows[mask]] == 2).sum() == min(better, max(3, 6 - others))
