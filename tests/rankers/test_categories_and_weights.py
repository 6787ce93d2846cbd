import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from neurank import (
    CatBoost,
    LambdaMart,
    Linear,
    Mart,
    NeurankError,
    RandomForest,
    XGBoost,
    from_frame,
)
from neurank.cli.main import main
from neurank.data.columns import ColumnInfo
from neurank.evaluation.metrics import Measure
from neurank.features.learned.target_encoding import target_encodings
from neurank.rankers import _categories as categories
from neurank.rankers.ranklib.writing import write_model
from neurank.rankers.regressor import Regressor
from neurank.testing.samples import lists


def branded(brands, labels, sizes):
    vocabulary, codes = np.unique(brands, return_inverse=True)
    data = lists(codes, labels, sizes, ["brand"])
    return replace(data, info={"brand": ColumnInfo(vocabulary=tuple(vocabulary.tolist()))})


def test_a_value_needs_three_people_and_repeats_in_one_query_do_not_count():
    data = branded(list("abbbb" + "ac" + "ac"), [0] * 9, [5, 2, 2])
    assert categories.vocabulary(data, "brand") == ["a"]
    assert data.in_input_order(categories.recode(data, "brand", ["a"])).tolist() == [
        *(0, 1, 1, 1, 1, 0, 1, 0, 1)
    ]


def test_an_effect_is_the_shrunk_lift_over_the_querys_mean():
    data = branded(list("ab") * 10, [2, 0] * 10, [2] * 10)
    effects = target_encodings(data)[0]["brand"]
    assert effects.tolist() == [10 / (10 + 10), -10 / (10 + 10), 0]


def test_a_training_rows_encoding_does_not_know_its_own_querys_labels():
    random = np.random.default_rng(0)
    data = branded(random.choice(list("abcde"), 200), random.integers(3, size=200), [5] * 40)
    changed = replace(data, labels=np.r_[2 - data.labels[:5], data.labels[5:]])
    before, after = (target_encodings(d)[1]["brand"] for d in (data, changed))
    assert_array_equal(before[:5], after[:5])
    assert not np.array_equal(before, after)


def test_numbers_are_matched_to_a_category_of_ids_and_strangers_are_refused():
    ranker = Linear().fit(branded(["17", "4"] * 10, [2, 0] * 10, [2] * 10))
    scores = ranker.predict([[4], [99], [17]])
    assert scores[0] < scores[1] < scores[2]
    with pytest.raises(NeurankError, match="was a category in training"):
        ranker.predict([[0], [1]])


