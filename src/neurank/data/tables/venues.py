"""Tables of venues, and of their categories."""

import logging
from pathlib import Path

import polars as pl

from neurank.data.collection import SCHEMAS, Collection, RatingScale
from neurank.data.matching import check_match
from neurank.data.tables.folder import Folder
from neurank.data.tables.sheet import Sheet
from neurank.errors import FileError
from neurank.settings import InputFile

SOURCE = "tables"
"""The source of what does not name its own."""

log = logging.getLogger(__name__)


def read_venues(
    path: InputFile, encoding: str = "utf-8", decimal: str | None = None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read a folder that has only venues, with the ratings that their sources publish.

    Args:
        path: A folder with a `venues` table, and perhaps one of `categories`.
        encoding: The encoding of text files.
        decimal: `point` or `comma`, where the numbers leave it open.

    Returns:
        The `venues` and `listings` tables of a `Collection`.
    """
    return venues_of(Folder(Path(path), encoding=encoding, decimal=decimal), published=True)


def read_places(folder: Folder, scale: RatingScale, strict: bool = True) -> Collection:
    """A `tables` folder with nothing held out: its venues, and any ratings and reviews.

    Unless `strict`, a bad row is reported and left out, in place of an error.
    """
    folder.strict = strict
    venues, listings = venues_of(folder, published=True)
    listed_in = folder.file_names("venues")
    parts = [pl.DataFrame(schema=SCHEMAS["reviews"])]
    for table in (*folder.tables("ratings"), *folder.tables("reviews")):
        texts = dict.fromkeys(("person", "text", "source"), "texts")
        columns = folder.optional(table, **texts, rating="numbers", date="dates")
        rows = pl.DataFrame({"venue": table.ids(folder.need(table, "venue")), **columns})
        check_match(table.path, rows.select("venue"), venues.select("venue"), listed_in)
        if others := len(rows.join(venues, on="venue", how="anti")):
            log.warning("%s: %d of %d rows are of unknown items.", table.path, others, len(rows))
        if column := folder.find(table, "rating"):
            beyond = ~rows["rating"].is_between(scale.low, scale.high).fill_null(True)
            problem = f"is outside the scale of {scale.low:g} to {scale.high:g}"
            remedy = "Set data.scale.low and data.scale.high"
            table.leave_out(beyond, column, problem, remedy)
        parts.append(table.usable(rows))
    folder.check_columns()
    reviews = pl.concat(parts, how="diagonal")
    # A rating and its review may be in two tables.
    signed = reviews.drop_nulls("person").sort("date", "rating", "text").group_by("venue", "person")
    reviews = pl.concat(
        [signed.agg(pl.all().drop_nulls().last()), reviews.filter(pl.col("person").is_null())],
        how="diagonal",
    )
    return Collection(
        venues=venues, listings=listings, reviews=reviews, scale=scale, review_scale=scale
    )


def venues_of(
    folder: Folder, published: bool, rated: pl.Series | None = None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`venues` and `listings`. A venue may have a row for each source that lists it.

    The `rated` ids stand in for a table of venues, if the folder has none.
    """
    tables = folder.tables("venues", required=rated is None)
    parts = [_venue_rows(folder, table, published) for table in tables]
    bare = pl.DataFrame({"venue": rated}).with_columns(source=pl.lit(SOURCE))
    rows = pl.concat(parts, how="diagonal") if parts else bare
    if rows.is_empty():
        raise FileError(tables[0].path, "The table has no rows.")
    rows = pl.concat(
        [pl.DataFrame(schema=SCHEMAS["venues"] | SCHEMAS["listings"]), rows], how="diagonal"
    )
    rows = rows.unique(["venue", "source"], keep="first", maintain_order=True)
    venues = (
        rows.sort("venue", "source")
        .group_by("venue", maintain_order=True)
        .agg(pl.col(list(SCHEMAS["venues"])[1:]).drop_nulls().first())
    )
    listings = rows.select(*SCHEMAS["listings"])
    for table in folder.tables("categories"):
        listings = _with_categories(folder, table, listings)
    return venues, listings


def _venue_rows(folder: Folder, table: Sheet, published: bool) -> pl.DataFrame:
    venue = folder.need(table, "venue", "id")
    texts = dict.fromkeys(("name", "url", "description", "city", "state", "source"), "texts")
    numbers = dict.fromkeys(("latitude", "longitude", "photos"), "numbers")
    columns = folder.optional(table, **texts, **numbers, categories="lists", keywords="lists")
    for key, limit in {"latitude": 90, "longitude": 180}.items():
        if key in columns:
            beyond = columns[key].abs() > limit
            remedy = "Give degrees, and check that latitude and longitude are not swapped."
            table.refuse(beyond, folder.need(table, key), f"is beyond {limit}", remedy)
    if published:
        figures = {"rating": ("rating", "stars"), "rating_count": ("rating_count", "review_count")}
        found = {key: column for key, names in figures.items() if (column := table.find(*names))}
        columns |= {key: table.numbers(column) for key, column in found.items()}
    rows = pl.DataFrame({"venue": table.ids(venue), **columns})
    rows = rows.with_columns(
        source=pl.coalesce(pl.lit(columns.get("source")), pl.lit(SOURCE)).str.to_lowercase()
    )
    rival = rows.select(~pl.struct("venue", "source").is_first_distinct()).to_series()
    if rival.any():
        differs = rival & rows.hash_rows().is_first_distinct()
        remedy = "Give an item one row, and its categories as a list or in a categories table."
        table.refuse(differs, venue, "has two different rows", remedy)
    return table.usable(rows)


def _with_categories(folder: Folder, table: Sheet, listings: pl.DataFrame) -> pl.DataFrame:
    """Add a table's categories, one per row, to every listing of their venue."""
    column = folder.need(table, "categories")
    nested = table.rows[column].dtype.is_nested()
    pairs = pl.DataFrame(
        {
            "venue": table.ids(folder.need(table, "venue", "id")),
            "more": table.lists(column) if nested else table.texts(column),
        }
    )
    pairs = table.usable(pairs).explode("more") if nested else table.usable(pairs)
    venues = listings.select("venue").unique(maintain_order=True)
    listed_in = folder.file_names("venues") or "the ratings table"
    matched = check_match(table.path, pairs.select("venue"), venues, listed_in)
    log.info("%s covers %s of %s items.", table.path, f"{matched:,}", f"{len(venues):,}")
    more = pairs.drop_nulls().group_by("venue").agg("more")
    both = pl.concat_list(pl.col("categories").fill_null([]), pl.col("more").fill_null([]))
    return (
        listings.join(more, on="venue", how="left", maintain_order="left")
        .with_columns(categories=both.list.unique().list.sort())
        .drop("more")
    )
