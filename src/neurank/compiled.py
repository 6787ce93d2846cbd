"""numba's `njit`, with a cache that may be damaged or have nowhere to go."""

import importlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

from neurank.home import spare_folder

CACHE_ERRORS = (EOFError, pickle.UnpicklingError, OSError)
"""What a file that is empty, cut short or overwritten raises, and a full disk."""
FEW_ROWS = 200_000
"""Python gets through this many rows in less than the half second that numba takes to start."""


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that compiles a function on its first call. The options are those of `njit`."""
    import numba

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(**options)(function)
        if not numba.config.DISABLE_JIT and _enable_cache(kernel):
            _mend_cache_on_error(kernel)
        return kernel

    return decorate


def compiled_for_many_rows(*callees: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """As `compiled`, but Python itself runs the function on a process's first few rows.

    So a small command never starts numba. Once numba is imported, it does all the work.

    Args:
        callees: The plain functions that the function calls, directly or not.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        rows = 0

        @cache
        def kernel() -> Any:
            allow_in_kernels(*callees)
            return compiled()(function)

        @wraps(function)
        def call(*arguments: Any) -> Any:
            nonlocal rows
            if "numba" not in sys.modules:
                rows += max(getattr(argument, "size", 0) for argument in arguments)
                if rows <= FEW_ROWS:
                    return function(*arguments)
            return kernel()(*arguments)

        return call

    return decorate


def start_numba() -> None:
    """From here on every kernel is compiled. It is for a caller that knows of many rows to come."""
    importlib.import_module("numba")


def allow_in_kernels(*functions: Callable[..., Any]) -> None:
    """Let compiled functions call these plain ones, which are then compiled with them."""
    for function in functions:
        _register(function)


@cache
def _register(function: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(function)


def _enable_cache(kernel: Any) -> bool:
    """numba tries the package's folder and the home folder, and we then the spare one."""
    import numba

    with suppress(RuntimeError):
        kernel.enable_caching()
        return True
    if spare := spare_folder():
        numba.config.CACHE_DIR = str(spare / "numba")
        with suppress(RuntimeError):
            kernel.enable_caching()
            return True
    return False


def _mend_cache_on_error(kernel: Any) -> None:
    compile_or_load = kernel.compile

    def compile_anew_if_need_be(signature: Any) -> Any:
        with suppress(*CACHE_ERRORS):
            return compile_or_load(signature)
        for file in Path(kernel.stats.cache_path).glob(f"*.{kernel.__name__}-*.nb[ic]"):
            file.unlink(missing_ok=True)
        with suppress(OSError):  # The kernel is ready, though it could not be saved.
            compile_or_load(signature)
        return compile_or_load(signature)

    kernel.compile = compile_anew_if_need_be
