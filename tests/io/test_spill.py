"""Arrays in files give what arrays in memory give."""

import errno
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neurank.data.letor import read_letor
from neurank.io import mapped, spill
from neurank.io.checksums import digest
from neurank.rankers.neural.column_statistics import preprocess_fold
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.study.cross_validation import cross_validate


def short_of_memory(patch, held_bytes=0):
    patch.setattr(spill, "SMALL_BYTES", held_bytes)
    patch.setattr(spill, "usable_memory", lambda: 0)


def write_letor(path, queries, rows, columns):
    random = np.random.default_rng(queries[0])
    with path.open("w") as file:
        for query in queries:
            for values in random.integers(99, size=(rows, columns)).tolist():
                pairs = " ".join(f"{number}:{value}" for number, value in enumerate(values, 1))
                print(random.integers(3), f"qid:{query}", pairs, file=file)
    return path


@given(st.lists(st.integers(1, 700), min_size=1, max_size=5), st.integers(0, 9000), st.randoms())
def test_a_matrix_keeps_its_rows_as_it_outgrows_memory(heights, held_bytes, random):
    expected = np.arange(3 * sum(heights), dtype=np.float32).reshape(-1, 3)
    with pytest.MonkeyPatch.context() as patch:
        short_of_memory(patch, held_bytes)
        matrix = spill.new_array((0, 3))
        for height in heights:
            done = len(matrix)
            matrix = spill.lengthened(matrix, done + height)
            assert not matrix[done:].any()
            matrix[done:] = expected[done : len(matrix)]
        assert (spill.mapping_of(matrix) is None) == (expected.nbytes <= held_bytes)
        rows = np.array(random.choices(range(len(matrix)), k=6)).reshape(2, 3)
        assert_array_equal(spill.read_rows(matrix, rows), expected[rows])
        assert_array_equal(mapped.by_column(matrix, [2, 0]), expected.T[[2, 0]])


def test_a_job_gives_the_same_scores_from_files_and_leaves_none(tmp_path, monkeypatch):
    for first, name in enumerate(("train", "vali", "test")):
        write_letor(tmp_path / f"{name}.txt", range(first, 30, 3), rows=6, columns=4 + first)

    def read_and_score():
        data = read_letor(tmp_path, ignore=["2"])
        return data, cross_validate(NeuralRanker(epochs=2, ranks=True, bins=4), data).scores

    data, scores = read_and_score()
    short_of_memory(monkeypatch)
    with spill.spilling_to(tmp_path / "cache"):
        spilled, spilled_scores = read_and_score()
        inputs = preprocess_fold(spilled, spilled, "asinh", ranks=True)[1]
    for array in (spilled.matrix, spilled.take([0, 1]).matrix, inputs.values, inputs.ranks):
        assert spill.mapping_of(array)
    assert digest(spilled) == digest(data)
    assert_array_equal(spilled_scores, scores)
    assert not list((tmp_path / "cache").iterdir())


def test_a_full_disk_is_an_error_that_names_the_folder(tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "full")

    short_of_memory(monkeypatch)
    monkeypatch.setattr(os, "posix_fallocate", no_room, raising=False)
    with spill.spilling_to(tmp_path), pytest.raises(OSError, match=f"{tmp_path}. Make room"):
        spill.new_array((9, 9))
