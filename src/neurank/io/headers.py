"""Finding the header among the first rows of a table, and naming its columns."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.table import check_size, normal_name

HEAD = 50
"""The header must be within this many rows."""

log = logging.getLogger(__name__)


def header_index(path: str | Path, head: Sequence[Sequence[str]], expect: Iterable[str]) -> int:
    """The first row with most of the expected names, or else the first that is nearly full.

    A row of data may hold such names as values, so it does not compete.
    """
    if not head:
        raise FileError(path, "The file is empty.")
    # pandas gives its index no name, so an empty first cell before a full row counts as filled.
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    filled = [len(row) if all(row[1:]) else n for n, row in zip(filled, head, strict=True)]
    enough = max(sorted(filled)[len(filled) // 2] - 1, min(max(filled), 2))
    full = next(i for i, number in enumerate(filled) if number >= enough)
    matches = count_names(head, expect)
    better = (i for i, number in enumerate(matches) if number > matches[full])
    candidates = [full, *(i for i in better if not _is_data(head, i, filled))]
    index = max(candidates, key=lambda i: matches[i])
    if index:
        log.info(
            "%s: what is above the header (%s, ...) is ignored.", path, shorten(head[index][0])
        )
    return index


def _is_data(head: Sequence[Sequence[str]], index: int, filled: Sequence[int]) -> bool:
    """Whether a row stands below a possible header, and has numbers or a later row's values."""
    row = head[index]
    above = (head[i] for i in range(index) if filled[i] >= filled[index])
    if all(map(_has_number, above)):
        return False
    pairs = (
        pair
        for other in head[index + 1 :]
        if other != row
        for pair in zip(row, other, strict=False)
    )
    return _has_number(row) or any(cell.strip() and cell == below for cell, below in pairs)


def _has_number(row: Sequence[str]) -> bool:
    return any(re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*\s*", cell) for cell in row)


def count_names(rows: Iterable[Sequence[str]], expect: Iterable[str]) -> list[int]:
    """How many of the expected names each row has."""
    expected = {normal_name(name) for name in expect}
    return [len(expected.intersection(map(normal_name, row))) for row in rows]


def column_names(path: str | Path, header: Sequence[str]) -> list[str]:
    """A column without a name is called as in pandas, but never as another one already is."""
    check_size(path, 0, len(header))
    names = [name.strip() for name in header]
    taken = set(names)
    for i, name in enumerate(names):
        if not name:
            names[i] = next(made for n in count(i) if (made := f"Unnamed: {n}") not in taken)
            taken.add(names[i])
    if twice := [name for name, number in Counter(names).items() if number > 1]:
        raise FileError(path, f"Two columns are named '{shorten(twice[0])}'. Rename one of them.")
    return names
