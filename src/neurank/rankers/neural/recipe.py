"""The values of the settings that a user leaves unset."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from neurank.rankers.neural.bins import BinCount

T = TypeVar("T")
PerMember = Annotated[Sequence[T | None], Field(min_length=1)]
"""A value for each member of an ensemble in turn. None leaves that member's unset."""
StopOn = Literal["valid", "held_out", "nothing"]
WIDTH = 64
FEW_QUERIES = 1000
"""With fewer, validation cannot tell the best epoch of a network that has no bins to overfit."""
FEW_EPOCHS = 12
"""How long such a network trains instead."""


class Regime(NamedTuple):
    """The settings of one member's inputs."""

    bins: BinCount
    noise: float
    input_dropout: float


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings that a preset gives. The defaults are `preset=plain`.

    The first four are arguments of the scorer, and None where it is not given them. A list holds
    a value for each member in turn.
    """

    width: int | None = 32
    layers: int | None = 1
    heads: int | None = 2
    dropout: float | None = 0.0
    bins: BinCount | list[BinCount] = 0
    noise: float | list[float] = 0.5
    input_dropout: float | list[float] = 0.0
    column_dropout: float = 0.0
    sparsity: float = 1.25
    learning_rate: float = 0.02
    batch_size: int = 128
    epochs: int = 100
    patience: int = 10
    stop_on: StopOn = "valid"

    def regimes(self, members: int) -> list[Regime]:
        """Each member's values."""
        settings = (in_turn(getattr(self, name), members) for name in Regime._fields)
        return list(map(Regime, *settings))


def as_members(setting: Any) -> list[Any]:
    """The values of a setting that is either a list or one value for all members."""
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def in_turn(setting: Any, members: int) -> list[Any]:
    """Each member's value of a setting. A list starts again if there are more members."""
    return list(islice(cycle(as_members(setting)), members))


def given_or(given: Any, preset: Any) -> Any:
    """A setting as it was given, with the preset's value for each None."""
    if isinstance(given, list | tuple):
        return [given_or(value, preset) for value in given]
    return preset if given is None else given


def for_data(queries: int, people: int, *, linear: bool) -> Recipe:
    """`preset=auto`, for a training fold of this many queries and people.

    A `linear` scorer lacks the hidden layers that most of these values were chosen for.
    """
    noise = float(np.clip(200 / queries, 0.1, 0.5))
    if linear:
        return Recipe(noise=noise)
    return Recipe(
        width=WIDTH,
        layers=2,
        bins="auto",
        noise=noise,
        input_dropout=0.1,
        column_dropout=0.0,
        # One person's queries are alike, so a gradient is less sure than it seems.
        sparsity=min((queries / people) ** 0.5, 3.0),
        learning_rate=0.006,
        batch_size=64,
        epochs=int(np.clip(30_000 / queries, 24, 100)),
    )
