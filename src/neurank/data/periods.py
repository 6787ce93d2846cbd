"""The periods of the `time` holdout, and what was known when each began."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import polars as pl

from neurank.data.collection import Collection
from neurank.errors import NeurankError
from neurank.settings import Name

log = logging.getLogger(__name__)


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
