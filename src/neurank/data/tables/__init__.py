"""A researcher's own ratings, with optional venues, reviews, people and friends."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from neurank.data.collection import Collection, RatingScale, VenueData
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import shuffle_keys
from neurank.data.tables.folder import ColumnNames, FileNames, Folder
from neurank.data.tables.opinions import (
    check_scale,
    check_undated,
    lacks_ratings,
    merged,
    read_opinions,
)
from neurank.data.tables.people import read_friends, read_people
from neurank.data.tables.reviewers import check_reviewers
from neurank.data.tables.venues import SOURCE, venues_of
from neurank.errors import FileError, NeurankError
from neurank.settings import Amount, Count, InputFile, checked

VISITS = RatingScale(0, 1)
"""The scale of visit counts. Every count is above its middle, so every visit is a like."""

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
    relevant_from: Amount | None = None,
) -> VenueData:
    """Read a folder of venues and ratings, and hold out some of each person's ratings.

    Args:
        path: A folder with the table `ratings`, and perhaps `venues`, `reviews`, `people`,
            `friends` and `categories`.
        files: The tables' files, where they have other names.
        columns: The columns' names, where they are not the usual ones.
        header: By table, the columns of files that have no header.
        scale: The range of the ratings.
        counts: Whether the rows are visits, and any values their numbers. They are ranked among
            `holdout.negatives` unvisited venues, by default all.
        holdout: Which ratings become candidates.
        sample: How many people get a request. By default all do.
        year: Turns birth years into ages. By default it is that of the last rating.
        strict: If false, a row that cannot be used is reported and left out, and of
            undated ratings of one pair the highest counts.
        outside_reviews: States that reviews which name no rater were written by none of them.
        encoding: The encoding of text files.
        decimal: `point` or `comma`, where the numbers leave it open.
        date_format: The dates' format for `strptime`, where they leave it open.
        relevant_from: The lowest relevant rating. By default it is any above the middle of the
            scale or, among negatives, any at all.

    Returns:
        The requests and their labels, with every review of a held-out pair removed.

    Example:
        >>> data = read_tables("my_data", scale=RatingScale(0, 10))  # doctest: +SKIP
    """
    names = files or FileNames(), columns or ColumnNames(), header or {}
    folder = Folder(Path(path), *names, encoding, decimal, date_format, strict)
    holdout, rated_on = holdout or Holdout(), None if counts else scale
    return read_folder(folder, rated_on, holdout, relevant_from, sample, year, outside_reviews)


def read_folder(
    folder: Folder,
    scale: RatingScale | None,
    holdout: Holdout,
    relevant_from: float | None,
    sample: int | None,
    year: int | None = None,
    outside_reviews: bool = False,
) -> VenueData:
    """`read_tables` of a folder that is set up. Without a `scale` the rows are visits."""
    # All are opened first, as the columns that they share show which ids join them.
    for kind in vars(folder.files):
        folder.tables(kind, required=kind == "ratings")
    if scale is None or lacks_ratings(folder):
        scale, holdout = None, replace(holdout, negatives=holdout.negatives or "all")
        log.info("Visits are ranked among %s unvisited venues.", holdout.negatives)
    # A venue's published mean and count may hold the very ratings that are held out.
    listed = venues_of(folder, published=False) if folder.tables("venues") else None
    known = listed[0]["venue"] if listed else None
    ratings = pl.concat(
        read_opinions(folder, table, "ratings", known, scale) for table in folder.tables("ratings")
    )
    if ratings.is_empty():
        raise FileError(folder.path, "The ratings table holds no rating.")
    reviews = ratings.clear()
    for table in folder.tables("reviews"):
        rows = read_opinions(folder, table, "reviews", known, scale, outside_reviews)
        if not outside_reviews:
            check_reviewers(table.path, rows, ratings)
        reviews = pl.concat([reviews, rows])
    venues, listings = listed or venues_of(folder, False, ratings["venue"].unique().sort())
    people = pl.concat([ratings.select("person"), reviews.select("person").drop_nulls()])
    people = people.unique(maintain_order=True)
    if scale:
        check_scale(ratings["rating"], scale, folder.strict)
    if relevant_from is not None:
        _check_threshold(ratings["rating"], relevant_from, bool(holdout.negatives))
    if ratings["date"].null_count() == len(ratings):
        check_undated(folder, ratings, holdout, folder.strict and scale is not None)
    sources = listings["source"].unique()
    source = (
        pl.col("source").str.to_lowercase().fill_null(sources[0] if len(sources) == 1 else SOURCE)
    )
    collection = Collection(
        venues=venues,
        listings=listings,
        reviews=merged(ratings, reviews, by_day=holdout.kind == "time").with_columns(source),
        people=read_people(
            folder, people, year or ratings.select(pl.col("date").dt.year().max()).item()
        ),
        friends=read_friends(folder, people),
        review_scale=scale or VISITS,
    )
    folder.check_columns()
    folder.log_roles()
    asking = _sampled(ratings, holdout, sample)
    return holdout.split(collection, asking, relevant_from)


def _check_threshold(ratings: pl.Series, relevant_from: float, negatives: bool) -> None:
    low, high = ratings.sort().gather([0, -1])
    if relevant_from > high or (relevant_from <= low and not negatives):
        raise NeurankError(
            f"The ratings run from {low:g} to {high:g}, so with data.relevant_from="
            f"{relevant_from:g} {'none' if relevant_from > high else 'every one'} is relevant. "
            "Give a rating between them."
        )


def _sampled(ratings: pl.DataFrame, holdout: Holdout, sample: int | None) -> pl.DataFrame:
    """The ratings of the people who may get a request."""
    if sample is None:
        return ratings
    least = 1 if holdout.kind in ("city", "time") else holdout.min_ratings
    active = ratings.filter(pl.col("venue").n_unique().over("person") >= least)
    people = active["person"].unique().sort()
    if sample >= len(people):
        return ratings
    drawn = np.argsort(shuffle_keys(people, seed=holdout.seed), kind="stable")[:sample]
    return ratings.filter(pl.col("person").is_in(people.gather(drawn).implode()))
