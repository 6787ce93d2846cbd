"""A search of the catalogue: which venues each request may get, and its best by some scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats
from neurank.features.collaborative.kernels import Table, best_outside
from neurank.features.collaborative.matrix import RatingMatrix, histories
from neurank.threads import one_blas_thread

BATCH_CELLS = 1 << 22


def batch_size(width: int) -> int:
    """How many requests to score at once, so that a table of this width has about `BATCH_CELLS`."""
    return max(1, BATCH_CELLS // max(width, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """What a retriever is given: requests without candidates, and the catalogue to find them in."""

    collection: Collection
    venues: pl.Series
    """The catalogue, in the order of a hash."""
    depth: int
    """How many venues a ranking keeps for each request."""
    _since: Floats
    """When each of `venues` came to exist."""
    _until: Floats
    """The time of each request. It may be the date of an answer, so no score may depend on it."""

    @cached_property
    def schema(self) -> dict[str, pl.Enum]:
        """The types of `query` and `document`, which store an id as its position."""
        queries = self.collection.requests["query"]
        return {"query": pl.Enum(queries), "document": pl.Enum(self.venues)}

    def best(
        self,
        venues: tuple[str, ...],
        rankings: Sequence[str],
        tables: Callable[[RatingMatrix], Iterable[Table]],
    ) -> pl.DataFrame:
        """The `query`, `document` and `rank` of each `ranking`'s best, counted from 1.

        `tied` marks the end of a list, whose scores are all equal, and so say nothing.
        A request gets no venue of its history, and none that the catalogue lacked at its time.

        Args:
            venues: The venues that can be scored.
            rankings: A name for each table.
            tables: For some histories, gives tables with a score for each of `venues`.
        """
        asking = histories(self.collection, venues)
        places = positions(pl.Series(venues, dtype=pl.String), self.venues)
        since = np.append(self._since, np.nan)[places]
        depth, step = min(self.depth, len(venues)), batch_size(len(venues))
        columns = np.empty((len(rankings), len(asking), depth), np.int32)
        tied = np.empty(columns.shape, np.bool_)
        with one_blas_thread():
            for start in range(0, len(asking), step):
                rows = slice(start, start + step)
                own = asking[rows]
                for number, table in enumerate(tables(own)):
                    table = np.ascontiguousarray(table, np.float32)
                    top = best_outside(
                        table, own.offsets, own.columns, since, self._until[rows], depth
                    )
                    scores = np.where(top >= 0, np.take_along_axis(table, top, axis=1), np.inf)
                    columns[number, rows] = top
                    tied[number, rows] = scores == scores.min(axis=1, initial=np.inf)[:, None]
        found = columns >= 0
        # As `np.nonzero`, in half the memory.
        axes: Iterable[np.ndarray] = np.indices(found.shape, np.int32, sparse=True)
        numbers, requests, ranks = (np.broadcast_to(axis, found.shape)[found] for axis in axes)
        return pl.DataFrame(
            {
                "query": _named(self.schema["query"], requests),
                "document": _named(self.schema["document"], places[columns[found]]),
                "ranking": _named(pl.Enum(rankings), numbers),
                "rank": ranks + 1,
                "tied": tied[found],
            }
        )


def _named(kind: pl.Enum, places: np.ndarray) -> pl.Series:
    return kind.categories.cast(kind).gather(places)
