"""A venue's rating and popularity in terms that mean the same in any collection."""

from dataclasses import dataclass

import polars as pl

from neurank.data.collection import Collection
from neurank.data.columns import ColumnInfo
from neurank.features._common.arrays import Floats
from neurank.features._common.known_columns import KnownColumns
from neurank.features.feature import PERSONAL
from neurank.features.ratings import rating_count, rating_mean


@dataclass(kw_only=True, eq=False)
class Standing(KnownColumns):
    """The mean rating from 0 to 1, and the rating count's quantile among a request's candidates.

        rating_unit(v) = (mean rating - lowest) / (highest - lowest)
        popularity_quantile(v) = (rank of v's rating count - 1/2) / candidates with a count

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Standing().fit(venues).transform(venues))
        ['rating_unit', 'popularity_quantile']
    """

    def column_info(self, column: str) -> ColumnInfo:
        """The quantile depends on which other venues the request lists."""
        return ColumnInfo(tags=(PERSONAL,) if column == "popularity_quantile" else ())

    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        venues = collection.candidates["venue"]
        count = pl.col("count")
        counts = pl.Series(rating_count(collection, venues), nan_to_null=True)
        quantile = ((count.rank() - 0.5) / count.count()).over("query")
        quantiles = collection.candidates.with_columns(count=counts).select(quantile)
        return {
            "rating_unit": collection.review_scale.fraction(rating_mean(collection, venues)),
            "popularity_quantile": quantiles.to_series().to_numpy(),
        }
