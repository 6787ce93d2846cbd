"""The values of the settings that a user leaves unset."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

StopOn = Literal["valid", "held_out", "nothing"]
WIDTH = 64
FEW_QUERIES = 1000
"""With fewer training queries, bins do not pay, and validation cannot tell the best epoch."""
FEW_ROWS = 20_000
"""With few queries and fewer rows than this, bins overfit."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings that a preset gives. The defaults are `preset=plain`.

    The first four are arguments of the scorer, and None where it is not given them.
    """

    width: int | None = 32
    layers: int | None = 1
    heads: int | None = 2
    dropout: float | None = 0.0
    bins: int = 0
    noise: float = 0.5
    input_dropout: float = 0.0
    column_dropout: float = 0.0
    sparsity: float = 1.25
    learning_rate: float = 0.02
    batch_size: int = 128
    epochs: int = 100
    patience: int = 10
    stop_on: StopOn = "valid"


def for_size(queries: int, people: int, rows: int, *, linear: bool, may_fix_epochs: bool) -> Recipe:
    """`preset=auto`, for a training fold of this many queries, people and rows.

    A `linear` scorer lacks the hidden layers that most of these values were chosen for.
    """
    noise = float(np.clip(200 / queries, 0.1, 0.5))
    if linear:
        return Recipe(noise=noise)
    fixed = may_fix_epochs and queries < FEW_QUERIES
    return Recipe(
        width=WIDTH,
        layers=2,
        bins=0 if queries < FEW_QUERIES and rows < FEW_ROWS else 16,
        noise=noise,
        input_dropout=0.1,
        column_dropout=0.0,
        # One person's queries are alike, so a gradient is less sure than it seems.
        sparsity=min((queries / people) ** 0.5, 3.0),
        learning_rate=0.006,
        batch_size=64,
        epochs=12 if fixed else int(np.clip(250_000 / queries, 30, 100)),
        stop_on="nothing" if fixed else "valid",
    )
