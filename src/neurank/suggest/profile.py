"""One person's rated places, as a request for every other place of a collection."""

import difflib
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.data.collection import Collection, RatingScale, VenueData
from neurank.data.matching import respelled
from neurank.data.tables.folder import SYNONYMS
from neurank.errors import FileError, NeurankError, listing, unknown
from neurank.io.table import Table
from neurank.io.table_file import read_table
from neurank.suggest.text import name_key, one_line
from neurank.suggest.venue import category_key

_NAMES = {key: [*SYNONYMS[key]] for key in ("person", "venue", "name", "city", "categories")}
_NAMES["venue"].append("id")
_RATING = ("rating", "stars", "score")

log = logging.getLogger(__name__)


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
            raise unknown("city with unrated items called", city, cities)
        candidates = candidates.filter(pl.col("city").is_in(same))
    if candidates.is_empty():
        raise NeurankError(f"{path} rates everything, so nothing is left to suggest.")
    where = candidates.select(
        pl.col("city", "state").drop_nulls().mode().sort().first(),
        pl.col("latitude", "longitude").median(),
    )
    query = pl.lit(context or "_".join((where["city"].item() or "1").split()))
    elsewhere = rated.filter(~pl.col("venue").is_in(list(known))).select("venue", "categories")
    _check_categories(path, elsewhere["categories"], places, len(rated))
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


def _check_categories(path: str | Path, given: pl.Series, places: Collection, rated: int) -> None:
    """A category that no place has says nothing, and is often just spelled another way.

    `given` has the categories of the places from elsewhere, among `rated` ratings in all.
    """
    used = places.listings["categories"].explode().drop_nulls().unique().sort().to_list()
    keys, unlisted = set(map(category_key, used)), []
    for name in given.explode().drop_nulls().unique().sort():
        if category_key(name) not in keys:
            nearest = difflib.get_close_matches(name.lower(), used, n=1)
            unlisted.append(name + (f" (try {nearest[0]})" if nearest else ""))
    unused = sum(keys.isdisjoint(map(category_key, names)) for names in given)
    problem = f"nothing is listed under {one_line(listing(unlisted, 10))}."
    if unused == rated:
        remedy = f"Use the data's categories: {one_line(listing(used, 20)) or 'it has none'}."
        raise FileError(path, f"No rating can be used, as {problem} {remedy}")
    if unlisted:
        log.warning("%s: %s %d of %d ratings match no category.", path, problem, unused, rated)


def _person(table: Table) -> str:
    if not (column := table.find(*_NAMES["person"])):
        return Path(table.path).name.partition(".")[0].replace(" ", "_") or "me"
    people = table.ids(column)
    table.refuse(people != people[0], column, "is a second person", "A profile holds one.")
    return str(people[0])


def _rated(table: Table, places: Collection) -> tuple[pl.DataFrame, set[str]]:
    """Each usable row's `venue`, `rating` and `categories`, and the places that the rows name."""
    label, rows = table.need(*_NAMES["name"], *_NAMES["venue"]), _rows(table, places.scale)
    found = _matches(table, rows, places.venues)
    # Every branch of a chain counts as known, and one of them carries the rating.
    carrier = pl.Series([next(iter(venues), None) for venues in found], dtype=pl.String)
    lost = carrier.is_null() & (rows["categories"].list.len().fill_null(0) == 0)
    scored = rows["rating"].is_not_null()
    if lost.any():
        names = {name_key(name): name for name in places.venues["name"].drop_nulls()}
        first = rows.filter(lost).row(0, named=True)
        nearest = difflib.get_close_matches(name_key(first["name"] or first["venue"]), names, n=1)
        hint = f"Did you mean {one_line(names[nearest[0]])}? " if nearest else ""
        remedy = f"{hint}Use the data's id or name, or give the row its categories."
        fault = table.fault(lost, label, "is not in the data", remedy)
        if 2 * (lost & scored).sum() > scored.sum():
            raise fault
        log.warning("%s Until then it is left out.", fault)
    elsewhere = pl.format("profile row {}", pl.int_range(pl.len()))
    rated = rows.with_columns(venue=pl.coalesce(carrier, elsewhere)).filter(scored & ~lost)
    if rated.is_empty():
        raise FileError(table.path, "It rates nothing. Add rows with a name and a rating.")
    matched = carrier.filter(scored).count()
    summary = "%s: %d of %d ratings are of items in the data, and %d count by their categories."
    log.info(summary, table.path, matched, scored.sum(), len(rated) - matched)
    rated = rated.unique("venue", keep="last", maintain_order=True)
    return rated, {venue for venues in found for venue in venues}


def _matches(table: Table, rows: pl.DataFrame, venues: pl.DataFrame) -> list[list[str]]:
    """For each row, the place with its id, or else the places with its name in its city."""
    names, namesakes = dict(venues["venue", "name"].rows()), defaultdict(list)
    for venue, name, town in venues.drop_nulls("name")["venue", "name", "city"].rows():
        namesakes[name_key(name)].append((venue, name_key(town or "")))
    found, contradicted = [], []
    for venue, name, city in rows["venue", "name", "city"].rows():
        same = namesakes.get(name_key(name or venue), [])
        near = [other for other, town in same if not (city and town) or name_key(city) == town]
        found.append([venue] if venue in names else near)
        ours, theirs = (set(name_key(text or "").split()) for text in (names.get(venue), name))
        contradicted.append(bool(ours and theirs) and not ours & theirs)
    if column := table.find(*_NAMES["venue"]):
        problem, remedy = "is the id of an item with another name", "Correct it, or leave it out."
        table.refuse(pl.Series(contradicted, dtype=pl.Boolean), column, problem, remedy)
        unmatched = pl.Series([not matches for matches in found], dtype=pl.Boolean)
        spellings = respelled(rows.filter(unmatched).select("venue"), venues.select("venue"))
        for given, known in spellings.rows()[:1]:
            problem = f"is spelled '{one_line(known)}' in the data"
            raise table.fault(rows["venue"] == given, column, problem, "Spell the ids alike.")
    return found


def _rows(table: Table, scale: RatingScale) -> pl.DataFrame:
    """`rating`, `categories`, and `venue`, `name` and `city`, which are empty where not given."""
    rating = table.need(*_RATING)
    ratings = table.numbers(rating)
    problem = f"is outside the data's scale of {scale.low:g} to {scale.high:g}"
    table.refuse(~ratings.is_between(scale.low, scale.high), rating, problem, "Rate on that scale.")
    found = {key: table.find(*_NAMES[key]) for key in ("venue", "name", "city")}
    texts = {key: table.texts(column) for key, column in found.items() if column}
    if ids := found["venue"]:
        texts["venue"] = table.optional_ids(ids)
    kinds = table.find(*_NAMES["categories"])
    return ratings.to_frame("rating").with_columns(
        categories=table.lists(kinds) if kinds else pl.lit(None, pl.List(pl.String)),
        **{key: texts[key].fill_null("") if key in texts else pl.lit("") for key in found},
    )
