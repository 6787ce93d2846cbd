"""Compute columns for some requests at a time, so that joins with their histories stay small."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from neurank.data.collection import Collection

ROWS_AT_ONCE = 500_000

F = TypeVar("F")
Columns = TypeVar("Columns")


def in_slices(method: Callable[[F, Collection], Columns]) -> Callable[[F, Collection], Columns]:
    """For a method that gives columns, in which no request has a bearing on another's values."""

    @wraps(method)
    def sliced(feature: F, collection: Collection) -> Any:
        count = (len(collection.history) + len(collection.candidates)) // ROWS_AT_ONCE
        if count < 2:
            return method(feature, collection)
        parts: list[Any] = [method(feature, some) for some in collection.slices(count)]
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}

    return sliced
