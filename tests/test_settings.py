from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from neurank.errors import NeurankError
from neurank.settings import (
    Amount,
    Count,
    InputFile,
    Positive,
    Seed,
    SettingRole,
    Share,
    Unhashed,
    checked,
    declared,
)


@dataclass
class Scale:
    low: float = 1


class WiderScale(Scale):
    pass


@checked("ranker")
def train(
    rounds: Count = 1,
    decay: Amount = 1,
    rate: Positive = 1,
    share: Share = 1,
    flag: bool = False,
    sizes: tuple[Count, ...] = (),
    loss: Literal["ranknet", "listnet"] | Callable[[], None] = "ranknet",
    scale: Scale | None = None,
    header: Mapping[str, Sequence[str]] | None = None,
    vectors: InputFile | None = None,
    joins: Sequence[InputFile] = (),
    draw: Seed = 0,
    device: Unhashed[str] = "cpu",
    anything=None,
):
    return "trained"


NO_NUMBERS = [True, "1", None, np.nan, np.inf]


@pytest.mark.parametrize(
    ("name", "sound", "faulty"),
    [
        ("rounds", [1, np.int64(3)], [0, 2.5, *NO_NUMBERS]),
        ("decay", [0, np.float32(0.5)], [-0.1, *NO_NUMBERS]),
        ("rate", [1e-9, 2], [0, *NO_NUMBERS]),
        ("share", [0, 1], [1.5, *NO_NUMBERS]),
        ("flag", [True, np.False_], ["no", 1]),
        ("sizes", [(1, 2), [3]], [[0], 3]),
        ("vectors", ["a.npz", Path("a.npz"), None], [["a"]]),
        ("header", [{"ratings": ["a"]}], [{"ratings": 1}]),
        ("scale", [Scale(), WiderScale(), None], []),
        ("loss", ["listnet", print], [3]),
        ("anything", [object(), "text"], []),
    ],
)
def test_a_setting_outside_its_type_is_refused_by_its_full_name(name, sound, faulty):
    for value in sound:
        assert train(**{name: value}) == "trained"
    for value in faulty:
        with pytest.raises(NeurankError, match=rf"^ranker\.{name} must be "):
            train(**{name: value})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rounds": 0}, "ranker.rounds must be a whole number from 1 up, not 0."),
        ({"flag": "no"}, "ranker.flag must be true or false, not 'no'."),
        ({"scale": 5}, "ranker.scale is a group of settings. Write ranker.scale.NAME=VALUE."),
        (
            {"loss": "listnat"},
            "There is no ranker.loss 'listnat'. Did you mean listnet? "
            "Choose from: ranknet, listnet.",
        ),
    ],
)
def test_the_message_says_what_to_give(settings, message):
    with pytest.raises(NeurankError) as error:
        train(**settings)
    assert str(error.value) == message


def test_a_role_comes_from_the_type_and_not_from_the_name():
    roles = {name: setting.role for name, setting in declared(train).items() if setting.role}
    assert roles == {
        "vectors": SettingRole.INPUT,
        "joins": SettingRole.INPUT,
        "draw": SettingRole.SEED,
        "device": SettingRole.UNHASHED,
    }
