"""Build TREC 2015's `venues.jsonl` and `contexts.csv` from the participants' crawls.

The inputs are pinned by checksum, so this code need only suit those very files.
"""

import html
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from neurank.data.trec import VISITORS
from neurank.errors import import_extra
from neurank.io.delimited import read_plain_csv
from neurank.io.records import read_records


def build(folder: Path) -> None:
    """Write both files from `requests.jsonl` and `raw/`."""
    lines = (json.dumps(venue, ensure_ascii=False) + "\n" for venue in _venues(folder))
    (folder / "venues.jsonl").write_bytes("".join(lines).encode())

    places = {row[0]: row[1:] for row in _csv(folder / "raw/contexts2015coordinates.csv")}
    cities = [row + places[row[0]] for row in _csv(folder / "raw/contexts2015.csv")[1:]]
    header = ["id", "city", "state", "lat", "lng"]
    pl.DataFrame(cities, header, orient="row").write_csv(folder / "contexts.csv")


def _venues(folder: Path) -> Iterator[dict[str, Any]]:
    raw = folder / "raw"
    july = {venue.id: venue for venue in _java(raw / "attractions.dat")}
    june = {
        venue.id: venue
        for profile in _java(raw / "profiles.dat")
        for venue in [*profile.candidates, *profile.prefs]
    }
    pages = _csv(raw / "fullBatchCollectionFinal.csv") + _csv(raw / "fullBatchExamplesFinal.csv")
    first_pages = {row[0]: row[2:] for row in reversed(pages) if len(row) == 4}
    listed = _categories(raw / "batchExamplesCategorizedWithId.txt", header=2)
    listed |= _categories(raw / "batchCollectionCategorizedWithId.txt", header=3)

    for venue in sorted(_named(folder / "requests.jsonl")):
        number, city = map(int, venue.split("-")[1:])
        url, title = first_pages.get(venue, ("", ""))
        name = html.unescape(title.strip() or str(july[number].name or "").strip())
        sources = {
            "web2015": {"categories": listed[number]} if number in listed else None,
            "web2016": _web2016(june[number], july[number]),
            "tripadvisor": _tripadvisor(july[number]) or _tripadvisor(june[number]),
        }
        yield {
            "id": venue,
            "name": name or None,
            "url": url.strip() or None,
            "city_id": city,
            "sources": {key: source for key, source in sources.items() if source},
        }


def _named(requests: Path) -> set[str]:
    """The venues that are a candidate or in a history, rated or not."""
    venues = set()
    for request in read_records(requests):
        preferences = request.child("body").child("person").children("preferences", "documentId")
        venues |= {*request.texts("candidates"), *(item.id("documentId") for item in preferences)}
    return venues


def _web2016(june: Any, july: Any) -> dict[str, Any] | None:
    # July's categories must not be used: the assessors' own tags had been merged into them.
    categories = _clean(june.categories)
    rating = round(july.rating or june.rating, 4) or None
    return {"categories": categories, "rating": rating} if categories or rating else None


def _tripadvisor(venue: Any) -> dict[str, Any] | None:
    if venue.numReviews <= 0:
        return None
    source = {"review_count": venue.numReviews, "certificate": venue.certificate}
    for (_, key, values), text in zip(VISITORS, (venue.seasons, venue.travelerTypes), strict=True):
        counts = [int(n) for n in re.findall(r"\((\d+)\)", str(text).replace(",", ""))]
        source[key] = dict(zip(values, counts, strict=True)) if counts else None
    return source


def _categories(path: Path, header: int) -> dict[int, list[str]]:
    """Each venue number's categories, from blocks of a title, that number, and a list."""
    # One title is empty, so a block is found by its number and not by the blank line before it.
    text = path.read_text("utf-8-sig")
    found = {}
    for block in re.findall(r"(?m)^\d{7,8}\n(?:.+\n?)*", text):
        lines = block.splitlines()
        found[int(lines[0])] = _clean(lines[header - 1 :])
    return {number: categories for number, categories in found.items() if categories}


def _clean(categories: Iterable[object]) -> list[str]:
    return sorted({str(category).strip().lower() for category in categories} - {""})


def _csv(path: Path) -> list[list[str]]:
    return [fields for _, fields in read_plain_csv(path)]


def _java(path: Path) -> list[Any]:
    """The values of a serialised Java map. javaobj only parses; it runs no code."""
    with open(path, "rb") as file:
        return list(import_extra("javaobj.v2", "fetch").load(file).values())
