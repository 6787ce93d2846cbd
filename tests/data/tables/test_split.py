"""A split that comes with the ratings is the protocol. All data here is simulated."""

import numpy as np
import polars as pl
import pytest

import neurank
from neurank.data.holdout import Holdout
from neurank.data.movielens import read_movielens
from neurank.data.ranking_set import Role
from neurank.data.tables import read_tables
from neurank.data.tables.folder import FileNames
from neurank.errors import FileError, NeurankError

IDS = ["user_id", "item_id"]


def simulated(people=30, items=40, parts=(10, 2, 3), seed=0):
    """Random ratings of random items: for each person, `parts` train, validate and test."""
    rng = np.random.default_rng(seed)
    split = np.repeat(["train", "valid", "test"], parts)
    rows = [
        (f"u{person}", f"i{item}", int(rng.integers(1, 6)), part)
        for person in range(people)
        for item, part in zip(rng.permutation(items), split, strict=False)
    ]
    return pl.DataFrame(rows, [*IDS, "rating", "split"], orient="row")


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        rows.write_csv(folder / f"{name}.csv")
    return folder


def by_part(ratings, *parts):
    return {part: ratings.filter(split=part).drop("split") for part in parts}


def pairs(rows):
    return set(rows.select(pl.nth(0, 1)).rows())


def asked(data, role):
    (part,) = (part for part in data.collections if part.role == role)
    rows = part.candidates.join(part.requests, on="query")
    return set(rows.select("person", "venue").rows())


def run(folder, *overrides):
    places = [f"data.path={folder}", f"out={folder}-out", f"cache={folder}-cache"]
    return neurank.run("data=tables", *places, "without_personal=false", *overrides)


