"""The baselines of a table of features: its best single column, and the first stage's score."""

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import Measure
from neurank.io.checksums import digest
from neurank.io.mapped import row_blocks
from neurank.rankers.column import LAST

Choice = tuple[str, int]
"""A column, and 1 if high values come first or -1 if low ones do."""

_chosen: dict[str, Choice | None] = {}
"""The jobs of a sweep share their folds, and so the search."""


def best_column(valid: RankingSet, metric: str) -> Choice | None:
    """The column of numbers that ranks `valid` best. Data with features of ours gets none."""
    if any(valid.about(name).feature for name in valid.columns):
        return None
    judged = valid.labels, valid.offsets, valid.unranked, valid.scale
    key = digest(valid.matrix, valid.columns, valid.categories, judged, metric)
    if key not in _chosen:
        measure, categories = Measure.of(valid, metric), set(valid.categories)
        means: dict[Choice, float] = {}
        for name, values in zip(valid.columns, valid.matrix.T, strict=True):
            if name not in categories:
                own = values.astype(np.float64)
                means |= {(name, sign): measure.mean(_last(sign * own)) for sign in (1, -1)}
        _chosen[key] = max(means, key=means.__getitem__, default=None)
    return _chosen[key]


def first_stage(data: RankingSet, name: str) -> Floats:
    """The scores of the column that `columns.first_stage` names. `-NAME` ranks low values first."""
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
