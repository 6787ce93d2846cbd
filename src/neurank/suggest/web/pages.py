"""A venue's web page, reduced to passages that may describe it and links that may lead to more."""

import re
import warnings
from typing import Any

import httpx

from neurank.suggest.text import one_line, sentences

with warnings.catch_warnings(action="ignore"):  # It warns that SOCKS, unused here, is missing.
    import trafilatura

TOPICS = [
    re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for words in (
        "about|aboutus|who we are|über uns|ueber uns|à propos|a propos|qui sommes",
        "history|our story|geschichte|histoire",
        "mission|philosophy",
    )
]
"""What the text or the address of a link worth following says, the most promising first."""
SHORTEST, ENOUGH, PASSAGES_PER_PAGE = 40, 200, 4


def read_page(html: bytes | str, url: httpx.URL) -> dict[str, list[str]] | None:
    """The page's `passages` and `links`, or None if it is no web page."""
    if (tree := trafilatura.load_html(html)) is None:
        return None
    links = _links(tree, url)
    summaries = tree.xpath(
        "//meta[translate(@name, 'DESCRIPTON', 'descripton') = 'description'"
        " or @property = 'og:description']/@content"
    )
    body = trafilatura.extract(tree, fast=True, include_comments=False, include_tables=False)
    found = [*_passages(body or "")[:PASSAGES_PER_PAGE], *map(one_line, summaries[:1])]
    legible = [text for text in found if len(text) >= SHORTEST and "\ufffd" not in text]
    return {"passages": list(dict.fromkeys(legible)), "links": links}


def _passages(body: str) -> list[str]:
    """The paragraphs of prose. A short one joins the next, unless a heading comes between."""
    passages: list[str] = []
    open_ended = False
    for paragraph in map(one_line, body[:100_000].splitlines()):
        several = len(sentences(paragraph)) > 1
        prose = len(paragraph) >= SHORTEST and (several or paragraph[-1] in '.!?。"”)')
        if prose and open_ended:
            passages[-1] += f" {paragraph}"
        elif prose or len(paragraph) >= ENOUGH // 2:
            passages.append(paragraph)
        open_ended = prose and len(passages[-1]) < ENOUGH
    return [passage[:2000] for passage in passages]


def _links(tree: Any, page: httpx.URL) -> list[str]:
    """For each topic, the first link to it that stays on the site."""
    found: dict[int, str] = {}
    for anchor in tree.xpath("//a[@href]"):
        address = anchor.get("href").strip()
        last_part = re.sub(r"[\W_]+", " ", address.rstrip("/").rpartition("/")[2])
        # A long text that says "about" is a sentence, not a tab.
        label = text if len(text := one_line(anchor.text_content())) <= 40 else ""
        topics = (n for n, topic in enumerate(TOPICS) if topic.search(f"{label} | {last_part}"))
        if (topic := next(topics, None)) is None:
            continue
        try:
            link = page.join(address).copy_with(fragment=None)
        except (httpx.InvalidURL, ValueError):
            continue
        if _site(link) == _site(page) and link.raw_path != page.raw_path:
            found.setdefault(topic, str(link))
    return list(dict.fromkeys(found[topic] for topic in sorted(found)))


def _site(url: httpx.URL) -> bytes:
    return url.netloc.removeprefix(b"www.")
