"""Tables of ratings and of reviews: their rows, their checks, and how the two are merged."""

import logging
from datetime import timedelta

import polars as pl

from neurank.data.collection import PAIR, SCHEMAS, RatingScale
from neurank.data.roles import cells
from neurank.data.tables.amazon import check_not_swapped
from neurank.data.tables.folder import Folder
from neurank.data.tables.sheet import Sheet
from neurank.data.tables.split import read_split
from neurank.data.tables.unread import check_unrated, count_column, order_column
from neurank.errors import FileError, NeurankError
from neurank.io.faults import shorten
from neurank.io.table import Table

RATINGS = SCHEMAS["reviews"] | {"split": pl.String()}
MANY_RATINGS = 100
"""Among this many ratings, one is expected at the top of the scale."""

log = logging.getLogger(__name__)


def read_ratings(
    folder: Folder, table: Sheet, venues: pl.Series | None, scale: RatingScale | None, counts: bool
) -> pl.DataFrame:
    """The usable rows of a table of ratings on `scale`, or else of visits or their `counts`."""
    folder.need(table, "venue")
    columns = {"person": table.ids(folder.need(table, "person"))}
    columns |= _shared_columns(folder, table, venues)
    if "ratings" in folder.header:
        check_not_swapped(table, columns["person"], columns["venue"])
    if order := order_column(folder, table):
        columns["order"] = table.numbers(order)
    if (split := read_split(folder, table)) is not None:
        columns["split"] = split
    rating = None
    if scale:
        rating = folder.need(table, "rating")
    elif counts:
        rating = count_column(folder, table)
    else:
        check_unrated(folder, table)
    if rating:
        columns["rating"] = _values(table, rating, scale)
        table.leave_out(columns["rating"].is_null(), rating, "is missing")
    else:
        columns["rating"] = pl.repeat(1.0, len(table), eager=True)
    return _usable_rows(table, columns, RATINGS)


def read_reviews(
    folder: Folder,
    table: Sheet,
    venues: pl.Series | None,
    scale: RatingScale | None,
    outside_reviews: bool,
) -> pl.DataFrame:
    """The usable rows of a table of reviews."""
    folder.need(table, "venue")
    columns = {}
    if person := folder.find(table, "person"):
        columns["person"] = table.ids(person)
    elif not outside_reviews:
        raise FileError(
            table.path,
            "It names no person, so a held-out rating's own review could give the answer away. "
            "Give data.columns.person=NAME, or data.outside_reviews=true if no rater wrote them.",
        )
    folder.need(table, "text")
    columns |= _shared_columns(folder, table, venues)
    if rating := folder.find(table, "rating"):
        columns["rating"] = _values(table, rating, scale)
    return _usable_rows(table, columns, SCHEMAS["reviews"])


def _shared_columns(folder: Folder, table: Sheet, venues: pl.Series | None) -> dict[str, pl.Series]:
    """The `venue`, and any `date`, `text` and `source`."""
    columns = folder.optional(table, date="dates", text="texts", source="texts")
    if "date" in columns:
        columns["date"] = _with_time_of_day(folder, table, columns["date"])
    venue = folder.need(table, "venue")
    columns["venue"] = table.ids(venue)
    if venues is not None:
        unknown = ~columns["venue"].is_in(venues.implode())
        table.leave_out(unknown, venue, f"is not in {folder.file_names('venues')}", "Add it there")
    return columns


def _values(table: Sheet, column: str, scale: RatingScale | None) -> pl.Series:
    """Ratings on `scale`, or else counts."""
    values = table.numbers(column)
    if scale is None and table.decimal is None:
        _check_thousands(table, column)
    limits = (scale.low, scale.high) if scale else (1, float("inf"))
    problem = "is outside the scale of {:g} to {:g}".format(*limits)
    remedy = "Set data.scale.low and data.scale.high" if scale else "Give counts from 1 up"
    table.leave_out(~values.is_between(*limits), column, problem, remedy)
    return values


def _check_thousands(table: Sheet, column: str) -> None:
    """Counts are whole as a rule, so `2.410` beside `672` may well be 2410."""
    if table.rows[column].dtype.is_numeric():
        return
    text = table.texts(column)
    dotted = text.str.contains(".", literal=True).fill_null(False)
    grouped = text.filter(dotted).str.contains(r"^[1-9]\d{0,2}\.\d{3}$")
    if dotted.any() and not dotted.all() and grouped.all():
        remedy = "Give data.decimal=point or data.decimal=comma."
        raise table.fault(dotted, column, "may hold a decimal mark or a thousands mark", remedy)


def _usable_rows(
    table: Sheet, columns: dict[str, pl.Series], schema: dict[str, pl.DataType]
) -> pl.DataFrame:
    rows = table.usable(pl.DataFrame(columns))
    return pl.concat([pl.DataFrame(schema=schema), rows], how="diagonal")


def _with_time_of_day(folder: Folder, table: Table, dates: pl.Series) -> pl.Series:
    """Add a separate column of times such as 18:30 to dates that have none."""
    column = table.find("time", "time_of_day")
    if column is None or (dates != dates.dt.truncate("1d")).any():
        return dates
    text = cells(table, column).str.to_uppercase()
    forms = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
    times = pl.select(pl.coalesce(text.str.to_time(form, strict=False) for form in forms))
    if times.to_series().count():
        folder.found[table]["time of day"] = column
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


def check_repeats(folder: Folder, ratings: pl.DataFrame, strict: bool) -> None:
    """Refuse repeated ratings that disagree, and that only dates could order."""
    keys = [*PAIR, "split"]
    repeats = ratings.filter(pl.struct(keys).is_duplicated())
    if len(clashes := repeats.filter(pl.col("rating").n_unique().over(keys) > 1)):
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
        ratings.sort(*PAIR, "date", "order", "rating", "text")
        .join(written, on=keys, how="left", maintain_order="left", nulls_equal=True)
        .with_columns(text=pl.coalesce(pl.when(latest).then("written"), "text"))
    )
    others = reviews.join(ratings, on=keys, how="anti", nulls_equal=True)
    return pl.concat([rated.drop("written"), others]).drop("day")