def shops(queries, names, seed):
    """Shop `best` adds 1 to the label, `worst` takes 1 off, and any other is average."""
    random = np.random.default_rng(seed)
    shop, x = random.choice(names, queries * 10), random.normal(size=queries * 10)
    labels = 1 + (shop == "best") - (shop == "worst") + np.digitize(x, [-1, 0, 1])
    labels[x < -1.5] = 0
    return pd.DataFrame({"qid": np.arange(len(x)) // 10, "x": x, "shop": shop, "label": labels})


@pytest.mark.parametrize("names", [["best", "worst"], ["a", "b", "best", "c", "d", "worst"]])
@pytest.mark.parametrize(
    "ranker",
    [
        Linear(),
        Mart(num_iterations=100, learning_rate=0.1),
        RandomForest(num_iterations=30, feature_fraction_bynode=1.0),
        LambdaMart(num_iterations=60),
        XGBoost(n_estimators=60),
        CatBoost(iterations=60),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_an_unseen_or_missing_value_scores_like_an_average_one(ranker, names):
    ranker = ranker.clone().fit(shops(100, names, seed=0))
    x = np.linspace(-1, 2, 50).repeat(4)
    rows = pd.DataFrame({"x": x, "shop": ["best", "worst", "new", None] * 50})
    best, worst, *others = ranker.predict(rows).reshape(50, 4).mean(axis=0)
    assert_allclose((np.array(others) - worst) / (best - worst), 0.5, atol=0.2)


@pytest.mark.parametrize("kind", [LambdaMart, XGBoost, CatBoost])
def test_validation_scores_an_unseen_value_as_predict_does(kind):
    names = ["a", "b", "best", "c", "worst"]
    valid = from_frame(shops(30, [*names, "new"], seed=1))
    ranker = kind(early_stopping_rounds=5).fit(from_frame(shops(60, names, seed=0)), valid)
    scored = Measure.of(valid, "ndcg@5").mean(ranker.predict(valid))
    assert max(ranker.curves_["validation"]) == pytest.approx(scored)


def test_scoring_counts_the_unseen_values(caplog):
    ranker = Linear().fit(shops(20, ["best", "worst"], seed=0))
    ranker.predict(pd.DataFrame({"x": 0.5, "shop": ["best", "new", "new", "newer", None]}))
    assert "3 of 5 rows have a value of 'shop' that was unseen" in caplog.text
    assert "new, newer" in caplog.text


@pytest.mark.parametrize(
    ("trained", "given"),
    [("02100", "2100"), ("2100", "002100"), ("1.50", "1.5"), ("0", "0.0"), ("True", " true")],
)
def test_a_value_is_known_in_another_spelling(trained, given):
    ranker = Linear().fit(branded([trained, "4"] * 10, [2, 0] * 10, [2] * 10))
    respelled, same = (branded([value, "4", "21"], [0] * 3, [3]) for value in (given, trained))
    assert_array_equal(ranker.predict(respelled), ranker.predict(same))


def test_spellings_that_the_data_tells_apart_stay_apart_and_a_doubt_is_refused():
    ranker = Linear().fit(branded(["07", "007", "4"] * 10, [2, 1, 0] * 10, [3] * 10))
    data = branded(["07", "007", "7", "99"], [0] * 4, [4])
    scores = data.in_input_order(ranker.predict(data))
    assert scores[0] > scores[2] == scores[3]
    with pytest.raises(NeurankError, match=r"'7' in the column 'brand' could be.*007, 07"):
        ranker.predict(branded(["7", "4"], [0, 0], [2]))


def test_the_case_of_a_new_shop_validates_as_it_tests(shared, tmp_path):
    given = f"data=frame data.path={shared}/cases/0.2/new-shop data.categorical=[shop]"
    assert main(["run", *given.split(), "ranker=xgboost", f"out={tmp_path}"]) == 0
    (metrics,) = tmp_path.glob("*/metrics.json")
    figures = json.loads(metrics.read_bytes())
    assert figures["test"]["ndcg@5"] == pytest.approx(0.93, abs=0.02)
    assert figures["validation"]["ndcg@5"] == pytest.approx(0.93, abs=0.02)


def test_the_case_of_zip_codes_scores_alike_without_their_zeros(shared, tmp_path, caplog):
    case, run = shared / "cases/0.2/unseen-categories", tmp_path / "run.txt"
    given = f"data=frame data.path={case}/train_zip.csv data.categorical=[zip] ranker=lambdamart"
    assert main(["run", *given.split(), f"out={tmp_path}/out"]) == 0
    (tmp_path / "unseen.csv").write_text((case / "new_zip.csv").read_text().replace(",0210", ",9"))
    runs = []
    for file in (case / "new_zip.csv", case / "new_zip_int.csv", tmp_path / "unseen.csv"):
        assert "unseen or rare" not in caplog.text
        given = f"model={tmp_path}/out data=frame data.path={file} out={run}"
        assert main(["score", *given.split()]) == 0
        runs.append(run.read_text())
    assert runs[0] == runs[1] != runs[2]
    assert "500 of 500 rows have a value of 'zip' that was unseen or rare" in caplog.text


def test_a_category_in_place_of_a_number_is_refused():
    ranker = Linear().fit(lists([0, 1], [0, 1], [2], ["brand"]))
    with pytest.raises(NeurankError, match="hold categories here: brand"):
        ranker.predict(branded(list("ab"), [0, 1], [2]))


@pytest.mark.parametrize(
    ("ranker", "message"),
    [
        (Linear(), r"no categories.*'brand'. Use neurank score, or train again"),
        (LambdaMart(num_iterations=2), r"no categories.*'brand'. Use --native or"),
        (Regressor(estimator=Ridge()), r"no model like Regressor. Use neurank score.$"),
    ],
)
def test_ranklibs_format_refuses_a_category_with_a_remedy_that_works(tmp_path, ranker, message):
    data = branded(list("ab") * 10, [2, 0] * 10, [2] * 10)
    with pytest.raises(NeurankError, match=message):
        write_model([ranker.fit(data)], data.columns, tmp_path / "model.txt", numbered=False)


@pytest.mark.parametrize("per_row", [False, True])
def test_a_weight_of_two_is_a_query_given_twice(per_row):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(48, 2)), random.integers(3, size=48), np.ones(12)
    weights[10] = 2
    given = weights.repeat(4) if per_row else weights
    weighted = Linear(l2=0).fit(X, y, group=[4] * 12, sample_weight=given)
    twice = Linear(l2=0).fit(np.r_[X, X[40:44]], np.r_[y, y[40:44]], group=[4] * 13)
    assert_allclose(weighted.weights_, twice.weights_, atol=1e-6)


@pytest.mark.parametrize("ids", [[f"q{n}" for n in range(12)], list(range(12, 0, -1))])
def test_weights_per_query_follow_the_rows_or_the_ids_that_they_name(ids):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(48, 2)), random.integers(3, size=48), random.random(12)
    qid, by_id = np.repeat(ids, 4), pd.Series(weights, ids).sort_index()
    expected = Linear().fit(X, y, group=[4] * 12, sample_weight=weights).weights_
    for given in (weights, weights.repeat(4), by_id, by_id.to_dict()):
        assert_allclose(Linear().fit(X, y, qid=qid, sample_weight=given).weights_, expected)
    rows = random.permutation(48)
    mixed = Linear().fit(X[rows], y[rows], qid=qid[rows], sample_weight=by_id)
    assert_allclose(mixed.weights_, expected)
    with pytest.raises(NeurankError, match="which weight is whose"):
        Linear().fit(X[rows], y[rows], qid=qid[rows], sample_weight=weights)
