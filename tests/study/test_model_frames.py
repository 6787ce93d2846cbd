"""`Model.predict` takes frames and arrays, as rankers do."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurank import Linear, Model, NeurankError, Ranker, from_frame, simulate

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "search": RANDOM.choice(list("abcdefgh"), 60),
        "doc": np.arange(60),
        "x": RANDOM.normal(size=60),
        "colour": RANDOM.choice(["red", "blue"], 60),
        "label": RANDOM.integers(3, size=60),
    }
)
DATA = from_frame(FRAME, query="search")


def model_of(ranker):
    folds = [ranker.clone().fit(DATA.take(part)) for part in (range(6), range(2, 8))]
    return Model(folds, DATA.columns, None, {})


@pytest.mark.parametrize("ranks", [False, True])
@pytest.mark.parametrize("fold", [None, 2])
def test_a_frame_with_mixed_queries_gets_its_scores_in_its_own_order(ranks, fold):
    model = model_of(Linear(ranks=ranks))
    expected = DATA.in_input_order(model.predict(DATA, fold))
    features = FRAME.select("colour", "x")
    assert_array_equal(model.predict(FRAME, fold), expected)
    assert_array_equal(model.predict(FRAME.to_pandas(), fold), expected)
    assert_array_equal(model.predict(FRAME.rename({"search": "q"}), fold, query="q"), expected)
    assert_array_equal(model.predict(features, fold, qid=FRAME["search"]), expected)


@dataclass(kw_only=True, eq=False)
class ById(Ranker):
    def fit(self, train, valid=None):
        return self

    def predict(self, data):
        return data.documents.cast(float).to_numpy()


def test_a_ranker_of_your_own_gets_the_frames_ids():
    assert_array_equal(model_of(ById()).predict(FRAME), np.arange(60))


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (FRAME.drop("search"), r"group=\[len\(frame\)\]"),
        (FRAME.drop("x"), "lacks: x"),
        (FRAME.with_columns(pl.col("search").replace("a", None)), "search is missing"),
        (FRAME.with_columns(x=np.inf), "is infinite"),
        (simulate(people=3, venues=40), "model.matrix"),
    ],
)
def test_what_cannot_be_scored_is_refused(data, problem):
    with pytest.raises(NeurankError, match=problem):
        model_of(Linear(ranks=True)).predict(data)


@pytest.mark.parametrize("seed", range(5))
def test_columns_of_any_type_and_name_are_read_as_in_training(seed):
    random = np.random.default_rng(seed)
    types = [pl.Float32, pl.Float64, pl.Int64, pl.UInt16, pl.Boolean, pl.String]
    columns = {
        name: pl.Series(random.normal(5, 3, 60).clip(0)).scatter([3, 7], None).cast(kind)
        for name, kind in zip(
            ["a", "b c", "d.e", "f", "g"], random.permutation(types), strict=False
        )
    }
    frame = FRAME.with_columns(**columns, tiny=10.0 ** -random.uniform(50, 90, 60))
    data = from_frame(frame, query="search")
    model = Model([Linear().fit(data)], data.columns, None, {})
    shuffled = frame.select(random.permutation(frame.columns).tolist())
    for given in (shuffled, shuffled.lazy(), shuffled.to_pandas().set_index("colour")):
        assert_array_equal(model.predict(given), data.in_input_order(model.predict(data)))


@pytest.mark.parametrize(
    "values",
    [
        ["red", "dark blue", "é", "007", None],
        [5, -1, 2**60, None],
        ["red", "red ", "n/a", "", "blue"],
        ["12.0", "12", "1e+05", "100000", "NA"],
        [True, False, None],
    ],
)
def test_a_category_is_read_as_in_training(values):
    frame = FRAME.with_columns(kind=pl.Series(values).gather(np.arange(60) % len(values)))
    data = from_frame(frame, query="search", categorical=["kind"])
    model = Model([Linear().fit(data)], data.columns, None, {})
    assert len(model.rankers[0].vocabularies_["kind"]) > 1
    assert_array_equal(model.predict(frame), data.in_input_order(model.predict(data)))
