"""numba's `njit`, with a cache that may be damaged or have nowhere to go."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from neurank.home import spare_folder

CACHE_ERRORS = (EOFError, pickle.UnpicklingError, OSError)
"""What a file that is empty, cut short or overwritten raises, and a full disk."""


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that compiles a function on its first call. The options are those of `njit`."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(**options)(function)
        if not numba.config.DISABLE_JIT and _enable_cache(kernel):
            _mend_cache_on_error(kernel)
        return kernel

    return decorate


def _enable_cache(kernel: Any) -> bool:
    """numba tries the package's folder and the home folder, and we then the spare one."""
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
