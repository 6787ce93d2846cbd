"""What is popular at the time, and what goes with the person's latest venues."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import UNDATED, UNORDERED, Batch, MemoryBased, Scorer
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.settings import Count, Positive

WINDOWS = (1, 5, 25)
"""In per cent of all ratings, which suits data that spans days as well as decades."""


@dataclass(kw_only=True, eq=False)
class RecentPopularity(MemoryBased):
    """How often a candidate was rated just before the request. Nothing later counts.

        popular_N(v) = ln(1 + v's ratings among the last N% of all ratings before the request)

    A request without a time is made at the latest rating of its history. `venue_age` is the share
    of all ratings that lie between the candidate's first and the request, or 0 if it has none yet.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(RecentPopularity().fit(venues).transform(venues))
        ['popular_1', 'popular_5', 'popular_25', 'venue_age']
    """

    names = (*(f"popular_{share}" for share in WINDOWS), "venue_age")

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.dated else dict.fromkeys(self.names, UNDATED)

    def scorer_of(self, ratings: RatingMatrix) -> Scorer:
        order = np.argsort(ratings.days, kind="stable")[: np.isfinite(ratings.days).sum()]
        days, total = ratings.days[order], len(order)
        # One sorted key for each rating, by venue and then by its place in time.
        keys = np.sort(ratings.columns[order].astype(np.int64) * total + np.arange(total))
        keys = np.append(keys, len(ratings.venues) * total)

        def score(batch: Batch) -> tuple[Floats, ...]:
            own = batch.histories
            now = (
                own.days[own.offsets[1:] - 1] if batch.now is None else np.full(len(own), batch.now)
            )
            end, venue = np.searchsorted(days, now, "right")[batch.rows], batch.columns * total
            starts = ((end - total * share // 100 - 1).clip(min=0) for share in WINDOWS)
            until = np.searchsorted(keys, venue + end)
            counts = [np.log1p(until - np.searchsorted(keys, venue + start)) for start in starts]
            age = (venue + end - keys[np.searchsorted(keys, venue)]).clip(min=0) / total
            return tuple(np.where(np.isnan(now[batch.rows]), np.nan, v) for v in (*counts, age))

        return score


@dataclass(kw_only=True, eq=False)
class LatestItems(MemoryBased):
    """How often others rated a candidate shortly before or after the person's latest venues.

    Everybody's ratings are cut, in order of time, into overlapping runs.

        match(run) = sum of 2^(-later(u) / half_life) / sqrt(n(u)) over the person's u in it
        latest(v) = sum of match(run)^2 over the runs with v

    later(u) counts the venues that the person rated after u, and n(u) the runs with u. Their own
    runs do not count. `latest_cosine` is `latest / sqrt(n(v))`.

    Args:
        run: The number of ratings in a run.
        half_life: A venue counts half if the person rated this many after it.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(LatestItems().fit(venues).transform(venues))
        ['latest', 'latest_cosine']
    """

    run: Count = 60
    half_life: Positive = 8

    names = ("latest", "latest_cosine")

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if ratings.ordered else dict.fromkeys(self.names, UNORDERED)

    def scorer_of(self, ratings: RatingMatrix) -> Scorer:
        # Each rating is in two runs, which are half a run apart.
        cuts = [
            (ratings.ages + shift) // self.run * 2 + n for n, shift in enumerate((0, self.run // 2))
        ]
        keys = np.concatenate([cut * len(ratings) + ratings.rows for cut in cuts])
        runs, rows = np.unique(keys, return_inverse=True)
        entries = np.ones(len(keys), np.float32), (rows, np.tile(ratings.columns, 2))
        members = csr_matrix(entries, (len(runs), len(ratings.venues)))
        containing, owners = members.T.tocsr(), runs % len(ratings)
        scales = (2.0 * ratings.counts) ** -0.5

        def score(batch: Batch) -> tuple[Floats, ...]:
            own = batch.histories
            weights = own.recency(self.half_life) * (own.ages < 6 * self.half_life)
            latest = own.sparse(weights * scales[own.columns])
            latest.eliminate_zeros()
            matches = (latest @ containing).power(2)
            askers = own.rows_in(ratings).repeat(np.diff(matches.indptr))
            matches.data[owners[matches.indices] == askers] = 0
            scores = (matches @ members).toarray()
            return batch.standardised(scores), batch.standardised(scores * scales)

        return score


@dataclass(kw_only=True, eq=False)
class LatestItemsShort(LatestItems):
    """`LatestItems` for the person's last few venues, and for what others rated right beside them.

    Args:
        run: The number of ratings in a run.
        half_life: A venue counts half if the person rated this many after it.
    """

    run: Count = 10
    half_life: Positive = 2

    names = ("latest_short", "latest_short_cosine")


@dataclass(kw_only=True, eq=False)
class LatestItemsLong(LatestItems):
    """`LatestItems` for a long stretch of the person's history, and of other people's.

    Args:
        run: The number of ratings in a run.
        half_life: A venue counts half if the person rated this many after it.
    """

    run: Count = 200
    half_life: Positive = 25

    names = ("latest_long", "latest_long_cosine")
