"""Work that features share. It is kept on the collection that it was computed from."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import polars as pl

from neurank.cost import remembered
from neurank.data.collection import Collection

P = ParamSpec("P")
T = TypeVar("T")
OfCollection = Callable[Concatenate[Collection, P], T]
Results = dict[Hashable, Any]


class KeepsResults(Protocol):
    """A collection of venues or of texts."""

    @property
    def derived(self) -> Results: ...


C = TypeVar("C", bound=KeepsResults)


@dataclass(eq=False)
class ReviewWork:
    """The venues, sources and texts of some reviews, and what was computed from them alone."""

    table: pl.DataFrame
    results: Results = field(default_factory=dict)


def per_collection(function: Callable[Concatenate[C, P], T]) -> Callable[Concatenate[C, P], T]:
    """Call `function` once for each collection and set of hashable arguments."""
    return _remembering(function, lambda collection: collection.derived)


def per_reviews(function: OfCollection[P, T]) -> OfCollection[P, T]:
    """As `per_collection`, for a result that `share_review_work` may pass to other collections."""
    return _remembering(function, lambda collection: _review_work(collection).results)


def per_ratings(function: OfCollection[P, T]) -> OfCollection[P, T]:
    """As `per_collection`, for a result that still holds once candidates are retrieved."""
    return _remembering(function, rating_work)


def rating_work(collection: Collection) -> Results:
    """The results that do not depend on the candidates."""
    results: Results = collection.derived.setdefault(rating_work, {})
    return results


def share_review_work(
    collections: Iterable[Collection], earlier: list[ReviewWork]
) -> list[ReviewWork]:
    """Let collections with equal reviews share work, also `earlier` work. Returns theirs."""
    shared: list[ReviewWork] = []
    for collection in collections:
        work = _review_work(collection)
        if not work.results:
            work = next((w for w in shared + earlier if w.table.equals(work.table)), work)
        collection.derived[ReviewWork] = work
        if work not in shared:
            shared.append(work)
    return shared


def _review_work(collection: Collection) -> ReviewWork:
    fresh = ReviewWork(collection.reviews.select("venue", "source", "text"))
    work: ReviewWork = collection.derived.setdefault(ReviewWork, fresh)
    return work


def _remembering(
    function: Callable[Concatenate[C, P], T], results: Callable[[C], Results]
) -> Callable[Concatenate[C, P], T]:
    @wraps(function)
    def remembering(collection: C, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = remembering, args, tuple(kwargs.items())
        work = partial(function, collection, *args, **kwargs)
        return remembered(results(collection), key, function.__name__.lstrip("_"), work)

    return remembering
