"""The frequency-based score behind S_cat and S_key (Aliannejadi and Crestani, equation 1)."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, Grouping, Ints, ratio, runs, spans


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
        places = positions(table["query"], self.queries), positions(table["item"], self.items)
        mask = _pairs(*places, self.liked.shape)
        totals = self.totals * (mask.sum(axis=1) > 0)
        return self._replace(liked=self.liked * mask, disliked=self.disliked * mask, totals=totals)


def item_profiles(collection: Collection, items: pl.DataFrame) -> Profiles:
    """`items` has one row per `venue` and `item`, and a venue's rows stand together."""
    queries, history = Grouping.of(collection.candidates["query"]).ids, collection.history
    (venues, owners), distinct = Grouping.of(items["venue"]), items["item"].unique().sort()
    has = _pairs(owners, positions(items["item"], distinct), (len(venues), len(distinct)))
    rows, columns = positions(history["query"], queries), positions(history["venue"], venues)
    opinions = history["rating"].to_numpy() - collection.scale.middle
    liked, disliked, rated = (
        _pairs(rows[which], columns[which], (len(queries), len(venues)))
        for which in (opinions > 0, opinions < 0, ~np.isnan(opinions))
    )
    return Profiles(queries, distinct, liked @ has, disliked @ has, rated @ has.sum(axis=1))


def frequency_score(collection: Collection, items: pl.DataFrame, profiles: Profiles) -> Floats:
    """The sum of (liked - disliked) / total over a candidate's items."""
    asked = collection.candidates["venue"]
    requests = Grouping.of(collection.candidates["query"]).groups
    starts, ends = runs(asked, items["venue"])
    owners = np.repeat(np.arange(len(asked)), ends - starts)
    columns = positions(items["item"], profiles.items)[spans(starts, ends)]
    owners, columns = owners[columns >= 0], columns[columns >= 0]
    net = profiles.net()[requests[owners], columns] if len(owners) else None
    sums = np.bincount(owners, net, len(asked))
    return ratio(sums, profiles.totals[requests] * (ends > starts))


def _pairs(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each row stands beside each column. -1 is neither."""
    known = (rows >= 0) & (columns >= 0)
    return sparse.csr_array((np.ones(known.sum()), (rows[known], columns[known])), shape)
