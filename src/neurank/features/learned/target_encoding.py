"""A number for each value of a category, for the rankers that need one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.features._common.arrays import Floats, Ints
from neurank.features.learned.base import LearnedFeature
from neurank.features.learned.cross_fitting import CrossFit

SMOOTHING = 10
"""An effect is shrunk as if this many more rows had shown none."""


@dataclass(kw_only=True, eq=False)
class TargetEncoding(LearnedFeature):
    """How far the rows with a category's value lie above the mean label of their queries.

    It works on codes, which the ranker's vocabulary has fixed.

    Args:
        columns: The category columns.

    Attributes:
        effects_: For each column, the effect of each code and, last, of a missing value.
    """

    needs_document_ids = False

    columns: Sequence[str]

    def input_columns(self) -> Sequence[str]:
        return self.columns

    def fit(self, train: RankingSet) -> Self:
        self.effects_ = {}
        for name, codes in zip(train.columns, train.matrix.T, strict=True):
            count = len(train.about(name).vocabulary or ())
            self.effects_[name] = effects(train, places(codes, count), count + 1)
        return self

    def transform(self, data: RankingSet) -> dict[str, Floats]:
        return {
            name: encoded(codes, self.effects_[name])
            for name, codes in zip(data.columns, data.matrix.T, strict=True)
        }


def target_encodings(train: RankingSet) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """For each category, the effects of its codes, and those of the rows without their groups."""
    if not train.categories:
        return {}, {}
    fits = CrossFit(TargetEncoding(columns=train.categories), train)
    own = fits.columns(train, met=np.ones(len(train), bool))
    # With a single group, there is nothing to learn its rows' effects from.
    none = np.zeros(len(train.labels))
    return fits.whole.effects_, {name: own.get(name, none) for name in train.categories}


def effects(train: RankingSet, index: Ints, count: int) -> Floats:
    """For each of `count` values, the shrunk mean of its rows' labels less their queries' means."""
    lifts = np.bincount(index, train.centred(train.labels), count)
    # A category of whole queries has no effect, and rounding errors must not pass for one.
    return (lifts / (np.bincount(index, minlength=count) + SMOOTHING)).round(9)


def encoded(codes: np.ndarray, table: Floats) -> Floats:
    """Each code's entry in a table of `TargetEncoding.effects_`."""
    return table[places(codes, len(table) - 1)]


def places(codes: np.ndarray, count: int) -> Ints:
    """Codes as indices, with `count` for a missing value."""
    return np.nan_to_num(codes, nan=count).astype(np.int64)
