"""Write collected places as a `tables` folder."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from neurank.errors import FileError
from neurank.io.atomic import whole_file
from neurank.io.checksums import file_digest
from neurank.report.render.spreadsheet import csv_text
from neurank.suggest.places.area import Area
from neurank.suggest.places.collect import CollectedPlaces
from neurank.suggest.places.place import Place

SUMMARY, VENUES, REVIEWS = FILES = "collected.json", "venues.csv", "reviews.csv"
CREDITS = {
    "osm": "© OpenStreetMap contributors, ODbL",
    "wikivoyage": "Wikivoyage contributors, CC BY-SA",
    "google": "Google Maps. Its terms restrict storing and showing this content.",
}
"""The sources, in the order in which a place takes its id, name, point and URL from them."""
DESCRIPTION_ORDER = ("wikivoyage", "google", "osm")


class CollectSummary(BaseModel):
    """The content of `collected.json`."""

    collected: str
    area: Area
    places: int
    sources: dict[str, int]
    """The number of places that each source lists."""
    failures: dict[str, int]
    credits: dict[str, str]
    sha256: dict[str, str] = {}
    """The digest of each table as it was written, which tells it from a user's own."""


def check_folder(out: Path, replacing: tuple[str, ...] = ()) -> None:
    """Refuse a folder of somebody else's tables, or one in which `replacing` would lose a file."""
    if out.is_file():
        raise FileError(out, "is a file. Give out= a folder.")
    tables = sorted([*out.glob("venues.*"), *out.glob("reviews.*")])
    if tables and not (out / SUMMARY).is_file():
        raise FileError(tables[0], "was not written by collect. Give out= another folder.")
    for name in replacing:
        if (out / name).exists() and not _is_as_written(out, name):
            raise FileError(
                out / name,
                "was not written by collect, or has been changed since. "
                "Move it away, or give out= another folder.",
            )


def write_folder(collected: CollectedPlaces, out: Path) -> CollectSummary:
    """Write venues.csv, reviews.csv if there are reviews, and the summary, which is returned."""
    venues, reviews = [], []
    for records in collected.places:
        rows = list(_rows(records, collected.area))
        venues += rows
        reviews += [
            {"venue": rows[0]["venue"], "source": record.source, **review}
            for record in records
            for review in record.reviews
        ]
    venues.sort(key=lambda row: (row["name"].casefold(), row["venue"], row["source"]))
    sources = Counter(row["source"] for row in venues)
    texts = {VENUES: csv_text(venues), REVIEWS: csv_text(reviews)}
    tables = {name: text.encode() for name, text in texts.items() if text}
    summary = CollectSummary(
        collected=datetime.now(UTC).isoformat(timespec="seconds"),
        area=collected.area,
        places=len(collected.places),
        sources=dict(sorted(sources.items())),
        failures=collected.failures,
        credits={source: CREDITS[source] for source in sorted(sources)},
        sha256={name: hashlib.sha256(table).hexdigest() for name, table in tables.items()},
    )
    # A table that comes out the same loses nothing, and shows that a damaged summary is ours.
    changed = tuple(name for name, new in summary.sha256.items() if _digest(out / name) != new)
    check_folder(out, changed and (*changed, SUMMARY))
    earlier = _read_summary(out)
    if earlier and collected.failures and (lost := Counter(earlier.sources) - sources):
        raise FileError(
            out,
            f"holds more places from {' and '.join(lost)} than this attempt found, and was "
            "left as it is. Try again later, or give out= another folder.",
        )
    outdated = not reviews and _is_as_written(out, REVIEWS)
    files = tables | {SUMMARY: f"{summary.model_dump_json(indent=2)}\n".encode()}
    with ExitStack() as drafts:  # No file is replaced until all are written.
        for name, content in files.items():
            drafts.enter_context(whole_file(out / name)).write_bytes(content)
    if outdated:
        (out / REVIEWS).unlink()
    return summary


def _read_summary(out: Path) -> CollectSummary | None:
    try:
        return CollectSummary.model_validate_json((out / SUMMARY).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _is_as_written(out: Path, name: str) -> bool:
    if (summary := _read_summary(out)) is None:
        return False
    return name == SUMMARY or summary.sha256.get(name, "") == _digest(out / name)


def _digest(file: Path) -> str | None:
    return file_digest(file) if file.is_file() else None


def _rows(records: list[Place], area: Area) -> Iterator[dict[str, Any]]:
    """A row for each source: what the sources agree on, and that source's own figures."""

    def best(field: str, order: tuple[str, ...] = tuple(CREDITS)) -> Any:
        ranked = sorted(records, key=lambda record: order.index(record.source))
        return next((value for record in ranked if (value := getattr(record, field))), None)

    latitude, longitude = best("point") or (None, None)
    city = best("city") or area.city_at(best("point"))
    for source in sorted({record.source for record in records}):
        own = [record for record in records if record.source == source]
        yield {
            "venue": f"{best('source')}-{best('id')}",
            "name": best("name"),
            "url": best("url"),
            "description": best("description", DESCRIPTION_ORDER),
            "city": city,
            "state": area.state if city == area.city else None,
            "latitude": latitude,
            "longitude": longitude,
            "categories": "|".join(dict.fromkeys(c for record in own for c in record.categories)),
            "source": source,
            "rating": own[0].rating,
            "rating_count": own[0].rating_count,
            "photos": own[0].photos,
        }
