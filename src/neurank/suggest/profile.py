"""One person's rated places, as a request for every other place of a collection."""

import difflib
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.data.collection import SCHEMAS, Collection, RatingScale, VenueData
from neurank.data.tables.folder import SYNONYMS, Folder
from neurank.data.tables.venues import venues_of
from neurank.errors import FileError, NeurankError, listing, unknown
from neurank.io.table import Table
from neurank.io.table_file import read_table
from neurank.suggest.text import name_key, one_line
from neurank.suggest.venue import category_key

_NAMES = {key: SYNONYMS[key].split() for key in ("person", "venue", "name", "city", "categories")}
_NAMES["venue"].append("id")
_RATING = ("rating", "stars", "score")

log = logging.getLogger(__name__)


def read_places(folder: Folder, scale: RatingScale) -> Collection:
    """A `tables` folder with nothing held out: its venues, and any ratings and reviews."""
    venues, listings = venues_of(folder, published=True)
    parts = [pl.DataFrame(schema=SCHEMAS["reviews"])]
    for table in (*folder.tables("ratings"), *folder.tables("reviews")):
        texts = dict.fromkeys(("person", "text", "source"), "texts")
        columns = folder.optional(table, **texts, rating="numbers", date="dates")
        parts.append(pl.DataFrame({"venue": table.ids(folder.need(table, "venue")), **columns}))
    reviews = pl.concat(parts, how="diagonal")
    # A rating and its review may stand in two tables.
    signed = reviews.drop_nulls("person").sort("date", "rating", "text").group_by("venue", "person")
    reviews = pl.concat(
        [signed.agg(pl.all().drop_nulls().last()), reviews.filter(pl.col("person").is_null())],
        how="diagonal",
    )
    return Collection(
        venues=venues, listings=listings, reviews=reviews, scale=scale, review_scale=scale
    )


def request_for(
    path: str | Path,
    places: Collection,
    city: str | None = None,
    context: str | None = None,
    encoding: str = "utf-8",
) -> VenueData:
    """The request of the person whose ratings the table at `path` holds.

    Its candidates are the places that they have not rated, in `city` if one is given. Its id is
    `context`, or else the name of the city that has most candidates.
    """
    expected = [*_RATING, *(name for names in _NAMES.values() for name in names)]
    table = read_table(path, expect=expected, encoding=encoding)
    rated, known = _rated(table, places)
    candidates = places.venues.filter(~pl.col("venue").is_in(list(known)))
    if city is not None:
        cities = candidates["city"].drop_nulls().unique().sort().to_list()
        if not (same := [name for name in cities if name_key(name) == name_key(city)]):
            raise unknown("city with unrated places called", city, cities)
        candidates = candidates.filter(pl.col("city").is_in(same))
    if candidates.is_empty():
        raise NeurankError(f"{path} rates every place, so none is left to suggest.")
    where = candidates.select(
        pl.col("city", "state").drop_nulls().mode().sort().first(),
        pl.col("latitude", "longitude").median(),
    )
    query = pl.lit(context or "_".join((where["city"].item() or "1").split()))
    elsewhere = rated.filter(~pl.col("venue").is_in(list(known))).select("venue", "categories")
    _check_categories(path, elsewhere["categories"], places.listings["categories"])
    sources = pl.DataFrame({"source": places.sources})
    listings = pl.concat([places.listings, elsewhere.join(sources, how="cross")], how="diagonal")
    request = replace(
        places,
        listings=listings,
        requests=where.with_columns(query=query, person=pl.lit(_person(table))),
        history=rated.select("venue", "rating", query=query),
        candidates=candidates.select("venue", query=query),
    )
    return VenueData([request])


def _check_categories(path: str | Path, given: pl.Series, listed: pl.Series) -> None:
    """A category that no place has says nothing, and is often just spelled another way."""
    used, named = (lists.explode().drop_nulls().unique().sort() for lists in (listed, given))
    keys, idle = set(map(category_key, used)), []
    for name in named:
        if category_key(name) not in keys:
            nearest = difflib.get_close_matches(name.lower(), used.to_list(), n=1)
            idle.append(name + (f" (try {nearest[0]})" if nearest else ""))
    if idle:
        log.warning("%s: no place is listed under %s.", path, one_line(listing(idle, 10)))


def _person(table: Table) -> str:
    if not (column := table.find(*_NAMES["person"])):
        return Path(table.path).name.partition(".")[0].replace(" ", "_") or "me"
    people = table.ids(column)
    table.refuse(people != people[0], column, "is a second person", "A profile holds one.")
    return str(people[0])


def _rated(table: Table, places: Collection) -> tuple[pl.DataFrame, set[str]]:
    """Each usable row's `venue`, `rating` and `categories`, and the places that the rows name."""
    label, rows = table.need(*_NAMES["name"], *_NAMES["venue"]), _rows(table, places.scale)
    ids, namesakes = set(places.venues["venue"]), defaultdict(list)
    for venue, name, town in places.venues.drop_nulls("name")["venue", "name", "city"].rows():
        namesakes[name_key(name)].append((venue, name, name_key(town or "")))

    def matches(venue: str, name: str, city: str) -> list[str]:
        same = namesakes.get(name_key(name or venue), [])
        near = [found for found, _, town in same if not (city and town) or name_key(city) == town]
        return [venue] if venue in ids else near

    found = [matches(*row) for row in rows["venue", "name", "city"].rows()]
    # Every branch of a chain counts as known, and one of them carries the rating.
    carrier = pl.Series([next(iter(venues), None) for venues in found], dtype=pl.String)
    lost = carrier.is_null() & (rows["categories"].list.len().fill_null(0) == 0)
    if lost.any():
        nearest = difflib.get_close_matches(name_key(rows.filter(lost)["name"][0]), namesakes, n=1)
        hint = f"Did you mean {one_line(namesakes[nearest[0]][0][1])}? " if nearest else ""
        remedy = f"{hint}Give a place from elsewhere its categories, or it is left out."
        fault = table.fault(lost, label, "is not among the places", remedy)
        if lost.all():
            raise fault
        log.warning("%s", fault)
    elsewhere = pl.format("profile row {}", pl.int_range(pl.len()))
    rated = rows.with_columns(venue=pl.coalesce(carrier, elsewhere)).filter(~lost)
    rated = rated.drop_nulls("rating").unique("venue", keep="last", maintain_order=True)
    if rated.is_empty():
        raise FileError(table.path, "It rates no place. Add rows with a name and a rating.")
    return rated, {venue for venues in found for venue in venues}


def _rows(table: Table, scale: RatingScale) -> pl.DataFrame:
    """`rating`, `categories`, and `venue`, `name` and `city`, which are empty where not given."""
    rating = table.need(*_RATING)
    ratings = table.numbers(rating)
    problem = f"is outside the data's scale of {scale.low:g} to {scale.high:g}"
    table.refuse(~ratings.is_between(scale.low, scale.high), rating, problem, "Rate on that scale.")
    found = {key: table.find(*_NAMES[key]) for key in ("venue", "name", "city")}
    kinds = table.find(*_NAMES["categories"])
    return ratings.to_frame("rating").with_columns(
        categories=table.lists(kinds) if kinds else pl.lit(None, pl.List(pl.String)),
        **{k: table.texts(c).fill_null("") if c else pl.lit("") for k, c in found.items()},
    )
