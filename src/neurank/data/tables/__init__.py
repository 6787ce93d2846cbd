"""A researcher's own venues and ratings, with optional reviews, people and friends."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from neurank.data.collection import SCHEMAS, Collection, RatingScale, VenueData
from neurank.data.holdout import PAIR, Holdout
from neurank.data.ranking_set import shuffle_keys
from neurank.data.roles import cells, holds_dates
from neurank.data.tables.folder import ColumnNames, FileNames, Folder, usable_rows
from neurank.data.tables.people import read_friends, read_people
from neurank.data.tables.reviewers import check_reviewers
from neurank.data.tables.venues import SOURCE, venues_of
from neurank.errors import FileError, NeurankError
from neurank.io.faults import shorten
from neurank.io.table import Table
from neurank.settings import Count, InputFile, checked

VISITS = RatingScale(0, 1)
"""The scale of visit counts. Every count is above its middle, so every visit is a like."""
MANY_RATINGS = 100
"""Among this many ratings, one is expected at the top of the scale."""

log = logging.getLogger(__name__)


@checked("data")
def read_tables(
    path: InputFile,
    files: FileNames | None = None,
    columns: ColumnNames | None = None,
    header: Mapping[str, Sequence[str]] | None = None,
    scale: RatingScale = RatingScale(),
    counts: bool = False,
    holdout: Holdout | None = None,
    sample: Count | None = None,
    year: Count | None = None,
    strict: bool = True,
    outside_reviews: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
    date_format: str | None = None,
) -> VenueData:
    """Read a folder of venues and ratings, and hold out some of each person's ratings.

    Args:
        path: A folder with the tables `venues` and `ratings`, and perhaps `reviews`, `people`,
            `friends` and `categories`.
        files: The tables' files, where they have other names.
        columns: The columns' names, where they are not the usual ones.
        header: By table, the columns of files that have no header.
        scale: The range of the ratings.
        counts: Whether the values are numbers of visits.
        holdout: Which ratings become candidates.
        sample: How many people get a request. By default all do.
        year: Turns birth years into ages. By default it is that of the last rating.
        strict: If false, a rating off the scale or of an unknown venue is reported and left out,
            and of undated ratings of one pair the highest counts.
        outside_reviews: States that reviews which name no rater were written by none of them.
        encoding: The encoding of text files.
        decimal: `point` or `comma`, where the numbers leave it open.
        date_format: The dates' format for `strptime`, where they leave it open.

    Returns:
        The requests and their labels, with every review of a held-out pair removed.

    Example:
        >>> data = read_tables("my_data", scale=RatingScale(0, 10))  # doctest: +SKIP
    """
    holdout = holdout or Holdout()
    if counts and not holdout.negatives:
        raise NeurankError("Visits are ranked among unvisited venues. Set data.holdout.negatives.")
    folder = Folder(
        Path(path),
        files or FileNames(),
        columns or ColumnNames(),
        header or {},
        encoding,
        decimal,
        date_format,
    )
    # All are opened first, as the columns that they share show which ids join them.
    for kind in vars(folder.files):
        folder.tables(kind, required=kind in ("ratings", "venues"))
    # A venue's published mean and count may hold the very ratings that are held out.
    venues, listings = venues_of(folder, published=False)
    limits = (1, np.inf) if counts else (scale.low, scale.high)

    def read(table: Table, kind: str) -> pl.DataFrame:
        rows = _opinions(folder, table, kind, venues["venue"], limits, strict, outside_reviews)
        return pl.concat([pl.DataFrame(schema=SCHEMAS["reviews"]), rows], how="diagonal")

    ratings = pl.concat(read(table, "ratings") for table in folder.tables("ratings"))
    if ratings.is_empty():
        raise FileError(path, "The ratings table holds no rating.")
    reviews = ratings.clear()
    for table in folder.tables("reviews"):
        rows = read(table, "reviews")
        if not outside_reviews:
            check_reviewers(table.path, rows, ratings)
        reviews = pl.concat([reviews, rows])
    people = pl.concat([ratings.select("person"), reviews.select("person").drop_nulls()])
    people = people.unique(maintain_order=True)
    if not counts:
        _check_scale(ratings["rating"], scale, strict)
    if ratings["date"].null_count() == len(ratings):
        _check_undated(folder, ratings, holdout, strict and not counts)
    sources = listings["source"].unique()
    source = (
        pl.col("source").str.to_lowercase().fill_null(sources[0] if len(sources) == 1 else SOURCE)
    )
    collection = Collection(
        venues=venues,
        listings=listings,
        reviews=_merged(ratings, reviews).with_columns(source),
        people=read_people(
            folder, people, year or ratings.select(pl.col("date").dt.year().max()).item()
        ),
        friends=read_friends(folder, people),
        review_scale=VISITS if counts else scale,
    )
    folder.check_columns()
    folder.log_roles()
    return _split(collection, _eligible(ratings, holdout, sample), holdout)


def _opinions(
    folder: Folder,
    table: Table,
    kind: str,
    venues: pl.Series,
    limits: tuple[float, float],
    strict: bool,
    outside_reviews: bool,
) -> pl.DataFrame:
    """The usable rows of a table of ratings or of reviews."""
    venue = folder.need(table, "venue")
    rated = kind == "ratings"
    rating = folder.need(table, "rating") if rated else folder.find(table, "rating")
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
    known = columns["venue"].is_in(venues.implode())
    problem, remedy = "is not in the venues table", "Add the venues"
    usable = usable_rows(table, ~known, venue, problem, remedy, strict)
    if rating:
        values = columns["rating"] = table.numbers(rating)
        problem = "is outside the scale of {:g} to {:g}".format(*limits)
        remedy = "Set data.scale.low and data.scale.high"
        usable &= usable_rows(table, ~values.is_between(*limits), rating, problem, remedy, strict)
        if rated:
            usable &= usable_rows(table, values.is_null(), rating, "is missing", "", strict=False)
    return pl.DataFrame(columns).filter(usable)


def _with_time_of_day(table: Table, dates: pl.Series) -> pl.Series:
    """Add a separate column of times such as 18:30 to dates that have none."""
    column = table.find("time", "time_of_day")
    if column is None or (dates != dates.dt.truncate("1d")).any():
        return dates
    text = cells(table, column).str.to_uppercase()
    forms = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
    times = pl.select(pl.coalesce(text.str.to_time(form, strict=False) for form in forms))
    return dates + times.to_series().cast(pl.Duration("us")).fill_null(timedelta())


def _check_scale(ratings: pl.Series, scale: RatingScale, strict: bool) -> None:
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


def _check_undated(folder: Folder, ratings: pl.DataFrame, holdout: Holdout, strict: bool) -> None:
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


def _merged(ratings: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """Both as one table. A rated pair's reviews become the text of its latest rating."""
    if reviews.is_empty():
        return ratings
    written = (
        reviews.drop_nulls("text")
        .sort("date", "text")
        .group_by(PAIR)
        .agg(written=pl.col("text").unique(maintain_order=True).str.join("\n"))
    )
    latest = pl.struct(PAIR).is_last_distinct()
    rated = (
        ratings.sort(*PAIR, "date", "rating", "text")
        .join(written, on=PAIR, how="left", maintain_order="left")
        .with_columns(text=pl.coalesce(pl.when(latest).then("written"), "text"))
    )
    return pl.concat([rated.drop("written"), reviews.join(ratings, on=PAIR, how="anti")])


