"""The trees of a LightGBM model, read from its text."""

from collections.abc import Iterator

import numpy as np

LIGHTGBM_ZERO = float(np.float32(1e-35))
"""LightGBM reads a value of at most this size as 0."""
CATEGORICAL, MISSING_GO_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
"""The bits of a split's `decision_type`. With neither of the last two, NaN is read as 0."""
HAS_MISSING = ZERO_IS_MISSING | NAN_IS_MISSING


def tree_fields(model: str) -> Iterator[dict[str, list[str]]]:
    """The lists that describe each tree, by name. A negative child n is the leaf -n - 1."""
    for tree in model.partition("\nend of trees")[0].split("\nTree=")[1:]:
        entries = (line.partition("=") for line in tree.splitlines())
        yield {name: values.split() for name, _, values in entries}
