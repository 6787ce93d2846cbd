"""A `trec` folder: requests, their venues' attributes and, if judged, qrels."""

import logging
import shlex
from pathlib import Path
from typing import Any

import polars as pl
import pooch

from neurank.data.collection import CONTEXTS, Collection, VenueData
from neurank.data.ranking_set import LabelScale
from neurank.data.trec.requests import SCALE, RowsByTable, as_tables, coordinates, read_requests
from neurank.errors import FileError, NeurankError
from neurank.io.faults import shorten
from neurank.io.records import Record, read_records
from neurank.io.table_file import read_table
from neurank.io.trec_files import read_qrels

TREC2015 = str(pooch.os_cache("neurank") / "trec2015")
"""Where `neurank fetch trec2015` puts the collection."""

VISITORS = (
    ("season", "season_counts", CONTEXTS["season"]),
    ("traveller", "traveler_counts", ("families", "couples", "solo", "business", "friends")),
)

log = logging.getLogger(__name__)


def read_trec(
    path: str | Path, relevant_from: float | None = None, judged: bool = True
) -> VenueData:
    """Read `requests.jsonl`, `venues.jsonl` and, if there is one, `qrels.txt`.

    `relevant_from` is the lowest relevant label: by default 1 if no label is above 2, else 3.
    With qrels only the judged requests are kept; `judged=False` keeps all, without labels.
    """
    folder = Path(path).expanduser()
    rows = read_requests(required(folder, "requests"))
    cities = {row["id"]: row for row in rows["cities"] if row["id"]} | _cities(folder)
    venues, seen = required(folder, "venues"), set()
    for record in read_records(venues):
        if (venue := record.id("id")) in seen:
            raise record.error(f"Venue '{shorten(venue)}' appears twice. Keep one of the two.")
        seen.add(venue)
        _add_venue(rows, record, cities.get(record.text("city_id"), {}))
    return assemble(folder, rows, relevant_from, judged)


def read_trec2015(path: str = TREC2015, judged: bool = True) -> VenueData:
    """Read the TREC 2015 collection that `neurank fetch trec2015` prepares."""
    if not Path(path).expanduser().exists():
        elsewhere = "" if path == TREC2015 else f" --to {shlex.quote(str(path))}"
        raise FileError(path, f"There is no such folder. Run: neurank fetch trec2015{elsewhere}")
    return read_trec(path, judged=judged)


def required(folder: Path, stem: str) -> Path:
    """The folder's JSON file of this name."""
    if not folder.is_dir():
        raise FileError(folder, "This is not a folder. Name the one that holds requests.jsonl.")
    if found := _find(folder, f"{stem}.jsonl", f"{stem}.json"):
        return found
    raise FileError(folder, f"There is no {stem}.jsonl here. Add it, or check data.path.")


def assemble(
    folder: Path, rows: RowsByTable, relevant_from: float | None, judged: bool
) -> VenueData:
    """Join the rows that were read with the folder's qrels."""
    tables: dict[str, Any] = as_tables(rows)
    named = pl.concat([tables["history"]["venue"], tables["candidates"]["venue"]]).unique()
    if unknown := (~named.is_in(tables["venues"]["venue"].implode())).sum():
        log.warning(
            "%d of the %d venues that requests name have no attributes.", unknown, len(named)
        )
    asked = tables["candidates"].join(tables["requests"], on="query")
    tables["reviews"] = tables["reviews"].join(asked, on=["person", "venue"], how="anti")
    qrels = _find(folder, "qrels.txt") if judged else None
    if qrels is None:
        return VenueData([Collection(**tables, scale=SCALE)])

    labels = read_qrels(qrels).join(tables["requests"], on="query", how="semi")
    if labels.join(asked, left_on=["query", "document"], right_on=["query", "venue"]).is_empty():
        raise FileError(qrels, "It judges no candidate of these requests. Check that ids match.")
    if unjudged := len(tables["requests"]) - labels["query"].n_unique():
        log.warning("%d unjudged requests are left out; data.judged=false keeps them.", unjudged)
        for name in ("requests", "history", "candidates"):
            tables[name] = tables[name].join(labels, on="query", how="semi")
    if negative := (labels["label"] < 0).sum():
        log.info("%d negative labels count as not relevant.", negative)
    scale = _scale(float(labels["label"].to_numpy().max()), relevant_from)
    return VenueData([Collection(**tables, scale=SCALE)], labels.sort("query", "document"), scale)


def _scale(top: float, relevant_from: float | None) -> LabelScale:
    if relevant_from is None:
        relevant_from = 1 if top <= 2 else 3
        if top > 1:
            message = "Labels reach %g and are relevant from %g; data.relevant_from changes that."
            log.info(message, top, relevant_from)
    elif not isinstance(relevant_from, int | float) or not 0 < relevant_from <= max(top, 1):
        raise NeurankError(f"Set data.relevant_from above 0 and at most the top label, {top:g}.")
    return LabelScale(relevant_from, max(top, 1))


def _add_venue(rows: RowsByTable, record: Record, city: dict[str, str | None]) -> None:
    venue, sources = record.id("id"), record.child("sources")
    places, counted = [coordinates(record)], dict[str, Record]()
    for name in sorted(sources.fields):
        if (source := sources.child(name)).fields:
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
            "person": review.text("person"),
            "date": review.date("date"),
            "rating": review.number("rating", 1, 5),
            "text": review.text("text"),
        }
        for review in source.children("reviews", "text")
    ]


def _cities(folder: Path) -> dict[str | None, dict[str, str | None]]:
    """The `city` and `state` of each id in `contexts.csv`."""
    if (path := _find(folder, "contexts.csv")) is None:
        return {}
    table = read_table(path, expect=("id", "city", "state"))
    ids, names = table.ids(table.need("id")), table.texts(table.need("city"))
    states = table.texts(table.need("state"))
    return {i: {"city": c, "state": s} for i, c, s in zip(ids, names, states, strict=True)}


def _find(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in the folder, in any letter case, gzipped or not."""
    present = {file.name.lower(): file for file in sorted(folder.iterdir())}
    spellings = (name + ending for name in names for ending in ("", ".gz"))
    return next((present[name] for name in spellings if name in present), None)
