from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from neurank.component import Component
from neurank.errors import FileError


@dataclass(kw_only=True, eq=False)
class Thing(Component):
    size: int = 1
    part: Component | None = None
    function: object = None


def test_settings_state_and_parts_survive_saving(tmp_path):
    thing = Thing(size=3, part=Thing(size=4), function=abs)
    thing.words_ = {"a": [np.array(["x", "é"]), 1.5]}
    thing.part.weights_ = np.array([np.nan, 1], np.float32)
    thing.save(tmp_path / "thing")
    loaded = Thing.load(tmp_path / "thing", part=Thing(), function=max)
    assert (loaded.size, loaded.part.size, loaded.function) == (3, 4, max)
    assert loaded.words_["a"][0].tolist() == ["x", "é"]
    np.testing.assert_array_equal(loaded.part.weights_, thing.part.weights_, strict=True)


def test_state_that_would_need_pickle_is_refused(tmp_path):
    thing = Thing()
    thing.objects_ = np.array([object()])
    with pytest.raises(TypeError, match="cannot be saved"):
        thing.save(tmp_path / "thing")


def test_a_file_cut_at_any_point_gets_a_clear_error(tmp_path):
    Thing().save(tmp_path / "thing")
    whole = (tmp_path / "thing").read_bytes()
    for size in range(0, len(whole), 7):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(FileError, match="not a whole saved model"):
            Thing.load(tmp_path / "cut")


def test_scikit_learn_can_clone_a_component():
    assert clone(Thing(size=5)).size == 5


def test_a_component_is_a_scikit_learn_estimator():
    thing = Thing(size=3, part=Thing()).set_params(part__size=7)
    assert repr(thing) == "Thing(part=Thing(size=7), size=3)"
    assert thing.get_params()["part__size"] == 7
    with pytest.raises(NotFittedError, match="This Thing is not fitted"):
        _ = thing.weights_
    thing.words_ = []
    with pytest.raises(AttributeError, match="no attribute 'weights_'"):
        _ = thing.weights_


def test_a_flipped_byte_is_noticed_or_harmless(tmp_path):
    thing = Thing(size=3)
    thing.weights_, thing.blob_ = np.arange(40.0), b"\0model"
    thing.save(tmp_path / "thing")
    whole, noticed = (tmp_path / "thing").read_bytes(), 0
    for at, bit in enumerate(np.random.default_rng(0).integers(8, size=len(whole))):
        (tmp_path / "flipped").write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]
        )
        try:
            loaded = Thing.load(tmp_path / "flipped")
        except FileError:
            noticed += 1
        else:
            assert (loaded.size, loaded.blob_) == (3, b"\0model")
            assert loaded.weights_.tolist() == list(range(40))
    assert noticed > len(whole) / 2
