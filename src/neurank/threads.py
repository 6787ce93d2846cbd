"""Contexts of one thread. A sum that threads share is rounded differently for each count."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    """For the matrix products of NumPy and SciPy."""
    return _pools(len(sys.modules)).limit(limits=1, user_api="blas")


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For PyTorch on a CPU."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small fit, and only an import adds one."""
    return ThreadpoolController()
