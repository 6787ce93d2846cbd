"""Texts about venues from the web: their own sites, and Wikipedia."""

import asyncio
import logging
from pathlib import Path

from neurank.suggest.descriptions.wikipedia import extracts
from neurank.suggest.venue import Description, Venue
from neurank.suggest.web.cache import Cache
from neurank.suggest.web.client import Client, tally
from neurank.suggest.web.crawler import Crawler, site_transport
from neurank.suggest.web.limits import Limits

log = logging.getLogger(__name__)


async def fetch_texts(
    venues: list[Venue],
    limits: Limits,
    *,
    wikipedia: str | None,
    cache: Path | None = None,
    private: bool = False,
) -> dict[str, list[Description]]:
    """Candidates by venue id. `wikipedia` is its API's address, if it is to be asked.

    With `private`, venues' URLs may lead to addresses that are not public.
    """
    kept = Cache(cache / ("private" if private else "public")) if cache else None
    async with Client(limits, kept, site_transport(private)) as sites, Client(limits, kept) as wiki:
        passages, articles = await asyncio.gather(
            Crawler(sites).passages(venue.url for venue in venues if venue.url),
            extracts(wiki, wikipedia or "", venues if wikipedia else []),
        )
    read = sum(map(bool, passages.values()))
    log.info("Read %d of %d websites, and %d articles.", read, len(passages), len(articles))
    if failures := sites.failures + wiki.failures:
        log.warning("Lost: %s. The other texts are used.", tally(failures))
    texts = {venue: [Description(text, "wikipedia")] for venue, text in articles.items()}
    for venue in venues:
        site = [Description(text, "website") for text in passages.get(venue.url, [])]
        texts[venue.id] = texts.get(venue.id, []) + site
    return texts