RATINGS = simulated()
TEST, VALID = (pairs(RATINGS.filter(split=part)) for part in ("test", "valid"))
LAYOUTS = {
    "column": {"ratings": RATINGS},
    "column of any name": {"ratings": RATINGS.rename({"split": "Stage"})},
    "files": by_part(RATINGS, "train", "valid", "test"),
    "files with a prefix": {
        f"shop_{part}": rows for part, rows in by_part(RATINGS, "train", "valid", "test").items()
    },
    "a column in the training file": {
        "train": RATINGS.filter(pl.col("split") != "test"),
        **by_part(RATINGS, "test"),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_test_rows_test_and_the_validation_rows_train_the_ranker(tmp_path, layout):
    data = read_tables(write(tmp_path, **LAYOUTS[layout]))
    assert (asked(data, Role.TEST), asked(data, Role.TRAIN)) == (TEST, VALID)
    given = RATINGS.filter(split="test").select(*IDS, pl.col("rating") - 1)
    assert set(given.rows()) <= set(data.labels.rows())
    training, testing = data.collections
    assert pairs(testing.history) == pairs(RATINGS) - TEST
    for part in (training, testing):
        assert pairs(part.reviews.select("person", "venue")) == pairs(RATINGS) - TEST - VALID


def test_a_column_of_flags_is_a_split(tmp_path):
    ratings = RATINGS.with_columns(is_test=pl.col("split") == "test").drop("split")
    assert asked(read_tables(write(tmp_path, ratings=ratings)), Role.TEST) == TEST


@pytest.mark.parametrize("test_is_later", [True, False])
def test_without_validation_rows_the_ranker_learns_as_it_is_tested(tmp_path, test_is_later):
    step = pl.int_range(15).over("user_id")
    day = 1_500_000_000 + 86_400 * (step if test_is_later else (step + 7) % 15)
    ratings = simulated(parts=(12, 0, 3)).with_columns(timestamp=day)
    data, train = read_tables(write(tmp_path, ratings=ratings)), ratings.filter(split="train")
    learned = asked(data, Role.TRAIN)
    assert len(learned) == 30 * 2
    assert learned < pairs(train)
    latest = pairs(train.sort("timestamp").group_by("user_id").tail(2))
    assert (learned == latest) == test_is_later
    training, testing = (pairs(part.reviews.select("person", "venue")) for part in data.collections)
    assert (training, testing) == (pairs(train) - learned, pairs(train))


def test_a_sample_of_people_does_not_see_the_test_rows_of_the_others(tmp_path):
    reviews = RATINGS.select(*IDS, text="split")
    data = read_tables(write(tmp_path, ratings=RATINGS, reviews=reviews), sample=5)
    assert len(asked(data, Role.TEST)) == 5 * 3
    for part in data.collections:
        assert part.reviews["text"].to_list() == ["train"] * 300


def test_a_test_pair_leaves_the_training_rows(tmp_path):
    write(tmp_path, ratings=RATINGS.drop("split"), **by_part(RATINGS, "test"))
    data = read_tables(tmp_path, files=FileNames(test="test.csv"))
    assert asked(data, Role.TEST) == TEST
    assert pairs(data.collections[1].history) == pairs(RATINGS) - TEST
    assert len(data.collections[1].reviews) == len(RATINGS) - len(TEST)


@pytest.mark.parametrize("parts", [(10, 2, 3), (12, 0, 3)])
@pytest.mark.parametrize("negatives", [0, 8, "all"])
def test_other_test_ratings_and_reviews_change_no_score(tmp_path, parts, negatives):
    ratings = simulated(parts=parts).with_columns(text=pl.format("word{} review", "rating"))
    is_test = pl.col("split") == "test"
    changed = ratings.with_columns(
        rating=pl.when(is_test).then(6 - pl.col("rating")).otherwise("rating"),
        text=pl.when(is_test).then(pl.lit("quite another text")).otherwise("text"),
    )
    settings = ["features=collaborative", "ranker=linear", f"data.holdout.negatives={negatives}"]
    runs = []
    for name, rows in {"one": ratings, "other": changed}.items():
        folder = write(tmp_path / name, ratings=rows)
        run(folder, *settings)
        (scores,) = (tmp_path / f"{name}-out").glob("*/scores.parquet")
        runs.append(pl.read_parquet(scores).sort("query", "document"))
    assert runs[0]["score"].n_unique() > 10
    assert runs[0].drop("^.*label$").equals(runs[1].drop("^.*label$"))
    tested = runs[0].filter(part="test")
    tested = tested.filter(label=1) if negatives else tested
    assert pairs(tested.select("query", "document")) == pairs(ratings.filter(is_test))


def test_other_test_items_change_nothing_that_trains(tmp_path):
    ratings = simulated(parts=(10, 2, 6))
    is_first = pl.int_range(18).over("user_id") < 15
    one = ratings.filter(is_first)
    other = ratings.filter(~is_first | (pl.col("split") != "test"))
    first, second = (
        read_tables(write(tmp_path / name, ratings=rows), holdout=Holdout(negatives=8))
        for name, rows in {"one": one, "other": other}.items()
    )
    for table in ("reviews", "history", "candidates", "requests"):
        assert getattr(first.common, table).equals(getattr(second.common, table))


@pytest.mark.parametrize("parts", [(10, 3, 1), (13, 0, 1)])
@pytest.mark.parametrize(("negatives", "candidates"), [(19, 20), ("all", 47)])
def test_random_choices_are_ranked_no_better_than_chance(tmp_path, parts, negatives, candidates):
    folder = write(tmp_path / "data", ratings=simulated(300, 60, parts))
    settings = ["features=collaborative", "ranker=lambdamart", "metric=ndcg@10"]
    job = run(folder, *settings, f"data.holdout.negatives={negatives}")
    chance = (1 / np.log2(np.arange(2, 12))).sum() / candidates
    # The mean of 300 queries has a standard error of less than .016.
    assert job.summary.test["ndcg@10"] == pytest.approx(chance, abs=0.05)


def test_the_negatives_that_test_do_not_repeat_those_that_train(tmp_path):
    items = pl.DataFrame({"item_id": [f"i{item}" for item in range(50_000)]})
    write(tmp_path, ratings=simulated(people=200, parts=(1, 1, 1)), items=items)
    data = read_tables(tmp_path, holdout=Holdout(negatives=2))
    drawn = data.labels.filter(label=0)
    assert len(drawn) == 2 * 400
    assert len(drawn) - drawn["document"].n_unique() < 16  # 6.4 repeat by chance.


@pytest.mark.parametrize("setting", [{"kind": "random"}, {"size": 3}, {"min_ratings": 12}])
def test_a_holdout_of_its_own_beside_a_split_is_a_question(tmp_path, setting):
    write(tmp_path, ratings=RATINGS)
    with pytest.raises(NeurankError, match=rf"holdout\.{next(iter(setting))}=.*data\.split=false"):
        read_tables(tmp_path, holdout=Holdout(**setting))


def test_folds_beside_a_split_are_a_question(tmp_path):
    with pytest.raises(NeurankError, match=r"split\.folds.*data\.split=false"):
        run(write(tmp_path / "data", ratings=RATINGS), "ranker=linear", "split.folds=5")


@pytest.mark.parametrize("layout", ["column", "files"])
def test_a_split_that_is_ignored_pools_the_ratings(tmp_path, layout):
    holdout = Holdout(kind="random", size=4, min_ratings=15)
    data = read_tables(write(tmp_path, **LAYOUTS[layout]), holdout=holdout, split=False)
    assert (len(data.labels), len(data.common.history)) == (30 * 4, 30 * 11)


@pytest.mark.parametrize(
    ("tables", "question"),
    [
        (
            {"ratings": RATINGS.with_columns(split=pl.int_range(450) % 5)},
            r"line 2: split '0' is not train, validation or test.*data\.split=false",
        ),
        (
            {"ratings": RATINGS.with_columns(pl.col("split").replace("valid", "vlaid"))},
            r"line 12: split 'vlaid' is not",
        ),
        ({"ratings": RATINGS.filter(split="train")}, "no test ratings"),
        ({"ratings": simulated(parts=(10, 2, 1))}, r"one test rating.*negatives=all"),
        ({"train": RATINGS, **by_part(RATINGS, "test")}, "line 14: split 'test' is in the train"),
        (
            {"ratings": RATINGS.drop("split"), **by_part(RATINGS, "train", "test")},
            r"data\.files\.ratings=train\.csv data\.files\.test=test\.csv, or .*split=false",
        ),
        (
            {**LAYOUTS["files"], "test_2": RATINGS},
            r"test\.csv and test_2\.csv may each hold the test ratings",
        ),
        (
            {"ratings": RATINGS.drop("split"), "splits": RATINGS},
            r"splits\.csv: It may hold a split",
        ),
    ],
)
def test_a_split_that_is_in_doubt_is_a_question(tmp_path, tables, question):
    with pytest.raises(NeurankError, match=question):
        read_tables(write(tmp_path, **tables))


def test_files_of_a_split_are_stacked_only_if_the_split_is_to_be_ignored(tmp_path):
    write(tmp_path, **by_part(RATINGS, "train", "test"))
    settings = {"files": FileNames(ratings=["train.csv", "test.csv"])}
    with pytest.raises(FileError, match=r"ratings=train\.csv data\.files\.test=test\.csv"):
        read_tables(tmp_path, **settings)
    holdout = Holdout(size=4, min_ratings=13)
    assert len(read_tables(tmp_path, **settings, holdout=holdout, split=False).labels) == 30 * 4


@pytest.fixture
def ml100k(tmp_path):
    ratings = RATINGS.with_columns(pl.col(IDS).str.slice(1), date=880_000_000 + pl.int_range(450))
    files = {"u.data": ratings}
    for name, part in {"u1": "test", "ua": "valid"}.items():
        files[f"{name}.base"] = ratings.filter(pl.col("split") != part)
        files[f"{name}.test"] = ratings.filter(split=part)
    for name, rows in files.items():
        rows.drop("split").write_csv(tmp_path / name, separator="\t", include_header=False)
    return tmp_path


@pytest.mark.parametrize(("split", "tested"), [("u1", TEST), ("ua", VALID)])
def test_a_split_of_movielens_is_used_where_it_is_named(ml100k, split, tested):
    data = read_movielens(ml100k, split=split)
    assert asked(data, Role.TEST) == {(person[1:], item[1:]) for person, item in tested}


def test_movielens_says_how_to_name_its_splits(ml100k, caplog):
    caplog.set_level("INFO")
    assert len(read_movielens(ml100k, Holdout(size=4, min_ratings=15)).labels) == 30 * 4
    assert "own splits (u1, ua) are not used" in caplog.text
    with pytest.raises(FileError, match=r"data\.split=ua\."):
        read_movielens(ml100k / "ua.base")
    header = {"ratings": ["person", "venue", "rating", "date"]}
    with pytest.raises(FileError, match=r"ratings=ua\.base data\.files\.test=ua\.test"):
        read_tables(ml100k, files=FileNames(ratings="ua.base"), header=header)


@pytest.mark.parametrize("case", ["column", "inter"])
def test_the_case_of_a_given_split_tests_its_180_test_rows(shared, case):
    folder = shared / "cases/0.2/given-split"
    given = pl.read_csv(folder / "column/ratings.csv").filter(split="test")
    assert len(given) == 180
    assert asked(read_tables(folder / case), Role.TEST) == pairs(given)
