"""S_cat: how often a person liked, rather than disliked, a candidate's categories."""

from dataclasses import dataclass
from typing import Self

from neurank.data.collection import Collection
from neurank.errors import NeurankError
from neurank.features._common.frequency import frequency_score, item_profiles
from neurank.features._common.slices import in_slices
from neurank.features._common.sources import lacking, listed_items, merged_categories
from neurank.features.feature import Feature, NamedArrays


@dataclass(kw_only=True, eq=False)
class CategoryScore(Feature):
    """How often the person liked, rather than disliked, a candidate's categories.

        S_cat(v) = sum over v's categories c of (liked(c) - disliked(c)) / N

    liked(c) and disliked(c) count the person's rated venues that have c, and N counts the
    categories of all those venues. Each source that has categories gives a column `s_cat_SOURCE`.

    N includes the neutral venues. With liked {a, b}, liked {a}, neutral {c} and disliked {b, d},
    the candidate {a, d} scores (2 - 1) / 6. The score is NaN if the candidate or the history has no
    category. Letter case is ignored.

    Args:
        source: Use this source alone.
        merged: Pool all sources into one column, `s_cat`. Spaces and punctuation are then ignored,
            so `Art Gallery` matches `art_gallery`. The other features always merge in this way.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(CategoryScore(merged=True).fit(venues).transform(venues))
        ['s_cat']
    """

    source: str | None = None
    merged: bool = False

    needs = ("histories", "categories")

    def check_settings(self) -> None:
        super().check_settings()
        if self.merged and self.source is not None:
            raise NeurankError("S_cat takes either a source or merged=true, not both.")

    def check(self, collection: Collection) -> None:
        super().check(collection)
        if listed_items(collection, "categories", self.source).is_empty():
            raise lacking(collection, "categories", self.source)

    def fit(self, collection: Collection) -> Self:
        sources = collection.sources if self.source is None else [self.source]
        self.sources_ = [
            name for name in sources if len(listed_items(collection, "categories", name))
        ]
        return self

    @in_slices
    def transform(self, collection: Collection) -> NamedArrays:
        if self.merged:
            categories = {"s_cat": merged_categories(collection)}
        else:
            categories = {
                f"s_cat_{name}": listed_items(collection, "categories", name)
                for name in self.sources_
            }
        return {
            column: frequency_score(collection, items, item_profiles(collection, items))
            for column, items in categories.items()
        }
