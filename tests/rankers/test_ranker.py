"""What the base class gives every ranker: frames, arrays, and columns matched by name."""

from dataclasses import dataclass, replace

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neurank import LambdaMart, Linear, NeurankError, Ranker, from_frame

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 2)).astype(np.float32)
Y = (3 * X[:, 0] - X[:, 1] + 20).astype(float)
QID = np.arange(120) // 6
FRAME = pd.DataFrame({"session": QID, "a": X[:, 0], "b": X[:, 1], "grade": Y})
ROLES = {"query": "session", "label": "grade", "relevant_from": 20}


@dataclass(kw_only=True, eq=False)
class Centred(Ranker):
    """The first column, less its query's mean."""

    def fit(self, train, valid=None):
        self.valid_ = valid and len(valid)
        return self

    def predict(self, data):
        first = data.matrix[:, 0].astype(float)
        return first - (np.add.reduceat(first, data.offsets[:-1]) / data.sizes).repeat(data.sizes)


@pytest.mark.parametrize(
    "fit",
    [
        lambda ranker: ranker.fit(FRAME, **ROLES),
        lambda ranker: ranker.fit(pl.from_pandas(FRAME), **ROLES),
        lambda ranker: ranker.fit(FRAME[["a", "b"]], FRAME["grade"], group=[6] * 20),
        lambda ranker: ranker.fit(FRAME[["a", "b"]], FRAME[["grade"]], qid=QID),
        lambda ranker: ranker.fit(X=X, y=Y, qid=QID.astype(str)),
    ],
)
def test_every_way_to_call_fit_finds_the_planted_weights(fit):
    ranker = fit(Linear(l2=0))
    assert_allclose(ranker.weights_, [3, -1], atol=1e-4)
    for rows in (X, FRAME[["a", "b"]], pl.from_pandas(FRAME[["a", "b"]])):
        scores = ranker.predict(rows)
        assert_allclose(scores - scores[0], Y - Y[0], atol=1e-3)


def test_swapping_two_columns_changes_no_score(tmp_path):
    ranker = Linear().fit(FRAME, **ROLES)
    ranker.save(tmp_path / "ranker.npz")
    swapped = FRAME[["b", "grade", "a", "session"]]
    for each in (ranker, Linear.load(tmp_path / "ranker.npz")):
        assert_array_equal(each.predict(swapped), ranker.predict(FRAME))
        table = from_frame(swapped, **ROLES)
        assert_array_equal(table.in_input_order(each.predict(table)), ranker.predict(FRAME))


def test_a_column_that_is_absent_is_refused_and_one_without_values_is_reported(caplog):
    ranker = Linear().fit(FRAME, **ROLES)
    with pytest.raises(NeurankError, match="lacks: b"):
        ranker.predict(FRAME.drop(columns="b"))
    ranker.predict(FRAME.assign(a=[np.nan, *X[1:, 0]]))
    assert "wholly missing" not in caplog.text
    ranker.predict(FRAME.assign(b=np.nan))
    assert "wholly missing in the data to score: b." in caplog.text


def test_a_ranker_that_reads_whole_lists_gets_them_from_a_shuffled_frame():
    ranker, mixed = Centred().fit(FRAME, FRAME[:12], **ROLES), FRAME.sample(frac=1, random_state=0)
    expected = mixed["a"] - mixed.groupby("session")["a"].transform("mean")
    assert ranker.valid_ == 2
    assert_allclose(ranker.predict(mixed.drop(columns="grade")), expected, atol=1e-6)
    assert_allclose(ranker.predict(mixed[["a", "b"]], qid=mixed["session"]), expected, atol=1e-6)


def test_lightgbms_own_call_gives_lightgbms_scores():
    labels, sizes = np.digitize(Y, [19, 22]), [6] * 20
    settings = {"n_estimators": 5, "num_leaves": 4, "min_child_samples": 1, "learning_rate": 0.1}
    theirs = lightgbm.LGBMRanker(**settings, lambdarank_truncation_level=6, verbose=-1, n_jobs=1)
    ours = LambdaMart(preset="ranklib", **settings, metric="ndcg@10").fit(X, labels, group=sizes)
    agreement = np.corrcoef(ours.predict(X), theirs.fit(X, labels, group=sizes).predict(X))[0, 1]
    assert agreement > 0.95  # Tied scores are ranked by row order, which neurank shuffles.
    ours.fit(X, labels, group=sizes, eval_set=[(X[:12], labels[:12])], eval_group=[[6, 6]])
    assert len(ours.curves_["validation"]) == 5


def test_a_subclass_may_pass_other_columns_to_its_parent():
    @dataclass(kw_only=True, eq=False)
    class Squares(Linear):
        def fit(self, train, valid=None):
            return super().fit(self.squared(train))

        def predict(self, data):
            return super().predict(self.squared(data))

        def squared(self, data):
            return replace(data, matrix=data.matrix[:, :1] ** 2, columns=("square",))

    ranker = Squares(l2=0).fit(X, X[:, 0] ** 2, qid=QID)
    assert_allclose(np.diff(ranker.predict([[1, 0], [2, 0]])), 3, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Linear().fit(X, Y), "Give either group="),
        (lambda: Linear().fit(X, Y, group=[6] * 19), "group covers 114 rows, and X has 120"),
        (lambda: Linear().fit(X, Y[1:], qid=QID), "a finite label for each of 120"),
        (lambda: Linear().fit(X, Y, qid=QID, eval_set=[(X, Y)]), "eval_group="),
        (lambda: Linear().fit(X, Y, groups=QID), "Did you mean group"),
        (lambda: Linear().fit(X), "fit.X, y, group"),
        (lambda: Linear().fit(FRAME[["session", "a"]], query="session"), "label="),
        (lambda: Linear().fit(X, Y, qid=QID).predict(X[:, :1]), "rows by 2 columns"),
        (lambda: Linear().predict(X), "This Linear is not fitted"),
        (lambda: Linear(l2=-1).fit(X, Y, qid=QID), "ranker.l2 must be a number from 0 up"),
    ],
)
def test_misuse_gets_a_message(call, message):
    with pytest.raises(NeurankError, match=message):
        call()
