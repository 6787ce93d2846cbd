"""A venue, as describing and presenting it need it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from neurank.data.collection import Collection
from neurank.report.render.spreadsheet import FORMULA_STARTS
from neurank.suggest.text import one_line, web_address

GENERIC_CATEGORIES = ("", "establishment", "pointofinterest", "nointernetheadingassigned")
"""Categories that directories put on any place."""


@dataclass(frozen=True, kw_only=True)
class Venue:
    """Text that the data lacks is empty."""

    id: str
    name: str = ""
    url: str = ""
    description: str = ""
    city: str = ""
    point: tuple[float, float] | None = None
    categories: tuple[str, ...] = ()


class Description(NamedTuple):
    """A text about a venue, from its `data`, `wikipedia`, `website`, `review` or `categories`."""

    text: str
    source: str


def look_up(collection: Collection, ids: Iterable[str]) -> dict[str, Venue]:
    """These venues of a collection, with the categories of all their sources."""
    wanted = pl.col("venue").is_in(list(ids))
    categories: dict[str, list[str]] = {}
    for venue, listed in collection.listings.filter(wanted).select("venue", "categories").rows():
        categories.setdefault(venue, []).extend(listed or [])
    venues = {}
    for row in collection.venues.filter(wanted).rows(named=True):
        point = row["latitude"], row["longitude"]
        kinds = {category_key(kind): kind for kind in categories.get(row["venue"], [])}
        venues[row["venue"]] = Venue(
            id=row["venue"],
            name=_cell(row["name"]),
            url=web_address(row["url"] or ""),
            description=_cell(row["description"]),
            city=_cell(row["city"]),
            point=None if None in point else point,
            categories=tuple(
                one_line(kind.replace("_", " ")).lower()
                for key, kind in kinds.items()
                if key not in GENERIC_CATEGORIES
            ),
        )
    return venues


@lru_cache(maxsize=4096)
def category_key(category: str) -> str:
    """What the spellings of a category in different sources have in common."""
    return re.sub(r"[\W_]+", "", category.lower())


def _cell(value: str | None) -> str:
    """A cell's text, less the apostrophe that keeps a spreadsheet from running it."""
    text = one_line(value or "")
    return text.removeprefix("'") if text[1:].startswith(FORMULA_STARTS) else text
