"""Hold out nothing, to recommend what each person may choose next."""

import polars as pl

from neurank.data.collection import Catalogue, Collection, Time, VenueData
from neurank.data.holdout.areas import areas_of, main_city
from neurank.data.holdout.by_person import of_active_people
from neurank.data.holdout.parts import distinct


def with_whole_histories(
    collection: Collection, ratings: pl.DataFrame, min_ratings: int, depth: int
) -> VenueData:
    """A request for each person, without labels. It may get any venue that they have not rated."""
    active = of_active_people(distinct(ratings), min_ratings, "Lower data.holdout.min_ratings.")
    history = active.with_columns(query="person")
    requests = history.select("query", "person").unique()
    asked = collection.with_tables(
        requests=requests.join(main_city(history, collection.venues), on="query", how="left"),
        history=history,
        candidates=pl.DataFrame(),
        scale=collection.review_scale,
    )
    undated = pl.lit(None, Time)
    venues = areas_of(collection).with_columns(since=undated)
    times = asked.requests.select("query", until=undated)
    catalogue = Catalogue([venues["venue"]], [venues["since"]], times, depth)
    return VenueData([asked], catalogue=catalogue, visits=True)
