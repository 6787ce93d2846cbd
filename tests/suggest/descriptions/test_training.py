import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor

from neurank.cli import train_descriptions
from neurank.errors import FileError
from neurank.io.checksums import write_checked
from neurank.suggest.descriptions.text_features import FEATURES
from neurank.suggest.descriptions.training import Training, read_labelled
from neurank.suggest.descriptions.trees import DEFAULT, DescriptionTrees

LABELLED = Path(__file__).parents[3] / "experiments/descriptions/labelled.csv"


def contrary(tmp_path):
    """Museums' readers want no exclamation mark, and bars' readers want one."""
    rows = [
        f"{kind}{n};{kind};Text{mark};{1 if (mark == '!') == (kind == 'bar') else -1}"
        for kind in ("museum", "bar")
        for n in range(20)
        for mark in "!."
    ]
    (tmp_path / "mine.csv").write_text("Venue;Categories;Text;Label\n" + "\n".join(rows))
    return tmp_path / "mine.csv"


def test_each_group_learns_its_own_taste_and_the_model_records_what_it_needs(tmp_path):
    train_descriptions.main([f"path={contrary(tmp_path)}", f"out={tmp_path}/trees.json"])
    trees = DescriptionTrees.load(tmp_path / "trees.json")
    assert trees.features == ["exclamations"]
    assert trees.score(["Go!"] * 2, ["", ""], ["spending", "culture"]).tolist() == [1, -1]


def test_cross_validation_sets_the_trees_against_the_first_and_the_longest_text(tmp_path):
    training = Training(labelled=read_labelled(contrary(tmp_path)), features=["exclamations"])
    picks = training.cross_validate().filter(pl.col("venue") == "bar0")
    assert dict(picks.select("method", "hit").rows()) == {
        "trees": 1,
        "first": 1,
        "longest": 0.5,
        "random": 0.5,
    }


def test_labels_that_only_memory_could_tell_are_not_told_in_cross_validation():
    random = np.random.default_rng(0)
    labelled = pl.DataFrame(
        {
            "venue": np.repeat(np.arange(150), 2).astype(str),
            "text": ["x" * length for length in random.permutation(300) + 1],
            "label": [1.0, -1.0] * 150,
        }
    ).with_columns(name=pl.lit(""), group=pl.lit("nature"))
    picks = Training(
        labelled=labelled, features=["length"], max_depth=99, min_leaf=1
    ).cross_validate()
    assert picks.filter(method="trees")["hit"].mean() < 0.65


def test_the_default_trees_are_what_the_labelled_set_gives_and_score_as_scikit_learns(tmp_path):
    train_descriptions.main([f"path={LABELLED}", f"out={tmp_path}/trees.json"])
    fresh, default = DescriptionTrees.load(tmp_path / "trees.json"), DescriptionTrees.load()
    assert "grammatical" not in default.features
    features = [name for name in FEATURES if name != "grammatical"]
    nature = read_labelled(LABELLED).filter(group="nature")
    matrix = Training(labelled=nature, features=features).matrix
    oracle = DecisionTreeRegressor(max_depth=4, min_samples_leaf=5, random_state=0)
    expected = oracle.fit(matrix, nature["label"]).predict(matrix)
    for trees in (fresh, default):
        scores = trees.score(nature["text"].to_list(), nature["name"].to_list(), nature["group"])
        assert scores == pytest.approx(expected, abs=1e-4)


def test_the_labelled_table_is_not_overwritten(tmp_path):
    path = contrary(tmp_path)
    with pytest.raises(FileError, match="destroy an input"):
        train_descriptions.main([f"path={path}", f"out={path}"])
    assert path.read_text().startswith("Venue;")


def test_no_flipped_bit_changes_saved_trees_unnoticed(tmp_path):
    path, trees, random = tmp_path / "trees.json", DescriptionTrees.load(), np.random.default_rng(0)
    trees.save(path)
    whole = path.read_bytes()
    for at in random.integers(len(whole), size=300):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with suppress(FileError):
            assert DescriptionTrees.load(path) == trees


def test_a_label_off_the_scale_is_refused_with_its_line(tmp_path):
    path = contrary(tmp_path)
    path.write_text(path.read_text().replace(";1\n", ";5\n", 1))
    with pytest.raises(FileError, match=r"line 3.*Write -1"):
        read_labelled(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade neurank"),
        ({"trees": []}, "holds no description trees"),
        ({"trees": dict.fromkeys(["spending", "culture", "nature"], "x")}, "holds no"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, change, message):
    write_checked(tmp_path / "trees.json", json.loads(DEFAULT.read_text()) | change)
    with pytest.raises(FileError, match=message):
        DescriptionTrees.load(tmp_path / "trees.json")
