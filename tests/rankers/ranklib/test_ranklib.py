import gzip
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neurank.data.letor import read_letor
from neurank.errors import FileError, NeurankError, UnsupportedError
from neurank.rankers.column import Column
from neurank.rankers.linear import Linear
from neurank.rankers.linear.adarank import AdaRank
from neurank.rankers.linear.coordinate_ascent import CoordinateAscent
from neurank.rankers.linear.interpolation import Interpolation
from neurank.rankers.linear.svr import Svr
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.ranklib.reading import read_model
from neurank.rankers.ranklib.writing import write_model
from neurank.rankers.trees import LambdaMart, Mart, RandomForest
from neurank.testing.samples import lists, planted

GOLDEN = ["mart", "lambdamart", "random_forests", "rankboost", "adarank", "coordinate_ascent"]
GOLDEN += ["linear_regression", "ranknet", "lambdarank", "listnet"]
EXPORTABLE = [
    Mart(num_iterations=10),
    LambdaMart(num_iterations=10),
    RandomForest(num_iterations=5),
    RankBoost(rounds=20),
    AdaRank(rounds=20),
    CoordinateAscent(restarts=1),
    Linear(),
    Svr(),
    Interpolation(),
    Column(column="price"),
]
ROWS = lists([[0.1, 2], [0.5, np.nan], [0.75, -1]], [0, 0, 0], [3])


def leaf(output):
    return f"<split><output> {output} </output></split>"


def split(feature, threshold, left, right):
    test = f"<feature>{feature}</feature>\n<threshold>{threshold}</threshold>\n"
    return f"<split>{test}{left}{right}</split>"


def ensemble(*trees):
    return (
        "<ensemble>\n"
        + "".join(f'<tree weight="0.5">{t}</tree>\n' for t in trees)
        + "</ensemble>\n"
    )


def logistic(x):
    return 1 / (1 + np.exp(-np.asarray(x)))


