"""Gather an area's places from several sources.

A failed request is tried again, after `Retry-After` if that is longer than `web.backoff`. Overpass
gets 30 seconds after a 429 that names no time, and what a query found before it timed out is kept.
A host is left alone after ten failures in a row, or if it asks for a wait of over two minutes.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from neurank.suggest.places.area import Area
from neurank.suggest.places.google import Google
from neurank.suggest.places.merge import merge
from neurank.suggest.places.overpass import Overpass
from neurank.suggest.places.place import Place
from neurank.suggest.places.wikivoyage import Wikivoyage
from neurank.suggest.text import name_key
from neurank.suggest.web.cache import Cache
from neurank.suggest.web.client import Client
from neurank.suggest.web.limits import Limits


@dataclass(frozen=True)
class CollectedPlaces:
    """An area's places, each as its sources' records, and the failed requests by reason."""

    area: Area
    places: list[list[Place]]
    failures: dict[str, int]


async def collect(
    area: Area,
    limits: Limits,
    *,
    overpass: Overpass | None = None,
    wikivoyage: Wikivoyage | None = None,
    google: Google | None = None,
    language: str = "en",
    cache: Cache | None = None,
) -> CollectedPlaces:
    """Ask the sources that are given, and merge what they say."""
    if google:
        google.check(area)
    records: list[Place] = []
    bold: list[Place] = []
    async with Client(limits, cache) as client:
        if wikivoyage:
            records, bold = await wikivoyage.places(client, area, language)
        if overpass:
            records += await overpass.places(client, area, language)
            records += await overpass.named(client, area, language, _unseen(bold, records))
        if google:
            records += await google.places(client, area, language, _unseen(bold, records))
    records += _confirmed(bold, records)
    inside = [place for place in records if not place.point or area.holds(place.point)]
    return CollectedPlaces(area, merge(inside), dict(+client.failures))


def _unseen(bold: list[Place], records: list[Place]) -> list[str]:
    seen = {name_key(place.name) for place in records}
    return sorted({place.name for place in bold if name_key(place.name) not in seen})


def _confirmed(bold: list[Place], records: list[Place]) -> list[Place]:
    """Bold type also marks dishes and warnings. A name is a place if a map or a link says so."""
    namesakes = defaultdict(list)
    for place in records:
        namesakes[name_key(place.name)].append(place)
    confirmed = []
    for place in bold:
        same = namesakes[name_key(place.name)]
        if not same and place.url:
            confirmed.append(place)
        elif len(merge(same)) == 1 and all(other.source != place.source for other in same):
            confirmed.append(replace(place, point=same[0].point))
    return confirmed
