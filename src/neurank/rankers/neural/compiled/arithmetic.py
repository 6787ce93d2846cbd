"""Parts of compiled loops in single precision, without the calls and branches that stop SIMD."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])
Single = np.float32

FAST = {"reassoc", "contract", "nsz", "arcp"}
"""The liberties that let a loop use SIMD. NaN still spreads, so that divergence is noticed."""
ZERO, ONE, TWO = Single(0), Single(1), Single(2)


def kernel(*imported: object, fastmath: set[str] | bool = FAST) -> Callable[[F], F]:
    """Compile and cache a function that may use this file's parts, and these imported constants.

    numba's cache misses a change in another file, so their checksum becomes part of the name under
    which the function is cached.
    """
    checksum = zlib.crc32(Path(__file__).read_bytes() + repr(imported).encode())

    def compiled(function: F) -> Any:
        function.__qualname__ += f"_{checksum:08x}"
        return njit(cache=True, nogil=True, fastmath=fastmath, error_model="numpy")(function)

    return compiled


@njit(inline="always")
def span(start: int, stop: int) -> range:
    """A range of unsigned indices. An index that may be negative needs a branch."""
    return range(np.uint64(start), np.uint64(stop))


@njit(inline="always")
def exp(x: Single) -> Single:
    """e^x, for x clipped to ±30, which keeps products clear of slow subnormal numbers."""
    x = Single(-30) if x < -30 else Single(30) if x > 30 else x
    power = np.floor(x * Single(1 / np.log(2)) + Single(0.5))
    rest, series = x - power * Single(np.log(2)), Single(1 / 720)
    for term in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + Single(term)
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@njit(inline="always")
def log1p(x: Single) -> Single:
    """log(1 + x) for x from 0 to 1, as twice the series of atanh(x / (x + 2))."""
    z, series = x / (x + TWO), Single(1 / 6)
    for term in (2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0):
        series = series * (z * z) + Single(term)
    return z * series
