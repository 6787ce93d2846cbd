"""Reads venues' home pages and their about, history and mission pages, as robots.txt allows.

A missing robots.txt allows everything, and one that fails allows nothing. A site whose `Crawl-
delay` is over 30 seconds is skipped. Up to five redirects are followed. A failure costs one page,
and after 100 requests with no reply from anywhere the rest are skipped.
"""

import asyncio
import string
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx
from protego import Protego

from neurank.progress import track
from neurank.suggest.web.client import AGENT, Client, FetchError, Reply, TransientError
from neurank.suggest.web.guard import PublicOnly
from neurank.suggest.web.pages import read_page

MAX_REDIRECTS = 5
LONGEST_CRAWL_DELAY = 30
"""A site that asks for more seconds between requests is left alone."""
ROBOTS_DAYS = 1
"""RFC 9309 lets a crawler reuse a robots.txt for 24 hours."""


def site_transport(private: bool = False) -> httpx.AsyncBaseTransport:
    """What a crawler's client connects through: no proxy, and public addresses unless `private`."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    direct = httpx.AsyncHTTPTransport(limits=limits)
    return direct if private else PublicOnly(direct)


class Crawler:
    """Give it a client made with `site_transport`. What fails is counted in `client.failures`."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._robots: dict[str, asyncio.Task[Protego]] = {}

    async def passages(self, urls: Iterable[str]) -> dict[str, list[str]]:
        """The passages of each site, by the URL given for it."""
        urls = list(dict.fromkeys(urls))
        # A few sites are open for each slot, as each spends most of its time in polite pauses.
        open_sites = asyncio.Semaphore(8 * self.client.limits.concurrency)

        async def visit(url: str) -> list[str]:
            async with open_sites:
                home = await self._page(url)
                pages = [home, *[await self._page(link) for link in home["links"]]]
                return list(dict.fromkeys(text for page in pages for text in page["passages"]))

        tasks = {url: asyncio.create_task(visit(url)) for url in urls}
        return {url: await tasks[url] for url in track(urls, "Reading websites")}

    async def _page(self, url: str) -> dict[str, list[str]]:
        try:
            page = await self._follow(url, self._fetch_page)
            if "lost" in page:
                raise FetchError(page["lost"])
        except FetchError as error:
            self.client.failures[f"website: {error}"] += 1
            return {"passages": [], "links": []}
        return page

    async def _fetch_page(self, url: str) -> dict[str, Any]:
        return await self.client.fetch(url, _read_page, delay=await self._permission(url))

    async def _follow(
        self, url: str, fetch: Callable[[str], Awaitable[dict[str, Any]]]
    ) -> dict[str, Any]:
        """Each step of a redirect is a request of its own, checked like the first."""
        for _ in range(MAX_REDIRECTS + 1):
            answer = await fetch(url)
            if "moved" not in answer:
                return answer
            url = answer["moved"]
        raise FetchError("too many redirects")

    async def _permission(self, url: str) -> float:
        """The pause that the site asks for before this page, if it allows the page at all."""
        try:
            address = str(httpx.URL(url).join("/robots.txt"))
        except (httpx.InvalidURL, ValueError) as error:
            raise FetchError("not a web address") from error
        if address not in self._robots:
            self._robots[address] = asyncio.create_task(self._rules(address))
        rules = await self._robots[address]
        delay = max(rules.crawl_delay(AGENT) or 0, 0)
        if not rules.can_fetch(url, AGENT) or delay > LONGEST_CRAWL_DELAY:
            raise FetchError("closed by robots.txt")
        return max(delay, self.client.limits.delay)

    async def _rules(self, address: str) -> Protego:
        """As RFC 9309 has it, a missing file allows all, and one that fails allows nothing."""
        fetch = partial(self.client.fetch, read=_read_robots, days=ROBOTS_DAYS)
        return Protego.parse((await self._follow(address, fetch))["rules"])


def _moved(reply: Reply) -> dict[str, str] | None:
    if reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers:
        return {"moved": str(reply.url.join(reply.headers["Location"]))}
    return None


def _read_robots(reply: Reply) -> dict[str, Any]:
    """RFC 9309 compares bytes outside ASCII percent-encoded, so a stray one spoils no rule."""
    text = reply.body.decode("utf-8-sig", "surrogateescape") if reply.status == 200 else ""
    return _moved(reply) or {"rules": quote(text, string.printable, errors="surrogateescape")}


def _read_page(reply: Reply) -> dict[str, Any]:
    """`moved`, `lost` or the page's content. All three are lasting answers, and so are cached."""
    if reply.status != 200:
        return _moved(reply) or {"lost": f"HTTP {reply.status}"}
    if not reply.body.strip():
        raise TransientError("empty")
    if "html" not in reply.headers.get("Content-Type", "html").lower():
        return {"lost": "not a web page"}
    return read_page(reply.markup, reply.url) or {"lost": "not a web page"}
