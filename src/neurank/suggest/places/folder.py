"""Write collected places as a `tables` folder."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from neurank.errors import FileError
from neurank.io.atomic import whole_file
from neurank.report.render.spreadsheet import csv_text
from neurank.suggest.places.area import Area
from neurank.suggest.places.collect import Harvest
from neurank.suggest.places.place import Place

SUMMARY = "collected.json"
CREDITS = {
    "osm": "© OpenStreetMap contributors, ODbL",
    "wikivoyage": "Wikivoyage contributors, CC BY-SA",
    "google": "Google Maps. Its terms restrict storing and showing this content.",
}
"""The sources, in the order in which a place takes its id, name, point and URL from them."""
DESCRIBERS = ("wikivoyage", "google", "osm")


def check_folder(out: Path) -> None:
    """Refuse a folder whose tables are not those of an earlier collection."""
    if out.is_file():
        raise FileError(out, "is a file. Give out= a folder.")
    tables = sorted([*out.glob("venues.*"), *out.glob("reviews.*")])
    if tables and not (out / SUMMARY).is_file():
        raise FileError(tables[0], "was not written by collect. Give out= another folder.")


def write_folder(harvest: Harvest, out: Path) -> dict[str, Any]:
    """Write venues.csv, reviews.csv if there are reviews, and the summary, which is returned."""
    check_folder(out)
    venues, reviews = [], []
    for records in harvest.places:
        rows = list(_rows(records, harvest.area))
        venues += rows
        reviews += [
            {"venue": rows[0]["venue"], "source": record.source, **review}
            for record in records
            for review in record.reviews
        ]
    venues.sort(key=lambda row: (row["name"].casefold(), row["venue"], row["source"]))
    sources = Counter(row["source"] for row in venues)
    summary = {
        "collected": datetime.now(UTC).isoformat(timespec="seconds"),
        "area": vars(harvest.area),
        "places": len(harvest.places),
        "sources": dict(sorted(sources.items())),
        "failures": harvest.failures,
        "credits": {source: CREDITS[source] for source in sorted(sources)},
    }
    if harvest.failures and (out / SUMMARY).is_file():
        earlier = Counter(json.loads((out / SUMMARY).read_bytes())["sources"])
        if lost := earlier - sources:
            raise FileError(
                out,
                f"holds more places from {' and '.join(lost)} than this attempt found, and was "
                "left as it is. Try again later, or give out= another folder.",
            )
    texts = {
        SUMMARY: json.dumps(summary, indent=2, ensure_ascii=False) + "\n",
        "venues.csv": csv_text(venues),
        "reviews.csv": csv_text(reviews),
    }
    for name, text in texts.items():
        if text:
            with whole_file(out / name) as draft:
                draft.write_text(text, encoding="utf-8")
        else:
            (out / name).unlink(missing_ok=True)
    return summary


def _rows(records: list[Place], area: Area) -> Iterator[dict[str, Any]]:
    """A row for each source: what the sources agree on, and that source's own figures."""

    def best(field: str, order: tuple[str, ...] = tuple(CREDITS)) -> Any:
        ranked = sorted(records, key=lambda record: order.index(record.source))
        return next((value for record in ranked if (value := getattr(record, field))), None)

    latitude, longitude = best("point") or (None, None)
    for source in sorted({record.source for record in records}):
        own = [record for record in records if record.source == source]
        yield {
            "venue": f"{best('source')}-{best('id')}",
            "name": best("name"),
            "url": best("url"),
            "description": best("description", DESCRIBERS),
            "city": best("city") or area.city,
            "state": area.state if (best("city") or area.city) == area.city else None,
            "latitude": latitude,
            "longitude": longitude,
            "categories": "|".join(dict.fromkeys(c for record in own for c in record.categories)),
            "source": source,
            "rating": own[0].rating,
            "rating_count": own[0].rating_count,
            "photos": own[0].photos,
        }
