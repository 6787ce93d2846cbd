"""The baselines of a table of features: its best single column, and the first stage's score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import Measure
from neurank.io.checksums import digest
from neurank.io.mapped import BLOCK_CELLS, row_blocks
from neurank.rankers.column import LAST

Choice = tuple[str, int]
"""A column, and 1 if high values come first or -1 if low ones do."""

_totals: dict[str, Floats] = {}
"""The jobs of a sweep share their folds, and so the search."""


class BestColumns(NamedTuple):
    """Each fold's best column, for either part. No query has a say in the column that ranks it."""

    validation: list[Choice]
    """Chosen on the training queries."""
    test: list[Choice]
    """Chosen on the training and validation queries."""


def best_columns(data: RankingSet, roles: NDArray[np.int8], metric: str) -> BestColumns:
    """The columns of numbers that rank best. Data with features of ours gets none."""
    categories = set(data.categories)
    choices = [(name, sign) for name in data.columns if name not in categories for sign in (1, -1)]
    if not choices or any(data.about(name).feature for name in data.columns):
        return BestColumns([], [])
    trains = roles == Role.TRAIN
    choosers = np.hstack([trains, trains | (roles == Role.VALIDATION)])
    queries = np.flatnonzero(choosers.any(axis=1))
    blocks = np.array_split(queries, min(1 + data.matrix.size // BLOCK_CELLS, len(queries)))
    totals = [_totals_of(data.take(block), choices, choosers[block], metric) for block in blocks]
    best = [choices[index] for index in np.sum(totals, axis=0).argmax(axis=0)]
    folds = roles.shape[1]
    return BestColumns(best[:folds], best[folds:])


def _totals_of(
    data: RankingSet, choices: list[Choice], choosers: NDArray[np.bool_], metric: str
) -> Floats:
    """For each choice, the sum of its figures over the queries in each column of `choosers`."""
    judged = data.labels, data.offsets, data.unranked, data.scale, dict(data.role_columns)
    key = digest(data.matrix, data.columns, data.categories, judged, choosers, metric)
    if key not in _totals:
        measure = Measure.of(data, metric)
        columns = dict(zip(data.columns, data.matrix.T, strict=True))
        scores = (_last(sign * columns[name].astype(np.float64)) for name, sign in choices)
        _totals[key] = np.array([measure(each) @ choosers for each in scores])
    return _totals[key]


def first_stage(data: RankingSet, name: str) -> Floats:
    """The scores of a column as `columns.first_stage` names it: `-NAME` ranks low values first."""
    reverse = name.startswith("-") and name not in data.columns
    found = data.find(name[reverse:])
    if len(found) > 1 or found[0] in data.categories:
        raise NeurankError(f"columns.first_stage must name one column of numbers, not {name}.")
    return column_scores(data, found[0], -1 if reverse else 1)


def column_scores(data: RankingSet, name: str, sign: int = 1) -> Floats:
    """A column as scores, with missing values last."""
    place = data.columns.index(name)
    blocks = [block[:, place].astype(np.float64) for block in row_blocks(data.matrix)]
    return _last(sign * np.concatenate(blocks))


def _last(values: Floats) -> Floats:
    return np.nan_to_num(values, nan=LAST, posinf=-LAST / 2, neginf=LAST / 2)
