"""`teacher=COLUMN`: training on a column's scores."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurank import LambdaMart, Linear, Mart, NeuralRanker, NeurankError, Ranker
from neurank.evaluation.metrics import Measure
from neurank.rankers.column import Column
from neurank.testing.samples import branded, lists


def taught(queries, seed=0, teach=lambda scores: scores, labels=True):
    """The teacher gives 2a - b - 5, and the best of each list by that is relevant."""
    a, b = np.random.default_rng(seed).normal(size=(2, queries, 8))
    scores = 2 * a - b - 5
    relevant = (scores == scores.max(1, keepdims=True)) & labels
    rows = np.column_stack([a.ravel(), teach(scores).ravel(), b.ravel()])
    return lists(rows, relevant.ravel(), [8] * queries, ["a", "t", "b"])


TRAIN, TEST = taught(40), taught(30, seed=1)
WITHOUT = TEST.select(["a", "b"])


@dataclass(kw_only=True, eq=False)
class Spy(Ranker):
    def fit(self, train, valid=None):
        self.seen = train, valid
        return self

    def predict(self, data):
        return np.zeros(len(data.labels))


def test_a_ranker_trains_on_margins_and_validates_on_labels_and_never_gets_the_column():
    # The lists' standard deviations are 1, 2 and 500. The last counts as three times the median.
    rows = [[-3, 0], [-1, 1], [14, 2], [10, 3], [0, 4], [1000, 5]]
    data = lists(rows, [1, 0, 1, 0, 0, 1], [2, 2, 2], ["t", "x"])
    train, valid = Spy(teacher="t", ranks=True).fit(data, data).seen
    assert train.in_input_order(train.labels).tolist() == [0, 1, 2, 0, 0, 6]
    assert_array_equal(valid.labels, data.labels)
    assert train.columns == valid.columns == ("x", "rank(x)")


@pytest.mark.parametrize(
    "student",
    [
        Linear(),
        Mart(num_iterations=60, learning_rate=0.2, ensemble=2),
        LambdaMart(num_iterations=60, learning_rate=0.2, metric="map"),
        NeuralRanker(loss="margin_mse", scorer="linear", epochs=10, noise=0, sparsity=0),
        NeuralRanker(loss="kl", scorer="linear", epochs=10, noise=0, sparsity=0),
    ],
)
def test_a_student_learns_without_labels_and_scores_without_the_column(student, tmp_path):
    student.clone(teacher="t").fit(taught(40, labels=False)).save(tmp_path / "model.npz")
    scores = type(student).load(tmp_path / "model.npz").predict(WITHOUT)
    assert Measure.of(TEST, "mrr").mean(scores) > 0.8  # Chance gives 0.34.


def test_a_network_with_a_teacher_takes_kl_unless_a_loss_is_named():
    student = NeuralRanker(teacher="t", epochs=1, stop_on="nothing")
    unset, kl, ranknet = (
        student.clone(loss=loss).fit(TRAIN).predict(WITHOUT) for loss in (None, "kl", "ranknet")
    )
    assert_array_equal(unset, kl)
    assert not np.allclose(unset, ranknet)


@pytest.mark.parametrize(
    ("teacher", "teach"),
    [
        ("t", lambda scores: scores * 1e-6),
        ("t", lambda scores: scores * 1e6 + 1e7),
        ("t", lambda scores: scores + 100 * np.arange(40)[:, None]),
        ("-t", lambda scores: -scores),
        ("t", lambda scores: np.where(np.arange(320).reshape(40, 8) % 7 < 2, np.nan, scores)),
        ("t", lambda scores: np.where(np.arange(40)[:, None] % 2, np.nan, scores)),
    ],
    ids=["tiny", "huge", "a level per query", "reversed", "missing rows", "missing queries"],
)
def test_a_linear_student_finds_the_teachers_weights_whatever_its_scale(teacher, teach):
    a, b = Linear(teacher=teacher, l2=0).fit(taught(40, teach=teach)).weights_
    assert a > 0
    assert_allclose(a / b, -2, rtol=0.005)


@pytest.mark.parametrize(
    ("ranker", "data", "message"),
    [
        (Linear(teacher="tt"), TRAIN, "Did you mean t"),
        (Linear(teacher="brand"), branded(9), "is a category"),
        (Linear(teacher="t"), TRAIN.select(["t"]), "no column"),
        (Linear(teacher="t"), taught(40, teach=np.negative), r"give ranker\.teacher=-t"),
        (Linear(teacher="-t"), TRAIN, r"give ranker\.teacher=t"),
        (Linear(teacher="t"), taught(9, teach=np.ones_like), "no two different"),
        (Linear(teacher="t"), replace(TRAIN, matrix=TRAIN.matrix * np.nan), "no two different"),
        (Column(column="a", teacher="t"), TRAIN, "can change nothing"),
    ],
)
def test_a_teacher_that_cannot_teach_is_refused(ranker, data, message):
    with pytest.raises(NeurankError, match=message):
        ranker.fit(data)


def test_a_frame_of_validation_queries_needs_no_teacher():
    x = np.arange(12.0) % 3 + np.arange(12) / 100
    rows = pl.DataFrame({"query": np.arange(12) // 3, "label": x > 1, "x": x, "t": 2 * x})
    student = Linear(teacher="t").fit(rows, rows.drop("t"))
    assert_array_equal(student.predict(rows.head(3).drop("t")).argsort(), [0, 1, 2])
