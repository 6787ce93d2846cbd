"""Hold out each period in turn, along with all that is later."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import polars as pl

from neurank.data.collection import PAIR, Collection
from neurank.data.holdout.areas import areas_of, main_city
from neurank.data.holdout.parts import Part, distinct, oldest_first
from neurank.data.ranking_set import Role
from neurank.errors import NeurankError
from neurank.settings import Name

log = logging.getLogger(__name__)


def by_time(
    collection: Collection,
    ratings: pl.DataFrame,
    starts: list[datetime],
    size: int | None,
    min_history: int,
    min_held: int,
) -> list[Part]:
    """A part for each period that begins at one of `starts`. The last one tests."""
    areas, parts = areas_of(collection), []
    for number, (start, end) in enumerate(pairwise([*starts, datetime.max]), 2):
        named = ratings.with_columns(query=pl.col("person") + f"@{number}")
        known = distinct(named.filter(pl.col("date") < start))
        during = distinct(named.filter(pl.col("date").is_between(start, end, "left")))
        new = during.join(known, on=PAIR, how="anti")
        held = _held(new, known, size, min_history, min_held)
        if held.is_empty():
            continue
        log.info(
            "From %s, %s requests hold %s of the period's %s new ratings.",
            *(f"{start:%Y-%m-%d}", f"{held['query'].n_unique():,}"),
            *(f"{len(held):,}", f"{len(new):,}"),
        )
        history = known.join(held, on="person", how="semi")
        homes = main_city(history, collection.venues)
        places = held.select("query", time=start).unique().join(homes, on="query", how="left")
        parts.append(Part(before(collection, start), held, history, places, areas))
    if len(parts) < 2 or held.is_empty():
        raise NeurankError(
            f"In {'the last period' if held.is_empty() else 'the periods that train'}, nobody "
            f"who had rated {min_history} items before rates more. Lower data.holdout.min_ratings, "
            "or change data.holdout.periods or data.holdout.test_from."
        )
    roles = [Role.TRAIN] * len(parts)
    roles[-1] = Role.TEST
    if len(parts) > 2:
        roles[-2] = Role.VALIDATION
    return [replace(part, role=role) for part, role in zip(parts, roles, strict=True)]


def _held(
    new: pl.DataFrame, known: pl.DataFrame, size: int | None, min_history: int, min_held: int
) -> pl.DataFrame:
    """The `new` ratings of those who have enough of both kinds; with a `size`, only their first."""
    count = pl.len().over("person")
    if min_history:
        new = new.join(known.filter(count >= min_history), on="person", how="semi")
    new = oldest_first(new.filter(count >= min_held))
    return new if size is None else new.filter(pl.int_range(pl.len()).over("person") < size)


def period_starts(dates: pl.Series, periods: int, test_from: Name | None) -> list[datetime]:
    """The midnights at which all periods but the first begin. They have equally many `dates`."""
    days = dates.drop_nulls().dt.truncate("1d").sort()
    if days.is_empty():
        raise NeurankError("These ratings have no dates. Use data.holdout.kind=random.")
    if undated := dates.null_count():
        log.warning("%d ratings or reviews have no date, and are left out.", undated)
    last = [] if test_from is None else [_day(test_from)]
    if last:
        if not days[0] < last[0] <= days[-1]:
            raise NeurankError(
                f"data.holdout.test_from must be after {days[0]:%Y-%m-%d}, the first day of the "
                f"ratings, and no later than {days[-1]:%Y-%m-%d}, the last."
            )
        days, periods = days.filter(days < last[0]), periods - 1
    return sorted({*(days[len(days) * n // periods] for n in range(1, periods)), *last})


def before(collection: Collection, start: datetime) -> Collection:
    """Without the reviews from `start` on, the undated ones, and figures that may count them."""
    return replace(
        collection,
        reviews=collection.reviews.filter(pl.col("date") < start),
        listings=collection.listings.drop("rating", "rating_count"),
        visitors=collection.visitors.clear(),
        people=collection.people.drop("review_count"),
    )


def _day(text: Name) -> datetime:
    with suppress(ValueError):
        return datetime.strptime(str(text), "%Y-%m-%d")
    raise NeurankError(f"data.holdout.test_from must be a day such as 2024-01-31, not {text}.")
