"""S_cat: how often a person liked, rather than disliked, a candidate's categories."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from neurank.data.collection import Collection
from neurank.errors import NeurankError
from neurank.features._common.frequency import frequency_score, item_profiles
from neurank.features._common.sources import lacking, listed, merged_categories
from neurank.features.feature import Feature, NamedArrays


@dataclass(kw_only=True, eq=False)
class CategoryScore(Feature):
    """A column `s_cat_SOURCE` for each source that has categories."""

    source: str | None = None
    """Use this source alone."""
    merged: bool = False
    """Pool all sources into one column, `s_cat`."""

    needs = ("histories", "categories")

    def check(self, collection: Collection) -> None:
        super().check(collection)
        if self.merged and self.source is not None:
            raise NeurankError("S_cat takes either a source or merged=true, not both.")
        if listed(collection, "categories", self.source).is_empty():
            raise lacking(collection, "categories", self.source)

    def fit(self, collection: Collection) -> Self:
        sources = collection.sources if self.source is None else [self.source]
        self.sources_ = [name for name in sources if len(listed(collection, "categories", name))]
        return self

    def transform(self, collection: Collection) -> NamedArrays:
        categories: dict[str, pl.DataFrame] = (
            {"s_cat": merged_categories(collection)}
            if self.merged
            else {f"s_cat_{name}": listed(collection, "categories", name) for name in self.sources_}
        )
        return {
            column: frequency_score(collection, items, item_profiles(collection, items))
            for column, items in categories.items()
        }
