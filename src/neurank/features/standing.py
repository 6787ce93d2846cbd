"""A venue's rating and popularity in terms that mean the same in any collection."""

from dataclasses import dataclass

import polars as pl

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats
from neurank.features._common.known_columns import KnownColumns
from neurank.features.ratings import rating_count, rating_mean


@dataclass(kw_only=True, eq=False)
class Standing(KnownColumns):
    """The mean rating from 0 to 1, and the rating count's quantile among a request's candidates."""

    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        venues = collection.candidates["venue"]
        scale, count = collection.review_scale, pl.col("count")
        counts = pl.Series(rating_count(collection, venues), nan_to_null=True)
        quantile = ((count.rank() - 0.5) / count.count()).over("query")
        quantiles = collection.candidates.with_columns(count=counts).select(quantile)
        mean = rating_mean(collection, venues)
        return {
            "rating_unit": (mean - scale.low) / (scale.high - scale.low),
            "popularity_quantile": quantiles.to_series().to_numpy(),
        }
