"""The requests of TREC's Contextual Suggestion track, 2015 and 2016."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import polars as pl

from neurank.data.collection import CONTEXTS, SCHEMAS, RatingScale
from neurank.data.labelling import MAX_LIST
from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.records import Record, read_records
from neurank.io.table import Table

RowsByTable = dict[str, list[dict[str, Any]]]
"""The rows of a collection's tables, by table."""

SCALE = RatingScale(0, 4)
NOT_RATED = -1
MAX_AGE = 120
GENDERS = {
    **dict.fromkeys(("f", "female", "woman", "w", "fem", "girl", "feminine"), "female"),
    **dict.fromkeys(("m", "male", "man", "boy", "masculine"), "male"),
    **dict.fromkeys(("other", "x", "nonbinary", "non binary"), "other"),
}
SYNONYMS = {"fall": "autumn", "solo": "alone", "vacation": "holiday", "weekend": "weekend trip"}

log = logging.getLogger(__name__)


def read_requests(path: Path) -> RowsByTable:
    """Rows of `requests`, `people`, `history` and `candidates`, and of the `cities` named."""
    rows: RowsByTable = defaultdict(list)
    queries: set[str] = set()
    notes: Counter[str] = Counter()
    for request in read_records(path):
        query, body = request.id("id"), request.child("body")
        if query in queries:
            raise request.error(f"Request '{shorten(query)}' appears twice. Keep one of the two.")
        queries.add(query)
        person, location = body.child("person"), body.child("location")
        who = {"person": person.optional_id("id") or f"request-{query}"}
        city = {"city": location.text("name"), "state": location.text("state")}
        context = {name: _context(body, name, notes) for name in CONTEXTS}
        offered = _candidates(request)
        ratings = _ratings(person)
        for venue in offered & ratings.keys():
            notes["ratings of a request's own candidates are left out of its history"] += 1
            del ratings[venue]
        rows["requests"].append({"query": query, **who, **city, **coordinates(location), **context})
        rows["cities"].append({"id": location.optional_id("id"), **city})
        gender = GENDERS.get(_words(person.text("gender")))
        rows["people"].append({**who, "age": _age(person), "gender": gender})
        rows["candidates"] += [{"query": query, "venue": venue} for venue in offered]
        rows["history"] += [{"query": query, "venue": v, **rest} for v, rest in ratings.items()]
    for note, count in notes.most_common(5):
        log.warning("%s: %d %s.", path, count, note)
    return rows


def coordinates(place: Record) -> dict[str, float | None]:
    """`latitude` and `longitude`, which TREC calls `lat` and `lng`."""
    short = place.get("latitude") is None
    return {
        "latitude": place.number("lat" if short else "latitude", -90, 90),
        "longitude": place.number("lng" if short else "longitude", -180, 180),
    }


def as_tables(rows: RowsByTable, date_format: str | None = None) -> dict[str, pl.DataFrame]:
    """A collection's tables. What several rows say of one person is merged."""
    unparsed = {"date": pl.String(), "file": pl.String(), "line": pl.Int64()}
    schemas = {**SCHEMAS, "reviews": {**SCHEMAS["reviews"], **unparsed}}
    tables = {name: pl.DataFrame(rows.get(name, []), schema) for name, schema in schemas.items()}
    reviews = tables["reviews"]
    source = Table("", reviews, reviews["line"], date_format=date_format, files=reviews["file"])
    tables["reviews"] = reviews.with_columns(source.dates("date")).drop("file", "line")
    tables["people"] = tables["people"].group_by("person").max()
    return tables


def _candidates(request: Record) -> set[str]:
    """A 2016 candidate's tags come from the track's assessors, so they are not read."""
    if isinstance(given := request.get("candidates"), list) and len(given) > MAX_LIST:
        raise request.error(f"It has over {MAX_LIST:,} candidates, the limit. Keep the best ones.")
    listed = Counter(item.id("documentId") for item in request.children("candidates", "documentId"))
    if not listed:
        raise request.error("The request has no 'candidates'. List the venues to rank.")
    venue, count = listed.most_common(1)[0]
    if count > 1:
        raise request.error(f"Candidate '{shorten(venue)}' appears twice. Keep one of the two.")
    return set(listed)


def _ratings(person: Record) -> dict[str, dict[str, Any]]:
    """The rating and tags of each rated venue. Of repeated ratings the last counts."""
    ratings = {}
    for item in person.children("preferences", "documentId"):
        venue = item.id("documentId")
        if "rating" not in item.fields:
            raise item.error(f"'rating' is missing for '{shorten(venue)}'. Give -1 for no rating.")
        if item.number("rating") not in (None, NOT_RATED):
            rating = item.number("rating", SCALE.low, SCALE.high)
            ratings[venue] = {"rating": rating, "tags": item.texts("tags")}
    return ratings


def _age(person: Record) -> float | None:
    try:
        return person.number("age", 1, MAX_AGE)
    except FileError:
        return None


def _context(body: Record, name: str, notes: Counter[str]) -> str | None:
    value = _words(body.text(name))
    value = SYNONYMS.get(value, value)
    if value in CONTEXTS[name]:
        return value
    if value:
        known = ", ".join(CONTEXTS[name])
        notes[f"requests' {name} '{shorten(value)}' counts as missing; choose from {known}"] += 1
    return None


def _words(text: str | None) -> str:
    return " ".join((text or "").lower().replace("_", " ").replace("-", " ").strip(". ").split())
