"""A change to anything that a job reads gives a new job, and nothing else does."""

import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from neurank.data.letor import write_letor
from neurank.study.config.build import load_data
from neurank.study.config.composer import compose
from neurank.study.config.nodes import Leaf, leaves
from neurank.study.config.user_code import package_versions, user_sources
from neurank.study.job.inputs import Inputs
from neurank.study.job.running import run

OWN = """
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurank.features.feature import Feature
from neurank.rankers.ranker import Ranker
from neurank.settings import Seed, Unhashed

@dataclass(kw_only=True, eq=False)
class Signed(Ranker):
    source: Any = None
    as_text: str = "text.txt"
    as_path: Path = Path("path.txt")
    as_list: list[str] = field(default_factory=lambda: ["list.txt"])
    log_file: Unhashed[str] = "log.txt"
    draw: Seed = 0
    linseed: int = 0

    def fit(self, train, valid=None):
        return self

    def predict(self, data):
        from own_parts import sign
        return sign.SIGN * data.matrix[:, 0]

@dataclass(kw_only=True, eq=False)
class Constant(Feature):
    vectors_file: str = "w.txt"

    def transform(self, collection):
        return {"constant": np.full(len(collection.candidates), np.loadtxt(self.vectors_file))}
"""


def write(name, text="1"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def forget_modules():
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


@pytest.fixture
def job(ranking, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_letor(ranking(queries=10), "lists.txt")
    write("mine/own_code.py", OWN)
    write("mine/own_parts/sign.py", "SIGN = 1")
    write("mine/ranker/signed.yaml", "_target_: own_code.Signed")
    write("mine/features/constant.yaml", "constant: {_target_: own_code.Constant}")
    data = "data=letor", "data.path=lists.txt", "ranker=signed", "split.folds=3"
    yield lambda *overrides: run(*data, *overrides, config_dirs=["mine"])
    forget_modules()


@pytest.mark.parametrize(
    ("override", "file"),
    [
        ("ranker.source=w.txt", "w.txt"),
        ("ranker.source=[a,w.txt]", "w.txt"),
        ("ranker.source={a:{b:[w.txt]}}", "w.txt"),
        ("ranker.source=vectors", "vectors/deep/w.txt"),
        ("ranker.source=.", "w.txt"),
        ("seed=0", "text.txt"),
        ("seed=0", "path.txt"),
        ("seed=0", "list.txt"),
    ],
)
def test_a_file_that_a_users_setting_names_counts_by_its_content(job, override, file):
    write(file)
    first = job(override).path
    assert job(override).path == first
    write(file, "-1")
    assert job(override).path != first


def test_a_pattern_counts_by_its_matches(job):
    for name in ("b.w", "a.w", "s_cat"):
        write(name)
    assert Leaf("ranker.source", "*.w").paths() == [Path("a.w"), Path("b.w")]
    assert Leaf("ranker.column", "s_c*").paths() == []


def test_an_unhashed_setting_and_its_file_do_not_count(job):
    first = job().path
    write("log.txt")
    assert job().path == job("ranker.log_file=other.txt").path == first


def test_a_word_keeps_its_meaning_beside_a_file_of_that_name(job):
    overrides = "ranker=column", "ranker.column=2", "convention=default"
    first = job(*overrides).path
    for name in ("2", "default", "fast"):
        write(name)
    assert job(*overrides).path == first
    assert job("ranker.source=fast").summary.overrides["ranker.source"] == "fast"


def test_a_module_that_a_method_imports_counts(job):
    first = job().run()["score"]
    write("mine/own_parts/sign.py", "SIGN = -1")
    forget_modules()
    assert job().run()["score"].to_list() == (-first).to_list()


def test_modules_are_found_without_importing_them(job):
    write("mine/own_a/__init__.py", "raise SystemExit")
    write("mine/own_a/b.py", "def f():\n from . import c\n importlib.import_module('own_d')")
    write("mine/own_a/c.py", "import json, numpy, absent")
    write("mine/own_d.py", "import yaml")
    sys.path.append(str(Path("mine").resolve()))
    assert set(user_sources("own_a.b.f")) == {"own_a", "own_a.b", "own_a.c", "own_d"}
    assert package_versions("own_a.b.f") == {"PyYAML": yaml.__version__}


def test_a_folder_that_a_librarys_class_writes_to_is_no_input(tmp_path):
    node = {"_target_": "pytorch_lightning.callbacks.ModelCheckpoint", "dirpath": str(tmp_path)}
    assert [leaf.paths() for leaf in leaves(node, "callbacks.keep")] == [[], []]


def test_a_seed_is_known_by_its_type(job):
    plain, repeat, other = (
        job(text).summary.configuration for text in ("seed=0", "ranker.draw=1", "ranker.linseed=1")
    )
    assert plain == repeat != other


def test_the_feature_cache_follows_a_users_file(job):
    overrides = "data.people=10", "data.venues=100", "features=constant", "ranker=column"
    for value in (1, -22):
        write("w.txt", str(value))
        assert set(run(*overrides, config_dirs=["mine"]).run()["score"]) == {value}


def test_a_flipped_byte_in_the_feature_cache_changes_no_value(tmp_path):
    config = compose(["data.people=10", "data.venues=100", "features=ltr_c", f"out={tmp_path}"])
    inputs, random = Inputs(load_data(config)), np.random.default_rng(0)
    right = inputs.matrix(config, inputs.features(config)).matrix
    inputs.matrix(config, inputs.features(config), cached=True)
    (file,) = tmp_path.glob(".cache/features/*.npz")
    whole = file.read_bytes()
    for place in random.integers(len(whole), size=60):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << random.integers(8)
        file.write_bytes(damaged)
        again = inputs.matrix(config, inputs.features(config), cached=True)
        np.testing.assert_array_equal(again.matrix, right)
