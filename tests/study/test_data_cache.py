"""Large feature files are parsed once, and give what parsing gives."""

import errno
import logging
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.io import mapped
from neurank.io.checksums import digest
from neurank.rankers.linear import Linear
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.rankers.trees import LambdaMart
from neurank.study.config.build import read_data
from neurank.study.config.composer import compose
from neurank.study.cross_validation import cross_validate
from neurank.study.job import data_cache
from neurank.study.job.inputs import Inputs
from neurank.study.job.running import run


@pytest.fixture(autouse=True)
def reads(monkeypatch):
    """Every file counts as large, and as settled. The list has an entry for each parsing."""
    calls = []
    monkeypatch.setattr(data_cache, "LEAST_BYTES", 1)
    monkeypatch.setattr(data_cache, "SETTLED_SECONDS", 0)
    monkeypatch.setattr(mapped, "BLOCK_CELLS", 50)
    monkeypatch.setattr(data_cache, "build", lambda node, _: calls.append(1) or read_data(node))
    return calls


@pytest.fixture
def fold(tmp_path):
    """Three files whose queries interleave."""
    random, folder = np.random.default_rng(0), tmp_path / "fold"
    folder.mkdir()
    for first, name in enumerate(("train", "vali", "test")):
        lines = [
            f"{random.integers(3)} qid:{query} 1:{random.random():.3f} 2:{random.random():.3f}\n"
            for query in range(first, 45, 3)
            for _ in range(8)
        ]
        (folder / f"{name}.txt").write_text("".join(lines))
    return folder


def read(path, *overrides, kind="letor"):
    config = compose([f"data={kind}", f"data.path={path}", *overrides])
    return Inputs(*data_cache.read_cached(config.data, str(path.parent / "cache")))


def assert_same(one, other):
    for field in fields(one):
        mine, theirs = getattr(one, field.name), getattr(other, field.name)
        if isinstance(mine, np.ndarray):
            assert_array_equal(mine, theirs, strict=True)
        else:
            assert mine.equals(theirs) if hasattr(mine, "equals") else mine == theirs


def test_a_second_reading_maps_what_the_first_parsed(fold, reads):
    first, second = read(fold), read(fold)
    assert len(reads) == 1
    assert mapped.is_mapped(second.data.matrix)
    assert_same(second.data, read_letor(fold))
    assert first.digest == second.digest == digest(read_letor(fold)) == digest(second.data)


def test_a_table_keeps_its_categories_weights_and_warnings(tmp_path, reads, caplog):
    rows, file = np.arange(120), tmp_path / "table.csv"
    columns = {
        "query": rows // 6,
        "label": rows % 3,
        "w": rows // 6 + 1,
        "leak": rows % 3 + rows / 999,
    }
    pl.DataFrame(columns | {"colour": ["red", "green", "blue", "grey"] * 30}).write_csv(file)
    with caplog.at_level(logging.ERROR, "neurank"):
        read(file, "data.weight=w", kind="frame")
    with caplog.at_level(logging.INFO, "neurank"):
        data = read(file, "data.weight=w", kind="frame").data
    assert "ranks perfectly" in caplog.text
    assert "named by position" in caplog.text
    assert len(reads) == 1
    assert data.categories == ["colour"]
    assert_same(data, read_data(compose(["data=frame", f"data.path={file}", "data.weight=w"]).data))


def test_other_content_or_settings_are_parsed_again(fold, reads):
    read(fold)
    assert read(fold, "data.relevant_from=2").data.scale.relevant_from == 2
    (fold / "test.txt").write_text((fold / "test.txt").read_text().replace("1:0.", "1:7."))
    assert read(fold).data.matrix.max() > 7
    assert len(reads) == 3
    assert len(list(fold.parent.glob("cache/data/*/*/matrix-????????.npy"))) == 2  # No stale one.


def test_the_files_of_fold_folders_count_as_content(fold, tmp_path):
    (folder := tmp_path / "folds").mkdir()
    test = fold.rename(folder / "Fold1") / "test.txt"
    assert read(folder).data.matrix.max() <= 1
    test.write_text(test.read_text().replace("1:0.", "1:7."))
    assert read(folder).data.matrix.max() > 7


def test_a_group_file_counts_as_content(tmp_path):
    (file := tmp_path / "rows.txt").write_text("1 1:0.1\n0 1:0.2\n1 1:0.3\n0 1:0.4\n")
    for sizes in ([2, 2], [1, 3]):
        (tmp_path / "rows.txt.query").write_text("\n".join(map(str, sizes)))
        assert read(file).data.sizes.tolist() == sizes


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "delete"])
def test_every_damaged_file_is_computed_again(fold, damage):
    expected = read_letor(fold)
    read(fold)
    files = [f for f in fold.parent.glob("cache/data/**/*.*") if f.suffix != ".lock"]
    assert sum(file.match("*-rows-*.npy") for file in files) == 3
    for file in files:
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes({"flip": content, "cut": content[:-9]}.get(damage, b""))
        if damage == "delete":
            file.unlink()
        data = read(fold).data
        assert_same(data, expected)
        for role in (Role.TRAIN, Role.VALIDATION, Role.TEST):
            chosen = expected.roles[:, 0] == role
            assert_same(data.take(chosen), expected.take(chosen))


def test_a_full_disk_is_named_and_leaves_nothing(fold, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(OSError, match=r"No space left on device for .*cache.*Make room"):
        read(fold)
    assert not list(fold.parent.glob("cache/**/*.npy"))


@dataclass(kw_only=True, eq=False)
class Scribbler(Linear):
    def fit(self, train, valid=None):
        train.matrix[:] *= -1
        valid.matrix[:, 0] = 0
        mapped.release(train.matrix)
        return super().fit(train, valid)

    def predict(self, data):
        data.matrix[:, 1] **= 2
        return super().predict(data)


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize(
    "ranker",
    [Scribbler(), Linear(), LambdaMart(num_iterations=5), NeuralRanker(epochs=1)],
    ids=repr,
)
def test_rankers_score_alike_and_cannot_change_the_cache(fold, reads, ranker, folds):
    data = read(fold).data
    stored = {file: file.read_bytes() for file in fold.parent.glob("cache/**/*.npy")}
    expected = cross_validate(ranker, read_letor(fold), folds=folds).rows
    for _ in range(2):
        assert cross_validate(ranker, data, folds=folds).rows.equals(expected)
    assert stored == {file: file.read_bytes() for file in stored}


def test_a_job_is_the_same_job_with_and_without_the_cache(fold, reads, monkeypatch):
    job = ("data=letor", f"data.path={fold}", "ranker=linear", "columns.drop=[2]")
    cached = run(*job, f"out={fold / 'one'}")
    assert (fold / "one/.cache/data").is_dir()
    run(*job, "seed=1", f"out={fold / 'one'}")
    assert len(reads) == 1
    monkeypatch.setattr(data_cache, "LEAST_BYTES", 1 << 30)
    plain = run(*job, f"out={fold.parent / 'two'}")
    assert cached.path.name == plain.path.name
    assert (cached.path / "run.txt").read_bytes() == (plain.path / "run.txt").read_bytes()
