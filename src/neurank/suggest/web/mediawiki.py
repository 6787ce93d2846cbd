"""Queries to MediaWiki's action API, which Wikipedia and Wikivoyage share."""

from dataclasses import dataclass, field
from typing import Any

from neurank.suggest.web.client import Client, FetchError, Reply, TransientError

MAX_REPLIES = 100
"""Where a query that is continued again and again is cut off."""
GIVE_CONTACT = (
    "Wikimedia is making us wait, as it allows few requests to clients that give no contact. "
    "Give web.contact=YOUR_EMAIL_OR_URL."
)


@dataclass
class Pages:
    """The pages that a query found."""

    by_title: dict[str, dict[str, Any]] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)

    def find(self, title: str) -> dict[str, Any] | None:
        """The page that an asked title led to, once normalised and redirected."""
        title = self.renamed.get(title, title)
        return self.by_title.get(self.renamed.get(title, title))


async def query(client: Client, service: str, endpoint: str, **asked: Any) -> Pages:
    """Follow a query's continuations. If one fails, the pages gathered before it are kept."""
    asked |= {"action": "query", "format": "json", "redirects": 1, "maxlag": 5}
    pages, advice = Pages(), None if client.limits.contact else GIVE_CONTACT
    further: dict[str, Any] = {}
    for _ in range(MAX_REPLIES):
        answer = await client.ask(
            service, endpoint, _read_query, params=asked | further, advice=advice
        )
        if answer is None:
            return pages
        pages.renamed |= answer["renamed"]
        for title, page in answer["pages"].items():
            pages.by_title.setdefault(title, {}).update(page)
        if answer["continue"] in ({}, further):
            return pages
        further = answer["continue"]
    client.failures[f"{service}: too many pages"] += 1
    return pages


def _read_query(reply: Reply) -> dict[str, Any]:
    answer = reply.json()
    if "error" in answer:
        busy = answer["error"]["code"] in ("maxlag", "ratelimited", "cirrussearch-too-busy-error")
        raise TransientError("busy", wait=5) if busy else FetchError("query refused")
    found = answer.get("query", {})
    renamed = [*found.get("normalized", []), *found.get("redirects", [])]
    pages = [page for page in found.get("pages", {}).values() if "pageid" in page]
    return {
        "pages": {str(page["title"]): _essentials(page) for page in pages},
        "renamed": {str(change["from"]): str(change["to"]) for change in renamed},
        "continue": dict(answer.get("continue", {})),
    }


def _essentials(page: dict[str, Any]) -> dict[str, Any]:
    """Those of `extract`, `wikitext`, `point` and `ambiguous` that this reply holds."""
    kept: dict[str, Any] = {"title": str(page["title"])}
    if "extract" in page:
        kept["extract"] = str(page["extract"])
    for revision in page.get("revisions", []):
        kept["wikitext"] = str(revision.get("slots", {}).get("main", revision).get("*", ""))
    for point in page.get("coordinates", [])[:1]:
        kept["point"] = [float(point["lat"]), float(point["lon"])]
    if "disambiguation" in page.get("pageprops", {}):
        kept["ambiguous"] = True
    return kept
