"""The profiles of the TREC 2014 Contextual Suggestion track: ratings of example venues."""

import logging
from pathlib import Path

import polars as pl

from neurank.data.collection import SCHEMAS, Collection, VenueData
from neurank.data.holdout import Holdout
from neurank.data.tables.folder import FileNames, Folder
from neurank.data.tables.venues import venues_of
from neurank.data.trec.cues2014 import inferred_listings, with_cities
from neurank.data.trec.requests import NOT_RATED, SCALE
from neurank.errors import FileError
from neurank.io.ids import refuse_near_misses
from neurank.io.table_file import read_table
from neurank.settings import InputFile, checked

log = logging.getLogger(__name__)


@checked("data")
def read_trec2014(
    path: InputFile,
    venues: str | None = None,
    holdout: Holdout | None = None,
    encoding: str = "utf-8",
) -> VenueData:
    """Read the track's ratings of example venues, and hold out some as requests.

    Args:
        path: The folder of `examples*.csv` and `profiles*.csv`.
        venues: A table in the folder with the examples' cities or categories, by default
            `venues.*`. What it does not give is inferred from titles and descriptions.
        holdout: Which ratings to hold out. By default, each city in turn.
        encoding: The encoding of the files.

    Returns:
        The collections without the held-out ratings, and their labels.
    """
    folder = Folder(Path(path), FileNames(venues=venues), encoding=encoding)
    examples = pl.concat(_examples(file, encoding) for file in _files(folder.path, "examples"))
    examples = examples.unique("venue", keep="first", maintain_order=True)
    ratings = pl.concat(
        _ratings(file, encoding, examples["venue"]) for file in _files(folder.path, "profiles")
    )
    given, listings = (pl.DataFrame(schema=SCHEMAS[name]) for name in ("venues", "listings"))
    if folder.paths("venues"):
        given, listings = venues_of(folder, published=False)
        table = folder.paths("venues")[0]
        refuse_near_misses(table, "venue", given["venue"], examples["venue"])
        if not (matched := examples["venue"].is_in(given["venue"].implode()).sum()):
            raise FileError(table, "No venue has the id of an example.")
        log.info("%s describes %d of the %d examples.", table, matched, len(examples))
    if not (listings["categories"].list.len() > 0).any():
        log.warning("The examples' categories are inferred from their titles and descriptions.")
        listings = pl.concat([listings, inferred_listings(examples)], how="diagonal")
    places = given.drop("name", "description", "url")
    examples = with_cities(
        path, examples.join(places, on="venue", how="left", maintain_order="left")
    )
    collection = Collection(venues=examples, listings=listings, reviews=ratings, review_scale=SCALE)
    return (holdout or Holdout(kind="city")).split(collection)


def _files(folder: Path, stem: str) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.name.lower().startswith(stem))
    if not files:
        raise FileError(folder, f"There is no {stem}2014.csv here. Name the track's folder.")
    return files


def _examples(path: Path, encoding: str) -> pl.DataFrame:
    table = read_table(path, expect=["id", "title", "description", "url"], encoding=encoding)
    ids = table.ids(table.need("id"))
    table.refuse(~ids.is_first_distinct(), table.need("id"), "appears twice", "Keep one row.")
    columns = {"name": "title", "description": "description", "url": "url"}
    texts = {key: table.texts(table.need(name)) for key, name in columns.items()}
    return pl.DataFrame({"venue": ids, **texts})


def _ratings(path: Path, encoding: str, examples: pl.Series) -> pl.DataFrame:
    """Each rating is the larger of those for the description and the website."""
    names = ["id", "attraction_id", "description", "website"]
    table = read_table(path, expect=names, encoding=encoding)
    person, venue, *judged = map(table.need, names)
    table.refuse(~table.ids(venue).is_in(examples.implode()), venue, "is not among the examples")
    values = [table.numbers(column) for column in judged]
    for column, value in zip(judged, values, strict=True):
        off = ~value.is_between(SCALE.low, SCALE.high) & (value != NOT_RATED)
        table.refuse(off, column, "is outside the scale of 0 to 4", "Write -1 for no rating.")
    rows = pl.select(
        person=table.ids(person), venue=table.ids(venue), rating=pl.max_horizontal(values)
    )
    rated = rows.filter(pl.col("rating") != NOT_RATED)
    if unrated := len(rows) - len(rated):
        log.info("%s: %d rows rate neither the description nor the website.", path, unrated)
    return rated
