"""The frequency-based score behind S_cat and S_key (Aliannejadi and Crestani, equation 1)."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, Grouping, ratio, runs, spans


class Profiles(NamedTuple):
    """For each request that has candidates, how many liked and disliked venues have each item."""

    queries: pl.Series
    items: pl.Series
    liked: sparse.csr_array
    disliked: sparse.csr_array
    totals: Floats
    """Counts every item of every venue in the request's history, neutral ones too."""

    def net(self) -> sparse.csr_array:
        """Liked less disliked."""
        return (self.liked - self.disliked).sorted_indices()

    def table(self) -> pl.DataFrame:
        """Each `query` and `item` of a liked or disliked venue, and how many `venues` those are."""
        counts = (self.liked + self.disliked).tocoo()
        queries, items = self.queries.gather(counts.row), self.items.gather(counts.col)
        return pl.DataFrame({"query": queries, "item": items, "venues": counts.data})

    def only(self, table: pl.DataFrame) -> "Profiles":
        """With only these rows of `table()`. A request that keeps any keeps its whole total."""
        kept = _pairs(table, "query", self.queries, "item", self.items)
        totals = self.totals * (kept.sum(axis=1) > 0)
        return self._replace(liked=self.liked * kept, disliked=self.disliked * kept, totals=totals)


def item_profiles(collection: Collection, items: pl.DataFrame) -> Profiles:
    """`items` has one row per `venue` and `item`."""
    queries, venues = Grouping.of(collection.candidates["query"]).ids, items["venue"].unique()
    distinct, rating = items["item"].unique().sort(), pl.col("rating")
    has, middle = _pairs(items, "venue", venues, "item", distinct), collection.scale.middle
    history = collection.history.select("query", "venue", "rating")
    liked, disliked, rated = (
        _pairs(history.filter(which), "query", queries, "venue", venues)
        for which in (rating > middle, rating < middle, rating.is_not_null())
    )
    return Profiles(queries, distinct, liked @ has, disliked @ has, rated @ has.sum(axis=1))


def frequency_score(collection: Collection, items: pl.DataFrame, profiles: Profiles) -> Floats:
    """The sum of (liked - disliked) / total over a candidate's items, which stand together."""
    asked = collection.candidates["venue"]
    requests = Grouping.of(collection.candidates["query"]).groups
    starts, ends = runs(asked, items["venue"])
    owners = np.repeat(np.arange(len(asked)), ends - starts)
    columns = positions(items["item"], profiles.items)[spans(starts, ends)]
    owners, columns = owners[columns >= 0], columns[columns >= 0]
    net = profiles.net()[requests[owners], columns] if len(owners) else None
    sums = np.bincount(owners, net, len(asked))
    return ratio(sums, profiles.totals[requests] * (ends > starts))


def _pairs(
    table: pl.DataFrame, row: str, rows: pl.Series, column: str, columns: pl.Series
) -> sparse.csr_array:
    """`rows` by `columns`: how often `table` has each pair."""
    places = np.array([positions(table[row], rows), positions(table[column], columns)])
    places = places[:, (places >= 0).all(axis=0)]
    return sparse.csr_array((np.ones(places.shape[1]), tuple(places)), (len(rows), len(columns)))
