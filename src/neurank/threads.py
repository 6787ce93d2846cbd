"""Threads that change no result.

A sum that a library's threads share is rounded differently for each count of them. So libraries get
one thread, and ours share parts of the work that are the same for every count.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

S = TypeVar("S")
T = TypeVar("T")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


def in_threads(work: Callable[[S], T], items: Sequence[S], threads: int) -> Iterator[T]:
    """`map(work, items)`, on up to so many threads."""
    if min(threads, len(items)) <= 1:
        yield from map(work, items)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, items)


def each(work: Callable[..., T], parts: Sequence[Any], *more: Iterable[Any]) -> list[T]:
    """As `map`, on the threads of `sharing`, for steps too short to start threads of their own."""
    pool = _pool.get()
    return list((pool.map if pool and len(parts) > 1 else map)(work, parts, *more))


@contextmanager
def sharing(threads: int, start: Callable[[], object] | None = None) -> Iterator[None]:
    """Let `each` use this many threads, which call `start` first."""
    with ThreadPoolExecutor(threads, initializer=start) as pool:
        token = _pool.set(pool if threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def one_blas_thread() -> AbstractContextManager[Any]:
    """For the matrix products of NumPy and SciPy."""
    return _pools(len(sys.modules)).limit(limits=1, user_api="blas")


@contextmanager
def one_torch_thread(shared_by: int = 1) -> Iterator[None]:
    """For PyTorch on a CPU, here and in each of the threads that `each` may then use."""
    import torch

    with torch_threads(1), sharing(shared_by, lambda: torch.set_num_threads(1)):
        yield


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """PyTorch's own threads. Only fine-tuning takes several, as its backward pass has no parts."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small fit, and only an import adds one."""
    return ThreadpoolController()
