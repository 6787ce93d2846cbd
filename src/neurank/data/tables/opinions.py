"""Tables of ratings and of reviews: their rows, their checks, and how the two are merged."""

import logging
from datetime import timedelta

import polars as pl

from neurank.data.collection import SCHEMAS, RatingScale
from neurank.data.holdout import PAIR, Holdout
from neurank.data.roles import cells, holds_dates
from neurank.data.tables.folder import Folder
from neurank.data.tables.sheet import Sheet
from neurank.errors import FileError, NeurankError, listing
from neurank.io.faults import shorten
from neurank.io.table import Table

MANY_RATINGS = 100
"""Among this many ratings, one is expected at the top of the scale."""

log = logging.getLogger(__name__)


def lacks_ratings(folder: Folder) -> bool:
    """Whether the ratings table only says who visited what. If that is in doubt, it is refused."""
    for table in folder.tables("ratings"):
        taken = [folder.need(table, "venue"), folder.find(table, "rating")]
        if taken[-1]:
            return False
        taken += [folder.find(table, key) for key in ("person", "date", "text", "source")]
        if any(c not in taken and not holds_dates(table, c) for c in table.rows.columns):
            folder.need(table, "person")
            raise FileError(
                table.path,
                f"There is no column 'rating'. Found: {listing(map(shorten, table.rows.columns))}. "
                "Name the right one with data.columns.rating=NAME. If each row is a visit, give "
                "data.counts=true.",
            )
    return True


def read_opinions(
    folder: Folder,
    table: Sheet,
    kind: str,
    venues: pl.Series | None,
    scale: RatingScale | None,
    outside_reviews: bool = False,
) -> pl.DataFrame:
    """The usable rows of a table of `ratings` or `reviews`. Without a `scale` they are visits."""
    venue = folder.need(table, "venue")
    rated = kind == "ratings"
    rating = folder.need(table, "rating") if rated and scale else folder.find(table, "rating")
    columns = folder.optional(table, date="dates", text="texts", source="texts")
    if "date" in columns:
        columns["date"] = _with_time_of_day(table, columns["date"])
    if rated or folder.find(table, "person"):
        columns["person"] = table.ids(folder.need(table, "person"))
    elif not outside_reviews:
        raise FileError(
            table.path,
            "It names no person, so a held-out rating's own review could give the answer away. "
            "Give data.columns.person=NAME, or data.outside_reviews=true if no rater wrote them.",
        )
    if not rated:
        folder.need(table, "text")
    columns["venue"] = table.ids(venue)
    if venues is not None:
        unknown = ~columns["venue"].is_in(venues.implode())
        table.leave_out(unknown, venue, "is not in the venues table", "Add the venues")
    if rating:
        values = columns["rating"] = table.numbers(rating)
        limits = (scale.low, scale.high) if scale else (1, float("inf"))
        problem = "is outside the scale of {:g} to {:g}".format(*limits)
        remedy = "Set data.scale.low and data.scale.high" if scale else "Give counts from 1 up"
        table.leave_out(~values.is_between(*limits), rating, problem, remedy)
        if rated:
            table.leave_out(values.is_null(), rating, "is missing")
    elif rated:
        columns["rating"] = pl.repeat(1.0, len(table), eager=True)
    rows = table.kept(pl.DataFrame(columns))
    return pl.concat([pl.DataFrame(schema=SCHEMAS["reviews"]), rows], how="diagonal")


def _with_time_of_day(table: Table, dates: pl.Series) -> pl.Series:
    """Add a separate column of times such as 18:30 to dates that have none."""
    column = table.find("time", "time_of_day")
    if column is None or (dates != dates.dt.truncate("1d")).any():
        return dates
    text = cells(table, column).str.to_uppercase()
    forms = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
    times = pl.select(pl.coalesce(text.str.to_time(form, strict=False) for form in forms))
    return dates + times.to_series().cast(pl.Duration("us")).fill_null(timedelta())


def check_scale(ratings: pl.Series, scale: RatingScale, strict: bool) -> None:
    """A scale that is wider than the true one would turn likes into dislikes."""
    low, high = ratings.sort().gather([0, -1])
    message = (
        f"The ratings run from {low:g} to {high:g}, but the scale from {scale.low:g} to "
        f"{scale.high:g}. Check data.scale.low and data.scale.high."
    )
    if high <= scale.middle:
        raise NeurankError(f"No rating is a like. {message}")
    # The default scale may simply not have been changed.
    if strict and scale == RatingScale() and high < scale.high and len(ratings) >= MANY_RATINGS:
        raise NeurankError(f"{message} If the scale is right, give data.strict=false.")
    if (low, high) != (scale.low, scale.high):
        log.warning(message)


def check_undated(folder: Folder, ratings: pl.DataFrame, holdout: Holdout, strict: bool) -> None:
    """Refuse dates that would go unused, and repeated ratings that only dates could order."""
    for table in folder.tables("ratings") if holdout.kind is None else ():
        if column := next((c for c in table.rows.columns if holds_dates(table, c)), None):
            raise FileError(
                table.path,
                f"'{column}' holds dates. If they are the ratings', give "
                f"data.columns.date={column}. If not, give data.holdout.kind=random.",
            )
    repeats = ratings.filter(pl.struct(PAIR).is_duplicated())
    if len(clashes := repeats.filter(pl.col("rating").n_unique().over(PAIR) > 1)):
        person, venue = map(shorten, clashes.select(PAIR).row(0))
        message = (
            f"'{person}' rates '{venue}' in different ways, and no date tells which is the latest "
            f"({len(clashes):,} such rows)."
        )
        if strict:
            remedy = "Keep one row for each pair, or let the highest count with data.strict=false."
            raise FileError(folder.path, f"{message} {remedy}")
        log.warning("%s The highest counts.", message)


def merged(ratings: pl.DataFrame, reviews: pl.DataFrame, by_day: bool) -> pl.DataFrame:
    """Both as one table. A rated pair's reviews become the text of its latest rating.

    If `by_day`, a dated review joins only a rating of its own day, so that no text moves in time.
    """
    if reviews.is_empty():
        return ratings
    keys, day = [*PAIR, "day"], pl.col("date").dt.date() if by_day else pl.lit(None, pl.Date)
    ratings = ratings.with_columns(day=day)
    last = ratings.group_by(PAIR).agg(pl.max("day"))
    reviews = reviews.join(last, on=PAIR, how="left").with_columns(day=pl.coalesce(day, "day"))
    written = (
        reviews.drop_nulls("text")
        .sort("date", "text")
        .group_by(keys)
        .agg(written=pl.col("text").unique(maintain_order=True).str.join("\n"))
    )
    latest = pl.struct(keys).is_last_distinct()
    rated = (
        ratings.sort(*PAIR, "date", "rating", "text")
        .join(written, on=keys, how="left", maintain_order="left", nulls_equal=True)
        .with_columns(text=pl.coalesce(pl.when(latest).then("written"), "text"))
    )
    others = reviews.join(ratings, on=keys, how="anti", nulls_equal=True)
    return pl.concat([rated.drop("written"), others]).drop("day")
