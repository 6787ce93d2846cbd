"""How well people in general like a kind of venue, by everyone's histories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.columns import ColumnInfo
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, Grouping, mean_by, pick
from neurank.features._common.core_category import category_sizes, core_categories
from neurank.features._common.histories import pooled_histories
from neurank.features._common.known_columns import KnownColumns
from neurank.features._common.sources import merged_categories
from neurank.settings import Amount


@dataclass(kw_only=True, eq=False)
class CategoryAppeal(KnownColumns):
    """How far above their own mean all people rated a candidate's categories.

        appeal(c) = sum over the n ratings in c of (rating - the rater's mean) / (n + shrinkage)

    Ratings are in lengths of the scale. `core_appeal` reads the candidate's core category, and
    `category_appeal` is the mean over all its categories.

    This feature is neurank's own. It counts each rating in the histories once, and leaves it out if
    the venue is a candidate in another request of that person. Under the `city` holdout every
    rating is some request's answer, so there are no columns.

    Args:
        shrinkage: Every category counts this many average ratings besides its own.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(CategoryAppeal().fit(venues).transform(venues))
        ['core_appeal', 'category_appeal']
    """

    shrinkage: Amount = 20

    needs = ("histories", "categories")

    def fit(self, collection: Collection) -> Self:
        history = pooled_histories(collection).sort("person", "venue")
        people = Grouping.of(history["person"]).groups
        excess = history["rating"].to_numpy() - mean_by(people, history["rating"])[people]
        rated = history.with_columns(excess=excess / collection.scale.length)
        rated = rated.join(merged_categories(collection), on="venue").sort("item", "excess")
        categories, groups = Grouping.of(rated["item"])
        self.categories_, self.sizes_ = categories.to_list(), category_sizes(collection)
        self.appeal_ = np.bincount(groups, rated["excess"]) / (np.bincount(groups) + self.shrinkage)
        return super().fit(collection)

    def column_info(self, column: str) -> ColumnInfo:
        """Not personal: the histories are pooled, so every person gets the same value."""
        return ColumnInfo()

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
