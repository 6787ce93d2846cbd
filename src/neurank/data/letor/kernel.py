"""The compiled inner loop of the LETOR reader. It takes the NUMBER:VALUE pairs out of lines."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurank.compiled import compiled

MAX_FEATURE = 100_000
FINE, MALFORMED, TOO_HIGH, REPEATED = range(4)

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _E, _Q = (
    b"\t\n #+-.09:eq"
)
_LOWER = 0x20
_POWERS = np.array([float(f"1e{power}") for power in range(-60, 40)])

Bytes = NDArray[np.uint8]


class Scan(NamedTuple):
    """A block of lines, taken apart."""

    fault: int
    position: int
    """Where the pair at fault starts."""
    counts: NDArray[np.int32]
    """The number of pairs on each line."""
    numbers: NDArray[np.int32]
    values: NDArray[np.float64]
    """NaN for each value that is left to a general parser."""
    left: Bytes
    """Those values, one per line."""
    rest: Bytes
    """The lines without their pairs: label, query and comment."""


@compiled(nogil=True)
def scan(text: Bytes) -> Scan:
    """Take apart a block that ends in a line feed, up to its first fault."""
    size = len(text)
    counts = np.empty(size, np.int32)
    numbers, values = np.empty(size // 3 + 1, np.int32), np.empty(size // 3 + 1, np.float64)
    left, rest = np.empty(size, np.uint8), np.empty(size, np.uint8)
    last_seen = np.full(MAX_FEATURE + 1, -1, np.int32)
    at = start = line = pairs = in_left = in_rest = 0
    fault = FINE
    while at < size and fault == FINE:
        start, before = at, pairs
        at = _skip_blanks(text, at)
        if text[at] | _LOWER != _Q:
            at = _skip_blanks(text, _skip_value(text, at))
        if text[at] | _LOWER == _Q:
            while text[at] > _SPACE:
                at += 1
            at = _skip_blanks(text, at)
        in_rest = _copy(text, start, at, rest, in_rest)
        while text[at] != _NEWLINE and text[at] != _HASH:
            start, number = at, 0
            while _ZERO <= text[at] <= _NINE:
                number = min(number * 10 + (text[at] - _ZERO), MAX_FEATURE + 1)
                at += 1
            if at == start or text[at] != _COLON or _ends_value(text[at + 1]):
                fault = MALFORMED
            elif number > MAX_FEATURE:
                fault = TOO_HIGH
            elif last_seen[number] == line:
                fault = REPEATED
            if fault != FINE:
                break
            value, end = _decimal(text, at + 1)
            if np.isnan(value):
                end = _skip_value(text, end)
                in_left = _copy(text, at + 1, end + 1, left, in_left)
                left[in_left - 1] = _NEWLINE
            last_seen[number], numbers[pairs], values[pairs] = line, number, value
            pairs += 1
            at = _skip_blanks(text, end)
        end = at
        while text[end] != _NEWLINE:
            end += 1
        in_rest = _copy(text, at, end + 1, rest, in_rest)
        counts[line] = pairs - before
        at, line = end + 1, line + 1
    return Scan(
        fault, start, counts[:line], numbers[:pairs], values[:pairs], left[:in_left], rest[:in_rest]
    )


@compiled(inline="always")
def _decimal(text: Bytes, at: int) -> tuple[float, int]:
    """A double that rounds to the same float32 as the decimal at `at`, or NaN; and its end."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS
    mantissa = exponent = digits = 0
    fraction = False
    while _ZERO <= text[at] <= _NINE or (text[at] == _POINT and not fraction):
        if text[at] == _POINT:
            fraction = True
        elif mantissa < 10**17:
            mantissa = mantissa * 10 + (text[at] - _ZERO)
            exponent -= fraction
            digits += 1
        else:
            exponent += not fraction
        at += 1
    if text[at] | _LOWER == _E:
        direction, power = -1 if text[at + 1] == _MINUS else 1, 0
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        start = at
        while _ZERO <= text[at] <= _NINE and power < 1000:
            power = power * 10 + (text[at] - _ZERO)
            at += 1
        exponent += direction * power
        digits *= at > start
    if digits == 0 or not _ends_value(text[at]) or not -60 <= exponent < 40:
        return np.nan, at
    value = mantissa * _POWERS[exponent + 60]
    if exponent == 0 and mantissa < 2**53:
        return sign * value, at
    # The product is off by a few units in its last place. That matters only next to a point
    # halfway between two float32 values, and at the ends of their range.
    sure = np.float32(value * (1 - 1e-15)) == np.float32(value * (1 + 1e-15)) and value < 1e38
    return sign * value if sure else np.nan, at


@compiled(inline="always")
def _ends_value(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _NEWLINE) | (byte == _TAB) | (byte == _HASH)


@compiled(inline="always")
def _skip_value(text: Bytes, at: int) -> int:
    while not _ends_value(text[at]):
        at += 1
    return at


@compiled(inline="always")
def _skip_blanks(text: Bytes, at: int) -> int:
    while text[at] == _SPACE or text[at] == _TAB:
        at += 1
    return at


@compiled(inline="always")
def _copy(text: Bytes, start: int, end: int, out: Bytes, filled: int) -> int:
    for at in range(start, end):
        out[filled + at - start] = text[at]
    return filled + end - start