def _eligible(ratings: pl.DataFrame, holdout: Holdout, sample: int | None) -> pl.DataFrame:
    """The rated pairs of the people who may get a request."""
    pairs = ratings.select(PAIR).unique()
    least = 1 if holdout.kind == "city" else holdout.min_ratings
    people = pairs.filter(pl.len().over("person") >= least)["person"].unique().sort()
    if sample is None or sample >= len(people):
        return pairs
    drawn = np.argsort(shuffle_keys(people, seed=holdout.seed), kind="stable")[:sample]
    return pairs.filter(pl.col("person").is_in(people.gather(drawn).implode()))


def _split(collection: Collection, eligible: pl.DataFrame, holdout: Holdout) -> VenueData:
    """Make requests from the `eligible` pairs alone. All other reviews stay, as the public's."""
    public = collection.reviews.join(eligible, on=PAIR, how="anti")
    if public.is_empty():
        return holdout.split(collection)
    # Without its rating, a review is never a candidate, yet it is hidden when its city is.
    own = collection.reviews.join(eligible, on=PAIR, how="semi")
    unrated = pl.concat([own, public.with_columns(rating=None)])
    data = holdout.split(replace(collection, reviews=unrated))
    restored = [
        replace(
            part,
            reviews=collection.reviews.join(part.reviews, on=PAIR, how="semi", nulls_equal=True),
        )
        for part in data.collections
    ]
    return replace(data, collections=restored)
