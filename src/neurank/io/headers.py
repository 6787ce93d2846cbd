"""Finding the header among the first rows of a table, and naming its columns."""

import logging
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
    """The first row with most of the expected names, or else the first that is nearly full."""
    if not head:
        raise FileError(path, "The file is empty.")
    matches = count_names(head, expect)
    # pandas gives its index no name, so an empty first cell before a full row counts as filled.
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    filled = [len(row) if all(row[1:]) else n for n, row in zip(filled, head, strict=True)]
    enough = max(sorted(filled)[len(filled) // 2] - 1, min(max(filled), 2))
    full = next(i for i, number in enumerate(filled) if number >= enough)
    index = max(range(len(head)), key=lambda i: (matches[i], i == full))
    if index:
        log.info(
            "%s: what is above the header (%s, ...) is ignored.", path, shorten(head[index][0])
        )
    return index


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
