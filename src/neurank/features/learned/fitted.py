"""One fold's learned features, as a model keeps them to score new data with."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from neurank.data.columns import ColumnInfo
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.features._common.arrays import Floats
from neurank.features.learned.base import LEARNED, LearnedFeature
from neurank.features.learned.cross_fitting import columns_of, proposals_of


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """Learned features by name, each fitted on all training queries of one fold."""

    features: Mapping[str, LearnedFeature]

    @property
    def input_columns(self) -> list[str]:
        """The columns that any of them reads."""
        return [name for feature in self.features.values() for name in feature.input_columns()]

    def added_to(self, data: RankingSet) -> RankingSet:
        """New data with the features' columns after its own."""
        for feature in self.features.values():
            feature.check_new(data)
        blocks = {name: columns_of(feature, data) for name, feature in self.features.items()}
        return self.with_blocks(data, blocks)

    def proposals(self, data: RankingSet) -> pl.DataFrame:
        """The further candidates for new data, as `query` and `document`."""
        return pl.concat(proposals_of(feature, data) for feature in self.features.values())

    def with_blocks(self, data: RankingSet, blocks: Mapping[str, dict[str, Floats]]) -> RankingSet:
        """`data` with these columns of each feature, which get the tag `learned`."""
        info: dict[str, ColumnInfo] = {}
        values = []
        for name, block in blocks.items():
            if shared := sorted(block.keys() & {*info, *data.columns}):
                raise NeurankError(f"{name} repeats the column {shared[0]}. Give it another name.")
            for column in block:
                own = self.features[name].column_info(column)
                info[column] = replace(own, feature=name, tags=(*own.tags, LEARNED))
                values.append(block[column].astype(np.float32))
        return data.with_columns(np.column_stack(values), info) if info else data

    def save(self, folder: Path, fold: int) -> None:
        """Write a file per feature, beside those of the other folds."""
        folder.mkdir(exist_ok=True)
        for name, feature in self.features.items():
            feature.save(folder / f"{name}.fold{fold}.npz")

    @classmethod
    def load(cls, unfitted: Mapping[str, LearnedFeature], folder: Path, fold: int) -> Self:
        """Read what `save` wrote into copies of the features."""
        return cls(
            {
                name: feature.unfitted_copy().restore(folder / f"{name}.fold{fold}.npz")
                for name, feature in unfitted.items()
            }
        )
