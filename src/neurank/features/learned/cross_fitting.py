"""Cross-fitting: a query's columns come from a copy of the feature that has not met its group.

Leaving out only a row's own label would not do, as a tree can tell it from what remains.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.data.text.collection import CANDIDATES
from neurank.errors import NeurankError
from neurank.features._common.arrays import Floats, Ints
from neurank.features.learned.base import LearnedFeature

PARTS = 5

Mask = NDArray[np.bool_]


class CrossFit:
    """A feature fitted on all training queries, and again without each of five parts of the groups.

    Attributes:
        whole: The fit on all of them, which serves every other query.
    """

    def __init__(self, feature: LearnedFeature, train: RankingSet) -> None:
        train = train.select(feature.input_columns())
        parts = _parts(train)
        self.whole = feature.unfitted_copy().fit(train)
        self._without = {
            part: feature.unfitted_copy().fit(train.take(parts != part))
            for part in np.unique(parts)
            if (parts != part).any()
        }

    def columns(self, data: RankingSet, met: Mask) -> dict[str, Floats]:
        """The columns of `data`. `met` marks the queries whose group must be left out.

        If training has no other group, such a query gets NaN.
        """
        found: dict[str, Floats] = {}
        for feature, queries, part in self._pieces(data, met):
            rows = queries.repeat(data.sizes)
            for name, values in columns_of(feature, part).items():
                found.setdefault(name, np.full(len(rows), np.nan))[rows] = values
        return found

    def proposals(self, data: RankingSet, met: Mask) -> pl.DataFrame:
        """The further candidates, with `met` as for `columns`."""
        found = [proposals_of(feature, part) for feature, _, part in self._pieces(data, met)]
        return pl.concat([CANDIDATES.to_frame(), *found])

    def _pieces(
        self, data: RankingSet, met: Mask
    ) -> Iterator[tuple[LearnedFeature, Mask, RankingSet]]:
        """Each fit, with the queries that it serves."""
        data, parts = data.select(self.whole.input_columns()), _parts(data)
        served = [(feature, met & (parts == part)) for part, feature in self._without.items()]
        for feature, queries in [(self.whole, ~met), *served]:
            if queries.any():
                yield feature, queries, data.take(queries)


def columns_of(feature: LearnedFeature, data: RankingSet) -> dict[str, Floats]:
    """A fitted feature's columns, checked."""
    given = feature.transform(_seen_by(feature, data))
    columns = {name: np.asarray(values, np.float64) for name, values in given.items()}
    for name, values in columns.items():
        if values.shape != data.labels.shape or (abs(values) > np.finfo(np.float32).max).any():
            raise NeurankError(
                f"Column {name} of {type(feature).__name__} must hold a finite number or NaN for "
                f"each of the {len(data.labels):,} rows of the data."
            )
    return columns


def proposals_of(feature: LearnedFeature, data: RankingSet) -> pl.DataFrame:
    """A fitted feature's further candidates. It cannot propose any for queries outside `data`."""
    proposed = feature.propose(_seen_by(feature, data))
    if not (isinstance(proposed, pl.DataFrame) and {*CANDIDATES} <= {*proposed.columns}):
        raise NeurankError(
            f"{type(feature).__name__}.propose must give a polars frame with the columns query "
            "and document."
        )
    proposed = proposed.select(*CANDIDATES).cast(CANDIDATES)
    return proposed.filter(pl.col("query").is_in(data.queries.implode()))


def _seen_by(feature: LearnedFeature, data: RankingSet) -> RankingSet:
    return data.select(feature.input_columns()).without_labels()


def _parts(data: RankingSet) -> Ints:
    """Each query's part, which depends on its group alone."""
    return (shuffle_keys(data.groups, seed=2**40) % PARTS).astype(np.int64)
