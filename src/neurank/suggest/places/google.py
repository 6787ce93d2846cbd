"""Google's Places API (New): Nearby Search, Text Search and Place Details."""

import hashlib
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import Field

from neurank.errors import NeurankError
from neurank.progress import track
from neurank.settings import Amount, Count, Means, Whole, check_settings
from neurank.suggest.places.area import Area, Point
from neurank.suggest.places.place import Place, point_of
from neurank.suggest.text import one_line
from neurank.suggest.web.client import Client, Reply

KEY_VARIABLE = "GOOGLE_MAPS_API_KEY"
TYPES = (
    "amusement_park aquarium art_gallery bakery bar book_store bowling_alley cafe casino church "
    "city_hall department_store library mosque movie_theater museum night_club park restaurant "
    "rv_park shopping_mall stadium synagogue university zoo"
)
"""Xu and Callan's types, less the three that Google no longer lets a search ask for."""
QUERIES = [
    " ".join(words)
    for words in itertools.product(
        ("popular", "interesting", "amazing"), ("attractions", "entertainments")
    )
]
SEARCH_FIELDS = ("id", "displayName", "location", "types", "businessStatus")
DETAIL_FIELDS = ("websiteUri", "editorialSummary", "rating", "userRatingCount", "photos", "reviews")
GENERIC_TYPES = ("point_of_interest", "establishment")
MAX_RADIUS, PAGE_SIZE, PAGES = 50, 20, 3

PlaceTypes = Annotated[list[str], Field(min_length=1), Means("a list like [museum,zoo]")]


@dataclass(kw_only=True)
class Google:
    """Places from Google's Places API.

    Every call is billed. Replies are never cached, as Google's terms restrict storing them.

    Args:
        endpoint: Where requests go.
        types: The types to search for, such as `[museum,zoo]`. Unset: 25 of Xu and Callan's.
        max_searches: An area that needs more searches is refused before any call.
        max_details: How many places get their website, rating and reviews. The nearest come first.
        delay: Seconds between calls.
    """

    endpoint: str = "https://places.googleapis.com/v1"
    types: PlaceTypes | None = None
    max_searches: Count = 300
    max_details: Whole = 500
    delay: Amount = 0.1

    def __post_init__(self) -> None:
        check_settings(Google, vars(self), "google")

    def check(self, area: Area) -> None:
        """Refuse, before anything is spent, what cannot work."""
        if not re.fullmatch(r"[!-~]+", os.environ.get(KEY_VARIABLE, "").strip()):
            raise NeurankError(f"Google Places needs your API key in the variable {KEY_VARIABLE}.")
        if (needed := len(self._nearby(area)) + PAGES * len(QUERIES)) > self.max_searches:
            raise NeurankError(
                f"This area needs up to {needed:,} billed searches. Raise google.max_searches, "
                "or narrow radius or google.types."
            )

    async def places(
        self, client: Client, area: Area, language: str, names: Sequence[str]
    ) -> list[Place]:
        """What the paper's searches find, and the best match for each of `names`."""
        self.check(area)
        south, west, north, east = area.tiles()[0]
        box = {"low": _spot((south, west)), "high": _spot((north, east))}
        inside = {"locationRestriction": {"rectangle": box}}
        searches = [("searchNearby", body, 1) for body in self._nearby(area)]
        searches += [
            ("searchText", {"textQuery": text, "pageSize": PAGE_SIZE, **inside}, PAGES)
            for text in QUERIES
        ]
        left = self.max_searches - sum(pages for _, _, pages in searches)
        searches += [
            ("searchText", {"textQuery": name, "pageSize": 1, **inside}, 1) for name in names[:left]
        ]
        client.failures["Google: a name past google.max_searches"] += len(names[left:])
        found: dict[str, Place] = {}
        for kind, body, pages in track(searches, "Google searches"):
            listed = await self._search(client, kind, {**body, "languageCode": language}, pages)
            found |= {place.id: place for place in listed if area.holds(place.point)}
        places = sorted(found.values(), key=lambda place: area.distance(place.point))
        client.failures["Google: details past google.max_details"] += len(
            places[self.max_details :]
        )
        for index, place in enumerate(track(places[: self.max_details], "Google details")):
            path = f"places/{quote(place.id, safe='')}"
            params = {"languageCode": language}
            details = await self._call(client, path, DETAIL_FIELDS, _read_details, params=params)
            if details:
                places[index] = Place(**asdict(place) | details)
        return places

    def _nearby(self, area: Area) -> list[dict[str, Any]]:
        """A search for each type, in each of the circles of at most 50 km that cover the area."""
        circles = [(area.centre, area.radius)]
        if area.radius > MAX_RADIUS:
            circles = [(box.centre, min(box.reach, MAX_RADIUS)) for box in area.tiles(65)]
        return [
            {
                "includedTypes": [kind],
                "maxResultCount": PAGE_SIZE,
                "locationRestriction": {"circle": {"center": _spot(centre), "radius": km * 1000}},
            }
            for centre, km in circles
            for kind in self.types or TYPES.split()
        ]

    async def _search(
        self, client: Client, kind: str, body: dict[str, Any], pages: int
    ) -> list[Place]:
        fields = [f"places.{name}" for name in SEARCH_FIELDS] + ["nextPageToken"] * (pages > 1)
        places: list[Place] = []
        for _ in range(pages):
            answer = await self._call(
                client, f"places:{kind}", fields, _read_search, method="POST", json=body
            )
            listed, token = answer or ([], None)
            places += listed
            if not token:
                break
            body = {**body, "pageToken": token}
        return places

    async def _call(
        self, client: Client, path: str, fields: Sequence[str], read: Any, **how: Any
    ) -> Any:
        key = os.environ[KEY_VARIABLE].strip()
        headers = {"X-Goog-Api-Key": key, "X-Goog-FieldMask": ",".join(fields)}
        url = f"{self.endpoint.rstrip('/')}/{path}"
        return await client.ask(
            "Google", url, read, headers=headers, days=0, delay=self.delay, **how
        )


def _spot(point: Point) -> dict[str, float]:
    return {"latitude": point[0], "longitude": point[1]}


def _read_search(reply: Reply) -> tuple[list[Place], str | None]:
    answer = reply.json()
    places = [
        Place(
            source="google",
            id=place["id"],
            name=place.get("displayName", {}).get("text", ""),
            point=point_of(*map(place.get("location", {}).get, ("latitude", "longitude"))),
            categories=[kind for kind in place.get("types", []) if kind not in GENERIC_TYPES],
        )
        for place in answer.get("places", [])
        if place.get("businessStatus") != "CLOSED_PERMANENTLY"
    ]
    return [place for place in places if place.name], answer.get("nextPageToken")


def _read_details(reply: Reply) -> dict[str, Any]:
    place = reply.json()
    return {
        "url": str(place.get("websiteUri", "")),
        "description": str(place.get("editorialSummary", {}).get("text", "")),
        "rating": float(place["rating"]) if "rating" in place else None,
        "rating_count": int(place.get("userRatingCount", 0)),
        "photos": len(place.get("photos", [])),
        "reviews": [_review(review) for review in place.get("reviews", []) if "rating" in review],
    }


def _review(review: dict[str, Any]) -> dict[str, Any]:
    """A review, with a digest in place of its author's name."""
    author = review.get("authorAttribution", {}).get("uri") or review
    return {
        "person": "google-" + hashlib.sha256(ascii(author).encode()).hexdigest()[:12],
        "rating": float(review["rating"]),
        "date": review.get("publishTime", "")[:19].replace("T", " ") or None,
        "text": one_line(review.get("text", {}).get("text", "")),
    }
