"""Work that features share, kept for as long as its collection lives."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import polars as pl

from neurank.data.collection import Collection

P = ParamSpec("P")
T = TypeVar("T")
OfCollection = Callable[Concatenate[Collection, P], T]


def per_collection(function: OfCollection[P, T]) -> OfCollection[P, T]:
    """Call `function` once for each collection and set of hashable arguments."""
    return _remembering(function, lambda collection: collection)


def per_reviews(function: OfCollection[P, T]) -> OfCollection[P, T]:
    """As `per_collection`, for a function of the reviews' venues, sources and texts alone.

    Live collections that have the same ones, such as one for each new request, share the result.
    """
    return _remembering(function, _reviews)


def _remembering(
    function: OfCollection[P, T], owner: Callable[[Collection], object]
) -> OfCollection[P, T]:
    results: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def remembering(collection: Collection, /, *args: P.args, **kwargs: P.kwargs) -> T:
        known, key = results.setdefault(owner(collection), {}), (args, tuple(kwargs.items()))
        if key not in known:
            known[key] = function(collection, *args, **kwargs)
        return known[key]

    return remembering


@dataclass(eq=False)
class _Reviews:
    """A table that is known by its identity, so that it can own results."""

    table: pl.DataFrame


_live: WeakSet[_Reviews] = WeakSet()


@per_collection
def _reviews(collection: Collection) -> _Reviews:
    table = collection.reviews.select("venue", "source", "text")
    reviews = next((old for old in _live if old.table.equals(table)), None) or _Reviews(table)
    _live.add(reviews)
    return reviews
