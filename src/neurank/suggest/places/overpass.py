"""OpenStreetMap's places, through the Overpass API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from neurank.progress import track
from neurank.settings import Means, Name, check_settings
from neurank.suggest.places.area import Area, Box
from neurank.suggest.places.place import Place, point_of
from neurank.suggest.text import one_line
from neurank.suggest.web.client import Client, Reply, TransientError

TAGS = {
    "amenity": "arts_centre bar biergarten cafe casino cinema fast_food ice_cream library "
    "marketplace nightclub place_of_worship planetarium pub restaurant theatre townhall university",
    "tourism": "aquarium attraction caravan_site gallery museum theme_park viewpoint zoo",
    "leisure": "bowling_alley garden nature_reserve park stadium water_park",
    "shop": "bakery books department_store mall",
    "historic": "archaeological_site castle fort monument ruins",
}
"""Xu and Callan's kinds of place, and their near kin, in OpenStreetMap's terms."""
KINDS = (*TAGS, "natural", "man_made")
"""The keys that say what a place is. A street or a railway line has none of them."""
NAMES_PER_QUERY = 50
COOLDOWN = 30
"""Seconds to wait after a 429 that names no time, as Overpass's usage policy asks."""

WantedTags = Annotated[
    dict[str, Annotated[list[Name], Field(min_length=1)]],
    Field(min_length=1),
    Means("written like {amenity:[bar,pub],tourism:[zoo]}"),
]


@dataclass(kw_only=True)
class Overpass:
    """Places from OpenStreetMap, with one query for each tile of the area, one after another.

    Args:
        endpoint: Where requests go.
        tags: The values wanted for each key, such as `{amenity:[bar,pub],tourism:[zoo]}`. Unset:
            places to eat, drink, shop, worship, see and play.
        tile: A tile's side in kilometres. Make it smaller if queries run out of time.
    """

    endpoint: str = "https://overpass-api.de/api/interpreter"
    tags: WantedTags | None = None
    tile: Annotated[float, Field(ge=1, allow_inf_nan=False), Means("1 km or more")] = 40

    def __post_init__(self) -> None:
        check_settings(Overpass, vars(self), "overpass")

    async def places(self, client: Client, area: Area, language: str) -> list[Place]:
        """The named places of the wanted kinds."""
        tags: Mapping[str, Sequence[Name]] = self.tags or {k: v.split() for k, v in TAGS.items()}
        wanted = [f"[{quoted(key)}={quoted(value)}][name]" for key in tags for value in tags[key]]
        found = []
        for box in track(area.tiles(self.tile), "OpenStreetMap"):
            found += await self._query(client, box, wanted, language)
        return found

    async def named(
        self, client: Client, area: Area, language: str, names: Sequence[str]
    ) -> list[Place]:
        """The places, of any kind, that have one of these names."""
        found, keys = [], ("name", f"name:{language}")
        for start in range(0, len(names), NAMES_PER_QUERY):
            batch = names[start : start + NAMES_PER_QUERY]
            wanted = [f"[{quoted(key)}={quoted(name)}]" for name in batch for key in keys]
            found += await self._query(client, area.tiles()[0], wanted, language)
        return found

    async def _query(
        self, client: Client, box: Box, filters: Sequence[str], language: str
    ) -> list[Place]:
        # The server gives up first, so that it can say why.
        seconds = max(int(client.limits.timeout * 0.9), 1)
        bounds = ",".join(f"{degrees:.5f}" for degrees in box)
        union = "".join(f"nwr{wanted};" for wanted in filters)
        query = f"[out:json][timeout:{seconds}][bbox:{bounds}];({union});out center;"
        elements: list[dict[str, Any]] = []

        def read_elements(reply: Reply) -> list[dict[str, Any]]:
            answer = reply.json()
            elements.extend(answer["elements"])
            # Overpass answers 200 with what it had when it ran out of time or memory.
            if "error" in answer.get("remark", ""):
                raise TransientError("the query ran out of time or memory")
            return answer["elements"]

        whole = await client.ask(
            "OpenStreetMap",
            self.endpoint,
            read_elements,
            method="POST",
            data={"data": query},
            cooldown=COOLDOWN,
        )
        places = []
        for element in whole or elements:
            try:
                places.append(_place(element, language))
            except (AttributeError, KeyError, TypeError):
                client.failures["OpenStreetMap: a malformed place"] += 1
        return [place for place in places if place.name and place.categories and place.point]


def quoted(text: Name) -> str:
    """`text` as a string in Overpass QL."""
    return '"' + one_line(str(text)).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _place(element: dict[str, Any], language: str) -> Place:
    tags, spot = element.get("tags", {}), element.get("center", element)
    kinds = [tags[key] for key in KINDS if key in tags]
    return Place(
        source="osm",
        id=f"{element['type']}-{element['id']}",
        name=tags.get(f"name:{language}") or tags.get("name", ""),
        point=point_of(spot.get("lat"), spot.get("lon")),
        url=tags.get("website") or tags.get("contact:website") or tags.get("url", ""),
        description=tags.get(f"description:{language}") or tags.get("description", ""),
        categories=kinds and [*kinds, tags.get("cuisine", ""), "historic" * ("historic" in tags)],
        city=tags.get("addr:city", ""),
        wikidata=tags.get("wikidata", ""),
    )
