"""Wikivoyage's articles on an area."""

import math
from dataclasses import dataclass
from typing import Any

from neurank.settings import check_settings
from neurank.suggest.places.area import TOWN_RADIUS, Area
from neurank.suggest.places.place import Place
from neurank.suggest.places.wikitext import read_article
from neurank.suggest.web.client import Client
from neurank.suggest.web.mediawiki import query


@dataclass(kw_only=True)
class Wikivoyage:
    """Places from the city's article, and from every article whose point is in the area.

    Args:
        endpoint: Where requests go. `LANGUAGE` stands for the `language` setting.
    """

    endpoint: str = "https://LANGUAGE.wikivoyage.org/w/api.php"

    def __post_init__(self) -> None:
        check_settings(Wikivoyage, vars(self), "wikivoyage")

    async def places(
        self, client: Client, area: Area, language: str
    ) -> tuple[list[Place], list[Place]]:
        """The listings, and the bold names."""
        endpoint, (latitude, longitude) = self.endpoint.replace("LANGUAGE", language), area.centre
        near = f"nearcoord:{math.ceil(area.radius + TOWN_RADIUS)}km,{latitude:.5f},{longitude:.5f}"
        searches = [{"generator": "search", "gsrsearch": near, "gsrlimit": "50"}]
        if area.city:
            searches.append({"titles": area.city.replace("|", " ")})
        content = {"prop": "revisions|coordinates", "rvprop": "content", "rvslots": "main"}
        articles: dict[str, dict[str, Any]] = {}
        for search in searches:
            pages = await query(client, "Wikivoyage", endpoint, colimit="max", **content, **search)
            articles |= pages.by_title
        listings, bold = [], []
        for title, article in sorted(articles.items()):
            listed, names = read_article(title, article.get("wikitext", ""))
            # What has no point of its own is only known to be here if its article is.
            here = "point" not in article or area.holds(
                article["point"], TOWN_RADIUS * (title == area.city)
            )
            listings += [place for place in listed if place.point or here]
            bold += names if here else []
        return listings, bold
