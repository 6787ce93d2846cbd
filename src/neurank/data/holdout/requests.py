"""From a part of a holdout to its requests, their candidates and their labels."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from neurank.data.collection import Collection, microseconds
from neurank.data.holdout.areas import hashed
from neurank.data.holdout.parts import Part

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Offer:
    """Which venues a part's requests may rank: those with no `since` after their `until`."""

    venues: pl.DataFrame
    """`venue`, `area` and `since`, which is null for a venue that was always there."""
    times: pl.DataFrame
    """`query` and `until`, which is null for a request without a date."""

    def allowed(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Those of these pairs of `query` and `venue` that may be candidates."""
        dated = pairs.join(self.venues, on="venue").join(self.times, on="query")
        is_later = (pl.col("since") > pl.col("until")).fill_null(False)
        return dated.filter(~is_later).select(pairs.columns)


def offer_of(part: Part, whole: Collection, cold_items: bool | None) -> Offer:
    """A venue is on offer from its first visible rating on, or with `cold_items` always.

    Hidden ratings do not count. Many tables list a venue only because somebody rated it, and the
    lack of any visible rating would then mark it as an answer.
    """
    date = pl.col("date")
    debuts = part.collection.reviews.group_by("venue").agg(
        since=pl.when(~date.has_nulls()).then(date.min())
    )
    times = _request_times(part)
    if cold_items is None:
        cold_items = not times["until"].count() and _is_true_catalogue(part, debuts, whole)
    if cold_items:
        return Offer(part.areas.with_columns(since=pl.lit(None, pl.Datetime("us"))), times)
    return Offer(part.areas.join(debuts, on="venue", maintain_order="left"), times)


def _request_times(part: Part) -> pl.DataFrame:
    """A request is made at its first held-out rating, but not before the end of its history."""
    first = part.held.group_by("query").agg(first=pl.min("date"))
    last = part.history.group_by("query").agg(last=pl.max("date"))
    both = first.join(last, on="query", how="left")
    return both.select("query", until=pl.max_horizontal("first", "last")).sort("query")


def _is_true_catalogue(part: Part, visible: pl.DataFrame, whole: Collection) -> bool:
    """Whether most venues without a visible rating have no hidden one either."""
    cold = part.areas.join(visible, on="venue", how="anti")
    hidden = cold.join(whole.reviews, on="venue", how="semi")
    return cold.is_empty() or 2 * len(hidden) < len(cold)


def among_themselves(part: Part) -> tuple[Collection, pl.DataFrame]:
    """Requests whose candidates are the held-out venues, and their ratings as labels."""
    label = pl.col("rating") - part.collection.review_scale.low
    labels = part.held.select("query", "venue", label=label.cast(pl.Float64))
    return _asked(part, labels), labels


def among_unrated(
    part: Part, offer: Offer, unrated: pl.DataFrame | None, relevant_from: float | None
) -> tuple[Collection, pl.DataFrame]:
    """Requests that add the `unrated` venues. The label is 1 for a relevant held-out venue.

    Without those the requests have no candidates, which are to be retrieved from the catalogue.
    """
    label = pl.col("rating") >= (-np.inf if relevant_from is None else relevant_from)
    answers = part.held.select("query", "venue", label=label.cast(pl.Float64))
    offered = offer.allowed(answers)
    if missed := len(answers) - len(offered):
        log.info(
            "%s of %s held-out ratings are of items that nobody else had rated. Those are "
            "no candidates, and count in the ideal ranking.",
            *(f"{missed:,}", f"{len(answers):,}"),
        )
    if unrated is None:
        return _asked(part, answers.clear()), answers
    unrated = unrated.with_columns(label=0.0)
    return _asked(part, pl.concat([offered, unrated])), pl.concat([answers, unrated])


def _asked(part: Part, candidates: pl.DataFrame) -> Collection:
    requests = part.held.select("query", "person").unique()
    return part.collection.with_tables(
        requests=requests.join(part.places, on="query", how="left"),
        history=part.history,
        candidates=candidates,
        scale=part.collection.review_scale,
        role=part.role,
    )


def draw_negatives(part: Part, offer: Offer, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Unrated venues on offer for each query, spread over the areas as its held-out venues are."""
    by_area = offer.venues.sort("since", "venue").partition_by("area", as_dict=True)
    pools = {area: pool["venue"].to_numpy() for (area,), pool in by_area.items()}
    debuts = {area: microseconds(pool["since"], -np.inf) for (area,), pool in by_area.items()}
    rated = pl.concat([rows.select("query", "venue") for rows in (part.held, part.history)])
    turn, size = pl.int_range(pl.len()).over("query"), pl.len().over("query")
    quotas = (
        part.held.with_columns(order=hashed(part.held))
        .join(part.areas, on="venue")
        .sort("query", "order", "venue")
        .with_columns(quota=count // size + (turn < count % size))
        .group_by("query", "area")
        .agg(pl.col("quota").sum())
        .filter(pl.col("area").is_in(list(pools)))
        .join(rated.group_by("query").agg("venue"), on="query")
        .join(
            offer.times.with_columns(until=microseconds(offer.times["until"], np.inf)), on="query"
        )
        .sort("query", "area")
    )
    rows = []
    for query, area, quota, venues, until in quotas.iter_rows():
        pool, seen = pools[area][: np.searchsorted(debuts[area], until, "right")], set(venues)
        drawn = pool[rng.choice(len(pool), min(quota + len(seen), len(pool)), replace=False)]
        rows += [(query, venue) for venue in drawn if venue not in seen][:quota]
    return pl.DataFrame(rows, {"query": pl.String, "venue": pl.String}, orient="row")
