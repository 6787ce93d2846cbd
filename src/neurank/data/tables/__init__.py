"""A researcher's own ratings, with optional venues, reviews, people and friends."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from neurank.data.collection import SCHEMAS, Collection, RatingScale, VenueData
from neurank.data.holdout import Holdout
from neurank.data.ranking_set import shuffle_keys
from neurank.data.tables.files import KINDS
from neurank.data.tables.folder import ColumnNames, FileNames, Folder, SplitName
from neurank.data.tables.opinions import (
    check_repeats,
    check_scale,
    merged,
    read_ratings,
    read_reviews,
)
from neurank.data.tables.people import read_friends, read_people
from neurank.data.tables.reviewers import check_reviewers
from neurank.data.tables.split import check_all_split
from neurank.data.tables.unread import check_undated, check_unread_files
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
    split: SplitName = None,
) -> VenueData:
    """Read a folder of venues and ratings, and hold out some of each person's ratings.

    Args:
        path: A folder with the table `ratings`, and perhaps `venues`, `reviews`, `people`,
            `friends` and `categories`. Files of a split may stand for `ratings`.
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
        split: The ratings' column of `train`, `validation` and `test`. By default such a column is
            found, as are files with those names. `false` ignores any given split.

    Returns:
        The requests and their labels, with every review of a held-out pair removed.

    Example:
        >>> data = read_tables("my_data", scale=RatingScale(0, 10))  # doctest: +SKIP
    """
    names = files or FileNames(), columns or ColumnNames(), header or {}
    folder = Folder(Path(path), *names, encoding, decimal, date_format, strict, split)
    return read_folder(
        folder, scale, holdout or Holdout(), relevant_from, sample, counts, year, outside_reviews
    )


def read_folder(
    folder: Folder,
    scale: RatingScale,
    holdout: Holdout,
    relevant_from: float | None,
    sample: int | None,
    counts: bool = False,
    year: int | None = None,
    outside_reviews: bool = False,
) -> VenueData:
    """`read_tables` of a folder that is set up."""
    collection, ratings = _read(folder, scale, holdout, counts, year, outside_reviews)
    if counts or not _has_rating_column(folder):
        holdout = replace(holdout, negatives=holdout.negatives or "all")
        log.info("Each person's items are ranked among %s others.", holdout.negatives)
    if relevant_from is not None:
        _check_threshold(ratings["rating"], relevant_from, bool(holdout.negatives))
    folder.close()
    return holdout.split(collection, ratings, relevant_from, _sampled(ratings, holdout, sample))


def _has_rating_column(folder: Folder) -> bool:
    return any(folder.find(table, "rating") for table in folder.tables("ratings"))


def _read(
    folder: Folder,
    scale: RatingScale,
    holdout: Holdout,
    counts: bool,
    year: int | None,
    outside_reviews: bool,
) -> tuple[Collection, pl.DataFrame]:
    """All that the folder holds, and the ratings that requests are made from."""
    # All are opened first, as the columns that they share show which ids join them.
    for kind in KINDS:
        folder.tables(kind, required=kind == "ratings")
    tables = folder.tables("ratings")
    is_rated = not counts and _has_rating_column(folder)
    rated_on = scale if is_rated else None
    # A venue's published mean and count may hold the very ratings that are held out.
    listed = venues_of(folder, published=False) if folder.tables("venues") else None
    known = listed[0]["venue"] if listed else None
    ratings = pl.concat(read_ratings(folder, table, known, rated_on, counts) for table in tables)
    if ratings.is_empty():
        raise FileError(folder.path, "The ratings table holds no rating.")
    check_all_split(folder, ratings)
    check_unread_files(folder)
    reviews = pl.DataFrame(schema=SCHEMAS["reviews"])
    for table in folder.tables("reviews"):
        rows = read_reviews(folder, table, known, rated_on, outside_reviews)
        if not outside_reviews:
            check_reviewers(table.path, rows, ratings)
        reviews = pl.concat([reviews, rows])
    venues, listings = listed or venues_of(folder, False, ratings["venue"].unique().sort())
    people = pl.concat([ratings.select("person"), reviews.select("person").drop_nulls()])
    people = people.unique(maintain_order=True)
    if is_rated:
        check_scale(ratings["rating"], scale, folder.strict)
    if not ratings["date"].count():
        for table in tables if holdout.kind in (None, "last", "leave_one_out", "nothing") else ():
            check_undated(folder, table)
        if not ratings["order"].count():
            check_repeats(folder, ratings, folder.strict and is_rated)
    sources = listings["source"].unique()
    source = (
        pl.col("source").str.to_lowercase().fill_null(sources[0] if len(sources) == 1 else SOURCE)
    )
    opinions = merged(ratings.select(reviews.columns), reviews, by_day=holdout.kind == "time")
    collection = Collection(
        venues=venues,
        listings=listings,
        reviews=opinions.with_columns(source),
        people=read_people(
            folder, people, year or ratings.select(pl.col("date").dt.year().max()).item()
        ),
        friends=read_friends(folder, people),
        review_scale=rated_on or VISITS,
    )
    folder.check_columns()
    folder.log_roles()
    return collection, ratings.drop("text", "source")


def _check_threshold(ratings: pl.Series, relevant_from: float, negatives: bool) -> None:
    low, high = ratings.sort().gather([0, -1])
    if relevant_from > high or (relevant_from <= low and not negatives):
        raise NeurankError(
            f"The ratings run from {low:g} to {high:g}, so with data.relevant_from="
            f"{relevant_from:g} {'none' if relevant_from > high else 'every one'} is relevant. "
            "Give a rating between them."
        )


def _sampled(ratings: pl.DataFrame, holdout: Holdout, sample: int | None) -> pl.Series | None:
    """A draw of the people who may get a request, unless all are to get one."""
    if sample is None:
        return None
    if ratings["split"].count() and holdout.kind != "nothing":
        active = ratings.filter(split="test")
    else:
        least = 1 if holdout.kind in ("city", "time") else holdout.fewest_ratings
        active = ratings.filter(pl.col("venue").n_unique().over("person") >= least)
    people = active["person"].unique().sort()
    if sample >= len(people):
        return None
    drawn = np.argsort(shuffle_keys(people, seed=holdout.seed), kind="stable")[:sample]
    return people.gather(drawn)
