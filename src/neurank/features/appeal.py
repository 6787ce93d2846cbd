"""How well people in general like a kind of venue, by everyone's histories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Grouping, mean_by, pick, positions
from neurank.features._common.core_category import category_sizes, core_categories
from neurank.features._common.histories import pooled_histories
from neurank.features._common.known_columns import KnownColumns
from neurank.features._common.sources import merged_categories


@dataclass(kw_only=True, eq=False)
class CategoryAppeal(KnownColumns):
    """`core_appeal`, and `category_appeal`, the mean over all of a candidate's categories.

    A category's appeal is how far above their own mean people rated it, in lengths of the scale.
    """

    shrinkage: float = 20
    """Every category counts this many average ratings besides its own."""

    needs = ("histories", "categories")

    def fit(self, collection: Collection) -> Self:
        history, scale = pooled_histories(collection).sort("person", "venue"), collection.scale
        people = Grouping.of(history["person"]).groups
        excess = history["rating"].to_numpy() - mean_by(people, history["rating"])[people]
        rated = history.with_columns(excess=excess / (scale.high - scale.low))
        rated = rated.join(merged_categories(collection), on="venue").sort("item", "excess")
        categories, groups = Grouping.of(rated["item"])
        self.categories_, self.sizes_ = categories.to_list(), category_sizes(collection)
        self.appeal_ = np.bincount(groups, rated["excess"]) / (np.bincount(groups) + self.shrinkage)
        return super().fit(collection)

    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        known, columns = pl.Series(self.categories_, dtype=pl.String), {}
        for name, categories in {
            "core_appeal": core_categories(collection, self.sizes_),
            "category_appeal": merged_categories(collection),
        }.items():
            by_venue = Grouping.of(categories["venue"])
            appeal = pick(self.appeal_, positions(categories["item"], known))
            means = mean_by(by_venue.groups, appeal)
            columns[name] = by_venue.read(means, collection.candidates["venue"])
        return columns
