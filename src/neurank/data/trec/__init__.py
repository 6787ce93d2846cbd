"""A `trec` folder: requests, their venues' attributes and, if judged, qrels."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from neurank.data.collection import CONTEXTS, VenueData
from neurank.data.trec.assembly import assemble, find, required
from neurank.data.trec.requests import RowsByTable, coordinates, read_requests
from neurank.errors import FileError, unknown
from neurank.io.faults import shorten
from neurank.io.records import Record, read_records
from neurank.io.table_file import read_table
from neurank.settings import InputFile, Positive, checked

TREC2015 = str(platformdirs.user_cache_path("neurank") / "trec2015")
"""Where `neurank fetch trec2015` puts the collection."""

VISITORS = (
    ("season", "season_counts", CONTEXTS["season"]),
    ("traveller", "traveler_counts", ("families", "couples", "solo", "business", "friends")),
)

log = logging.getLogger(__name__)


@checked("data")
def read_trec(
    path: InputFile,
    relevant_from: Positive | None = None,
    judged: bool = True,
    sources: Sequence[str] = (),
) -> VenueData:
    """Read requests in the shape of TREC's Contextual Suggestion track.

    Args:
        path: A folder of `requests.jsonl`, `venues.jsonl` and, optionally, `qrels.txt`.
        relevant_from: The lowest relevant label. By default 1 if no label is above 2, else 3. It
            must be given where that would make every candidate relevant, or none.
        judged: Keep only the requests that the qrels judge. False keeps all, without labels.
        sources: Read the venues' attributes from these sources only. By default from all.

    Returns:
        The collection, and its labels if there are qrels.

    Example:
        >>> data = read_trec("my_requests", relevant_from=3)  # doctest: +SKIP
    """
    folder = Path(path).expanduser()
    rows = read_requests(required(folder, "requests"))
    cities = {row["id"]: row for row in rows["cities"] if row["id"]} | _cities(folder)
    venues, seen = required(folder, "venues"), set()
    unknown_cities, named = 0, set[str]()
    for record in read_records(venues):
        if (venue := record.id("id")) in seen:
            raise record.error(f"Venue '{shorten(venue)}' appears twice. Keep one of the two.")
        seen.add(venue)
        city = record.optional_id("city_id")
        unknown_cities += bool(city) and city not in cities and not record.text("city")
        _add_venue(rows, record, cities.get(city, {}), sources)
        named |= record.child("sources").fields.keys()
    for source in sorted(set(sources) - named):
        raise unknown("source in data.sources called", source, sorted(named))
    if unknown_cities:
        message = "%s: %d venues have a city_id that no request or contexts.csv has."
        log.warning(message, venues, unknown_cities)
    return assemble(folder, rows, relevant_from, judged)


@checked("data")
def read_trec2015(
    path: InputFile = TREC2015, judged: bool = True, sources: Sequence[str] = ()
) -> VenueData:
    """Read the TREC 2015 collection.

    Args:
        path: The folder that `neurank fetch trec2015` prepared.
        judged: False reads no labels.
        sources: As for `read_trec`. `["web2015"]` leaves out what was gathered after the track.

    Returns:
        211 requests with 30 candidates each, and their labels.
    """
    if not Path(path).expanduser().exists():
        elsewhere = "" if path == TREC2015 else f" --to {shlex.quote(str(path))}"
        raise FileError(path, f"There is no such folder. Run: neurank fetch trec2015{elsewhere}")
    return read_trec(path, judged=judged, sources=sources)


def _add_venue(
    rows: RowsByTable, record: Record, city: dict[str, str | None], wanted: Sequence[str]
) -> None:
    venue, sources = record.id("id"), record.child("sources")
    places, counted = [coordinates(record)], dict[str, Record]()
    for name in sorted(sources.fields):
        if (source := sources.child(name)).fields and (not wanted or name in wanted):
            _add_source(rows, {"venue": venue, "source": name}, source)
            places.append(coordinates(source))
            counted |= {key: source.child(key) for _, key, _ in VISITORS if source.get(key)}
    rows["visitors"] += [
        {"venue": venue, "facet": facet, "value": v, "count": counted[key].number(v, 0) or 0}
        for facet, key, values in VISITORS
        if key in counted
        for v in values
    ]
    rows["venues"].append(
        {"venue": venue}
        | {key: record.text(key) for key in ("name", "url", "description")}
        | {key: record.text(key) or city.get(key) for key in ("city", "state")}
        | next((place for place in places if None not in place.values()), {})
    )


def _add_source(rows: RowsByTable, ids: dict[str, str], source: Record) -> None:
    rows["listings"].append(
        {
            **ids,
            "categories": source.texts("categories"),
            "keywords": source.texts("keywords"),
            "rating": source.number("rating", 0),
            "rating_count": source.number("review_count", 0),
            "photos": source.number("photos", 0),
            "awards": source.flag("certificate"),
        }
    )
    rows["reviews"] += [
        {
            **ids,
            "person": review.optional_id("person"),
            **review.date("date"),
            "rating": review.number("rating", 1, 5),
            "text": review.text("text"),
        }
        for review in source.children("reviews", "text")
    ]


def _cities(folder: Path) -> dict[str | None, dict[str, str | None]]:
    """The `city` and `state` of each id in `contexts.csv`."""
    if (path := find(folder, "contexts.csv")) is None:
        return {}
    table = read_table(path, expect=("id", "city", "state"))
    ids, names = table.ids(table.need("id")), table.texts(table.need("city"))
    states = table.texts(table.need("state"))
    return {i: {"city": c, "state": s} for i, c, s in zip(ids, names, states, strict=True)}
