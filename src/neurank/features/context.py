"""The trip: flags for its kind, and how well a venue's visitors match it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import CONTEXTS, Collection
from neurank.features._common.arrays import Floats, Grouping, ratio
from neurank.features._common.cities import destinations, in_metropolis, metropolises
from neurank.features._common.known_columns import KnownColumns
from neurank.features._common.slices import in_slices
from neurank.features.feature import CONTEXT, PERSONAL

TRAVELLERS = {"alone": "solo", "friends": "friends", "family": "families"}
"""The kind of visitor that a request's group is."""


@dataclass(kw_only=True, eq=False)
class ContextFeatures(KnownColumns):
    """The flag `metropolis`, a flag for each value of TREC's context fields, and three matches.

        season_match(v) = v's visitors in the request's season / all its visitors

    `group_match` is that share for those who came alone, with friends or with family, as the
    request does. `trip_type_match` is the share who came on business for a business trip, and the
    rest for any other. No source counts visitors by duration.

    `metropolis` is 1 within 15 km of the centre of a city of 500,000 or more in GeoNames, or for a
    place with such a city's name. A place in a US state is compared with that state's cities, and
    another name counts only without coordinates. The place is the request's, or else the venue's.

    The flags are `season_is_*`, `group_is_*`, `trip_type_is_*` and `duration_is_*`, and the value
    `other` is all zeros. A flag is the same for all of a request's candidates, so only a ranker
    with interactions can use it.

    Args:
        flags: Give the 0/1 columns of season, group, trip type and duration.
        matches: Give `season_match`, `group_match` and `trip_type_match`.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(ContextFeatures(flags=False, matches=False).fit(venues).transform(venues))
        ['metropolis']
    """

    flags: bool = True
    matches: bool = True

    column_tags = (PERSONAL, CONTEXT)

    def fit(self, collection: Collection) -> Self:
        places = destinations(collection)
        placed = (places["city"].is_not_null() | places["latitude"].is_not_null()).any()
        self.cities_ = metropolises() if placed else {}
        return super().fit(collection)

    @in_slices
    def all_columns(self, collection: Collection) -> dict[str, Floats]:
        trips = collection.candidates.join(
            collection.requests, on="query", how="left", maintain_order="left"
        )
        columns = {"metropolis": np.full(len(trips), np.nan)}
        if self.cities_:
            columns["metropolis"] = in_metropolis(destinations(collection), self.cities_)
        if self.flags:
            columns |= {
                f"{name}_is_{value.replace(' ', '_')}": _flag(trips[name], value)
                for name, values in CONTEXTS.items()
                for value in values
                if value != "other"
            }
        if self.matches:
            venues, visitors = trips["venue"], collection.visitors
            group = trips["group"].replace_strict(TRAVELLERS, default=None, return_dtype=pl.String)
            business = _share(visitors, "traveller", venues, pl.Series(["business"] * len(trips)))
            columns |= {
                "season_match": _share(visitors, "season", venues, trips["season"]),
                "group_match": _share(visitors, "traveller", venues, group),
                "trip_type_match": abs(1 - _flag(trips["trip_type"], "business") - business),
            }
        return columns


def _flag(values: pl.Series, value: str) -> Floats:
    return (values == value).cast(pl.Float64).to_numpy()


def _share(visitors: pl.DataFrame, facet: str, venues: pl.Series, values: pl.Series) -> Floats:
    """For each venue, the share of its visitors whose `facet` has the value beside it."""
    counts = visitors.filter(facet=facet).drop_nulls()
    by_venue = Grouping.of(counts["venue"])
    total = by_venue.read(np.bincount(by_venue.groups, counts["count"]), venues)
    matching = (
        pl.DataFrame({"venue": venues, "value": values.cast(pl.String)})
        .join(counts, on=["venue", "value"], how="left", maintain_order="left")["count"]
        .fill_null(0)
    )
    return np.where(values.is_null(), np.nan, ratio(matching, total))
