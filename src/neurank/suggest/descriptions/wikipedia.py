"""The opening of a venue's Wikipedia article.

The article is `NAME` or `NAME (CITY)`. It must lie within 500 m, or name the city and lie within 30
km. Without coordinates, it must name the city and the kind of place.
"""

import re
from typing import Any

from neurank.progress import track
from neurank.suggest.places.area import kilometres
from neurank.suggest.text import name_key
from neurank.suggest.venue import Venue
from neurank.suggest.web.client import Client
from neurank.suggest.web.mediawiki import query

TITLES_PER_QUERY = 20
"""The most extracts that the API gives at once."""
SAME_SPOT, SAME_TOWN = 0.5, 30
_ASIDE = re.compile(r" \((?:[^()]|\([^()]*\))*\)")
_NOT_IN_TITLES = re.compile(r"[|#<>\[\]{}]")


async def extracts(client: Client, endpoint: str, venues: list[Venue]) -> dict[str, str]:
    """By venue id, the first paragraph of the article that has its name and is about it."""
    titles = sorted({title for venue in venues for title in _titles(venue)})
    articles: dict[str, dict[str, Any] | None] = {}
    for start in track(range(0, len(titles), TITLES_PER_QUERY), "Reading Wikipedia"):
        batch = titles[start : start + TITLES_PER_QUERY]
        pages = await query(
            client,
            "Wikipedia",
            endpoint,
            titles="|".join(batch),
            prop="extracts|coordinates|pageprops",
            ppprop="disambiguation",
            exintro=1,
            explaintext=1,
            exlimit="max",
            colimit="max",
        )
        articles |= {title: pages.find(title) for title in batch}
    return {
        venue.id: _ASIDE.sub("", article["extract"].strip().partition("\n")[0][:2000])
        for venue in venues
        for article in map(articles.get, _titles(venue))
        if article and _is_about(article, venue)
    }


def _titles(venue: Venue) -> list[str]:
    titles = [venue.name, f"{venue.name} ({venue.city})"][: 2 if venue.city else 1]
    return [t for t in titles if venue.name and len(t) < 120 and not _NOT_IN_TITLES.search(t)]


def _is_about(article: dict[str, Any], venue: Venue) -> bool:
    """A name alone proves nothing: Subway is also a railway, and many cafés are called Paris."""
    text, town = name_key(article.get("extract", "")), name_key(venue.city)
    subject = name_key(article["title"].partition(",")[0])
    if not text or article.get("ambiguous") or subject == town:
        return False
    in_town = bool(town) and f" {town} " in f" {text} "
    if "point" in article and venue.point:
        return kilometres(article["point"], venue.point) <= (SAME_TOWN if in_town else SAME_SPOT)
    kinds = {word for category in venue.categories for word in name_key(category).split()}
    return in_town and ("point" in article or not kinds.isdisjoint(text.split()[:40]))
