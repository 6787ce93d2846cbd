"""The mean, variance and third moment of a person's ratings in a category (Xu and Callan, 3.4)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Grouping, mean_by, ratio
from neurank.features._common.core_category import category_sizes, core_categories
from neurank.features._common.slices import in_slices
from neurank.features._common.sources import merged_categories
from neurank.features.feature import Feature, NamedArrays
from neurank.settings import Amount

MOMENTS = ("mean", "variance", "third")


@dataclass(kw_only=True, eq=False)
class RatingMoments(Feature):
    """The person's moments at a candidate's core category, and averaged over all its categories.

        mean(c) = (sum of their n ratings in c + shrinkage * their overall mean) / (n + shrinkage)

    The variance and the third central moment are those of the n ratings, and NaN if n is 0.

    The averages leave out NaN values. A rating counts for all of its venue's categories.
    `neurank.features.moments.preferences` gives the people-by-moments table of Xu and Callan's PCA.

    Args:
        core: Give `core_mean`, `core_variance` and `core_third`.
        averaged: Give `category_mean`, `category_variance` and `category_third`.
        shrinkage: A category's mean counts this many ratings at the person's own mean besides its
            own.
        relative: Measure ratings from the person's own mean, in lengths of the scale.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(RatingMoments(averaged=False).fit(venues).transform(venues))
        ['core_mean', 'core_variance', 'core_third']
    """

    core: bool = True
    averaged: bool = True
    shrinkage: Amount = 2
    relative: bool = False

    needs = ("histories", "categories")

    def fit(self, collection: Collection) -> Self:
        self.sizes_ = category_sizes(collection) if self.core else {}
        return self

    @in_slices
    def transform(self, collection: Collection) -> NamedArrays:
        history = collection.history.select("query", "venue", "rating").drop_nulls()
        by_query = Grouping.of(history["query"])
        own_mean = mean_by(by_query.groups, history["rating"])
        if self.relative:
            excess = history["rating"] - own_mean[by_query.groups]
            history = history.with_columns(rating=excess / collection.scale.length)
            own_mean = np.zeros_like(own_mean)
        prior = by_query.read(own_mean, collection.candidates["query"])
        moments = category_moments(history, merged_categories(collection), "query")
        read_at = {}
        if self.core:
            read_at["core"] = core_categories(collection, self.sizes_)
        if self.averaged:
            read_at["category"] = merged_categories(collection)
        return {
            f"{prefix}_{moment}": values
            for prefix, categories in read_at.items()
            for moment, values in self._read(collection, categories, moments, prior).items()
        }

    def _read(
        self, collection: Collection, categories: pl.DataFrame, moments: pl.DataFrame, prior: Floats
    ) -> dict[str, Floats]:
        found = (
            collection.candidates.with_row_index()
            .join(categories, on="venue")
            .join(moments, on=["query", "item"], how="left")
            .sort("index", "item")
        )
        rows, count = found["index"].to_numpy().astype(np.int64), found["count"].fill_null(0)
        total = (found["mean"].fill_null(0) * count).to_numpy() + self.shrinkage * prior[rows]
        found = found.with_columns(mean=ratio(total, count.to_numpy() + float(self.shrinkage)))
        return {moment: mean_by(rows, found[moment], len(prior)) for moment in MOMENTS}


def category_moments(ratings: pl.DataFrame, categories: pl.DataFrame, by: str) -> pl.DataFrame:
    """The `count` and `MOMENTS` for each `by` and `item`, from the venues that have the item."""
    rated = ratings.join(categories, on="venue").sort(by, "item", "rating")
    keys, groups = Grouping.of(rated.select(by, "item").to_struct())
    mean = mean_by(groups, rated["rating"])
    deviation = rated["rating"].to_numpy() - mean[groups]
    return keys.struct.unnest().with_columns(
        count=np.bincount(groups),
        mean=mean,
        variance=mean_by(groups, deviation**2),
        third=mean_by(groups, deviation**3),
    )


def preferences(*collections: Collection, categories: int = 30) -> pl.DataFrame:
    """One row per `person`, and columns `CATEGORY_MOMENT` for the most widely rated categories.

    A category that a person never rated is null. The `city` holdout's collections, given
    together, have every rating in some history.
    """
    ratings = pl.concat(
        part.history.join(part.requests, on="query").select("person", "venue", "rating")
        for part in collections
    )
    moments = category_moments(
        ratings.drop_nulls().unique(), merged_categories(collections[0]), "person"
    )
    commonest = moments["item"].value_counts().sort("count", "item", descending=[True, False])
    return (
        moments.group_by("person")
        .agg(
            pl.col(moment).filter(pl.col("item") == name).first().alias(f"{name}_{moment}")
            for name in commonest["item"].head(categories)
            for moment in MOMENTS
        )
        .sort("person")
    )
