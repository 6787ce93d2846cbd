"""What is known of a venue, whoever asks (Xu and Callan, 3.3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.columns import ColumnInfo
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, pick
from neurank.features._common.cities import destinations, in_metropolis, metropolises
from neurank.features._common.core_category import category_sizes, core_categories
from neurank.features._common.known_columns import KnownColumns
from neurank.features._common.sources import merged_categories
from neurank.features.feature import CONTEXT, PERSONAL
from neurank.features.ratings import published, rating_count, rating_mean, rating_variance
from neurank.settings import Amount


@dataclass(kw_only=True, eq=False)
class VenueFeatures(KnownColumns):
    """A venue's ratings, photos and categories.

        rating_count(v) = (number of ratings) ** power
        core_idf(v) = ln(venues / venues that have v's core category)

    The core category is the one of a venue's categories that the fewest venues have.

    These are Xu and Callan's features. The other columns are `rating_mean`, `rating_variance`,
    `photos` and `category_count`. Counts and means are the figures that the sources publish, added
    and averaged, or else come from the reviews. The variance needs the reviews' ratings.

    Args:
        power: The rating count is raised to this.
        small_cities_only: Leave the rating count as it is in a metropolis.
        flag_share: A core category gets a column `core_is_NAME` if at least this share of the
            venues has it.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(VenueFeatures(power=0.5).fit(venues).transform(venues))[:3]
        ['rating_count', 'rating_mean', 'rating_variance']
    """

    power: Amount = 0.3
    small_cities_only: bool = False
    flag_share: Amount = 0.05

    def fit(self, collection: Collection) -> Self:
        self.sizes_ = category_sizes(collection)
        cores = core_categories(collection, self.sizes_)["item"]
        common = cores.value_counts().filter(pl.col("count") >= self.flag_share * len(cores))
        self.flagged_ = common["item"].sort().to_list()
        self.venues_ = len(cores)
        self.cities_ = metropolises() if self.small_cities_only else {}
        return super().fit(collection)

    def column_info(self, column: str) -> ColumnInfo:
        by_destination = self.small_cities_only and column == "rating_count"
        return ColumnInfo(tags=(PERSONAL, CONTEXT) if by_destination else ())

    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        venues = collection.candidates["venue"]
        count = rating_count(collection, venues)
        warped = count**self.power
        if self.small_cities_only:
            large = in_metropolis(destinations(collection), self.cities_) == 1
            warped = np.where(large, count, warped)
        # Both tables have a row for each venue with a category, in order of id.
        cores = core_categories(collection, self.sizes_)
        categories = merged_categories(collection)["venue"].unique_counts()
        at = positions(venues, cores["venue"])
        return {
            "rating_count": warped,
            "rating_mean": rating_mean(collection, venues),
            "rating_variance": rating_variance(collection, venues),
            "photos": published(collection, venues, "photos", total=True),
            "category_count": pick(categories, at),
            "core_idf": np.log(max(self.venues_, 1) / pick(cores["size"], at)),
            **{f"core_is_{name}": pick(cores["item"] == name, at) for name in self.flagged_},
        }
