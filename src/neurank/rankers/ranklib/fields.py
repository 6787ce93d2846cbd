"""The numbers in a model file. A bad one raises ValueError, which the readers give a line."""

import math

from neurank.io.faults import shorten

LARGEST_32_BIT = 3.4028235e38
LARGEST_WHOLE = 2**31 - 1


def number(text: str, largest: float = math.inf) -> float:
    """A finite number of at most the given size."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or abs(value) > largest:
        raise ValueError(f"'{shorten(text.strip())}' stands where a finite number should")
    return value


def whole(text: str, least: int = 1) -> int:
    """A feature id, a count or an index."""
    text = text.strip()
    if not (text.isdecimal() and len(text) <= 10 and least <= int(text) <= LARGEST_WHOLE):
        raise ValueError(f"'{shorten(text)}' stands where a whole number from {least} up should")
    return int(text)
