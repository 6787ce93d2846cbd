"""Work on a fold's data that the trials of a search have in common, and that is done once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_latest: ContextVar[dict[Hashable, tuple[Any, Any]] | None] = ContextVar("reused", default=None)


@contextmanager
def reusing() -> Iterator[None]:
    """Within this block, each `reused` function keeps its latest result."""
    token = _latest.set({})
    try:
        yield
    finally:
        _latest.reset(token)


def reused(function: Callable[P, T]) -> Callable[P, T]:
    """Inside `reusing`, give the last result again if the arguments equal the last ones.

    A `RankingSet` equals only itself, and every trial gets the same ones. Callers must not change
    the result. Only one is kept, as it may be as large as the data.
    """

    @wraps(function)
    def reuse(*args: P.args, **kwargs: P.kwargs) -> T:
        latest = _latest.get()
        if latest is None:
            return function(*args, **kwargs)
        if function not in latest or latest[function][0] != (args, kwargs):
            latest.pop(function, None)
            latest[function] = (args, kwargs), function(*args, **kwargs)
        return latest[function][1]

    return reuse
