"""Category columns, with a vocabulary that is fitted on the training queries alone.

A value that differs from a known one only in case, outer spaces or a number's outer zeros, as 2100
does from 02100, is read as that one, unless the data has both.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.errors import UnsupportedError, listing
from neurank.evaluation.kernels import Floats, Ints
from neurank.features.learned.target_encoding import places

LEAST_GROUPS = 3
"""A value that fewer training groups met is rare. Rare and unseen values share one code."""
MOST_VALUES = 50_000
"""Of a larger vocabulary, the commonest values are kept."""
OTHER = "<other>"
OTHER_SHARE = 0.05
"""The share of the training rows that `OTHER` needs, for a ranker to learn what it is worth."""
OTHER_ROWS = 1000
"""This many rows are enough in data of any size."""

Codes = NDArray[np.float32]


def vocabulary(train: RankingSet, column: str) -> list[str]:
    """The values that get a code of their own, sorted. The code after theirs is `OTHER`."""
    values = train.about(column).vocabulary or ()
    groups = train.groups.rank("dense").to_numpy().repeat(train.sizes)
    met = pl.DataFrame({"code": train.matrix[:, train.columns.index(column)], "group": groups})
    counts = np.bincount(met.drop_nans().unique()["code"].cast(pl.Int64), minlength=len(values))
    common = sorted(np.flatnonzero(counts >= LEAST_GROUPS), key=lambda i: (-counts[i], values[i]))
    return sorted(values[i] for i in common[:MOST_VALUES] if values[i] != OTHER)


def is_seldom_missing(train: RankingSet, column: str) -> bool:
    """Whether a missing value is as rare as the values that get no code of their own."""
    missing = np.isnan(train.matrix[:, train.columns.index(column)])
    return train.groups.gather(train.query_index[missing]).n_unique() < LEAST_GROUPS


def recode(data: RankingSet, column: str, known: Sequence[str]) -> Codes:
    """Each row's place in `known`, `len(known)` for another value, and NaN for none."""
    values, index = values_of(data, column)
    own_codes = value_codes(column, values, known)
    if data.about(column).kind == "number" and len(values) and own_codes.min() == len(known):
        raise UnsupportedError(
            f"'{column}' was a category in training, and holds unknown numbers here. Give its "
            f"values as in training, with data.categorical=[{column}]."
        )
    return np.append(own_codes, np.nan).astype(np.float32)[index]


def values_of(data: RankingSet, column: str) -> tuple[Sequence[str], Ints]:
    """A column's values as text, and each row's place among them. A missing value comes last."""
    cells, values = data.matrix[:, data.columns.index(column)], data.about(column).vocabulary
    if values is not None:
        return values, places(cells, len(values))
    numbers = np.unique(cells[~np.isnan(cells)])
    return [str(number).removesuffix(".0") for number in numbers], numbers.searchsorted(cells)


def value_codes(column: str, values: Sequence[str], known: Sequence[str]) -> Ints:
    """Each value's place in `known`, or `len(known)`.

    A value such as 2100 stands for a known 02100, unless the data has both and so tells them apart.
    """
    (exact, by_spelling), present = _lookups(tuple(known)), set(values)

    def code_of(value: str) -> int:
        if value in exact:
            return exact[value]
        matches = [one for one in by_spelling.get(_plain_spelling(value), ()) if one not in present]
        if len(matches) > 1:
            raise UnsupportedError(
                f"'{value}' in the column '{column}' could be any of these values of training: "
                f"{listing(matches)}. Write it as in training."
            )
        return exact[matches[0]] if matches else len(known)

    return np.array([code_of(value) for value in values], np.int64)


@lru_cache(maxsize=128)
def _lookups(known: tuple[str, ...]) -> tuple[dict[str, int], dict[str, list[str]]]:
    """Each value's code, and the values by their plain spelling. Every request needs them."""
    by_spelling = defaultdict(list)
    for value in known:
        by_spelling[_plain_spelling(value)].append(value)
    return {value: code for code, value in enumerate(known)}, dict(by_spelling)


def _plain_spelling(value: str) -> str:
    """Without what a spreadsheet changes: case, outer spaces, and the outer zeros of a number."""
    text = value.strip().casefold()
    number = re.fullmatch(r"0*(\d+?)(?:\.(\d*?)0*)?", text)
    return f"{number[1]}.{number[2] or ''}" if number else text


def rows_to_hide(codes: Codes, labels: Floats, other: int) -> Ints:
    """The training rows that are to pass for the code `other`, where rare values give it too few.

    A code without training rows would get whatever score the model happens to give it, such as
    that of the best value. These rows are spread evenly over the values and their labels, so that
    an unseen value scores as an average one.
    """
    rows, others = np.flatnonzero(codes < other), np.count_nonzero(codes == other)
    count = min(int(OTHER_SHARE * (len(rows) + others)), OTHER_ROWS) - others
    if count <= 0:
        return rows[:0]
    ordered = rows[np.lexsort((labels[rows], codes[rows]))]
    middles = (np.arange(count) + 0.5) * len(rows) / count
    return ordered[middles.astype(np.int64)]