STUMP = ensemble(split(1, 0.1, leaf(2), leaf(4)))
NETWORK = "## RankNet\n2\n2\n1\n1\n0 0 2\n0 1 0.1 0.2 0.3\n1 0 3\n2 0 4.25\n"
WORKED = {
    "## AdaRank\n1:2 2:1.0E0 1:2": [2.4, 2, 2],
    "## linear regression\n## Lambda = 1\n\n0:10 2:2": [14, 10, 8],
    "## RankBoost\n1:0.5:3 2:-0.5:1": [1, 1, 3],
    # 0.1 is compared in 32 bits on both sides, so the first row goes left.
    f"## MART\n{STUMP}": [1, 2, 2],
    f"## Random Forests\n{STUMP}{ensemble(leaf(2), leaf(4))}": [2, 2.5, 2.5],
    "## ListNet\n2\n0\n0 0 2\n0 1 1\n": logistic([5, 1, -1]),
    NETWORK: logistic(4.25 * logistic(3 * logistic([4.1, 0.1, -1.9]) + 0.2) + 0.3),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranklib") / "model.txt"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_model(path)

    return read


def assert_exported(rankers, data, folder, expected):
    """The export gives the expected scores plus the constant that it states."""
    shift = write_model(rankers, data.columns, folder / "model.txt", data.sparse)
    scores = read_model(folder / "model.txt").predict(data)
    assert_allclose(scores - (shift or 0), expected, atol=1e-5)


def exported(rankers, data, folder):
    write_model(rankers, data.columns, folder / "model.txt", data.sparse)
    return read_model(folder / "model.txt")


@pytest.mark.parametrize("name", GOLDEN)
def test_a_model_saved_by_ranklib_scores_as_ranklib_did(shared, name):
    data = read_letor(shared / "data/mq2008/S5.txt")
    scores = read_model(shared / f"ranklib/golden/{name}.model").predict(data)
    expected = np.loadtxt(shared / f"ranklib/golden/{name}.scores", usecols=2)
    assert_allclose(data.in_input_order(scores), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("text", WORKED, ids=lambda text: text.split("\n")[0])
def test_a_worked_example_scores_the_same_however_it_was_saved(read, text, tmp_path):
    windows = b"\xef\xbb\xbf" + text.replace("\n", " \r\n\r\n").encode()
    (packed := tmp_path / "model.gz").write_bytes(gzip.compress(text.encode()))
    for model in (read(text), read(windows), read_model(packed)):
        assert_allclose(ROWS.in_input_order(model.predict(ROWS)), WORKED[text], rtol=1e-6)


def test_an_id_is_a_letor_number_or_else_a_position(read):
    data, model = lists([[1, 10]], [0], [1], ["2", "5"]), read("## AdaRank\n1:7 2:1")
    assert model.predict(data) == [17]
    assert model.predict(replace(data, sparse=True)) == [1]


def test_a_sparse_file_may_never_mention_the_last_feature(read):
    data = replace(lists([[0.4, 0.3], [2.5, 0]], [0, 0], [2], ["1", "2"]), sparse=True)
    scores = read("## Linear Regression\n0:0.5 1:1.0 2:0.25 3:0.5\n").predict(data)
    assert_allclose(sorted(scores), [0.975, 3.0], atol=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_feature_beyond_the_datas_is_refused(read, sparse):
    with pytest.raises(UnsupportedError, match=r"needs feature 2000000000, .* end at 2"):
        read("## AdaRank\n2000000000:1").predict(replace(ROWS, sparse=sparse))


def test_a_deep_tree_overflows_no_stack(read):
    step = f"<split><feature>1</feature><threshold>0</threshold>{leaf(0)}\n"
    deep = step * 5000 + leaf(6) + "</split>" * 5000
    assert read(f"## MART\n{ensemble(deep)}").predict(ROWS).tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a RankLib model"),
        ("tree\nversion=v4\n", "not a RankLib model"),
        ("## XGBoost\n1:2", "not a RankLib model"),
        (b"PK\x03\x04\xff\x00", "not UTF-8"),
        ("## AdaRank\n", "ends before"),
        ("## AdaRank\n\n1:2 3", "line 3: '3' is not of the form id:weight"),
        ("## AdaRank\n1:NaN", "finite number"),
        ("## AdaRank\n0:1", "from 1 up"),
        ("## AdaRank\n1:1\n2:1", "after the model's end"),
        ("## Linear Regression\n1:1", "0:intercept"),
        (NETWORK.replace("1 0 3", "1 0 3 3"), "line 8"),
        ("## MART\n" + STUMP.replace("0.1", "1e60"), "line 4"),
        ("## MART\n" + STUMP.replace(leaf(4), ""), "must hold"),
        ("## MART\n" + STUMP * 2, "more than one"),
        ("## Random Forests\n## No. of bags = 2\n" + STUMP, "bags = 2"),
        ('## MART\n<!DOCTYPE x [<!ENTITY a "1">]>\n' + STUMP, "line 2: This is not a tree's XML"),
        ("## MART\n" + STUMP.replace("0.1", "&a;"), "undefined entity"),
    ],
)
def test_a_foreign_or_damaged_file_gets_a_clear_error(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


@pytest.mark.parametrize("text", [f"## MART\n{STUMP}", NETWORK])
def test_trees_and_networks_are_refused_wherever_they_are_cut(read, text):
    for end in range(len(text) - text.startswith("## MART")):
        with pytest.raises(FileError):
            read(text[:end])


def test_a_cut_line_of_weights_is_noticed_where_the_header_allows(read, tmp_path):
    data = planted(5)
    write_model([Linear().fit(data)], data.columns, tmp_path / "model.txt", numbered=False)
    with pytest.raises(FileError, match="terms = 5"):
        read((tmp_path / "model.txt").read_text().rpartition(" ")[0])
    with pytest.raises(FileError, match="cut short"):
        read("## Coordinate Ascent\n## Restart = 5\n1:0.5 2:-0.25")


@given(st.sampled_from(list(WORKED)), st.integers(0, 200), st.text("<>/:#-.e019 \n", max_size=3))
def test_a_mutated_model_scores_or_is_refused(read, text, place, patch):
    place %= len(text)
    try:
        scores = read(text[:place] + patch + text[place + 1 :]).predict(ROWS)
    except NeurankError:
        return
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("ranker", EXPORTABLE, ids=lambda ranker: type(ranker).__name__)
def test_an_export_reads_back_to_the_mean_of_the_folds(ranker, tmp_path):
    folds = [ranker.clone().fit(planted(20, seed), planted(5, seed + 3)) for seed in range(3)]
    data = planted(30, seed=0)
    expected = np.mean([fold.predict(data) for fold in folds], axis=0)
    assert_exported(folds, data, tmp_path, expected)


@pytest.mark.parametrize("ranker", [LambdaMart(num_iterations=20), RankBoost(rounds=20)])
def test_an_export_of_trees_or_stumps_gives_no_negative_score(ranker, tmp_path):
    data = planted(30)
    extremes = np.random.default_rng(0).choice([-3e38, 0, 3e38], data.matrix.shape)
    extremes = replace(data, matrix=extremes.astype(np.float32))
    assert ranker.fit(data).predict(extremes).min() < 0
    assert exported([ranker], data, tmp_path).predict(extremes).min() >= 0


@pytest.mark.parametrize("ranker", [Mart(num_iterations=1, min_data_in_bin=1), RankBoost(rounds=9)])
@pytest.mark.parametrize("start", [1, -3.3, 1e10])
def test_neighbouring_32_bit_values_keep_their_sides(ranker, start, tmp_path):
    values = np.float32(start) + np.spacing(np.float32(start)) * np.arange(6)
    data = lists(values, [0, 1, 2, 3, 4, 5], [6])
    scores = ranker.fit(data).predict(data)
    assert len(set(scores)) > 3
    assert_exported([ranker], data, tmp_path, scores)


def test_letor_columns_keep_their_numbers(tmp_path):
    data = replace(lists([[1, 5], [2, 3]], [0, 1], [2], ["7", "39"]), sparse=True)
    assert exported([Linear().fit(data)], data, tmp_path).features.tolist() == [7, 39]
    data = replace(data, columns=("0", "1"))
    with pytest.raises(NeurankError, match="no id for the column '0'"):
        exported([Linear().fit(data)], data, tmp_path)


@pytest.mark.parametrize("ranker", [Mart(num_iterations=3), RankBoost(), Linear()])
def test_a_model_that_learned_nothing_still_exports(ranker, tmp_path):
    data = lists([1, 1, 1], [0, 1, 2], [3])
    assert_exported([ranker.fit(data)], data, tmp_path, ranker.predict(data))


@pytest.mark.parametrize("ranker", EXPORTABLE, ids=lambda ranker: type(ranker).__name__)
def test_a_model_that_treats_missing_values_its_own_way_is_refused(ranker, tmp_path):
    data = planted(20, gaps=True)
    with pytest.raises(NeurankError, match=r"reads a missing value as 0.*columns\.drop=\[\w"):
        exported([ranker.clone().fit(data)], data, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("setting", [{"linear_tree": True}, {"categorical_feature": [0]}])
def test_trees_that_ranklib_has_no_form_for_are_refused(setting, tmp_path):
    data = lists([0, 1, 2] * 40, [0, 1, 0] * 40, [120])
    with pytest.raises(NeurankError, match=next(iter(setting))):
        exported([Mart(num_iterations=2, **setting).fit(data)], data, tmp_path)


def test_a_neural_model_is_refused(tmp_path):
    from neurank.rankers.neural.ranker import NeuralRanker

    with pytest.raises(NeurankError, match="neural"):
        exported([NeuralRanker(epochs=1).fit(planted(3))], ROWS, tmp_path)


def test_an_export_finds_its_columns_by_name_in_a_wider_table(tmp_path):
    data = planted(5)
    narrow = data.ablate(drop=[1])
    ranker = Linear().fit(narrow)
    write_model([ranker], narrow.columns, tmp_path / "model.txt", numbered=False)
    scores = read_model(tmp_path / "model.txt").predict(data)
    np.testing.assert_allclose(scores, ranker.predict(narrow), atol=1e-9)
